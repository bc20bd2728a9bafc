"""Speed beside the stock video backend, in one run: `python scripts/benchmark.py VIDEO...`."""

import resource
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import httpx
import numpy as np
import typer

from benchmark_requests import Requests, retrained, timed
from hoi_backend.analyst import Analyst
from hoi_backend.cli.common import read_model
from hoi_backend.offline import Predictor
from hoi_backend.ontologies import load_ontology
from hoi_backend.settings import Settings
from hoi_backend.workspace import Workspace
from hoi_models.learning.lessons import Lesson
from hoi_models.scene import Scene
from hoi_models.video import probe
from local_services import HOI, ROOT, backend, free_port, wait_until
from sample_video import sample_video

PEER = ROOT / ".venv-peer"
SIZES = ((50, 10), (300, 20))  # events and tracks


def peer_seconds(videos: list[Path]) -> list[float]:
    if not (PEER / "bin/yolo").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin/pip", "install", "--quiet", "ultralytics", "lap"], check=True)
    command = [PEER / "bin/python", ROOT / "scripts/peer.py", *videos]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [float(line.split()[1]) for line in lines if line.startswith("seconds ")]


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


def serving(videos: dict[Path, float], predictor: Predictor, settings: Settings, relations: Path | None) -> None:
    """`videos` has the peer's seconds for each. Refreshes are timed on the longest."""
    folder, ontology, workspace = settings.home.parent, load_ontology("everyday"), Workspace(settings)
    (folder / "media").mkdir()
    files = ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=str(folder / "media")))
    threading.Thread(target=files.serve_forever, daemon=True).start()
    started = time.perf_counter()
    with backend(folder, free_port()) as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        print(f"hoi serve, to healthy: {time.perf_counter() - started:.1f} s")
        wait_until(lambda: "models are ready" in (folder / "backend.log").read_text(), "the worker")
        for number, video in enumerate(sorted(videos, key=lambda video: probe(video).duration), 1):
            (folder / f"media/{number}{video.suffix}").symlink_to(video.resolve())
            address = f"http://127.0.0.1:{files.server_port}/{number}{quote(video.suffix)}"
            requests = Requests(
                http, str(number), ontology, {"id": 1, "data": {"video": address, "fps": probe(video).fps}}
            )
            requests.ordinary()
            lesson = Lesson(
                "", predictor.context(video, ontology, Scene()), predictor.predict(video, ontology, Scene())
            )
            workspace.revisions.publish(requests.project, retrained(lesson, settings.encoders), "", {})
            seconds = requests.ordinary()
            print(f"{video.name}, after retraining: {1000 * seconds:.0f} ms, {videos[video] / seconds:.0f}x the peer")
        for size in SIZES:
            print(requests.refreshes("Event", *size), flush=True)
        if model := read_model(relations):
            workspace.revisions.publish(requests.project, model, "", {})
            requests = replace(requests, ontology=model.events.ontology)
            print(requests.refreshes("Relation", 0, 10))
            print(f"with a box moved each time, {requests.refreshes('Relation', 0, 10, moves_a_box=True)}")


def main(
    videos: list[Path],
    peer: Annotated[bool, typer.Option(help="Run the peer too.")] = True,
    relations: Annotated[Path | None, typer.Option(help="A model with relations, to time their refresh.")] = None,
) -> None:
    print(f"hoi --help: {timed(partial(subprocess.run, [*HOI, '--help'], capture_output=True)):.2f} s")
    theirs = peer_seconds(videos) if peer else [np.nan] * len(videos)
    with tempfile.TemporaryDirectory() as folder:
        predictor = Predictor(Analyst(settings := Settings(home=Path(folder) / "hoi", storage=None)))
        predict = partial(predictor.predict, ontology=load_ontology("everyday"), partial=Scene())
        print(f"loading the models and a first video: {timed(partial(predict, sample_video())):.0f} s")
        ours = []
        for video, their_seconds in zip(videos, theirs, strict=True):
            ours.append(timed(partial(predict, video)))
            info, peak = probe(video), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(
                f"{video.name}, {info.duration:.0f} s of {info.width}x{info.height} at {info.fps:.0f} fps: "
                f"{ours[-1]:.1f} s, peer {their_seconds:.1f} s, {their_seconds / ours[-1]:.1f}x; peak {peak:.1f} GB",
                flush=True,
            )
        print(f"together: {sum(theirs) / sum(ours):.2f}x the peer's speed")
        serving(dict(zip(videos, theirs, strict=True)), predictor, settings, relations)


if __name__ == "__main__":
    typer.run(main)
