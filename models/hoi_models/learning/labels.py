"""Carrying what was learned over to an ontology whose labels were added to, reordered, respelled or renamed."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from hoi_models.events.model import EventModel
from hoi_models.events.statistics import Counts
from hoi_models.geometry import Array
from hoi_models.learning.linear import Head
from hoi_models.ontology import Ontology
from hoi_models.scene import Field, Scene
from hoi_models.wording import key

Renames = dict[
    str, dict[str, str]
]  # for "verb", "noun" and "predicate": a former label's key, and the key that it has now


def labels_of(ontology: Ontology) -> dict[str, list[str]]:
    predicates = [predicate.name for predicate in ontology.predicates]
    return {"verb": list(ontology.verb_index), "noun": list(ontology.nouns), "predicate": predicates}


def renames_between(old: Ontology, new: Ontology) -> Renames:
    return {field: _renamed(labels, labels_of(new)[field]) for field, labels in labels_of(old).items()}


def _renamed(old_labels: Sequence[str], new_labels: Sequence[str]) -> dict[str, str]:
    """A label was renamed if another took its place in the list, or if it alone left and one alone came.

    When most labels differ it is another vocabulary, and nothing is assumed.
    """
    old, new = list(map(key, old_labels)), list(map(key, new_labels))
    left, came = set(old) - set(new), set(new) - set(old)
    if 2 * len(left) > len(old):
        return {}
    if len(left) == len(came) == 1:
        return {left.pop(): came.pop()}
    edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    swaps = [pair for _, a, b, c, d in edits if b - a == d - c for pair in zip(old[a:b], new[c:d], strict=True)]
    return {was: now for was, now in swaps if was in left and now in came}


def fitted_to(model: EventModel, ontology: Ontology) -> EventModel:
    """A label that the model never met gets zeros, which leaves it to image-text match."""
    renames, sources = renames_between(model.ontology, ontology), {}
    for field, labels in labels_of(model.ontology).items():
        known = {renames[field].get(key(label), key(label)): at for at, label in enumerate(labels)}
        sources[field] = [known.get(key(label), -1) for label in labels_of(ontology)[field]]
    verbs, nouns = np.array(sources["verb"], int), np.array([*sources["noun"], len(model.ontology.nouns)])

    def taken(table: Array, *axes: Array | None) -> Array:
        for axis, source in enumerate(axes):
            if source is not None:
                table = np.insert(table, table.shape[axis], 0, axis).take(source, axis)
        return table

    def heads(old: dict[str, Head], source: Array) -> dict[str, Head]:
        return {block: Head(head.centre, taken(head.weights, None, source)) for block, head in old.items()}

    old = model.counts
    counts = Counts(
        taken(old.verbs, verbs),
        taken(old.nouns, nouns),
        taken(old.pairs, verbs, nouns),
        taken(old.follows, verbs, verbs),
    )
    verb_heads, noun_heads = heads(model.verb_heads, verbs), heads(model.noun_heads, nouns)
    return replace(model, ontology=ontology, counts=counts, verb_heads=verb_heads, noun_heads=noun_heads)


def respelled(scene: Scene, ontology: Ontology, renames: Renames) -> Scene:
    """The scene's verbs, nouns and predicates as the ontology spells them now."""
    spellings = {field: {key(label): label for label in labels} for field, labels in labels_of(ontology).items()}
    exact = {field: set(labels) for field, labels in labels_of(ontology).items()}

    def current(name: str, field: Field[str]) -> Field[str]:
        if field.value is None or field.value in exact[name]:
            return field
        spelled = key(field.value)
        now = spellings[name].get(spelled) or spellings[name].get(renames.get(name, {}).get(spelled, ""))
        return replace(field, value=now or field.value)

    events = [replace(e, verb=current("verb", e.verb), noun=current("noun", e.noun)) for e in scene.events]
    relations = [replace(item, predicate=current("predicate", item.predicate)) for item in scene.relations]
    return replace(scene, events=tuple(events), relations=tuple(relations))


def chained(earlier: Renames, later: Renames) -> Renames:
    return {
        field: {was: step.get(now, now) for was, now in earlier.get(field, {}).items()} | step
        for field, step in later.items()
    }
