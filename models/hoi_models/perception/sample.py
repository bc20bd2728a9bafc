"""One sampled picture, with the motion that led to it."""

from dataclasses import dataclass

from hoi_models.geometry import Array
from hoi_models.perception.flow import Flow


@dataclass(frozen=True)
class Sample:
    index: int
    t: float
    rgb: Array
    from_previous: Flow
    to_previous: Flow
    after_cut: bool
