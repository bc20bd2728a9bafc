"""Where a study's rows come from. `study_tables` is the way in from Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from warnings import warn

from hoi_backend.formats.footage import Measurer, VideoFolder
from hoi_backend.formats.label_files import LabelReader, label_files
from hoi_backend.formats.work import Remarks
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.media import MediaFetcher
from hoi_backend.settings import load_settings
from hoi_backend.study.logs import Logs
from hoi_backend.study.plan import Condition, Session, StudyError, read_plan
from hoi_backend.study.pseudonyms import Pseudonyms
from hoi_backend.study.references import References
from hoi_backend.study.rows import Row
from hoi_backend.study.tables import Tables, as_tables
from hoi_backend.workspace import Workspace
from hoi_models.progress import OnProgress, unwatched


@dataclass(frozen=True)
class StudySource:
    """The options of `hoi study export`."""

    study: Path | str | None = None
    projects: Sequence[int] = ()
    reference: Path | str | None = None
    reference_project: int | None = None
    videos: Path | str | None = None
    url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    pseudonymise: bool = False

    def rows(self, remarks: Remarks, on_progress: OnProgress = unwatched) -> Iterator[Row]:
        if bool(self.study) == bool(self.projects):
            raise StudyError("give either a study's file or projects")
        settings = load_settings(label_studio_url=self.url, label_studio_api_key=self.api_key)
        client, videos = Client.configured(settings), VideoFolder(Path(self.videos) if self.videos else None)
        files = label_files([Path(self.reference)]) if self.reference else []
        references = References(LabelReader(remarks, videos=videos).distinct_works(files, unwatched))
        logs = Logs(client, Workspace(settings), Measurer(videos, MediaFetcher(settings, client)), references, remarks)
        projects: dict[int, Session | None] = dict.fromkeys(self.projects)
        reference_project = self.reference_project
        if self.study:
            plan = read_plan(Path(self.study))
            projects = {s.project: s for s in plan.sessions if s.condition is not Condition.PRACTICE}
            reference_project = reference_project or (None if self.reference else plan.source_project)
        if reference_project in projects:
            raise StudyError("a project cannot be its own reference; mark its references as ground truth")
        if reference_project:
            logs.refer_to(reference_project)
        rows = logs.rows(projects, on_progress)
        return map(Pseudonyms.kept_in(settings.private_home()).applied, rows) if self.pseudonymise else rows


def study_tables(**options: Any) -> Tables:
    """Trials, events and operations as pandas tables. The options are those of StudySource."""
    tables = as_tables(StudySource(**options).rows(remarks := Remarks()))
    for remark in (*remarks.notes.items(), *remarks.failures):
        warn(": ".join(map(str, remark)), stacklevel=2)
    return tables
