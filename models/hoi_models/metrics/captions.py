"""Caption scores, by the COCO caption toolkit and NLTK, and ID-HOINet's two identity scores."""

import re
from collections import defaultdict
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from nltk.translate.meteor_score import single_meteor_score
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from hoi_models.wording import name_key

# WordNet is a download of its own, so METEOR matches words and stems but no synonyms.
NO_SYNONYMS = SimpleNamespace(synsets=lambda word: [])


def caption_scores(predicted: Sequence[str], reference: Sequence[str]) -> dict[str, float]:
    """Over the whole set, with one reference each. CIDEr runs to 10 and the others to 1."""
    words = [[re.findall(r"\w+", text.casefold()) or [""] for text in texts] for texts in (reference, predicted)]
    theirs, mine = ({at: [" ".join(sentence)] for at, sentence in enumerate(own)} for own in words)
    return {
        "bleu_4": float(Bleu(4).compute_score(theirs, mine, verbose=0)[0][3]),
        "meteor": float(
            np.mean([single_meteor_score(*pair, wordnet=NO_SYNONYMS) for pair in zip(*words, strict=True)])
        ),
        "rouge_l": float(Rouge().compute_score(theirs, mine)[0]),
        "cider": float(Cider().compute_score(theirs, mine)[0]),
    }


def identity_scores(predicted: Sequence[str | None], reference: Sequence[str]) -> dict[str, float]:
    """ID Acc counts every query alike, and Weighted ID Acc every person."""
    right: dict[str, list[bool]] = defaultdict(list)
    for guess, truth in zip(predicted, reference, strict=True):
        right[name_key(truth)].append(name_key(guess or "") == name_key(truth))
    return {
        "id_acc": float(np.mean([mark for own in right.values() for mark in own])),
        "weighted_id_acc": float(np.mean([np.mean(own) for own in right.values()])),
    }
