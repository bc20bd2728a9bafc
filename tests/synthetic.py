"""Evidence made by hand, in which the right answers are known and no model is needed."""

import random
import zlib

import numpy as np

from hoi_models.context import Context
from hoi_models.evidence import Evidence, HandSignal, ObservedTrack
from hoi_models.geometry import unit
from hoi_models.learning.lessons import Lesson
from hoi_models.lexicon import Lexicon, embed_prompts, lexicon_prompts
from hoi_models.ontology import Ontology, Predicate, Verb
from hoi_models.scene import Keyframe
from hoi_models.scene_file import scene_from_json
from hoi_models.video import VideoInfo

RATE = 10
DIMENSIONS = 768
NOUNS = ("cup", "knife", "jar")
ONTOLOGY = Ontology(
    verbs=(
        Verb("take"),
        Verb("put down"),
        Verb("hold"),
        Verb("pour", frozenset({"cup", "jar"})),
        Verb("cut", frozenset({"knife"})),
        Verb("wave", frozenset(), without_object=True),
    ),
    nouns=NOUNS,
    predicates=(Predicate("hold"), Predicate("touch"), Predicate("next to")),
    categories=("dog",),
)


def direction(word):
    return np.float32(np.arange(DIMENSIONS) == zlib.crc32(word.encode()) % DIMENSIONS)


def embed_texts(texts):
    """A phrase about a noun points along that noun, as weakly as real image-text match does. Nothing has a colour."""
    topics = (*NOUNS, " object.")
    return np.array([direction(next((topic for topic in topics if topic in text), text)) for text in texts])


def look_of(noun):
    return unit(0.04 * direction(noun) + direction("the room"))


def still_track(track_id, role, label, box, end, embedding=None):
    keyframes = (Keyframe(0.0, box), Keyframe(end, box))
    embedding = np.zeros(DIMENSIONS, np.float32) if embedding is None else embedding
    return ObservedTrack(track_id, role, label, 0.9, 0.9, end, keyframes, embedding)


def evidence(rounds=2, fps=30.0):
    """Each 8 s round, a hand takes a thing (1-3 s), works with it (3-5 s) and puts it down (5-7 s).

    The right hand does even rounds and the left odd ones; the things are the NOUNS in turn.
    """
    count = 8 * RATE * rounds
    times = np.arange(count) / RATE
    end = float(times[-1])
    tracks = [
        still_track(f"O{at + 1}", "object", "", (400.0 + 70 * at, 200.0, 450.0 + 70 * at, 260.0), end, look_of(noun))
        for at, noun in enumerate(NOUNS)
    ]
    tracks.append(still_track("P1", "person", "person", (10.0, 10.0, 200.0, 350.0), end))
    hands = []
    for parity, side in enumerate(("right", "left")[:rounds]):
        box = (210.0, 100.0 + 80 * parity, 270.0, 160.0 + 80 * parity)
        held, pieces, seen = np.full(count, -1, np.int32), [], np.zeros(count, bool)
        for turn in range(parity, rounds, 2):
            first = 8 * RATE * turn
            seen[first : first + 8 * RATE] = True
            held[first + 18 : first + 64] = turn % len(NOUNS)
            pieces += [(first + low, first + low + 20) for low in (10, 30, 50)]
        crops = np.flatnonzero(held >= 0)[::5]
        speed = 1 + np.cos(np.pi * (times - 1))
        tracks.append(still_track(f"{side[0].upper()}1", "hand", "hand", box, end))
        hands.append(
            HandSignal(
                track=tracks[-1].id,
                owner="P1",
                side=side,
                first=0,
                seen=seen,
                boxes=np.tile(np.float32(box), (count, 1)),
                handedness=np.full(count, 0.9, np.float32),
                velocity=np.column_stack([speed, 0 * speed]).astype(np.float32),
                openness=np.full(count, 0.5, np.float32),
                pointing=np.zeros((count, 2), np.float32),
                held=held,
                contact=np.float32(0.7 * (held >= 0)),
                pieces=np.array(pieces, np.int32),
                crop_times=times[crops],
                crop_embeddings=np.array([look_of(NOUNS[thing]) for thing in held[crops]], np.float16),
            )
        )
    return Evidence(
        video=VideoInfo(count / RATE, 640, 360, fps),
        times=times,
        camera_velocity=np.zeros((count, 2), np.float32),
        motion_grid=np.zeros((count, 18), np.float16),
        layout_times=times[::5],
        layouts=np.zeros((count // 5, 8), np.float16),
        frame_times=times[:1],
        frame_embeddings=direction("the room")[None].astype(np.float16),
        tracks=tuple(tracks),
        hands=tuple(hands),
    )


def context(rounds=2, ontology=ONTOLOGY, seen=None):
    return Context(seen or evidence(rounds), ontology, Lexicon(**embed_prompts(lexicon_prompts(ontology), embed_texts)))


# A team whose words the cold start gets wrong: it calls each thing by the next noun, and has its own verbs.
HABITS = Ontology(tuple(map(Verb, ("fetch it", "work", "drop it", "wave"))), (*NOUNS, "spoon"))


def habitual_events(rounds=3, verbs=("drop it", "work", "fetch it")):
    """Spans that are shorter than the cold start's, each with its onset where the hand is slowest."""
    return [
        {
            "hand": ("right", "left")[turn % 2],
            "start": 8 * turn + 2 * step + 1.4,
            "onset": 8 * turn + 2 * step + 2.0,
            "end": 8 * turn + 2 * step + 2.8,
            "verb": verb,
            "noun": NOUNS[(turn + 1) % 3],
        }
        for turn in range(rounds)
        for step, verb in enumerate(verbs)
    ]


def careless_events(seed):
    choose = random.Random(seed).choice
    return [e | {"verb": choose(HABITS.verbs).name, "noun": choose(HABITS.nouns)} for e in habitual_events()]


def lesson(name, events=None, ontology=HABITS):
    scene = scene_from_json({"events": habitual_events() if events is None else events, "labelled": [[0, 24]]})
    return Lesson(name, context(3, ontology), scene)
