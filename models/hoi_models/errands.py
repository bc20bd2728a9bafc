"""What drafting uses besides its context: things that change between requests, or need the worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from hoi_models.captions.gallery import Gallery
from hoi_models.context import Context
from hoi_models.scene import Keyframe, Span


class Clip(NamedTuple):
    """A stretch of one person's time. `person` is an id in the evidence, and None for someone whom it lacks."""

    person: str | None
    span: Span


Tell = Callable[[Context, Sequence[Clip]], list[list[str]]]


class Errands(Protocol):
    """None means that the answer is not there yet."""

    def follow(self, box: Keyframe) -> tuple[Keyframe, ...] | None:
        """The path through the video of whatever is in the box."""

    def tell(self, clips: Sequence[Clip]) -> Sequence[Sequence[str] | None]:
        """For each clip, the trained decoder's sentences without identity, the best first."""


@dataclass(frozen=True)
class ErrandsAtHand:
    """For a process that runs the models itself."""

    context: Context
    teller: Tell
    follower: Callable[[Keyframe], tuple[Keyframe, ...]] | None = None

    def follow(self, box: Keyframe) -> tuple[Keyframe, ...] | None:
        return self.follower(box) if self.follower else None

    def tell(self, clips: Sequence[Clip]) -> list[list[str]]:
        return self.teller(self.context, clips)


@dataclass(frozen=True)
class Aids:
    """`wearer` names whoever wears the camera."""

    gallery: Gallery = field(default_factory=Gallery)
    wearer: str | None = None
    errands: Errands | None = None


NO_AIDS = Aids()
