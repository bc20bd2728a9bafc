"""Parsing requests for predictions, which are mostly repeats.

A refresh brings every result again, though few have changed, and the editor copies a region's `meta` and boxes onto
each of its results. So only a request's outline is parsed at first, and then each value that is new.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypedDict

import msgspec
from pydantic import BaseModel
from pydantic_core import from_json

from hoi_backend.labelstudio.protocol import Labelling, LiveContext, PredictParams, PredictRequest, SharedResult, Task
from hoi_backend.labelstudio.regions import shared_region


def _outline(model: type[BaseModel], **nested: Any) -> Any:
    keys = dict.fromkeys(model.model_fields, msgspec.Raw) | {name: kind | None for name, kind in nested.items()}
    return TypedDict(model.__name__, keys, total=False)  # type: ignore[operator]


MAX_REMEMBERED_BYTES = 64 * 2**20
OVERHEAD_BYTES = 300  # of a result, besides its text
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_RESULTS = list[msgspec.Raw] | dict[str, msgspec.Raw] | str  # a prediction's is {} by default
_LABELLINGS = list[_outline(Labelling, result=_RESULTS) | int]  # type: ignore[misc, valid-type]
_TASK = _outline(Task, annotations=_LABELLINGS, drafts=_LABELLINGS, predictions=_LABELLINGS)
_PARAMS = _outline(PredictParams, context=_outline(LiveContext, result=_RESULTS))
_DECODER = msgspec.json.Decoder(_outline(PredictRequest, tasks=list[_TASK], params=_PARAMS))  # type: ignore[valid-type]


class RequestParser:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._results: dict[bytes, SharedResult] = {}
        self._remembered_bytes = 0

    def __call__(self, content: bytes) -> Any:
        parsed = self._filled(_DECODER.decode(content), cache(from_json))
        if self._remembered_bytes > MAX_REMEMBERED_BYTES:
            self._results, self._remembered_bytes = {}, 0
            shared_region.cache_clear()
        return parsed

    def _filled(self, outline: Any, parse: Callable[[bytes], Any]) -> Any:
        if isinstance(outline, dict):
            return {name: self._filled(part, parse) for name, part in outline.items()}
        if isinstance(outline, list) and outline and isinstance(outline[0], msgspec.Raw):
            return [self._results.get(text) or self._new_result(text, parse) for text in map(bytes, outline)]
        if isinstance(outline, list):
            return [self._filled(part, parse) for part in outline]
        return parse(bytes(outline)) if isinstance(outline, msgspec.Raw) else outline

    def _new_result(self, text: bytes, parse: Callable[[bytes], Any]) -> SharedResult:
        self._results[text] = SharedResult((name, parse(bytes(part))) for name, part in _OBJECT.decode(text).items())
        self._remembered_bytes += len(text) + OVERHEAD_BYTES
        return self._results[text]
