"""Speed beside the stock video backend, in one run: `python scripts/benchmark.py VIDEO...`."""

import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import httpx
import numpy as np
import typer
from pydantic_core import to_json

from hoi_backend.analyst import Analyst
from hoi_backend.labelstudio.template import labelling_config
from hoi_backend.offline import Predictor
from hoi_backend.ontologies import load_ontology
from hoi_backend.settings import Settings
from hoi_models.scene import Scene
from hoi_models.video import probe
from local_services import HOI, ROOT, backend, free_port
from sample_video import sample_video

PEER = ROOT / ".venv-peer"
REFRESHES = 40


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peer_seconds(videos: list[Path]) -> list[float]:
    if not (PEER / "bin/yolo").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin/pip", "install", "--quiet", "ultralytics", "lap"], check=True)
    command = [PEER / "bin/python", ROOT / "scripts/peer.py", *videos]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [float(line.split()[1]) for line in lines if line.startswith("seconds ")]


def as_saved(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The editor repeats a region's shape and `meta` on each of its results, which is most of a request."""
    heads = {result["id"]: result for result in reversed(results)}
    shapes = {
        name: {"sequence": h["value"]["sequence"]} if "sequence" in h["value"] else {} for name, h in heads.items()
    }
    return [r | {"value": r["value"] | shapes[r["id"]], "meta": heads[r["id"]]["meta"]} for r in results]


def over_http(http: httpx.Client, config: str, task: dict[str, Any]) -> str:
    """An ordinary prediction from the cache, then refreshes of the events with one verb corrected and a draft."""

    def post(content: bytes) -> httpx.Response:
        return http.post("/predict", content=content, headers={"content-type": "application/json"}).raise_for_status()

    body = {"project": "1", "label_config": config, "tasks": [task]}
    prediction = post(to_json(body)).json()["results"][0]
    ordinary, saved = timed(partial(post, to_json(body))), as_saved(prediction["result"])
    events = {result["id"] for result in saved if result["value"].get("timelinelabels") == ["Event"]}
    live = [result for result in saved if result["id"] in events]
    for verb in [result for result in live if result["from_name"] == "verb"][:1]:
        verb["value"]["choices"] = ["press"]
    body |= {"tasks": [task | {"predictions": [prediction], "drafts": [{"result": saved}]}]}
    content = to_json(body | {"params": {"context": {"result": live}}})
    median, slow = np.percentile([1000 * timed(partial(post, content)) for _ in range(REFRESHES)], [50, 95])
    size = f"{len(events)} events, {sum(r['from_name'] == 'box' for r in saved)} tracks, {len(content) / 1e6:.1f} MB"
    return f"{size}: ordinary {1000 * ordinary:.0f} ms, refresh {median:.0f} ms (p95 {slow:.0f} ms)"


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


def serving(videos: list[Path], folder: Path) -> None:
    (folder / "media").mkdir()
    for number, video in enumerate(videos):
        (folder / f"media/{number}{video.suffix}").symlink_to(video.resolve())
    files = ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=str(folder / "media")))
    threading.Thread(target=files.serve_forever, daemon=True).start()
    config, started = labelling_config(load_ontology("everyday")), time.perf_counter()
    with backend(folder, free_port()) as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        print(f"hoi serve, to healthy: {time.perf_counter() - started:.1f} s")
        for number, video in enumerate(videos):
            address = f"http://127.0.0.1:{files.server_port}/{number}{quote(video.suffix)}"
            task = {"id": number, "data": {"video": address, "fps": probe(video).fps}}
            print(f"{video.name}: {over_http(http, config, task)}", flush=True)


def main(videos: list[Path], peer: Annotated[bool, typer.Option(help="Run the peer too.")] = True) -> None:
    print(f"hoi --help: {timed(partial(subprocess.run, [*HOI, '--help'], capture_output=True)):.2f} s")
    theirs = peer_seconds(videos) if peer else [np.nan] * len(videos)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(home=Path(folder) / "hoi", storage=None)
        predict = partial(Predictor(Analyst(settings)).predict, ontology=load_ontology("everyday"), partial=Scene())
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
        serving(videos, Path(folder))


if __name__ == "__main__":
    typer.run(main)
