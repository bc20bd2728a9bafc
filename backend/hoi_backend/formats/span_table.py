"""Reading a table with one span a row. EPIC-KITCHENS' action CSV is such a table."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from hoi_backend.formats.choices import FrameCounting
from hoi_backend.formats.clock import Clock, ClockFinder
from hoi_backend.formats.provenance import Provenance
from hoi_backend.formats.word_classes import WordClasses
from hoi_backend.formats.work import Remarks, Work, video_stem
from hoi_models.ontology import MAX_LABEL_LENGTH
from hoi_models.ontology_files import NO_NOUN_KEYS
from hoi_models.scene import SIDES, Caption, Event, Item, Relation, Scene
from hoi_models.table_files import Table, TableError, at_line, parse_table
from hoi_models.wording import key, words

NARRATION = "-narration"
SECONDS = ("", " timestamp", " time", " seconds", " sec", " s", " (s)", " (seconds)")
# For each field, the names that its column may have; the first one present counts.
COLUMNS = {
    "video": ("video", "video id", "video name", "file", "filename", "file name", "clip"),
    "start": tuple(word + unit for word in ("start", "begin") for unit in SECONDS),
    "end": tuple(word + unit for word in ("end", "stop") for unit in SECONDS),
    "onset": tuple("onset" + unit for unit in SECONDS),
    "start frame": ("start frame", "begin frame"),
    "end frame": ("end frame", "stop frame"),
    "onset frame": ("onset frame", "contact onset frame"),
    "verb": ("verb", "action", "label"),
    "text": ("caption", "text", "sentence", "narration"),
    **{name: (name,) for name in ("hand", "noun", "subject", "predicate", "object", "fps", "narration id")},
    **{name: (name,) for name in ("verb class", "noun class", *(f"{field} provenance" for field in Event.FIELDS))},
}
HANDS = {word: (side,) for side in SIDES for word in (side, side[0], f"{side} hand")} | {"both": SIDES}
BLANKS = {"", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL"}
CLOCK_TIME = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]?\d(?:[.,]\d+)?)")
EXPECTED = "`video`, `start` and `end` (or `start_frame` and `end_frame`)"


def narration_of(verb: str | None, noun: str | None) -> str:
    return " ".join(words(word) for word in (verb, noun) if word)


@dataclass(frozen=True)
class TableOptions:
    counting: FrameCounting | None = None
    classes: dict[str, WordClasses] | None = None


def read_span_table(text: str, clock_for: ClockFinder, options: TableOptions, remarks: Remarks) -> list[Work]:
    reader = _Reader(parse_table(text, _is_header, EXPECTED), cache(clock_for), options)
    if unread := [name for name in reader.table.header if name and key(name) not in reader.columns.values()]:
        remarks.note(f"Tables with columns that were not read ({', '.join(unread)})")
    items: dict[str, dict[str, Item]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    clocks: dict[str, Clock | None] = {}
    for line, row in reader.table.rows:
        cells = {name: row[column] for name, column in reader.columns.items() if row[column] not in BLANKS}
        with at_line(line):
            if "video" not in cells:
                raise TableError("it names no video")
            video = spellings.setdefault(cells["video"].casefold(), cells["video"])
            clocks[video] = clock = reader.clock(cells)
            for item in reader.items(cells, clock, len(items[video]) + 1):
                if items[video].setdefault(item.id, item) is not item:
                    raise TableError(f"an earlier line has the id {item.id!r} too")
    works = []
    for video, clock in clocks.items():
        scene = Scene(video=f"{video}.MP4" if reader.is_epic else video, fps=clock.fps if clock else 0.0)
        scene = scene.with_items(list(items[video].values()))
        works.append(Work(video_stem(video), scene, clock.stamps if clock else None))
    return works


def _is_header(names: set[str]) -> bool:
    has = {field for field, aliases in COLUMNS.items() if names.intersection(aliases)}
    return "video" in has and (has >= {"start", "end"} or has >= {"start frame", "end frame"})


class _Reader:
    def __init__(self, table: Table, clock_for: ClockFinder, options: TableOptions) -> None:
        self.table, self._clock_for, self._options = table, clock_for, options
        self.columns = columns = {name: found for name, aliases in COLUMNS.items() if (found := table.column(*aliases))}
        self.is_epic = "narration id" in columns
        self._in_frames = not {"start", "end"} <= columns.keys()
        for name in ("start", "end", "onset") if not self._in_frames else ():
            if name in columns:  # times go before frames: EPIC-KITCHENS' frames are those of another encoding
                columns.pop(f"{name} frame", None)
        if "object" in columns and columns.keys().isdisjoint({"noun", "predicate"}):
            columns["noun"] = columns.pop("object")
        if self._in_frames and "onset" in columns:
            raise TableError("its spans are in frames, so name the onset's column `onset_frame`")
        if columns.keys().isdisjoint({"verb", "noun", "predicate", "text"}):
            raise TableError("it has none of the columns `verb`, `noun`, `predicate` and `caption`")
        self._needs_clock = self._in_frames or "onset frame" in columns
        if self._needs_clock and options.counting is None:
            raise TableError(f"say how it counts frames, with --frames {' or '.join(FrameCounting)}")

    def clock(self, cells: dict[str, str]) -> Clock | None:
        if not self._needs_clock:
            return None
        return self._clock_for(video_stem(cells["video"]), self.table.number(cells["fps"]) if "fps" in cells else None)

    def items(self, cells: dict[str, str], clock: Clock | None, number: int) -> list[Item]:
        start, onset, end = (self._time(cells, clock, name) for name in ("start", "onset", "end"))
        if start is None or end is None:
            raise TableError("it has no start or no end")
        if end <= start:
            raise TableError("it does not end after its start")
        if onset is not None and not start <= onset <= end and "onset provenance" not in cells:
            raise TableError("its onset is outside its span")
        verb, noun = self._word(cells, "verb"), self._word(cells, "noun")
        shared = {"start": start, "end": end, "subject": cells.get("subject")}
        event_id, items = cells.get("narration id"), []
        if "predicate" in cells:
            predicate, target = self._word(cells, "predicate"), cells.get("object")
            items.append(_filled(Relation(id=f"r{number}"), cells, **shared, predicate=predicate, object=target))
        if verb or noun or event_id:
            if "hand" in cells and key(cells["hand"]) not in HANDS:
                raise TableError(f"the hand {cells['hand'][:40]!r} should be left, right or both")
            for extra, side in enumerate(HANDS.get(key(cells.get("hand", "")), (None,))):
                event = Event(id=(event_id or f"e{number}") + "b" * extra)
                items.append(_filled(event, cells, **shared, hand=side, onset=onset, verb=verb, noun=noun))
        spoken = narration_of(verb, None if key(noun or "") in NO_NOUN_KEYS else noun)
        if "text" in cells and not (event_id and cells["text"] == spoken):
            caption = Caption(id=event_id + NARRATION if event_id else f"c{number}")
            items.append(_filled(caption, cells, **shared, text=cells["text"]))
        if not items:
            raise TableError("it has no verb, noun, predicate or caption")
        return items

    def _time(self, cells: dict[str, str], clock: Clock | None, name: str) -> float | None:
        if clock and (counting := self._options.counting) and (text := cells.get(f"{name} frame")):
            if (frame := self.table.whole_number(text) - counting.first) < 0:
                raise TableError("it has a frame 0, but --frames says that they count from 1")
            return clock.seconds(frame + (name == "end" and counting.includes_end))
        if (text := cells.get(name)) is None:
            return None
        found = CLOCK_TIME.fullmatch(text)
        if self.is_epic and not (found and found[1]):
            raise TableError(f"the time {text[:40]!r} should be HH:MM:SS.ss; a spreadsheet may have rewritten it")
        if found:
            return round(int(found[1] or 0) * 3600 + int(found[2]) * 60 + float(found[3].replace(",", ".")), 6)
        return self.table.number(text)

    def _word(self, cells: dict[str, str], name: str) -> str | None:
        if self._options.classes and (number := cells.get(f"{name} class")):
            if (word := self._options.classes[name].keys.get(self.table.whole_number(number))) is None:
                raise TableError(f"there is no {name} class {number}")
            return word
        word = " ".join(cells.get(name, "").split())
        if len(word) > MAX_LABEL_LENGTH:
            raise TableError(f"its {name} is over {MAX_LABEL_LENGTH} letters long")
        return word or None


def _filled(item: Item, cells: dict[str, str], **values: Any) -> Item:
    fields = {}
    for name, value in values.items():
        word = cells.get(f"{name} provenance", Provenance.TYPED).casefold()
        if word not in tuple(Provenance):
            raise TableError(f"the provenance {word[:40]!r} should be one of {', '.join(Provenance)}")
        if value is not None:
            fields[name] = Provenance(word).around(None if name == "noun" and key(value) in NO_NOUN_KEYS else value)
    return item.with_fields(fields)
