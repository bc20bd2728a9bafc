"""What we keep in a region's `meta.hoi`. The editor's `origin` cannot tell what a person changed, so this does."""

import hashlib
import json
from typing import Any, Literal

from pydantic import BaseModel

from hoi_models.scene_file import FieldNotes

META_KEY = "hoi"
META_FORMAT = 1


class StoredField(FieldNotes):
    value: float | str | None = None


class RegionMeta(BaseModel):
    version: Literal[1]
    id: str  # a pasted copy has another id, and is the annotator's own region
    kind: Literal["track", "event", "relation", "caption"]
    label: str
    origin: str | None = None
    revision: int = 0  # of the model that cut this editor's spans
    fields: dict[str, StoredField] = {}
    overruled: dict[str, StoredField] = {}  # the proposals that a person changed
    shown: dict[str, Any] = {}  # each slot's value as the editor got it
    ticks: tuple[str, ...] = ()
    reopened: tuple[str, ...] = ()
    to_review: bool = False
    withdrawn: bool = False
    refreshed: bool = False  # it came in a refresh, so the editor may have stamped labels on it
    flags: tuple[str, ...] = ()
    hint: str = ""
    batches: tuple[str, ...] = ()


def digest(content: Any) -> str:
    return hashlib.blake2s(json.dumps(content, sort_keys=True).encode(), digest_size=8).hexdigest()
