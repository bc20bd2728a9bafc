"""Reading IMPACT-HOI's annotation JSON: frames from 0, the end included."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from hoi_backend.formats.clock import Clock, ClockFinder
from hoi_backend.formats.json_types import Checked, Corners, Frame, Pixels, Rate
from hoi_backend.formats.provenance import Provenance
from hoi_backend.formats.work import FormatError, Work, video_stem
from hoi_models.scene import HAND, OBJECT, SIDES, Event, Item, Scene, Side, Track, confirmed
from hoi_models.wording import key

VERSION: Literal["HOI-1.0-ActionSeg"] = "HOI-1.0-ActionSeg"
STATE_NAMES = {
    "start": "interaction_start",
    "onset": "functional_contact_onset",
    "end": "interaction_end",
    "verb": "verb",
    "noun": "noun_object_id",
    "hand": "hand",
}


class _State(Checked):
    status: str = ""
    source: str | None = None

    @property
    def provenance(self) -> Provenance:
        if self.source in tuple(Provenance):
            return Provenance(self.source)
        return Provenance.UNREVIEWED if self.status == "suggested" else Provenance.TYPED


class _States(Checked):
    field_state: dict[str, _State] = Field({})


class _Event(Checked):
    start_frame: Frame
    contact_onset_frame: Frame | None = None
    end_frame: Frame
    verb: str | None = None
    noun_object_id: int | None = None
    interaction: dict[str, str | None] = Field({})
    links: dict[str, str | None] = Field({})
    annotation_state: _States = _States()

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end_frame < self.start_frame:
            raise ValueError(f"it ends on frame {self.end_frame}, before its start on {self.start_frame}")
        return self


class _Box(Checked):
    frame: Frame
    bbox: Corners


class _Thing(Checked):
    label: str | None = None
    category: str | None = None


class _Track(Checked):
    category: str | None = None
    object_id: int | None = None
    boxes: list[_Box] = Field([])
    provenance: dict[str, Provenance] = Field({})


class _File(Checked):
    version: Literal["HOI-1.0-ActionSeg"] = VERSION
    video_id: str = ""
    video_path: str = ""
    fps: Rate
    frame_size: tuple[Pixels, Pixels]
    frame_count: Frame = 0
    bbox_mode: Literal["xyxy"] = "xyxy"
    bbox_normalized: bool = False
    object_library: dict[int, _Thing] = Field({})
    tracks: dict[str, _Track] = Field({})
    hoi_events: dict[str, list[_Event]]

    def noun(self, object_id: int | None) -> str | None:
        thing = None if object_id is None else self.object_library.get(object_id)
        return (thing.category or thing.label) if thing else None


def read_impact(content: Any, clock_for: ClockFinder, file_stem: str) -> Work:
    file = _File.model_validate(content)
    name = video_stem(file.video_path) or file.video_id or file_stem
    clock = clock_for(name, file.fps)
    tracks = [_track(file, clock, track_id, track) for track_id, track in file.tracks.items() if track.boxes]
    events = [(_side(hand), event) for hand, listed in file.hoi_events.items() for event in listed]
    events.sort(key=lambda entry: entry[1].start_frame)
    items = [*tracks, *(_event(file, clock, f"e{n}", side, event) for n, (side, event) in enumerate(events, 1))]
    width, height = file.frame_size
    scene = Scene(
        video=file.video_path, duration=clock.seconds(file.frame_count), width=width, height=height, fps=clock.fps
    )
    return Work(name, scene.with_items(items), clock.stamps)


def _side(name: str) -> Side | None:
    return next((side for side in SIDES if re.fullmatch(f"{side}( hand)?", key(name))), None)


def _track(file: _File, clock: Clock, track_id: str, track: _Track) -> Item:
    across, down = file.frame_size if file.bbox_normalized else (1, 1)
    boxes = {b.frame: (b.bbox[0] * across, b.bbox[1] * down, b.bbox[2] * across, b.bbox[3] * down) for b in track.boxes}
    values: dict[str, Any] = {"boxes": clock.keyframes(boxes)}
    if track.object_id is None and (side := _side(track.category or "")):
        values |= {"category": HAND, "hand": side}
    else:
        values["category"] = file.noun(track.object_id) or track.category or OBJECT
    words = track.provenance
    return Track(id=track_id).with_fields({n: words.get(n, Provenance.TYPED).around(v) for n, v in values.items()})


def _event(file: _File, clock: Clock, event_id: str, side: Side | None, event: _Event) -> Item:
    """The tool writes a missing onset as the start frame, so a field's state goes before its value."""
    states = {name: event.annotation_state.field_state.get(theirs, _State()) for name, theirs in STATE_NAMES.items()}
    target = file.tracks.get(target_id := event.links.get("target_track_id") or "")
    named = event.interaction.get("noun") or event.interaction.get("target") or None
    noun = file.noun(event.noun_object_id) or file.noun(target.object_id if target and named else None) or named
    if noun is None and event.noun_object_id is not None:
        raise FormatError(f"the object_library lacks the noun_object_id {event.noun_object_id}")
    onset = event.contact_onset_frame
    values = {
        "start": clock.seconds(event.start_frame),
        "onset": None if onset is None or states["onset"].status == "missing" else clock.seconds(onset),
        "end": clock.seconds(event.end_frame + 1),
        "hand": side,
        "verb": event.verb or None,
        "noun": noun,
    }
    has_no_object = states["noun"].status in ("confirmed", "suggested")
    fields = {
        name: states[name].provenance.around(value)
        for name, value in values.items()
        if value is not None or (name == "noun" and has_no_object)
    }
    return Event(id=event_id).with_fields(
        fields | ({"object": confirmed(target_id)} if target and target.boxes else {})
    )
