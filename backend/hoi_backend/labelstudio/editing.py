"""A task's regions for the editor: a whole prediction, or the reply to a refresh."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hoi_backend.errors import CommandError
from hoi_backend.labelstudio.batches import BatchLog, Sent, batch_id, batches_in
from hoi_backend.labelstudio.commands import Commands
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.guard import check_reply
from hoi_backend.labelstudio.hints import REFUSAL
from hoi_backend.labelstudio.protocol import MODEL_VERSION, Result, Task
from hoi_backend.labelstudio.reading import Reading, read_regions, ticked_slots
from hoi_backend.labelstudio.regions import Region, split_regions
from hoi_backend.labelstudio.saved_state import EditorState, SavedState
from hoi_backend.labelstudio.slots import Slots
from hoi_backend.labelstudio.writing import Writer
from hoi_models.complete import Stage, complete
from hoi_models.context import Context
from hoi_models.control.authority import review_order, scene_score
from hoi_models.control.policy import NO_HISTORY, Policy
from hoi_models.errands import NO_AIDS, Aids
from hoi_models.errors import SceneError
from hoi_models.scene import Item, Scene, Standing, Track
from hoi_models.tracks.following import followed

Prediction = dict[str, Any]
STAGES = {"track": Stage.EVENTS, "event": Stage.EVENTS, "relation": Stage.RELATIONS, "caption": Stage.CAPTIONS}


def as_prediction(results: list[Result], score: float) -> Prediction:
    return {"result": results, "score": score, "model_version": MODEL_VERSION}


def scene_results(config: EditorConfig, grid: FrameGrid, scene: Scene) -> list[Result]:
    """A whole scene as regions, for import into Label Studio."""
    items = [item for item in scene if item.standing is not Standing.DELETED]
    if len({item.id for item in items}) < len(items):
        raise SceneError("Label Studio needs ids that differ across tracks, events, relations and captions")
    writer = Writer(config, grid, Slots(config, grid, scene.tracks), [batch_id(_introduced(config, items, {}))])
    return [result for item in _events_last(items) for result in writer.results(item, None)]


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
        partial = _scene_of(readings, self._saved.missing(batches, regions))
        scene = complete(self.context, partial, self.policy, aids=self.aids)
        before = {(reading.item.KIND, reading.item.id): reading for reading in readings}
        taken = {result.get("id") for result in foreign if isinstance(result.get("id"), str)}
        items = [item for item in scene if item.active and item.id not in taken]
        writer = self._writer(scene, self._recorded(batches, items, before), False, self.revision)
        results = [
            own for item in _events_last(items) for own in writer.results(item, before.get((item.KIND, item.id)))
        ]
        check_reply(self.config, readings, results)
        return as_prediction(results + foreign, scene_score(scene))

    def refresh(self, live: list[Region]) -> Prediction:
        """The regions that changed among those with the live ones' label: the only ones whose state we know."""
        state, up_to = self._saved.around(live), self._last_stage(live)
        commands = self._read_for_commands(state, up_to)
        notes = {region.id: _commanded(commands, region) for region in live if "ask" in region.values}
        readings = list(commands.readings.values())
        metas = [region.meta for region in live + state.others if region.meta and region.meta.origin]
        cut_by = next((meta.revision for meta in metas if meta.kind == "event"), self.revision)
        partial = _scene_of(readings, state.gone, commands.added)
        scene = complete(self.context, partial, self.policy, cut_by != self.revision, up_to, self.aids)

        before = {(reading.item.KIND, reading.item.id): reading for reading in readings}
        labels, known = {region.label for region in live}, {region.id for region in live + state.others}
        items = [
            item
            for item in scene
            if (item.id in commands.live and (item.KIND, item.id) in before)
            or (item.active and item.id not in known and self.config.label_for(item) in labels)
        ]
        writer, reply = self._writer(scene, self._recorded(state.batches, items, before), True, cut_by), []
        for item in items:
            reading = before.get((item.KIND, item.id))
            if reading is None or writer.differs(item, reading):
                told = [*notes[item.id], *self._next_after(item, scene)] if item.id in notes else []
                reply += writer.results(item, reading, told)
        check_reply(self.config, readings, reply)
        return as_prediction(reply, scene_score(scene))

    @property
    def _saved(self) -> SavedState:
        return SavedState(self.config, self.grid, self.task, self.log)

    def _last_stage(self, live: list[Region]) -> Stage:
        """A refresh leaves out what cannot change its kind. Only learned relations can change a track."""
        labels = {region.label for region in live}
        kinds = {region.kind for region in live} | {k for k, own in self.config.span_labels.items() if own in labels}
        return max(
            Stage.RELATIONS if kind == "track" and self.context.relation_model else STAGES[kind] for kind in kinds
        )

    def _read_for_commands(self, state: EditorState, up_to: Stage) -> Commands:
        regions, live_ids = state.live + state.others, {region.id for region in state.live}
        needed = [region for region in regions if STAGES[region.kind] <= up_to]
        drawn = live_ids - {region.id for region in state.submitted}
        readings = {
            reading.item.id: self._followed(reading) if reading.item.id in drawn else reading
            for reading in read_regions(self.config, self.grid, needed, state.submitted)
        }
        taken = {region.id for region in regions} | {sent.id for sent in state.gone}
        taken |= {track.id for track in self.context.evidence.tracks}
        return Commands(self.config, self.grid, readings, live_ids, taken, [])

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

    def _recorded(self, batches: list[str], items: list[Item], before: dict[tuple[str, str], Reading]) -> list[str]:
        if not (sent := _introduced(self.config, items, before)):
            return batches
        self.log.put(batch := batch_id(sent), sent)
        return list(dict.fromkeys([*batches, batch]))


def _events_last(items: list[Item]) -> list[Item]:
    """The editor's timeline has the last region at its top, and shows only a dozen rows."""
    return sorted(items, key=lambda item: ("track", "caption", "relation", "event").index(item.KIND))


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
