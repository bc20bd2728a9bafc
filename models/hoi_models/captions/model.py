"""What a project has learned about its captions and its people."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from hoi_models.captions.mviml import Branch
from hoi_models.geometry import Array
from hoi_models.layers import Weights

DECODER = "t5."


class Grain(StrEnum):
    """What one caption tells."""

    EVENT = "event"
    INTERACTION = "interaction"
    PERSON = "person"


@dataclass(frozen=True)
class CaptionSettings:
    """`base` is the pretrained model that the decoder's weights go into; `tokens` are all that it may say."""

    branch: Branch
    blocks: tuple[str, ...]
    base: str
    tokens: tuple[int, ...]
    longest: int
    grain: Grain


@dataclass(frozen=True, eq=False)
class CaptionModel:
    """`weights` has the motion branch's, each block's `centre` and `basis`, and under DECODER the tuned ones."""

    settings: CaptionSettings
    weights: Weights

    @cached_property
    def fingerprint(self) -> str:
        """It stays the same through revisions that retrain only other parts."""
        return hashlib.sha256(self.weights["output.weight"].tobytes()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class IdentityModel:
    """`weights` has the identity branch's, and the portraits' `centre` and `basis`."""

    settings: Branch
    weights: Weights


def stacked(blocks: dict[str, Array], names: tuple[str, ...], weights: Weights) -> Array:
    """A clip's blocks side by side, each centred and reduced. One that the video lacks is zeros."""
    steps, parts = len(next(iter(blocks.values()))), []
    for name in names:
        centre, basis = weights[f"{name}.centre"], weights[f"{name}.basis"]
        parts.append((blocks.get(name, np.tile(centre, (steps, 1))) - centre) @ basis.T)
    return np.hstack(parts, dtype=np.float32)
