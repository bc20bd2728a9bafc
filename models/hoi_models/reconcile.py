"""Merging fresh proposals into the items that a scene already has, so that ids last and decisions hold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Generic, TypeVar

import numpy as np

from hoi_models.geometry import Array
from hoi_models.scene import Item, Span, Standing, Timed

ItemT = TypeVar("ItemT", bound=Item)
TimedT = TypeVar("TimedT", bound=Timed)
SAME_ORIGIN = 10.0


@dataclass(frozen=True)
class Reconciled(Generic[ItemT]):
    items: list[ItemT]
    stands_for: dict[int, ItemT]  # by a proposal's position: the item that it became, or that made it needless


def reconcile(existing: Sequence[ItemT], proposals: Sequence[ItemT], likeness: Array) -> Reconciled[ItemT]:
    """`likeness` is (proposals, existing), above 0 where the two say the same thing.

    A proposal fills the open fields of its like. One that repeats a locked or deleted item is dropped. An untouched
    item that nothing proposes any more is withdrawn.
    """
    likeness = likeness.copy()
    by_origin = {item.origin: column for column, item in enumerate(existing) if item.origin}
    for row, proposal in enumerate(proposals):
        if proposal.origin in by_origin:
            likeness[row, by_origin[proposal.origin]] = SAME_ORIGIN
    partner = _greedy_pairs(likeness)
    is_locked = np.array([item.has_locks and item.standing is not Standing.DELETED for item in existing], bool)
    is_deleted = np.array([item.standing is Standing.DELETED for item in existing], bool)
    items = [item if item.has_locks or is_deleted[at] else _withdrawn(item) for at, item in enumerate(existing)]
    taken = {item.id for item in existing}
    reserved = taken | {proposal.id for proposal in proposals}
    stands_for: dict[int, int] = {}
    for row, proposal in enumerate(proposals):
        column = partner.get(row)
        decided = column is not None and (is_locked[column] or is_deleted[column])
        blockers = likeness[row] * (is_locked | (is_deleted & (column is None)))
        if not decided and blockers.any():
            column = int(blockers.argmax())
        elif column is None:
            column = len(items)
            fresh = proposal.id if proposal.id not in taken else next(_free_ids(proposal.id[0], reserved))
            items.append(replace(proposal, id=fresh))
            reserved.add(fresh)
        elif not is_deleted[column]:
            filled = {name: field for name, field in proposal.fields.items() if field.filled}
            items[column] = replace(
                existing[column].propose(**filled), standing=Standing.ACTIVE, origin=proposal.origin
            )
        stands_for[row] = column
    return Reconciled(items, {row: items[column] for row, column in stands_for.items()})


def reconcile_timed(
    existing: Sequence[TimedT], proposals: Sequence[TimedT], keys: Iterable[str], labelled: Sequence[Span]
) -> list[TimedT]:
    """Alike means the same `keys`, as far as they are filled, over mostly the same time."""
    proposals = [item for item in proposals if item.span and not _inside(item.span, labelled)]
    mine, theirs = _bounds(proposals)[:, None], _bounds(existing)[None]
    # An item with one bound, or none, takes the rest from the proposal that fits it.
    theirs = np.where(np.isnan(theirs), mine, theirs)
    overlap = np.minimum(mine[..., 1], theirs[..., 1]) - np.maximum(mine[..., 0], theirs[..., 0])
    lengths = np.stack(np.broadcast_arrays(mine[..., 1] - mine[..., 0], theirs[..., 1] - theirs[..., 0]))
    likeness = np.where(
        (overlap > 0) & (overlap > 0.5 * lengths.min(axis=0)), overlap / (lengths.max(axis=0) + 1e-9), 0
    )
    for row, column in zip(*np.nonzero(likeness), strict=True):
        for key in keys:
            known, proposed = getattr(existing[column], key), getattr(proposals[row], key)
            if known.filled and proposed.filled and known.value != proposed.value:
                likeness[row, column] = 0
    for column in np.flatnonzero([item.span is None for item in existing]).tolist():
        likeness[:, column] = _only_best(likeness[:, column], existing[column], proposals)
    return reconcile(existing, proposals, likeness).items


def _only_best(likeness: Array, item: Timed, proposals: Sequence[Timed]) -> Array:
    """An item without a span resembles many proposals; it should take one and leave the others standing."""
    onset = item.fields.get("onset")
    if onset and onset.value is not None:
        likeness = likeness * [bool(p.span and p.span[0] <= onset.value < p.span[1]) for p in proposals]
    return 0.5 * likeness * (np.arange(len(likeness)) == likeness.argmax()) if len(likeness) else likeness


def _bounds(items: Sequence[Timed]) -> Array:
    return np.array([(item.start.value, item.end.value) for item in items], float).reshape(-1, 2)


def _inside(span: Span, ranges: Sequence[Span]) -> bool:
    return any(start <= (span[0] + span[1]) / 2 < end for start, end in ranges)


def _greedy_pairs(likeness: Array) -> dict[int, int]:
    rows, columns = np.nonzero(likeness > 0)
    pairs: dict[int, int] = {}
    used: set[int] = set()
    for at in np.argsort(-likeness[rows, columns], kind="stable"):
        if rows[at] not in pairs and columns[at] not in used:
            pairs[int(rows[at])] = int(columns[at])
            used.add(int(columns[at]))
    return pairs


def _withdrawn(item: ItemT) -> ItemT:
    return replace(item, standing=Standing.WITHDRAWN)


def _free_ids(prefix: str, taken: set[str]) -> Iterator[str]:
    return (f"{prefix}{number}" for number in count(1) if f"{prefix}{number}" not in taken)
