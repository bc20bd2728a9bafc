"""Three questions that perception asks of a crop by image-text match, whatever the ontology."""

from dataclasses import dataclass

import numpy as np

from hoi_models.geometry import Array, unit
from hoi_models.lexicon import LOGIT_SCALE, Prompts

# For each question, the phrases that say yes and those that say no.
PROBE_PROMPTS: Prompts = {
    "is_hand": [
        ("a photo of a hand.", "a hand holding an object."),
        ("a photo of an object.", "a photo of clothes.", "a photo of a room.", "a photo of a face."),
    ],
    "is_only_an_arm": [
        (
            "a close-up photo of a hand.",
            "a photo of an arm and a hand reaching over a table.",
            "first-person view of my hands.",
        ),
        ("a photo of a person.", "a photo of a man standing.", "a photo of a woman.", "a photo of a person's legs."),
    ],
    "is_holding": [
        ("a hand holding an object.", "a hand gripping a thing.", "fingers holding something."),
        ("an empty hand.", "a bare hand with nothing in it.", "a hand resting on a table."),
    ],
}


@dataclass(frozen=True)
class Probes:
    """Each is a direction whose product with an embedding is the logit of "yes"."""

    is_hand: Array
    is_only_an_arm: Array
    is_holding: Array

    @classmethod
    def from_tables(cls, tables: dict[str, Array]) -> "Probes":
        return cls(**{name: LOGIT_SCALE * (yes - no) for name, (yes, no) in tables.items()})

    def pooled(self, embeddings: list[Array]) -> Array:
        """The mean direction, or zeros when there is none."""
        return unit(np.array(embeddings, np.float32).reshape(-1, len(self.is_hand)).sum(axis=0))
