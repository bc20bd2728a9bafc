"""Whole data sets through import, Label Studio's regions and export; and the cost of a large export.

    python scripts/check_exchange.py DATA [vidvrd] [impact] [epic100] [scale]

Import and export are the commands themselves. Between them, the regions are saved as the editor saves them.
Each comparison is with the published file, and the exit status is 1 if anything differs.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from editor_model import Editor
from hoi_backend.formats.footage import Measurer
from hoi_backend.formats.label_files import LabelReader, label_files
from hoi_backend.formats.project_import import Placer, results_of
from hoi_backend.formats.submissions import AnnotatedTask
from hoi_backend.formats.work import Remarks
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.template import labelling_config
from hoi_backend.ontologies import load_ontology
from local_services import HOI
from public_data import json_lines

UNLISTED_EPIC_ROWS = 1  # its verb, bring-into, is in none of the published classes
Facts = Counter[tuple[Any, ...]]


def hoi(*arguments: object) -> None:
    started, process = time.monotonic(), subprocess.Popen([*HOI, *map(str, arguments)], stdout=subprocess.DEVNULL)
    peak = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:  # its own figure would count this process's memory too
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()))])
        time.sleep(0.05)
    _, status, usage = ended
    if status:
        raise SystemExit(f"hoi {arguments[0]} failed")
    spent = f"{time.monotonic() - started:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"
    print(f"  hoi {arguments[0]}: {spent}, peak {peak / 1024:.0f} MB", flush=True)


def task_data(name: str, fps: float, duration: float, width: int, height: int) -> dict[str, Any]:
    measures = {"fps": fps, "duration": duration, "width": width, "height": height, "lead_in": 0}
    return {"video": f"/data/upload/1/{name}.mp4", "name": f"{name}.mp4", "sha256": name} | measures


def write_tasks(path: Path, tasks: Iterable[dict[str, Any]]) -> Path:
    with path.open("w") as file:
        for number, task in enumerate(tasks):
            file.write(("," if number else "[") + json.dumps(task))
        file.write("]")
    return path


def through_editor(files: list[Path], videos: list[dict[str, Any]], folder: Path) -> Path:
    """Label Studio's export file of a project with those videos, after the labels were imported and saved."""
    hoi("import", *files, "-o", folder / "scenes")
    config, remarks = parse_config(labelling_config(load_ontology(str(folder / "scenes/ontology.yaml")))), Remarks()
    placer = Placer(config, (AnnotatedTask(id=n, data=data) for n, data in enumerate(videos)), Measurer(), remarks)
    works = LabelReader(remarks, clock_in_project=placer.clock_of).distinct_works(label_files(files), lambda _: None)

    def tasks() -> Iterator[dict[str, Any]]:
        for placement in placer.placements(works, skip_missing=False, beside_existing=False):
            saved = Editor(results_of(config, placement), placement.grid.rate).save()
            yield {"id": placement.task, "data": videos[placement.task], "annotations": [{"id": 1, "result": saved}]}

    return write_tasks(folder / "project.json", tasks())


def differing(what: str, given: Facts, returned: Facts) -> int:
    wrong = max((given - returned).total(), (returned - given).total())
    print(f"  {what}: {given.total()} given, {returned.total()} returned, {wrong} differ", flush=True)
    return wrong


def vidvrd(data: Path, folder: Path) -> int:
    """The videos get their true rates, which the files round down: 29 is 29.97."""
    files = [data / f"vidvrd/{split}.jsonl.gz" for split in ("train", "test")]
    videos = []
    for video in (video for file in files for video in json_lines(file)):
        fps = round((video["fps"] + 1) / 1.001, 5) if video["fps"] in (23, 29) else video["fps"]
        videos.append(task_data(video["video_id"], fps, video["frame_count"] / fps, video["width"], video["height"]))
    hoi("export", "--file", through_editor(files, videos, folder), "--format", "vidvrd", "-o", folder / "out")

    def facts(contents: Iterable[dict[str, Any]]) -> tuple[Facts, Facts]:
        boxes, relations = Facts(), Facts()
        for video in contents:
            about = video["video_id"], video["frame_count"], video["width"], video["height"]
            kinds = {thing["tid"]: thing["category"] for thing in video["subject/objects"]}
            for frame, present in enumerate(video["trajectories"]):
                boxes.update((about, frame, b["tid"], kinds[b["tid"]], str(sorted(b["bbox"].items()))) for b in present)
            names = "subject_tid", "predicate", "object_tid", "begin_fid", "end_fid"
            relations.update((about, *map(relation.get, names)) for relation in video["relation_instances"])
        return boxes, relations

    given = facts(video for file in files for video in json_lines(file))
    returned = facts(json.loads(path.read_bytes()) for path in (folder / "out").glob("*.json"))
    return sum(map(differing, ("boxes", "relations"), given, returned))


