"""Writing EPIC-KITCHENS-100's action CSV: frames from 1, the end included. span_table.py reads it."""

import re
from dataclasses import dataclass

from hoi_backend.formats.encoder import Encoder, timestamp
from hoi_backend.formats.provenance import provenance_of
from hoi_backend.formats.span_table import NARRATION, narration_of
from hoi_backend.formats.word_classes import WordClasses
from hoi_backend.formats.work import Work
from hoi_models.ontology import NO_OBJECT
from hoi_models.scene import Span
from hoi_models.table_files import csv_line

OFFICIAL = (
    "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,stop_frame,"
    "narration,verb,verb_class,noun,noun_class,all_nouns,all_noun_classes"
)
TRACED = ("start", "end", "hand", "onset", "verb", "noun")


@dataclass
class EpicEncoder(Encoder):
    """`extracted_at` numbers frames as the official files do: for pictures extracted at that rate, rounding down."""

    KINDS = ("event", "caption")
    FILE = "actions.csv"
    OPENING = csv_line(
        [*OFFICIAL.split(","), "hand", "onset_timestamp", "onset_frame", *(f"{name}_provenance" for name in TRACED)]
    )

    classes: dict[str, WordClasses]
    extracted_at: float | None = None

    def encode(self, work: Work) -> str:
        narrations = {caption.id: caption.text.value for caption in work.scene.captions}
        participant = found[1] if (found := re.fullmatch(r"(P\d\d)_\d+", work.name)) else None
        lines = []
        for event, span in self.placed(work.scene.events):
            verb, onset, provenance = event.verb.value, event.onset.value, provenance_of(event)
            noun = (event.noun.value or NO_OBJECT) if event.noun.filled else None
            nouns = [event.noun.value] if event.noun.value else []
            noun_classes = [self.classes["noun"].id_of(word) for word in nouns]
            own_id = event.id if event.id.startswith(f"{work.name}_") else f"{work.name}_{event.id}"
            cells = [own_id, participant, work.name, None, *map(_timestamp, span), *self._frames(work, span)]
            cells += [narrations.pop(event.id + NARRATION, None) or narration_of(verb, event.noun.value)]
            cells += [verb, verb and self.classes["verb"].id_of(verb), noun, next(iter(noun_classes), None)]
            cells += [str(nouns), str(noun_classes), event.hand.value]
            cells += [None, None] if onset is None else [_timestamp(onset), self._frames(work, (onset, onset))[0]]
            lines.append(csv_line([*cells, *map(provenance.get, TRACED)]))
        self.remarks.left_out("captions that are no event's narration", len(narrations))
        return "".join(lines)

    def companions(self) -> dict[str, str]:
        added = sum(classes.added for classes in self.classes.values())
        self.remarks.note("Words that got a new class number; keep it in later exports with --classes", added)
        return {f"{kind}_classes.csv": classes.to_csv() for kind, classes in self.classes.items()}

    def _frames(self, work: Work, span: Span) -> list[int]:
        if self.extracted_at:
            return [max(1, int(seconds * self.extracted_at)) for seconds in span]
        return [frame + 1 for frame in work.clock.frames(span)]


def _timestamp(seconds: float) -> str:
    """Hundredths, as in the official files, unless that would move the time and so perhaps the frame."""
    return timestamp(seconds).removesuffix("0")
