"""Everything that the light drafting step reads besides the scene."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from hoi_models.captions.model import CaptionModel, IdentityModel
from hoi_models.events.model import EventModel
from hoi_models.events.signals import settled_share
from hoi_models.evidence import Evidence, HandSignal
from hoi_models.geometry import Array, unit
from hoi_models.lexicon import LOGIT_SCALE, Lexicon
from hoi_models.ontology import Ontology
from hoi_models.relations.model import RelationModel
from hoi_models.scene import Span
from hoi_models.wording import key

# In a long video, part of what all the hand crops share is the setting; in a short one it is the object.
SETTING_CROPS = 60
MAX_SETTING_SHARE = 0.4
DETECTOR_LOGIT = 3.0
MAX_REMEMBERED = 20_000
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Context:
    """It depends on no scene, so what it computes serves every refresh of the video."""

    evidence: Evidence
    ontology: Ontology
    lexicon: Lexicon
    model: EventModel | None = None  # already fitted to the ontology
    relation_model: RelationModel | None = None
    caption_model: CaptionModel | None = None
    identity_model: IdentityModel | None = None
    memory: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def event_model(self) -> EventModel:
        return self.model or EventModel.untrained(self.ontology)

    def remembered(self, name: Hashable, compute: Callable[[], T]) -> T:
        if (known := self.memory.get(name, self)) is self:
            if len(self.memory) > MAX_REMEMBERED:
                self.memory.clear()
            known = self.memory[name] = compute()
        return known

    def look(self, hand: HandSignal | None, span: Span) -> Array:
        """The mean embedding at the hand during `span`, or of the whole picture when there is no crop of it."""
        times, embeddings = self.evidence.frame_times, self.evidence.frame_embeddings
        if hand and len(hand.crop_times):
            times, embeddings = hand.crop_times, hand.crop_embeddings
        first, stop = np.searchsorted(times, span)
        if first == stop:
            first, stop = max(first - 1, 0), stop + 1
        return unit(embeddings[first:stop].sum(axis=0, dtype=np.float32))

    def logits(self, look: Array, words: Array) -> Array:
        """Image-text match, less the pull that the video's setting has on each word."""
        return LOGIT_SCALE * (words @ (look - MAX_SETTING_SHARE * self.usual_look))

    @cached_property
    def usual_look(self) -> Array:
        crops = [hand.crop_embeddings for hand in self.evidence.hands if len(hand.crop_times)]
        if not crops:
            return np.zeros(self.evidence.frame_embeddings.shape[1], np.float32)
        every = np.concatenate(crops)
        return unit(every.sum(axis=0, dtype=np.float32)) * min(len(every) / SETTING_CROPS, 1)

    @cached_property
    def usual_layout(self) -> Array:
        return settled_share(self.evidence.layout_times) * self.evidence.layouts.mean(axis=0, dtype=np.float32)

    @cached_property
    def detector_names(self) -> dict[str, int]:
        """The position in `object_names` of each detector class that has one: "cell phone" is a "phone"."""
        positions = {key(name): index for index, name in enumerate(self.ontology.object_names)}
        labels = {track.label for track in self.evidence.tracks if track.label}
        found = {label: positions.get(key(label), positions.get(key(label).split()[-1])) for label in labels}
        # A "hot dog" is not a "dog", nor a "teddy bear" a "bear".
        return {
            label: index
            for label, index in found.items()
            if index is not None and (key(label) in positions or label not in ("hot dog", "teddy bear"))
        }

    @cached_property
    def track_name_logits(self) -> Array:
        """(tracks, object names), from each track's crops and the detector's class."""
        logits = np.zeros((len(self.evidence.tracks), len(self.ontology.object_names)), np.float32)
        for row, track in zip(logits, self.evidence.tracks, strict=True):
            if track.embedding.any():
                row += self.logits(track.embedding, self.lexicon.names)
            if track.label in self.detector_names:
                row[self.detector_names[track.label]] += DETECTOR_LOGIT * track.label_confidence
        return logits