def impact(data: Path, folder: Path) -> int:
    """The data set's segments, without the idle ones, are first written as the annotation tool's JSON."""
    given, videos = Facts(), []
    (folder / "in").mkdir()
    for video in json_lines(data / "impact/segments.jsonl.gz"):
        name, size, events = video["video_id"], (video["width"], video["height"]), dict[str, list[Any]]()
        for own in (segment for segment in video["segments"] if segment["verb"]):
            given[name, f"{own['hand']}_hand", own["start_frame"], own["end_frame"], own["verb"], own["noun"]] += 1
            events.setdefault(f"{own['hand']}_hand", []).append(own | {"interaction": {"noun": own["noun"]}})
        content = {"video_id": name, "fps": video["fps"], "frame_size": size, "frame_count": video["num_frames"]}
        (folder / f"in/{name}.json").write_text(json.dumps(content | {"hoi_events": events}))
        videos.append(task_data(name, video["fps"], video["num_frames"] / video["fps"], *size))
    hoi(
        "export",
        "--file",
        through_editor([folder / "in"], videos, folder),
        "--format",
        "impact-hoi",
        "-o",
        folder / "out",
    )
    returned = Facts(
        (video["video_id"], hand, e["start_frame"], e["end_frame"], e["verb"], e["interaction"]["noun"])
        for video in (json.loads(path.read_bytes()) for path in (folder / "out").glob("*.json"))
        for hand, listed in video["hoi_events"].items()
        for e in listed
    )
    return differing("events", given, returned)


def epic100(data: Path, folder: Path) -> int:
    """The official frames are of pictures extracted at 60 a second, whatever the video's rate."""
    files = sorted((data / "epic100").glob("*.csv.gz"))
    videos = [
        task_data(video.video_id, video.fps, video.duration, *map(int, video.resolution.split("x")))
        for video in pd.read_csv(data / "epic100/EPIC_100_video_info.csv").itertuples()
    ]
    options = "--format", "epic-kitchens", "--classes", data / "epic100", "--extracted-at", 60
    hoi("export", "--file", through_editor(files, videos, folder), *options, "-o", folder / "out")
    tables = pd.concat(map(pd.read_csv, files)), pd.read_csv(folder / "out/actions.csv")
    groups = ["start_timestamp", "stop_timestamp"], ["start_frame", "stop_frame"], ["narration", "verb", "noun"]
    wrong = [
        differing(", ".join(names), *(Facts(map(tuple, t[["narration_id", *names]].to_numpy())) for t in tables))
        for names in (*groups, ["verb_class", "noun_class"])
    ]
    return sum(wrong[:-1]) + max(0, wrong[-1] - UNLISTED_EPIC_ROWS)


def scale(data: Path, folder: Path) -> int:
    """Every task has 2 tracks of 20 keyframes, 10 events, 2 relations and 2 captions."""
    boxes = [{"t": n / 2, "xyxy": [n, 10, n + 99, 200]} for n in range(20)]
    spans = [{"start": n, "end": n + 0.9, "subject": "P1"} for n in range(10)]
    scene = {
        "tracks": [{"id": "P1", "category": "person", "boxes": boxes}, {"id": "O1", "category": "cup", "boxes": boxes}],
        "events": [span | {"hand": "left", "verb": "take", "noun": "cup"} for span in spans],
        "relations": [span | {"predicate": "hold", "object": "O1"} for span in spans[:2]],
        "captions": [span | {"text": "Person 1 takes the cup."} for span in spans[:2]],
    }
    (folder / "clip.json").write_text(json.dumps(scene))
    task = json.loads(
        through_editor([folder / "clip.json"], [task_data("clip", 30, 10, 640, 360)], folder).read_text()
    )[0]
    wrong = 0
    for count in (100, 10_000):
        tasks = (task | {"id": n, "data": task_data(f"clip{n}", 30, 10, 640, 360)} for n in range(count))
        file = write_tasks(folder / "many.json", tasks)
        print(f"  {count} tasks, {file.stat().st_size / 1e6:.0f} MB")
        hoi("export", "--file", file, "-o", folder / f"out{count}")
        wrong += count != len(list((folder / f"out{count}").glob("*.json")))
    return wrong


def main() -> None:
    checks, wrong = {check.__name__: check for check in (vidvrd, impact, epic100, scale)}, 0
    if len(sys.argv) < 2 or not checks.keys() >= set(sys.argv[2:]):
        raise SystemExit(__doc__)
    for name in sys.argv[2:] or checks:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            wrong += checks[name](Path(sys.argv[1]), Path(folder))
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
