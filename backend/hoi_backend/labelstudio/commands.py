"""The `ask` box as a command line. A command is the annotator's own edit, made to the regions before decoding."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from hoi_backend.errors import CommandError
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.phrases import Labels, read_phrase
from hoi_backend.labelstudio.reading import Reading
from hoi_backend.labelstudio.regions import SLOTS
from hoi_models.ontology import NO_OBJECT
from hoi_models.scene import HAND, SIDES, Event, Field, Item, Review, Track, confirmed
from hoi_models.tracks import repairs
from hoi_models.wording import key

KEYWORDS = ("refresh", "accept", "unlock", "merge", "split", "swap")
MAX_LETTERS = 300
ONSET = re.compile(r"\b(?:on|ons|onse|onset) ?(\d{1,9})\b")


@dataclass
class Commands:
    """`readings` is changed in place. Only regions in `live` may be: we do not know the present state of others."""

    config: EditorConfig
    grid: FrameGrid
    readings: dict[str, Reading]
    live: set[str]
    taken_ids: set[str]
    added: list[Item]

    def run(self, region_id: str, text: str) -> None:
        """Changes nothing when it raises."""
        if len(text) > MAX_LETTERS:
            raise CommandError(f"that is over {MAX_LETTERS} letters")
        reading, said = self.readings[region_id], " ".join(key(word) for word in text.replace(",", " ").split())
        first, _, rest = said.partition(" ")
        keywords = [keyword for keyword in KEYWORDS if keyword.startswith(first) and len(first) > 1]
        as_words = partial(self._set, reading, said)
        if len(keywords) != 1:
            as_words()
            return
        as_command = partial(getattr(self, f"_{keywords[0]}"), reading, rest)
        # A whole keyword goes before the project's own words, such as a verb "unlock"; a prefix goes after them.
        preferred, other = (as_command, as_words) if first in keywords else (as_words, as_command)
        try:
            preferred()
        except CommandError as error:
            with suppress(CommandError):
                other()
                return
            raise error

    def _set(self, reading: Reading, said: str) -> None:
        values: dict[str, Any] = {}
        item = reading.item
        if isinstance(item, Event) and "onset" in self.config.controls and (found := ONSET.search(said)):
            first, last = self.grid.frames(item.span or (0, 0))
            if not first <= int(found[1]) <= last:
                raise CommandError(f"the onset must be a frame from {first} to {last}")
            values["onset"], said = self.grid.seconds(int(found[1])), ONSET.sub("", said, 1)
        for slot, label in read_phrase(said.split(), self._labels(item)).items():
            values[slot] = None if (slot, key(label)) == ("noun", NO_OBJECT) else label
        self._edit(reading, item.with_fields({SLOTS[item.KIND][s][0]: confirmed(v) for s, v in values.items()}))

    def _labels(self, item: Item) -> Labels:
        controls = self.config.controls
        tracks = [track for r in self.readings.values() if isinstance(track := r.item, Track) and track.active]
        labels = {}
        for slot in (slot for slot in SLOTS[item.KIND] if slot in controls):
            if slot in ("subject", "object"):
                labels[slot] = [track.id for track in tracks if item.KIND == "relation" or track.role == "person"]
            elif slot == "hand" and (not isinstance(item, Track) or item.role == HAND):
                labels[slot] = list(SIDES)
            elif slot != "hand" and controls[slot].options:
                labels[slot] = list(controls[slot].options)
        return labels

    def _refresh(self, reading: Reading, rest: str) -> None:
        if rest:  # the button's word, with a command typed after it
            self.run(reading.item.id, rest)

    def _accept(self, reading: Reading, rest: str) -> None:
        """Accepting all of a kind shows no look at any one of them, so it counts like submitting."""
        if not "all".startswith(rest):
            raise CommandError("say accept, or accept all")
        alike = [other for name, other in self.readings.items() if name in self.live and other.item.active]
        for other in [other for other in alike if other.item.KIND == reading.item.KIND] if rest else [reading]:
            slots = other.region.values.keys() & SLOTS[other.item.KIND].keys()
            fields = {name: getattr(other.item, name) for slot in slots for name in SLOTS[other.item.KIND][slot]}
            review = Review.SUBMITTED if rest else Review.ACCEPTED
            self._edit(other, other.item.with_fields({n: f.confirm(review) for n, f in fields.items() if f.filled}))

    def _unlock(self, reading: Reading, rest: str) -> None:
        item = reading.item
        slots = [slot for slot in SLOTS[item.KIND] if "all".startswith(rest) or slot.startswith(rest)]
        if len(slots) != 1 and not "all".startswith(rest):
            raise CommandError(f"unlock takes all or one of {', '.join(SLOTS[item.KIND])}")
        fields: dict[str, Field[Any]] = {n: getattr(item, n) for slot in slots for n in SLOTS[item.KIND][slot]}
        self._edit(reading, item.with_fields({name: field.unlock() for name, field in fields.items() if field.locked}))

    def _swap(self, reading: Reading, rest: str) -> None:
        item = reading.item
        if not "hands".startswith(rest) or not isinstance(item, Track | Event) or not item.hand.value:
            raise CommandError("swap hands works on a hand's track or on an event")
        pair = [reading]
        if isinstance(item, Track):
            hands = [r for name, r in self.readings.items() if name in self.live and isinstance(r.item, Track)]
            pair += [
                r for r in hands if r is not reading and item.owner.value == r.item.fields["owner"].value is not None
            ]
        for other in pair:
            side = SIDES[other.item.fields["hand"].value == "left"]
            self._edit(other, other.item.with_fields({"hand": confirmed(side)}))

    def _merge(self, reading: Reading, rest: str) -> None:
        others = {key(name): r for name, r in self.readings.items() if name in self.live and r is not reading}
        other = others.get(rest)
        if not (other and isinstance(reading.item, Track) and isinstance(other.item, Track)):
            raise CommandError("merge works on a track, and takes the id of another with the same label, such as O2")
        for before, after in zip((reading, other), repairs.merged(reading.item, other.item), strict=True):
            self._edit(before, after)

    def _split(self, reading: Reading, rest: str) -> None:
        item = reading.item
        if not isinstance(item, Track) or not rest.isdecimal() or int(rest) < 2:
            raise CommandError("split works on a track, and takes the new track's first frame")
        new_id = next(name for n in count(1) if (name := f"{item.role[0].upper()}{n}") not in self.taken_ids)
        parts = repairs.split(item, self.grid.seconds(int(rest[:9]) - 1), self.grid.seconds(int(rest[:9])), new_id)
        if parts is None:
            raise CommandError(f"the track has no box just before and at frame {rest}")
        self._edit(reading, parts[0])
        self.taken_ids.add(new_id)
        self.added.append(parts[1])

    def _edit(self, reading: Reading, item: Item) -> None:
        if item != reading.item:
            self.readings[item.id] = reading.edited(item)
