"""The queue under outages, crashes and races, on SQLite and on PostgreSQL."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fake_backend import PROJECT, FakeStudio, task
from hoi_backend.errors import BusyError, JobTakenError, LabelStudioError, MediaError, SettingsError
from hoi_backend.jobs import courier
from hoi_backend.jobs.foreman import Foreman
from hoi_backend.labelstudio.media import MediaFetcher
from hoi_backend.store.crew import SILENCE_SECONDS
from hoi_backend.store.progress import Progress
from hoi_backend.store.queue import LONGEST_PAUSE_SECONDS, MAX_ATTEMPTS, MAX_CRASHES
from hoi_backend.store.tables import Member
from hoi_models.errors import HoiError
from simulated_editor import CONFIG

DOWN = LabelStudioError("down", "label_studio_unreachable")


@pytest.fixture
def first(machines):
    return machines[0]


@pytest.fixture
def studio(monkeypatch):
    studio = FakeStudio(CONFIG)
    monkeypatch.setattr(courier, "client_for", lambda *_: studio)
    return studio


def deliver(machine):
    courier.deliver_owed(machine.workspace, "first")


def stages(machine):
    return dict(Progress(machine.workspace.database).stages()[PROJECT])


def test_two_workers_share_the_jobs_and_either_machine_answers(machines):
    first, second = machines
    first.predict(*map(task, range(12)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda machine: machine.worker.work(), machines))
    assert sorted(first.analyst.analysed + second.analyst.analysed) == sorted(f"{n}.mp4" for n in range(12))
    assert all(answer["result"] for answer in second.predict(task(0), task(11)))


def test_a_late_prediction_is_posted_once_and_outlasts_an_outage(first, studio, clock):
    first.predict(task(1))
    first.worker.work()
    for studio.outage, expected in ((DOWN, {"running": 1}), (None, {"done": 1}), (None, {"done": 1})):
        clock(5)
        deliver(first)
        assert stages(first) == expected
    assert (studio.posted, first.job(1).cause) == ([1], None)


def test_a_reply_that_label_studio_lost_is_posted_and_one_that_it_stored_is_not(first, studio, clock):
    first.predict(task(1), task(2))
    first.worker.work()
    assert all(first.predict(task(1), task(2)))
    clock(10)
    deliver(first)
    assert studio.posted == []
    studio.posted.append(1)
    clock(60)
    deliver(first)
    assert studio.posted == [1, 2]


def test_a_request_that_crosses_a_post_gets_no_second_prediction(first, studio, clock):
    first.predict(task(1))
    first.worker.work()
    clock(5)
    answers, post = [], studio.add_prediction
    studio.add_prediction = lambda *prediction: (answers.append(first.predict(task(1))), post(*prediction))
    deliver(first)
    answers.append(first.predict(task(1)))
    deliver(first)
    assert (answers, studio.posted) == ([[], []], [1])
    clock(60)
    assert first.predict(task(1))


def test_a_passing_cause_is_retried_a_bounded_number_of_times_and_then_on_request(first, clock, monkeypatch):
    attempts = []

    def fetch(_, source, *__):
        if source.endswith("1.mp4") and len(attempts) < MAX_ATTEMPTS:
            attempts.append(source)
            raise MediaError("no answer", "media_unreachable")

    monkeypatch.setattr(MediaFetcher, "fetch", fetch)
    first.predict(task(1), task(2))
    first.worker.work()
    assert (len(attempts), first.analyst.analysed) == (1, ["2.mp4"])
    seen = set()
    for _ in range(MAX_ATTEMPTS + 2):
        clock(LONGEST_PAUSE_SECONDS)
        first.worker.work()
        seen |= set(stages(first))
    assert (len(attempts), first.job(1).state, first.job(1).cause) == (MAX_ATTEMPTS, "failed", "media_unreachable")
    assert "waiting" in seen and first.workspace.queue.retry_failed(1) == 1
    first.worker.work()
    assert (first.job(1).state, first.job(1).cause) == ("done", None)


def test_cancelling_stops_bulk_work_at_once_and_spares_an_open_editor(first):
    first.predict(task(1), task(2))
    first.analyst.meanwhile = lambda: (first.predict(task(3)), first.workspace.queue.cancel_bulk(PROJECT))
    first.worker.work()
    assert (first.analyst.analysed, stages(first)["cancelled"]) == (["3.mp4"], 2)
    first.analyst.meanwhile = lambda: None
    first.predict(task(1), task(2))
    first.worker.work()
    assert first.analyst.analysed == ["3.mp4", "1.mp4", "2.mp4"]


def test_a_video_that_keeps_crashing_the_worker_fails_alone(first):
    queue = first.workspace.queue
    first.predict(task(1), task(2))
    for _ in range(MAX_CRASHES):
        assert queue.claim("first").task_id == 1
        queue.release("first", HoiError("the worker died", "worker_crashed"))
    assert (first.job(1).cause, queue.claim("first").task_id) == ("worker_crashed", 2)


def test_a_silent_machines_job_goes_to_another_and_its_late_word_is_refused(machines, clock):
    first, second = machines
    first.predict(task(1))
    first.workspace.crew.vouch_for([Member(name="first", host="a", is_worker=True, setup="")])
    job = first.workspace.queue.claim("first")
    for seconds, taken in ((0, False), (SILENCE_SECONDS, True)):
        clock(seconds)
        second.workspace.queue.release_abandoned()
        assert bool(second.workspace.queue.claim("second")) == taken
    with pytest.raises(JobTakenError):
        first.workspace.queue.set_back(job, HoiError("too late"))


def test_one_machine_at_a_time_holds_a_lock(machines):
    first, second = (machine.workspace.database for machine in machines)
    with first.lock("learn-1"), second.lock("learn-2"), pytest.raises(BusyError), second.lock("learn-1"):
        pass
    with second.lock("learn-1"):
        pass


def test_a_worker_that_ignores_signals_is_killed_and_only_its_video_fails(first, clock):
    started = []

    def start(name, **variables):
        deaf = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); input()"
        started.append(subprocess.Popen([sys.executable, "-c", deaf], stdin=subprocess.PIPE))
        first.workspace.queue.claim(name)
        return started[-1]

    first.predict(task(1), task(2))
    foreman = Foreman(first.settings, ["cpu"], False, start)
    for seconds in (0, first.settings.stall_seconds - 60, 61, 5):
        assert all(process.poll() is None for process in started) or seconds == 5
        clock(seconds)
        foreman.look()
    assert (started[0].poll(), first.job(1).cause, first.job(2).state) == (-signal.SIGKILL, "stalled", "running")
    foreman.dismiss()
    assert (first.job(2).state, first.workspace.crew.alive()) == ("queued", [])


@pytest.mark.parametrize(("name", "advice"), [("storage", "another HOI_STORAGE"), ("detector", "other models")])
def test_a_machine_with_other_settings_is_refused(machines, tmp_path, name, advice):
    first, second = machines
    Foreman(first.settings, [], True, None).look()
    Foreman(second.settings, [], False, None)
    with pytest.raises(SettingsError, match=advice):
        Foreman(second.settings.model_copy(update={name: str(tmp_path / "other")}), [], False, None)
