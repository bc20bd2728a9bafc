"""Annotated tasks, one at a time, from Label Studio or from its export file."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import ijson
from pydantic import BeforeValidator, Field, ValidationError

from hoi_backend.formats.work import FormatError
from hoi_backend.labelstudio.protocol import Labelling, Results, Task
from hoi_models.errors import explain
from hoi_models.progress import OnProgress, unwatched

if TYPE_CHECKING:
    from hoi_backend.labelstudio.client import Client

PAGE_SIZE = 100
FILE_ADVICE = "export the project as JSON, not as JSON-MIN"


class Submission(Labelling):
    result: Results  # required, so that a listing without it cannot pass for empty work
    completed_by: Annotated[
        str | None, BeforeValidator(lambda user: user.get("id") if isinstance(user, dict) else user)
    ] = None
    updated_at: datetime | None = None
    parent_prediction: int | None = None

    @property
    def annotator(self) -> str | None:
        return self.completed_by or super().annotator


class AnnotatedTask(Task):
    annotations: list[Submission] = Field([])  # type: ignore[assignment]

    @property
    def submissions(self) -> list[Submission]:
        return cast(list[Submission], self.submitted)


def project_tasks(client: "Client", project: int, on_progress: OnProgress = unwatched) -> Iterator[AnnotatedTask]:
    """Without their drafts and predictions, which would triple the download."""
    names = ["data", "annotations", *Submission.model_fields]  # `include` filters each annotation's keys too
    with client.named_failures():
        listing = client.api.tasks.list(
            project=project, fields="all", include=",".join(names), page_size=PAGE_SIZE, resolve_uri=False
        )
        for done, task in enumerate(listing):
            on_progress(done / max(listing.response.total, 1))
            yield AnnotatedTask(id=task.id, data=task.data, annotations=task.annotations or [])


def file_tasks(path: Path, on_progress: OnProgress = unwatched) -> Iterator[AnnotatedTask]:
    size, number = path.stat().st_size, 0
    with path.open("rb") as file:
        file.seek(len(BOM_UTF8) * file.peek().startswith(BOM_UTF8))
        try:
            for number, entry in enumerate(ijson.items(file, "item", use_float=True), 1):
                on_progress(file.tell() / size)
                yield AnnotatedTask.model_validate({"id": number} | entry if isinstance(entry, dict) else entry)
        except ValidationError as error:
            raise FormatError(f"{path.name}, task {number} in the file: {explain(error)}; {FILE_ADVICE}") from error
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise FormatError(f"{path.name} is not whole JSON in UTF-8, at task {number + 1} in the file") from error
    if not number:
        raise FormatError(f"{path.name} has no list of tasks; {FILE_ADVICE}")
