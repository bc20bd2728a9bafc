"""Scenes of moving boxes whose relations follow simple rules, with no video."""

import random

from hoi_models.context import Context
from hoi_models.learning.lessons import Lesson
from hoi_models.lexicon import Lexicon
from hoi_models.ontology import Ontology, Predicate
from hoi_models.perception.from_tracks import evidence_from_tracks
from hoi_models.scene_file import scene_from_json

ONTOLOGY = Ontology(
    predicates=tuple(map(Predicate, ("leads", "trails", "walks", "drives", "calls", "heeds"))),
    categories=("dog", "car"),
)


def track(name, category, *places):
    return {"id": name, "category": category, "boxes": [{"t": t, "xyxy": [x, y, x + 60, y + 60]} for t, x, y in places]}


def relation(subject, predicate, thing, start=0, end=8):
    return {"subject": subject, "predicate": predicate, "object": thing, "start": start, "end": end}


def outing(seed, thing=None, calls=None):
    """A person overtakes a dog, which they walk, or a car, which they drive. Nothing shows whether they call it."""
    chance = random.Random(seed)
    thing, passing, y = thing or ("dog", "car")[seed % 2], chance.uniform(2.5, 5.5), chance.uniform(50, 250)
    relations = [relation("A", "trails", "B", end=passing), relation("A", "leads", "B", start=passing)]
    relations.append(relation("A", "walks" if thing == "dog" else "drives", "B"))
    if calls or (calls is None and chance.random() < 0.3):
        relations += [relation("A", "calls", "B"), relation("B", "heeds", "A")]
    return {
        "duration": 8,
        "width": 1000,
        "height": 400,
        "tracks": [
            track("A", "person", (0, 450 - 70 * passing, y), (8, 450 + 70 * (8 - passing), y)),
            track("B", thing, (0, 450, y + 70), (8, 450, y + 70)),
        ],
        "relations": relations,
    }


def lesson(name, content):
    scene = scene_from_json(content)
    return Lesson(str(name), Context(evidence_from_tracks(scene), ONTOLOGY, Lexicon.blank(ONTOLOGY)), scene)
