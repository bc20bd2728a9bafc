"""The same jobs on RQ, with a real Redis."""

import json
import os
import signal
import zlib

import pytest
import rq
from redis import Redis
from rq.serializers import JSONSerializer

from fake_backend import FakeBackend, task
from hoi_backend.jobs import rq_runner
from hoi_backend.jobs.rq_runner import RqRunner
from hoi_models.errors import HoiError
from local_services import free_port, redis_program


class Site:
    def __init__(self, folder, server, url):
        self.server, self.redis, self.backend = server, Redis.from_url(url), FakeBackend(folder, redis_url=url)
        self.runner = RqRunner(self.backend.workspace, self.backend.worker)

    def turn(self):
        self.runner.dispatch()
        self.runner.work(burst=True)
        return self.backend.analyst.analysed


@pytest.fixture
def site(tmp_path, backend):
    with redis_program(tmp_path, port := free_port()).running() as server:
        yield Site(tmp_path / "site", server, f"redis://127.0.0.1:{port}")


def test_jobs_run_by_priority_in_the_workers_own_process_and_learning_gets_its_turn(site):
    processes = set()
    site.backend.analyst.meanwhile = lambda: processes.add(os.getpid())
    site.backend.predict(task(1), task(2, "broken"), task(3))
    site.backend.predict(task(4))
    assert site.backend.workspace.projects.learning.due()
    assert (site.turn(), processes) == (["4.mp4", "1.mp4", "3.mp4"], {os.getpid()})
    assert (site.backend.job(2).cause, site.backend.workspace.projects.learning.due()) == ("not_a_video", None)


def test_redis_holds_a_few_json_tickets_and_nothing_of_the_tasks(site, monkeypatch):
    monkeypatch.setattr(rq_runner, "TICKETS_AHEAD", 2)
    site.backend.predict(*map(task, range(9)))
    for _ in range(2):
        site.runner.dispatch()
    tickets = [site.redis.hget(b"rq:job:" + name, "data") for name in site.redis.lrange("rq:queue:hoi-bulk", 0, -1)]
    assert [json.loads(zlib.decompress(data))[::2] for data in tickets] == [
        ["analyse_task", ["1.1700000000", n]] for n in (0, 1)
    ]


def test_a_restart_of_redis_loses_no_job_and_repeats_none(site):
    site.backend.predict(task(1), task(2))
    site.runner.dispatch()
    site.server.stop(signal.SIGKILL)
    with pytest.raises(HoiError, match="HOI_REDIS_URL"):
        site.runner.dispatch()
    site.server.start()
    assert site.turn() == site.turn() == ["1.mp4", "2.mp4"]


def test_a_ticket_can_name_only_our_job_functions(site, tmp_path):
    rq.Queue("hoi-bulk", connection=site.redis, serializer=JSONSerializer).enqueue("os.mkdir", str(tmp_path / "made"))
    with pytest.raises(KeyError):
        site.turn()
    assert not (tmp_path / "made").exists()
