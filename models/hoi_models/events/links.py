"""Context between one person's events: what was taken is what is opened and put down."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hoi_models.events.statistics import MEANWHILE, NEXT
from hoi_models.geometry import Array, log_softmax, softmax, span_overlap
from hoi_models.scene import Span

MAX_PAUSE_SECONDS = 15.0
LOOKED_BACK = 6
ROUNDS = 12
FLOOR = 1e-9


@dataclass(frozen=True)
class Link:
    first: int
    second: int
    kind: int


def find_links(spans: Sequence[Span], people: Sequence[str | None], sides: Sequence[str | None]) -> list[Link]:
    """Each event is linked to the one before it, and to what the other hand is doing meanwhile.

    While both hands are busy each has its own sequence. Otherwise an object passes freely between them.
    """
    earlier: dict[str | None, list[int]] = defaultdict(list)
    links, in_parallel = [], set()
    for at in sorted(range(len(spans)), key=spans.__getitem__):
        span, recent = spans[at], earlier[people[at]][: -LOOKED_BACK - 1 : -1]
        beside = [other for other in recent if sides[other] != sides[at] and _mostly_overlap(span, spans[other])]
        before = [other for other in recent if other not in beside and span[0] - spans[other][1] < MAX_PAUSE_SECONDS]
        if beside:
            links.append(Link(beside[0], at, MEANWHILE))
            in_parallel |= {at, beside[0]}
        if before and not in_parallel.isdisjoint((at, before[0])):
            before = [other for other in before if sides[other] == sides[at]]
        links += [Link(other, at, NEXT) for other in before[:1]]
        earlier[people[at]].append(at)
    return links


def _mostly_overlap(one: Span, other: Span) -> bool:
    return span_overlap(one, other) > 0.5 * min(one[1] - one[0], other[1] - other[0])


def link_tables(follow: Array, stay: Array, nouns: int) -> tuple[Array, Array]:
    """The factor between two verbs when the nouns differ and when they are the same. Over nouns it averages out."""
    different = np.exp(follow) * nouns / (np.exp(stay) + nouns - 1)
    return different, different * np.exp(stay)


def propagate(
    verbs: Array, nouns: Array, pairs: Array, links: list[Link], tables: tuple[Array, Array], sameness: Array
) -> tuple[Array, Array]:
    """What its neighbours add to each event's log scores for verb and noun, by belief propagation.

    `pairs` is the (verbs, nouns) factor inside an event; `sameness` each link's own logit for one object.
    """
    ends = np.array([[link.first, link.second] for link in links], int).reshape(-1, 2).T
    kinds = np.array([link.kind for link in links], int)
    to_verbs, to_nouns = np.zeros((2, len(links), verbs.shape[1])), np.zeros((2, len(links), nouns.shape[1]))
    added_verbs, added_nouns, odds = np.zeros_like(verbs), np.zeros_like(nouns), np.exp(sameness)
    for _ in range(ROUNDS if links else 0):
        verb_scores, noun_scores = verbs + added_verbs, nouns + added_nouns
        verb_beliefs = verb_scores + np.log(softmax(noun_scores) @ pairs.T + FLOOR)
        noun_beliefs = noun_scores + np.log(softmax(verb_scores) @ pairs + FLOOR)
        verb_in, noun_in = softmax(verb_beliefs[ends] - to_verbs), softmax(noun_beliefs[ends] - to_nouns)
        agree = (noun_in[0] * noun_in[1]).sum(axis=1, keepdims=True).clip(max=1)
        different, same = (_carried(verb_in, table, kinds) for table in tables)
        same *= odds[:, None]
        to_verbs = log_softmax(np.log(same * agree + different * (1 - agree) + FLOOR))
        if_different, if_same = ((part[0] * verb_in[0]).sum(axis=1, keepdims=True) for part in (different, same))
        to_nouns = log_softmax(np.log(if_same * noun_in[::-1] + if_different * (1 - noun_in[::-1]) + FLOOR))
        added_verbs, added_nouns = np.zeros_like(verbs), np.zeros_like(nouns)
        np.add.at(added_verbs, ends, to_verbs)
        np.add.at(added_nouns, ends, to_nouns)
    return added_verbs, added_nouns


def _carried(beliefs: Array, table: Array, kinds: Array) -> Array:
    """Each end's belief about its verb, passed through the link's table to the other end."""
    carried = np.empty_like(beliefs)
    for kind, factor in enumerate(table):
        chosen = kinds == kind
        carried[0, chosen], carried[1, chosen] = beliefs[1, chosen] @ factor.T, beliefs[0, chosen] @ factor
    return carried
