"""Keeping this machine's workers alive: replacing one that dies or hangs, and giving its jobs back."""

import hashlib
import logging
import shutil
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import safetensors.numpy

from hoi_backend.errors import DatabaseError, SettingsError
from hoi_backend.logs import log_failure
from hoi_backend.processes import downloads_of
from hoi_backend.settings import Settings
from hoi_backend.store.crew import SILENCE_SECONDS, Crew
from hoi_backend.store.database import Database
from hoi_backend.store.files import Files
from hoi_backend.store.queue import Queue
from hoi_backend.store.tables import JobState, Member
from hoi_models.errors import HoiError

log = logging.getLogger(__name__)
RESTART_PAUSE_SECONDS = 2.0
VOUCH_SECONDS = 3.0
STORAGE_MARK = "identity"


@dataclass
class _Post:
    """A device, and the worker that has it now."""

    device: str
    name: str
    process: subprocess.Popen[bytes] | None = None
    vacant_until: float = 0.0


def setup_of(settings: Settings, database: Database) -> str:
    """What every machine must agree on, or one would never find the evidence that another made."""
    files = Files(settings)
    with database.lock("storage", wait=True):
        if not files.exists(STORAGE_MARK):
            files.write(STORAGE_MARK, safetensors.numpy.save({}, metadata={"id": uuid.uuid4().hex}))
    return f"{settings.fingerprint} {hashlib.sha256(files.read(STORAGE_MARK)).hexdigest()}"


def check_setup(setup: str, crew: Crew) -> None:
    for member in crew.alive():
        if member.setup != setup:
            same_models = member.setup.split()[0] == setup.split()[0]
            raise SettingsError(
                f"a process on {member.host} uses this database with "
                f"{'another HOI_STORAGE' if same_models else 'other models, sizes or rates'}; give all the same. "
                f"One that was killed counts for {SILENCE_SECONDS:.0f} s more"
            )


class Foreman:
    def __init__(
        self, settings: Settings, devices: Sequence[str], with_web: bool, start: Callable[..., subprocess.Popen[bytes]]
    ) -> None:
        database = Database(settings)
        self._settings, self._start, self._queue, self._crew = settings, start, Queue(database), Crew(database)
        self._setup = setup_of(settings, database)
        check_setup(self._setup, self._crew)
        self._posts = [_Post(device, uuid.uuid4().hex[:12]) for device in devices]
        self._web = [uuid.uuid4().hex[:12]] if with_web else []
        self._vouched_at, self._outage_at = 0.0, 0.0
        self._queue.end_pauses()

    def look(self) -> None:
        try:
            if time.time() > self._vouched_at + VOUCH_SECONDS:
                self._vouch()
            for post in self._posts:
                self._look_at(post)
        except DatabaseError as error:
            if time.time() > self._outage_at + SILENCE_SECONDS:
                log_failure("the supervisor is waiting", error)
            self._outage_at = time.time()

    def dismiss(self) -> None:
        for post in self._posts:
            self._end(post)
        with suppress(DatabaseError):  # others will find us silent
            for name in [*self._web, *(post.name for post in self._posts)]:
                self._queue.release(name)
                self._crew.remove(name)

    def _vouch(self) -> None:
        roles = dict.fromkeys(self._web, False) | {post.name: True for post in self._posts}
        common = {"host": socket.gethostname(), "setup": self._setup}
        self._crew.vouch_for([Member(name=name, is_worker=role, **common) for name, role in roles.items()])
        self._vouched_at = time.time()
        if time.time() > self._outage_at + SILENCE_SECONDS:  # after an outage, everyone has been silent
            self._queue.release_abandoned()
            self._clear_downloads()

    def _clear_downloads(self) -> None:
        """Left by workers that were killed with their supervisor."""
        folders = list(downloads_of(self._settings, "").glob("*"))
        alive = {member.name for member in self._crew.alive()}
        for folder in folders:
            if folder.name not in alive:
                shutil.rmtree(folder, ignore_errors=True)

    def _look_at(self, post: _Post) -> None:
        if post.process is None:
            if time.time() > post.vacant_until:
                post.process = self._start(post.name, HOI_DEVICE=post.device)
            return
        limit = self._settings.stall_seconds
        touched = [job.touched_at for job in self._queue.held_by(post.name) if job.state == JobState.RUNNING]
        stalled = bool(touched) and time.time() - max(*touched, self._outage_at) > limit
        if stalled or post.process.poll() is not None:
            what = f"made no progress for {limit:.0f} s" if stalled else f"died with code {post.process.returncode}"
            log.error("the worker %s; starting another", what)
            self._end(post)
            blame = HoiError(f"the worker {what} on this video", "stalled" if stalled else "worker_crashed")
            self._queue.release(post.name, blame, final=stalled)
            post.process, post.vacant_until = None, time.time() + RESTART_PAUSE_SECONDS

    def _end(self, post: _Post) -> None:
        """All that a worker does can be done again, so it is not asked."""
        if post.process:
            post.process.kill()
            post.process.communicate()
        shutil.rmtree(downloads_of(self._settings, post.name), ignore_errors=True)
