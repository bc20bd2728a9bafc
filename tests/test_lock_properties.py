"""Random editing sessions: nothing that a person decided ever changes, and the editor loses nothing of a scene."""

from dataclasses import replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from editor_model import Editor
from hoi_backend.labelstudio import editing
from hoi_backend.labelstudio.reading import read_regions
from hoi_backend.labelstudio.regions import split_regions
from hoi_models import complete as completion
from hoi_models.errors import LockViolationError
from hoi_models.scene import Field, Keyframe, Standing, confirmed
from hoi_models.scene_file import scene_from_json, scene_to_json
from simulated_editor import Session

TEXT = st.text(min_size=1, max_size=12).filter(str.strip)
CHOICES = {
    "Event": {
        "hand": ["Left", "Right"],
        "verb": ["take", "put down", "hold", "pour", "cut", "wave"],
        "noun": ["cup", "knife", "jar", "no object"],
        "onset": [3, 40, 95, 200.5, 470],
        "subject": ["P1", "nobody"],
    },
    "Relation": {"subject": ["P1", "O1"], "predicate": ["hold", "touch", "next to"], "object": ["O2", "jar", "?"]},
    "Caption": {"caption": ["Someone pours.", "<b>&amp; $video 李"], "subject": ["P1"]},
    "person": {"entity": ["Ada", "李明"]},
    "hand": {"hand": ["Left", "Right"]},
    "object": {"class": ["cup", "knife", "dog"], "entity": ["the big one"]},
}
LOCKS = {"Event": "lock", "Relation": "lock_relation", "Caption": "lock_caption"}
ACTIONS = ["edit"] * 4 + ["refresh"] * 4 + ["accept", "tick", "untick", "clear", "drag", "draw", "delete"]
ACTIONS += ["stamped refresh", "refresh by command", "autosave", "submit", "note"]
STEPS = st.lists(st.tuples(st.sampled_from(ACTIONS), *[st.integers(0, 400)] * 3), min_size=8, max_size=30)


def pick(options, number):
    return list(options)[number % len(options)]


def play(steps, rate):
    """Keeps its own record of the locks, by the rules as the manual states them, and checks it after every reply."""
    session = Session(rate=rate)
    editor, locks, deleted, notes = session.editor, {}, set(), set()
    kinds = {region_id: editor.label(region_id) for region_id in editor.regions}
    sent = {region_id: editor.values(region_id) for region_id in editor.regions}

    def lock_filled(region_id):
        for slot, value in editor.values(region_id).items():
            if slot in (*CHOICES[kinds[region_id]], "span", "boxes") and (
                slot != "entity" or (region_id, slot) in locks
            ):
                locks[region_id, slot] = value

    for action, first, second, third in steps:
        if not editor.regions:
            return
        region_id = pick(sorted(editor.regions), first)
        kind = kinds[region_id]
        slot = pick(CHOICES[kind], second)
        lock = LOCKS.get(kind, "lock_track")
        ticks = editor.get(region_id, lock) or []
        if editor.label(region_id) != kind and "refresh" not in action:  # the annotator puts a stamped label right
            editor.head(region_id)["value"]["timelinelabels"] = [kind]
        if action == "edit":
            value = pick(CHOICES[kind][slot], third)
            if value != sent[region_id].get(slot):
                editor.set(region_id, slot, value)
                locks[region_id, slot] = value
        elif action == "clear":
            editor.set(region_id, slot, None)
            locks.pop((region_id, slot), None)
        elif action == "tick" and editor.get(region_id, slot) is not None and slot != "entity":
            editor.set(region_id, lock, sorted({*ticks, slot}))
            locks[region_id, slot] = editor.get(region_id, slot)
        elif action == "untick" and ticks:
            editor.set(region_id, lock, ticks[1:] or None)
            locks.pop((region_id, ticks[0]), None)
        elif action == "accept" and (kind not in LOCKS or "review" in sent[region_id]):
            if kind not in LOCKS or editor.meta(region_id)["hoi"].get("to_review"):
                editor.accept(region_id)
                lock_filled(region_id)
        elif (
            action == "drag"
            and kind in LOCKS
            and (span := (second + 1, second + third + 1)) != sent[region_id].get("span")
        ):
            editor.set(region_id, "span", span)
            locks[region_id, "span"] = span
        elif action == "drag" and kind not in LOCKS:
            editor.head(region_id)["value"]["sequence"][0]["x"] += 0.123
            locks[region_id, "boxes"] = editor.get(region_id, "boxes")
        elif action == "draw":
            drawn = (
                editor.draw(kind, second + 1, second + third + 1)
                if kind in LOCKS
                else editor.draw_box(kind, second / 5, 50, 9, 17)
            )
            kinds[drawn], sent[drawn] = kind, {}
            lock_filled(drawn)
        elif action == "delete":
            del editor.regions[region_id]
            deleted.add(region_id)
            locks = {key: value for key, value in locks.items() if key[0] != region_id}
        elif action == "note":
            editor.set(region_id, "note", "ours to keep")
            notes.add(region_id)
        elif action == "autosave":
            session.autosave()
        elif action == "submit":
            session.submit()
            session.autosave()
            for other in editor.regions:
                meta = editor.head(other).get("meta", {}).get("hoi", {})
                if not (meta.get("withdrawn") or meta.get("reopened") or meta.get("ticks")):
                    lock_filled(other)
        elif "refresh" in action:
            if deleted:
                session.autosave()
            spans = [other for other in sorted(editor.regions) if kinds[other] in LOCKS]
            selected = pick(spans, third) if action == "stamped refresh" and spans else None
            text = "refresh"
            if (
                action == "refresh by command"
                and slot in ("verb", "noun", "predicate")
                and editor.label(region_id) == kind
            ):
                locks[region_id, slot] = text = pick(CHOICES[kind][slot], third)
            reply = session.request(region_id, text)
            unstamped = Editor(reply)
            editor.apply(reply, stamp=selected or region_id)
            for answered in unstamped.regions:
                kinds.setdefault(answered, unstamped.label(answered))
                sent[answered] = unstamped.values(answered)
            assert editor.get(region_id, "ask") is None
            assert {key: editor.get(*key) for key in locks} == locks
            assert all(editor.get(other, "note") == "ours to keep" for other in notes - deleted)
            assert not deleted & set(editor.regions)


