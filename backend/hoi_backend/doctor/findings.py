"""What a check found."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from hoi_backend.errors import named_failure
from hoi_models.errors import HoiError


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str

    def __str__(self) -> str:
        return f"{self.level:8}{self.text}"


def verdict(holds: object, good: str, bad: str, level: Level = Level.PROBLEM) -> Finding:
    return Finding(Level.OK, good) if holds else Finding(level, bad)


def survived(check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """A check that fails is a finding, and the others go on."""
    try:
        yield from check()
    except (HoiError, OSError) as error:
        yield Finding(Level.PROBLEM, str(named_failure(error)))
