"""Writing IMPACT-HOI's annotation JSON."""

from collections import Counter
from typing import Any

from hoi_backend.formats.clock import Clock
from hoi_backend.formats.encoder import Encoder, to_json, whole
from hoi_backend.formats.impact_reading import STATE_NAMES, VERSION
from hoi_backend.formats.provenance import REVIEWED, provenance_of
from hoi_backend.formats.work import Work
from hoi_models.scene import HAND, OBJECT, Event, Span, Track


class _Cast:
    """The format's tracks and its library of objects, which also has every noun that no track shows."""

    def __init__(self, clock: Clock, tracks: tuple[Track, ...]) -> None:
        self.library: dict[int, dict[str, str]] = {}
        self.tracks: dict[str, dict[str, Any]] = {}
        self.names: dict[str | None, str] = {}
        self.hands: dict[tuple[str | None, str | None], str] = {}
        self._nouns: dict[str, int] = {}
        self._counts: Counter[str] = Counter()
        for track in tracks:
            boxes = [{"frame": frame, "bbox": box} for frame, box in clock.boxes(track.boxes.value or ()).items()]
            name, entry = self._hand(track) if track.role == HAND and track.hand.value else self._thing(track)
            self.names[track.id] = name
            self.tracks[name] = entry | {"boxes": boxes, "provenance": provenance_of(track)}

    def object_id(self, event: Event) -> int | None:
        if (noun := event.noun.value) is None:
            return None
        own = self.tracks.get(self.names.get(event.object.value, ""), {}).get("object_id")
        if own is not None and self.library[own]["category"] == noun:
            return int(own)
        if noun not in self._nouns:
            self._nouns[noun] = self._enter(noun, noun)
        return self._nouns[noun]

    def _hand(self, track: Track) -> tuple[str, dict[str, Any]]:
        category = f"{track.hand.value}_hand"
        self._counts[category] += 1
        name = f"T_{category.upper()}" + (f"_{self._counts[category]}" if self._counts[category] > 1 else "")
        self.hands.setdefault((track.owner.value, track.hand.value), name)
        return name, {"category": category, "object_id": None}

    def _thing(self, track: Track) -> tuple[str, dict[str, Any]]:
        category = track.category.value or OBJECT
        self._counts[category] += 1
        label = track.identity.value or f"{category}_{self._counts[category]}"
        object_id = self._enter(label, category)
        return f"T_OBJ_{object_id}", {"category": label, "object_id": object_id}

    def _enter(self, label: str, category: str) -> int:
        self.library[number := len(self.library)] = {"label": label, "category": category}
        return number


class ImpactEncoder(Encoder):
    KINDS = ("track", "event")

    def encode(self, work: Work) -> str:
        clock, scene = work.clock, work.scene
        video = {"video_id": work.name, "video_path": scene.video, "fps": whole(clock.fps), "frame_size": work.size}
        cast = _Cast(clock, scene.tracks)
        events: dict[str, list[dict[str, Any]]] = {"left_hand": [], "right_hand": []}
        for event, span in self.placed(scene.events):
            events.setdefault(f"{event.hand.value or 'unknown'}_hand", []).append(_entry(clock, cast, event, span))
        self.remarks.note("Events with no hand, listed under unknown_hand", len(events.get("unknown_hand", ())))
        verbs = sorted({event.verb.value for event in scene.events if event.verb.value})
        return to_json(
            {"version": VERSION, **video, "frame_count": clock.count(work.duration)}
            | {"bbox_mode": "xyxy", "bbox_normalized": False, "object_library": cast.library}
            | {"verb_library": dict(enumerate(verbs)), "tracks": cast.tracks, "hoi_events": events}
        )


def _entry(clock: Clock, cast: _Cast, event: Event, span: Span) -> dict[str, Any]:
    (first, last), side, provenance = clock.frames(span), event.hand.value, provenance_of(event)
    onset = None if event.onset.value is None else clock.frame_at(event.onset.value)
    values = {"start": first, "onset": onset, "end": last, "verb": event.verb.value, "hand": side}
    values["noun"] = cast.object_id(event)
    states: dict[str, Any] = {theirs: {"status": "missing"} for theirs in STATE_NAMES.values()}
    for name in STATE_NAMES.keys() & provenance.keys():
        status = "confirmed" if provenance[name] in REVIEWED.values() else "suggested"
        states[STATE_NAMES[name]] = {"status": status, "source": provenance[name], "value": values[name]}
    hand = cast.hands.get((event.subject.value, side)) or cast.hands.get((None, side))
    return {
        "event_id": event.id,
        "start_frame": first,
        "contact_onset_frame": onset,
        "end_frame": last,
        "verb": event.verb.value or "",
        "noun_object_id": values["noun"],
        "interaction": {"noun": event.noun.value},
        "links": {"subject_track_id": hand, "target_track_id": cast.names.get(event.object.value)},
        "annotation_state": {"field_state": states},
    }