@settings(max_examples=250)
@given(STEPS, st.sampled_from([30.0, 29.97, 24.0]))
def test_no_locked_value_ever_changes(steps, rate):
    play(steps, rate)


def search_for_a_violation():
    settings(max_examples=250, phases=[Phase.generate], report_multiple_bugs=False)(
        given(STEPS, st.just(30.0))(lambda steps, rate: play(steps, rate))
    )()


def test_the_property_fails_without_the_clamp(monkeypatch):
    monkeypatch.setattr(Field, "clamp", lambda field, proposal: proposal)
    with pytest.raises(LockViolationError):
        search_for_a_violation()


def test_the_property_itself_notices_when_every_guard_is_gone_too(monkeypatch):
    monkeypatch.setattr(Field, "clamp", lambda field, proposal: proposal)
    monkeypatch.setattr(completion, "check_locks", lambda before, after: None)
    monkeypatch.setattr(editing, "check_reply", lambda *_: None)
    read = editing.read_regions
    monkeypatch.setattr(
        editing, "read_regions", lambda *a, **k: [replace(r, locked=frozenset()) for r in read(*a, **k)]
    )
    with pytest.raises(AssertionError):
        search_for_a_violation()


SECONDS = st.floats(0, 15.9).map(lambda seconds: round(seconds, 4))
CORNERS = st.tuples(*[st.integers(0, 3000).map(lambda tenths: tenths / 10)] * 4)
BOXES = st.dictionaries(st.integers(0, 150), st.tuples(CORNERS, st.booleans()), min_size=1, max_size=5)


@st.composite
def partial_scenes(draw):
    def some(**fields):
        return {name: draw(strategy) for name, strategy in fields.items() if draw(st.booleans())}

    def timed(prefix, **fields):
        spans = draw(st.lists(st.tuples(SECONDS, SECONDS).map(sorted), max_size=3))
        return [
            {"id": f"{prefix}{at}", "start": start, "end": end} | some(**fields)
            for at, (start, end) in enumerate(spans)
        ]

    scene = scene_from_json(
        {
            "events": timed(
                "my-e",
                hand=st.sampled_from(["left", "right"]),
                onset=SECONDS,
                verb=st.sampled_from(["take", "wave", "juggle"]),
                noun=st.sampled_from(["cup", None, "anvil"]),
            ),
            "relations": timed("my-r", subject=st.just("P1"), predicate=st.just("touch"), object=st.just("O2")),
            "captions": timed("my-c", text=TEXT),
            "tracks": [{"id": "mine"} | some(category=st.sampled_from(["person", "dog"]), identity=TEXT)],
        }
    )
    keyframes = [
        Keyframe(round(tick / 10 + 0.013, 3), (x, y, round(x + width, 1), round(y + height, 1)), gap)
        for tick, ((x, y, width, height), gap) in sorted(draw(BOXES).items())
    ]
    boxes = confirmed((*keyframes[:-1], keyframes[-1]._replace(gap_after=False)))
    return replace(scene, tracks=(replace(scene.tracks[0], boxes=boxes),))


@settings(max_examples=100)
@given(partial_scenes(), st.sampled_from([30.0, 29.97, 24.0, 10.0]))
def test_a_scene_survives_the_editor_and_the_scene_file(partial, rate):
    session = Session(rate=rate)
    scene = completion.complete(session.context, partial)
    saved = Editor(editing.scene_results(session.config, session.grid, scene), rate).save()
    regions, foreign = split_regions(session.config, saved)
    assert not foreign
    assert scene.with_items([reading.item for reading in read_regions(session.config, session.grid, regions)]) == scene
    shown = scene.with_items([item for item in scene if item.standing is Standing.ACTIVE])
    assert scene_from_json(scene_to_json(scene)) == shown
