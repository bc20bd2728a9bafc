"""From tasks to works: every submitted annotation, with the parts of a recording joined again."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO

from hoi_backend.formats.footage import Footage, Measurer
from hoi_backend.formats.scene_edits import renamed, shifted
from hoi_backend.formats.submissions import AnnotatedTask, Submission
from hoi_backend.formats.submitted_scene import check_assumed_config, grid_for, has_other_hand, submitted_scene
from hoi_backend.formats.work import Credit, Names, Remarks, Work, video_stem
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.responses import reviewed_readings
from hoi_models.errors import HoiError
from hoi_models.scene import Scene
from hoi_models.scene_file import scene_from_json, scene_to_json


@dataclass(frozen=True)
class Gatherer:
    """`is_assumed`: the config is our usual one, since the project's own is not at hand."""

    config: EditorConfig
    measurer: Measurer
    remarks: Remarks
    is_assumed: bool = False

    def works(self, tasks: Iterable[AnnotatedTask]) -> Iterator[Work]:
        names = Names()
        with tempfile.TemporaryFile() as spool:
            parts = _Parts(spool)
            for task in tasks:
                self.remarks.left_out("skipped annotations", len(task.annotations) - len(task.submissions))
                if not task.submissions:
                    continue
                try:
                    footage = self.measurer.footage(self.config, task, self.remarks)
                    scenes = [self.scene(task, footage, annotation) for annotation in task.submissions]
                except HoiError as error:
                    self.remarks.fail(f"task {task.id}", error)
                    continue
                credits = [Credit(task.id, a.id, a.annotator, bool(a.ground_truth)) for a in task.submissions]
                if footage.original:
                    parts.add(footage, zip(scenes, credits, strict=True))
                    continue
                name = names.claim(video_stem(footage.name), f"task{task.id}")
                for rank, (scene, credit) in enumerate(zip(scenes, credits, strict=True), 1):
                    yield Work(name, scene, footage.stamps, footage.video.lead_in, rank, (credit,))
            yield from parts.joined(names)

    def scene(self, task: AnnotatedTask, footage: Footage, annotation: Submission) -> Scene:
        config, grid = self.config, grid_for(self.config, task, footage, annotation)
        readings = reviewed_readings(config, grid, annotation)
        if self.is_assumed:
            check_assumed_config(task, grid, annotation, readings)
        shapes = [control.name for control in (config.span, config.box) if control]
        ours = [
            *shapes,
            *map(config.name_of, config.controls),
            *(c.name for c in (config.review, config.box_labels) if c),
        ]
        drawn = {str(result.get("id")) for result in annotation.result if result.get("from_name") in shapes}
        self.remarks.left_out("regions that are withdrawn or have another label", len(drawn) - len(readings))
        self.remarks.left_out(
            "results of other controls", sum(result.get("from_name") not in ours for result in annotation.result)
        )
        self.remarks.left_out("hands other than left and right", sum(has_other_hand(r.item) for r in readings))
        return submitted_scene(config, grid, footage, readings)


class _Parts:
    """They wait on disk, since a recording's last part may be the project's last task."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._footage: dict[str, Footage] = {}
        self._places: dict[str, dict[float, list[tuple[int, Credit]]]] = defaultdict(lambda: defaultdict(list))

    def add(self, footage: Footage, annotations: Iterable[tuple[Scene, Credit]]) -> None:
        original = footage.original
        assert original
        self._footage[original.sha256] = footage
        for scene, credit in annotations:
            self._places[original.sha256][original.offset].append((self._spool.tell(), credit))
            self._spool.write(json.dumps(scene_to_json(scene)).encode() + b"\n")

    def joined(self, names: Names) -> Iterator[Work]:
        for sha256, footage in self._footage.items():
            original = footage.original
            assert original
            name, parts = names.claim(video_stem(original.name), sha256[:8]), sorted(self._places[sha256].items())
            for rank in range(max(len(annotations) for _, annotations in parts)):
                chosen = [(offset, *annotations[rank]) for offset, annotations in parts if rank < len(annotations)]
                scenes = [self._in_original(*part) for part in chosen]
                whole = replace(
                    scenes[0].with_items([item for scene in scenes for item in scene]),
                    video=str(footage.path or original.name),
                    duration=original.duration,
                    labelled=tuple(span for scene in scenes for span in scene.labelled),
                )
                yield Work(name, whole, footage.stamps, rank=rank + 1, credits=tuple(part[2] for part in chosen))

    def _in_original(self, offset: float, position: int, credit: Credit) -> Scene:
        self._spool.seek(position)
        scene = scene_from_json(json.loads(self._spool.readline()))
        return renamed(shifted(scene, offset), lambda item: f"task{credit.task}-{item.id}")
