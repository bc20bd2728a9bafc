"""A learner for the command line."""

import time

from hoi_backend.analyst import Analyst
from hoi_backend.jobs.worker import OTHERS_POLL_SECONDS, Worker
from hoi_backend.learning.loop import Learner
from hoi_backend.settings import Settings
from hoi_backend.store.queue import Priority
from hoi_backend.workspace import Workspace


def standalone_learner(settings: Settings) -> Learner:
    """Videos are analysed by the running backend's workers, so that the backbones load once; or else here."""
    analyst = Analyst(settings)
    workspace = Workspace(settings, analyst.tell)

    def analyse() -> None:
        while workspace.queue.has_work(Priority.LEARNING):
            if workspace.crew.workers():
                time.sleep(OTHERS_POLL_SECONDS)
            else:
                workspace.queue.release_abandoned()
                Worker(workspace, analyst).work(more_urgent_than=Priority.BULK)

    return Learner(workspace, analyst, analyse)
