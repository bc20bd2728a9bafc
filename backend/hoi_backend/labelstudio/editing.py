"""A task's regions for the editor: a whole prediction, or the reply to a refresh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hoi_backend.errors import CommandError
from hoi_backend.labelstudio.batches import BatchLog, Sent, batch_id, batches_in
from hoi_backend.labelstudio.commands import Commands
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.guard import check_reply
from hoi_backend.labelstudio.hints import REFUSAL
from hoi_backend.labelstudio.protocol import MODEL_VERSION, Labelling, Result, Task
from hoi_backend.labelstudio.reading import Reading, read_regions, ticked_slots
from hoi_backend.labelstudio.regions import Region, split_regions
from hoi_backend.labelstudio.slots import Slots
from hoi_backend.labelstudio.writing import Writer
from hoi_models.complete import complete
from hoi_models.context import Context
from hoi_models.control.authority import review_order, scene_score
from hoi_models.control.policy import NO_HISTORY, Policy
from hoi_models.errands import NO_AIDS, Aids
from hoi_models.errors import SceneError
from hoi_models.scene import Item, Scene, Standing, Track
from hoi_models.tracks.following import followed

Prediction = dict[str, Any]
EARLY_KINDS = {"track", "event"}


def as_prediction(results: list[Result], score: float) -> Prediction:
    return {"result": results, "score": score, "model_version": MODEL_VERSION}


def scene_results(config: EditorConfig, grid: FrameGrid, scene: Scene) -> list[Result]:
    """A whole scene as regions, for import into Label Studio."""
    items = [item for item in scene if item.standing is not Standing.DELETED]
    if len({item.id for item in items}) < len(items):
        raise SceneError("Label Studio needs ids that differ across tracks, events, relations and captions")
    writer = Writer(config, grid, Slots(config, grid, scene.tracks), [batch_id(_introduced(config, items, {}))])
    return [result for item in items for result in writer.results(item, None)]


@dataclass(frozen=True)
class TaskEditor:
    config: EditorConfig
    grid: FrameGrid
    context: Context
    log: BatchLog
    task: Task
    revision: int = 0
    policy: Policy = NO_HISTORY
    aids: Aids = NO_AIDS

    def predict(self) -> Prediction:
        """Every region, around the locks of the task's leading annotation if it has one."""
        regions, foreign = split_regions(self.config, next((a.result for a in self.task.submitted), []))
        readings = read_regions(self.config, self.grid, regions, submitted=regions)
        batches = batches_in(regions)
        scene = complete(
            self.context, _scene_of(readings, self._missing(batches, regions)), self.policy, aids=self.aids
        )
        before = {(reading.item.KIND, reading.item.id): reading for reading in readings}
        taken = {result.get("id") for result in foreign if isinstance(result.get("id"), str)}
        items = [item for item in scene if item.active and item.id not in taken]
        writer = self._writer(scene, self._recorded(batches, items, before), False, self.revision)
        results = [result for item in items for result in writer.results(item, before.get((item.KIND, item.id)))]
        check_reply(self.config, readings, results)
        return as_prediction(results + foreign, scene_score(scene))

    def refresh(self, live: list[Region]) -> Prediction:
        """The regions that changed among those with the live ones' label: the only ones whose state we know."""
        labels, live_ids = {region.label for region in live}, {region.id for region in live}
        saved, submitted, is_theirs = self._saved_state(live)
        others = [region for region in saved if region.label not in labels and region.id not in live_ids]
        batches = batches_in(live) or (batches_in(saved) if is_theirs else [])
        gone = [sent for sent in self._missing(batches, live + others) if sent.label in labels]
        gone += [sent for sent in self._missing(batches_in(saved + live), live + others) if sent.label not in labels]
        # A refresh leaves out what cannot change its kind. Only learned relations can change a track.
        kinds = {region.kind for region in live} | {
            k for k, label in self.config.span_labels.items() if label in labels
        }
        up_to_events = kinds <= ({"event"} if self.context.relation_model else EARLY_KINDS)
        needed = [region for region in live + others if region.kind in EARLY_KINDS or not up_to_events]
        drawn = live_ids - {region.id for region in submitted}
        readings = [
            self._followed(r) if r.item.id in drawn else r
            for r in read_regions(self.config, self.grid, needed, submitted)
        ]
        known = live_ids | {region.id for region in others}
        taken = known | {sent.id for sent in gone} | {track.id for track in self.context.evidence.tracks}
        commands = Commands(self.config, self.grid, {r.item.id: r for r in readings}, live_ids, taken, [])
        notes = {region.id: _commanded(commands, region) for region in live if "ask" in region.values}
        readings = list(commands.readings.values())
        metas = [region.meta for region in live + others if region.meta and region.meta.origin]
        cut_by = next((meta.revision for meta in metas if meta.kind == "event"), self.revision)
        aids = self.aids if "caption" in kinds else replace(self.aids, errands=None)
        partial = _scene_of(readings, gone, commands.added)
        scene = complete(self.context, partial, self.policy, cut_by != self.revision, up_to_events, aids)
        before = {(reading.item.KIND, reading.item.id): reading for reading in readings}
        items = [
            item
            for item in scene
            if (item.id in live_ids and (item.KIND, item.id) in before)
            or (item.active and item.id not in known and self.config.label_for(item) in labels)
        ]
        writer = self._writer(scene, self._recorded(batches, items, before), True, cut_by)
        reply = []
        for item in items:
            reading = before.get((item.KIND, item.id))
            if reading is None or writer.differs(item, reading):
                told = [*notes[item.id], *self._next_after(item, scene)] if item.id in notes else []
                reply += writer.results(item, reading, told)
        check_reply(self.config, readings, reply)
        return as_prediction(reply, scene_score(scene))

    def _followed(self, reading: Reading) -> Reading:
        """A new track with one box asks to be followed, unless its lock is ticked."""
        region, track, errands = reading.region, reading.item, self.aids.errands
        is_one_box = len(region.sequence) == 1 and region.sequence[0].get("enabled", True) and region.meta is None
        if not (errands and is_one_box and isinstance(track, Track)) or "boxes" in ticked_slots("track", region.values):
            return reading
        path = track.boxes.value and errands.follow(track.boxes.value[0])
        return reading.edited(followed(track, path)) if path else reading

    def _next_after(self, item: Item, scene: Scene) -> list[str]:
        others = [other for other in review_order(scene, self.policy, item.KIND) if other.id != item.id]
        return [f"Look next at {other.id}, the most useful of {len(others)} to review." for other in others[:1]]

    def _writer(self, scene: Scene, batches: list[str], is_refresh: bool, revision: int) -> Writer:
        return Writer(
            self.config, self.grid, Slots(self.config, self.grid, scene.tracks), batches, is_refresh, revision
        )

    def _saved_state(self, live: list[Region]) -> tuple[list[Region], list[Region], bool]:
        """The saved regions that this editor began from, the annotation that it edits, and if it surely is its own.

        Drafts are the caller's. Without one, the request does not say which annotation is open, so we take the
        annotation or prediction that the live regions agree with most.
        """
        task = self.task
        predictions = [
            prediction for prediction in reversed(task.predictions) if prediction.model_version == MODEL_VERSION
        ]
        candidates = task.drafts or [*task.submitted, *predictions[:1]] or [Labelling()]
        # With nothing to choose between, the saved copies of the live regions need not be read.
        unread = {region.id for region in live} if len(candidates) == 1 and task.drafts else set()
        parsed = [
            (candidate, split_regions(self.config, [r for r in candidate.result if str(r.get("id")) not in unread])[0])
            for candidate in candidates
        ]
        chosen, regions = min(parsed, key=lambda entry: _disagreement(live, entry[1]) if len(parsed) > 1 else 0)
        if not task.drafts:
            is_annotation = any(chosen is annotation for annotation in task.submitted)
            return regions, regions if is_annotation else [], is_annotation
        edited = next((a.result for a in task.submitted if chosen.annotation and a.id == chosen.annotation), [])
        return regions, split_regions(self.config, edited)[0], True

    def _missing(self, batches: list[str], present: list[Region]) -> list[Sent]:
        logged = self.log.get(batches)
        for prediction in self.task.predictions if len(logged) < len(batches) else ():
            # An imported prediction was never logged here, but it is its own record.
            regions = split_regions(self.config, prediction.result)[0]
            sent = [
                Sent.of(reading.item, reading.region.label) for reading in read_regions(self.config, self.grid, regions)
            ]
            logged |= {batch: sent for batch in batches_in(regions)[-1:] if batch in batches and batch not in logged}
        here = {(region.kind, region.id) for region in present}
        return list(
            {(s.kind, s.id): s for sent in logged.values() for s in sent if (s.kind, s.id) not in here}.values()
        )

    def _recorded(self, batches: list[str], items: list[Item], before: dict[tuple[str, str], Reading]) -> list[str]:
        if not (sent := _introduced(self.config, items, before)):
            return batches
        self.log.put(batch := batch_id(sent), sent)
        return list(dict.fromkeys([*batches, batch]))


def _scene_of(readings: list[Reading], gone: list[Sent], added: Sequence[Item] = ()) -> Scene:
    return Scene().with_items([*(reading.item for reading in readings), *added, *(sent.as_deleted() for sent in gone)])


def _commanded(commands: Commands, region: Region) -> list[str]:
    """Runs what was typed on the region, and returns why not if it could not."""
    text = " ".join(region.values["ask"])
    try:
        commands.run(region.id, text)
    except CommandError as error:
        return [f"{REFUSAL}: {error}."]
    return []


def _introduced(config: EditorConfig, items: list[Item], before: dict[tuple[str, str], Reading]) -> list[Sent]:
    return [
        Sent.of(item, label)
        for item in items
        if (item.KIND, item.id) not in before and (label := config.label_for(item))
    ]


def _disagreement(live: list[Region], saved: list[Region]) -> int:
    def facts(regions: list[Region]) -> set[tuple[str, str, str]]:
        found = {(region.id, "review", str(region.to_review)) for region in regions}
        return found | {
            (r.id, name, str(value))
            for r in regions
            for name, value in r.values.items()
            if name not in ("ask", "summary")
        }

    labels = {region.label for region in live}
    return len(facts(live) ^ facts([region for region in saved if region.label in labels]))
