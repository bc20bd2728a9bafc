"""The choices that the commands offer. `hoi --help` loads this, so it imports nothing heavy."""

from enum import StrEnum


class ExportFormat(StrEnum):
    SCENE = "scene"
    IMPACT = "impact-hoi"
    VIDVRD = "vidvrd"
    EPIC = "epic-kitchens"
    ACTIVITYNET = "activitynet"
    ELAN = "elan"
    WEBVTT = "webvtt"


class TableFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


class FrameCounting(StrEnum):
    """The first frame's number, and whether a span includes its end frame."""

    ZERO_INCLUSIVE = "0-inclusive"
    ZERO_EXCLUSIVE = "0-exclusive"
    ONE_INCLUSIVE = "1-inclusive"
    ONE_EXCLUSIVE = "1-exclusive"

    @property
    def first(self) -> int:
        return int(self[0])

    @property
    def includes_end(self) -> bool:
        return self.endswith("inclusive")
