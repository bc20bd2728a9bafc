"""What every export format has in common."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from hoi_backend.formats.work import Remarks, Work
from hoi_models.scene import Span, Timed

T = TypeVar("T", bound=Timed)


@dataclass
class Encoder:
    """A format has a file for each video, with `SUFFIX`, or one `FILE` for all."""

    KINDS: ClassVar[tuple[str, ...]]
    SUFFIX: ClassVar[str] = ".json"
    FILE: ClassVar[str | None] = None
    OPENING: ClassVar[str] = ""
    BETWEEN: ClassVar[str] = ""
    CLOSING: ClassVar[str] = ""

    remarks: Remarks

    def encode(self, work: Work) -> str:
        raise NotImplementedError

    def companions(self) -> dict[str, str]:
        """Further files by name, once every work is encoded."""
        return {}

    def placed(self, items: Sequence[T], *needed: str) -> Iterator[tuple[T, Span]]:
        """The items that have a span and those fields, in order of time."""
        for item in sorted(items, key=lambda item: item.span or (0, 0)):
            missing = next((name for name in needed if not getattr(item, name).filled), None)
            if item.span and not missing:
                yield item, item.span
            else:
                self.remarks.left_out(f"{item.KIND}s with no {missing or 'span'}")


def to_json(content: Any) -> str:
    return json.dumps(content, ensure_ascii=False)


def whole(number: float) -> float:
    """30 in place of 30.0, for readers that count with it."""
    return int(number) if number == int(number) else number


def timestamp(seconds: float) -> str:
    """HH:MM:SS.mmm"""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
