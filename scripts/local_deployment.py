"""A deployment on this machine with a project of many tiny videos, for the fault run and the load benchmark.

The backbones are the real ones, at their smallest input sizes, so that a video takes a fraction of a second.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from hoi_backend.labelstudio.client import Client
from hoi_backend.playable import write_pictures
from hoi_backend.settings import Settings
from hoi_backend.store.progress import Progress
from hoi_backend.workspace import Workspace
from hoi_models.video import read_pictures
from local_services import (
    HOI,
    Login,
    Program,
    backend_program,
    free_port,
    label_studio_program,
    local_url,
    postgresql,
    redis_program,
)
from sample_video import sample_video

SMALLEST_SIZES = {"HOI_DETECTOR_SIZE": "128", "HOI_CROP_SIZE": "64"}
TINY_SIDE, TINY_RATE, TINY_PICTURES = 160, 10, 6
LOGIN = Login("admin@example.com", "only-on-loopback", "1" * 40)


class Runner(StrEnum):
    LOCAL = "local"
    RQ = "rq"


@dataclass(frozen=True)
class Studio:
    """`root` is its LOCAL_FILES_DOCUMENT_ROOT. One that is shared with others has no `program`."""

    url: str
    token: str
    root: Path
    program: Program | None = None


@contextmanager
def own_studio(folder: Path) -> Iterator[Studio]:
    port, local_files = free_port(), {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(folder)}
    with label_studio_program(folder, port, LOGIN, **local_files).running() as program:
        yield Studio(local_url(port), LOGIN.token, folder, program)


def tiny_videos(folder: Path, count: int) -> list[Path]:
    """Short stretches of the sample video, no two alike."""
    folder.mkdir()
    pictures = list(read_pictures(sample_video(), TINY_RATE, TINY_SIDE))
    paths = [folder / f"{number}.mp4" for number in range(count)]
    for number, path in enumerate(paths):
        shift, first = divmod(number, len(pictures) - TINY_PICTURES)
        chosen = pictures[first : first + TINY_PICTURES]
        write_pictures((replace(p, rgb=p.rgb[:, shift:].copy()) for p in chosen), TINY_RATE, path)
    return paths


class Deployment:
    """With RQ: PostgreSQL, Redis, `hoi serve` and `hoi worker`, each with its own HOI_HOME, as on two machines."""

    def __init__(self, stack: ExitStack, folder: Path, studio: Studio, runner: Runner, **variables: str) -> None:
        self.folder, self.studio, self.client, port = folder, studio, Client(studio.url, studio.token), free_port()
        self.url = local_url(port)
        self.variables = {
            "HOI_HOME": str(folder / "hoi"),
            "HOI_PORT": str(port),
            "HOI_STORAGE": str(folder / "storage"),
            "HOI_HAND_MODELS": os.environ.get("HOI_HAND_MODELS", str(folder / "hand-models")),
            "LABEL_STUDIO_URL": studio.url,
            "LABEL_STUDIO_API_KEY": studio.token,
            **variables,
        }
        self.redis = self.postgresql = None
        if runner is Runner.RQ:
            self.redis = stack.enter_context(redis_program(folder, redis_port := free_port()).running())
            self.postgresql, self.variables["HOI_DATABASE_URL"] = stack.enter_context(postgresql(folder))
            self.variables["HOI_REDIS_URL"] = f"redis://127.0.0.1:{redis_port}"
        self.backend = backend_program(folder, port, **self.variables)
        self.supervisors = [self.backend]
        if runner is Runner.RQ:
            own = self.variables | {"HOI_HOME": str(folder / "second-machine")}
            self.supervisors.append(Program([*HOI, "worker"], own, folder / "worker.log", lambda: True))
        for program in self.supervisors:
            stack.enter_context(program.running())

    @cached_property
    def workspace(self) -> Workspace:
        ours = {name[4:].lower(): value for name, value in self.variables.items() if name.startswith("HOI_")}
        return Workspace(Settings.model_validate(ours))

    def command(self, *arguments: object) -> subprocess.Popen[str]:
        words, environment = [*HOI, *map(str, arguments)], os.environ | self.variables
        return subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def project(self, videos: list[Path]) -> tuple[int, list[int]]:
        """A new project with those files of one folder as tasks: its id, and theirs."""
        answer = self.command("init", "--ontology", "kitchen", "--backend-url", self.url).communicate()[0]
        project, api = int(answer.split()[-1]), self.client.api
        api.import_storage.local.create(project=project, path=str(videos[0].parent), title="videos")
        sources = [f"/data/local-files/?d={quote(str(path.relative_to(self.studio.root)))}" for path in videos]
        tasks = [{"video": source, "fps": TINY_RATE} for source in sources]
        return project, sorted(api.projects.import_tasks(project, request=tasks, return_task_ids=True).task_ids)

    def count(self, project: int, *stages: str) -> int:
        return sum(
            own[stage] for own in Progress(self.workspace.database, project).stages().values() for stage in stages
        )
