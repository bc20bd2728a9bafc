"""Knowing what reached an annotator's editor, so that a missing region can be told from a deleted one.

The regions that a reply introduces are a batch, and every region that we send names its editor's batches. A reply is
applied whole, so one surviving region proves that its batches arrived. Undo takes that proof away with the reply.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

from pydantic import BaseModel

from hoi_backend.labelstudio.meta import digest
from hoi_backend.labelstudio.regions import Region
from hoi_models.scene import ITEM_TYPES, Authority, Item, Standing, suggested

REMEMBERED_FIELDS = ("start", "end", "hand", "subject", "predicate", "object")


class Sent(BaseModel):
    """Enough of a region to recognise its like."""

    id: str
    kind: str
    label: str
    origin: str | None
    values: dict[str, Any]
    score: float | None = None  # of its extent, like `authority`
    authority: Authority | None = None

    @classmethod
    def of(cls, item: Item, label: str) -> "Sent":
        values = {
            name: field.value for name, field in item.fields.items() if name in REMEMBERED_FIELDS and field.filled
        }
        extent = getattr(item, item.FIELDS[0])
        sent = cls(id=item.id, kind=item.KIND, label=label, origin=item.origin, values=values)
        sent.score, sent.authority = extent.score, extent.authority
        return sent

    def as_deleted(self) -> Item:
        item = ITEM_TYPES[self.kind](id=self.id, origin=self.origin)
        return replace(
            item.with_fields({k: suggested(v, 0) for k, v in self.values.items()}), standing=Standing.DELETED
        )


class BatchLog(Protocol):
    def get(self, batch_ids: list[str]) -> dict[str, list[Sent]]: ...

    def put(self, batch_id: str, sent: list[Sent]) -> None: ...


def batch_id(sent: list[Sent]) -> str:
    return digest([entry.model_dump() for entry in sent])


def batches_in(regions: Iterable[Region]) -> list[str]:
    return list(dict.fromkeys(batch for region in regions if region.meta for batch in region.meta.batches))
