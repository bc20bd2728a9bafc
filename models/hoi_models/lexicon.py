"""An ontology's words in the image encoder's space, so that naming what a crop shows needs no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hoi_models.geometry import Array, unit
from hoi_models.ontology import Ontology
from hoi_models.wording import gerund, key

COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey")
# SigLIP's learned temperature: it turns cosines into logits.
LOGIT_SCALE = 110.0

EmbedTexts = Callable[[Sequence[str]], Array]
Prompts = dict[str, list[tuple[str, ...]]]


def lexicon_prompts(ontology: Ontology) -> Prompts:
    """For each table of the lexicon, the phrases whose mean is each row."""
    return {
        "names": [(f"a photo of {key(name)}.", f"a hand holding {key(name)}.") for name in ontology.object_names],
        "verbs": [(f"a hand {gerund(verb.name)} something.",) for verb in ontology.verbs],
        "predicates": [(f"a person {gerund(predicate.name)} something.",) for predicate in ontology.predicates],
        "colours": [(f"a photo of a {colour} object.",) for colour in COLOURS],
        "anything": [("a photo of an object.", "a hand holding an object.")],
    }


def embed_prompts(prompts: Prompts, embed_texts: EmbedTexts) -> dict[str, Array]:
    phrases = list(dict.fromkeys(phrase for rows in prompts.values() for row in rows for phrase in row))
    vectors = embed_texts(phrases)
    position = {phrase: index for index, phrase in enumerate(phrases)}
    tables = {
        name: [vectors[[position[phrase] for phrase in row]].mean(axis=0) for row in rows]
        for name, rows in prompts.items()
    }
    return {name: unit(np.array(rows, np.float32).reshape(-1, vectors.shape[1])) for name, rows in tables.items()}


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Unit rows in the ontology's order. `names` follows `object_names`, so its first rows are the nouns."""

    names: Array
    verbs: Array
    predicates: Array
    colours: Array
    anything: Array

    @classmethod
    def blank(cls, ontology: Ontology) -> "Lexicon":
        """For evidence without pixels, where no word matches better than another."""
        return cls(**embed_prompts(lexicon_prompts(ontology), lambda texts: np.zeros((len(texts), 1))))
