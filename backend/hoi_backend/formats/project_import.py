"""Labels into a project, as submitted annotations of the tasks that show their videos: all of them, or none."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from hoi_backend.errors import LabelStudioError
from hoi_backend.formats.clock import Clock
from hoi_backend.formats.footage import Footage, Measurer, stated_footage
from hoi_backend.formats.label_files import check_within
from hoi_backend.formats.scene_edits import cut, renamed
from hoi_backend.formats.submissions import AnnotatedTask
from hoi_backend.formats.vocabulary import Speller
from hoi_backend.formats.work import MEASURE_ADVICE, FormatError, Remarks, Work, name_key
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.editing import scene_results
from hoi_backend.labelstudio.grid import FrameGrid, editor_rate
from hoi_backend.labelstudio.meta import digest
from hoi_backend.labelstudio.protocol import Result, Task
from hoi_models.scene import Item, Scene, Timed

LISTED = 8


class Placement(NamedTuple):
    task: int
    grid: FrameGrid
    scene: Scene


@dataclass
class _Target:
    task: Task
    annotations: set[str]  # a digest of each
    footage: Footage | None = None


class Placer:
    """Finds each work's tasks and checks that they can hold it. It changes nothing."""

    def __init__(self, config: EditorConfig, tasks: Iterable[AnnotatedTask], measurer: Measurer, remarks: Remarks):
        self._config, self._measurer, self._remarks = config, measurer, remarks
        self._targets: dict[str, list[_Target]] = defaultdict(list)
        for task in tasks:
            name = name_key(stated_footage(config, task).source_name)
            annotations = {digest(annotation.result) for annotation in task.submissions}
            self._targets[name].append(_Target(Task(id=task.id, data=task.data), annotations))

    def clock_of(self, name: str) -> Clock | None:
        footage = next(map(self._footage, self._targets.get(name_key(name), ())), None)
        return Clock(footage.video.fps, footage.stamps) if footage and footage.video.fps else None

    def placements(self, works: Iterable[Work], skip_missing: bool, beside_existing: bool) -> list[Placement]:
        speller, placements, missing, annotated = Speller(self._config), [], [], []
        for work in works:
            if not (targets := self._targets.get(name_key(work.name))):
                missing.append(work.name)
                continue
            self._check_one_video(work.name, targets)
            is_partial = 0 < sum(end - start for start, end in work.scene.labelled) < work.scene.duration - 1
            self._remarks.note("Partly labelled scenes, whose other time counts as background here", is_partial)
            work = replace(work, scene=self._fit_for_editor(work, speller))
            for target in targets:
                placement = self._placement(work, target)
                if target.annotations and digest(results_of(self._config, placement)) in target.annotations:
                    self._remarks.note("Tasks that already had these labels")
                elif target.annotations and not beside_existing:
                    annotated.append(str(target.task.id))
                elif list(placement.scene) or len(targets) == 1:
                    placements.append(placement)
        if missing and not skip_missing:
            raise FormatError(
                f"the project has no task for {_listed(missing)}; add them with `hoi add`, or pass --skip-missing",
                "unknown_video",
            )
        if speller.unknown:
            words = [f"the {name} {word!r}" for (name, word), _ in speller.unknown.most_common()]
            raise FormatError(
                f"the project's config lacks {_listed(words)}; add them to it, or import with -o and give the "
                "ontology.yaml that this writes to `hoi init`",
                "unknown_words",
            )
        if annotated:
            raise FormatError(
                f"training would take these labels in place of the annotations of task {_listed(annotated)}; "
                "pass --beside-existing to add them anyway",
                "already_annotated",
            )
        self._remarks.left_out("videos that the project lacks", len(missing))
        return placements

    def _footage(self, target: _Target) -> Footage:
        target.footage = target.footage or self._measurer.footage(self._config, target.task, self._remarks)
        return target.footage

    def _check_one_video(self, name: str, targets: list[_Target]) -> None:
        originals = [self._footage(target).original for target in targets]
        if len(targets) > 1 and (None in originals or len({original.sha256 for original in originals if original}) > 1):
            tasks = _listed([str(target.task.id) for target in targets])
            raise FormatError(f"the tasks {tasks} all have a video named {name!r}; rename one", "ambiguous_video")

    def _fit_for_editor(self, work: Work, speller: Speller) -> Scene:
        """Another model's scores must not calibrate this project's. The editor needs plain ids, each used once."""
        items = [item for item in work.scene if item.active]
        drawable = [item for item in items if (item.span if isinstance(item, Timed) else item.fields["boxes"].value)]
        self._remarks.left_out("items with no span or box", len(items) - len(drawable))
        if homeless := next((item for item in drawable if not self._config.label_for(item)), None):
            raise FormatError(f"the project's config has no place for {homeless.KIND}s, which {work.name!r} has")
        unscored = [
            item.with_fields({name: replace(f, score=None) for name, f in item.fields.items() if f.score is not None})
            for item in drawable
        ]
        taken: set[str] = set()

        def plain_id(item: Item) -> str:
            plain = re.sub(r"[^\w.-]", "_", item.id)
            taken.add(free := next(own for n in count(1) if (own := plain + f"-{n}" * (n > 1)) not in taken))
            return free

        return speller.respelled(renamed(work.scene.with_items(unscored), plain_id))

    def _placement(self, work: Work, target: _Target) -> Placement:
        footage, scene = self._footage(target), work.scene
        video, original = footage.video, footage.original
        # Boxes become percentages, so the size that counts is the one that they were drawn on.
        size = (scene.width, scene.height) if scene.width and scene.height else (video.width, video.height)
        video = replace(video, duration=video.duration or scene.duration, width=size[0], height=size[1])
        if not video.duration or (scene.tracks and not all(size)):
            raise FormatError(f"the length or size of {work.name!r} is unknown; {MEASURE_ADVICE}", "unknown_video")
        check_within(work, original.duration if original else video.duration)
        if original:
            scene = cut(scene, (original.offset, original.offset + video.duration), 1 / original.fps)
        grid = FrameGrid(editor_rate(self._config.frame_rate, target.task.data), video)
        shown = sum(len({grid.frame(key.t) for key in track.boxes.value or ()}) for track in scene.tracks)
        drawn = sum(len(track.boxes.value or ()) for track in scene.tracks)
        self._remarks.left_out("boxes between the editor's frames, or after the video's end", drawn - shown)
        return Placement(target.task.id, grid, scene)


def results_of(config: EditorConfig, placement: Placement) -> list[Result]:
    return scene_results(config, placement.grid, placement.scene)


def submit(client: Client, config: EditorConfig, placements: Iterable[Placement], ground_truth: bool) -> int:
    """Takes back what it added when it fails or is interrupted."""
    added: list[int] = []
    try:
        with client.named_failures():
            for placement in placements:
                results = results_of(config, placement)
                added.append(
                    client.api.annotations.create(placement.task, result=results, ground_truth=ground_truth).id
                )
    except BaseException:
        _take_back(client, added)
        raise
    return len(added)


def _take_back(client: Client, added: list[int]) -> None:
    try:
        with client.named_failures():
            while added:
                client.api.annotations.delete(added[-1])
                added.pop()
    except LabelStudioError as error:
        advice = f"{len(added)} annotations were added before that; run the same import again to add the rest"
        raise LabelStudioError(f"{error}. {advice}", error.cause) from error


def _listed(names: list[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if len(names) > LISTED else "")
