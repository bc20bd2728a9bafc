"""The part of perception that must go through a video in order: following boxes, bodies and hands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from hoi_models.geometry import Array
from hoi_models.perception.bodies import Bodies
from hoi_models.perception.body_hands import BodyHands
from hoi_models.perception.box_tracker import BoxTracker
from hoi_models.perception.crops import wanted_crops
from hoi_models.perception.hand_nets import HandNets
from hoi_models.perception.hand_tracker import HandTracker
from hoi_models.perception.light import well_lit
from hoi_models.perception.missed_people import MissedPeople
from hoi_models.perception.observations import Detections, Observations
from hoi_models.perception.portraits import Cutout, cut_out
from hoi_models.perception.sample import Sample
from hoi_models.scene import PERSON

T = TypeVar("T")


class Sight(NamedTuple):
    detections: Detections
    layout: Array


@dataclass
class Orders(Generic[T]):
    """Pictures to embed. Each one's place is claimed at once, so that tracking need not wait for the embedding."""

    waiting: list[tuple[dict[int, Array], int, T]] = field(default_factory=list)

    def add(self, store: dict[int, Array], index: int, picture: T) -> None:
        store[index] = np.empty(0)
        self.waiting.append((store, index, picture))

    def take(self, embed: Callable[[list[T]], Array], at_once: int) -> list[Callable[[], None]]:
        """The work that fills the places claimed so far, in pieces that may run side by side."""
        waiting, self.waiting = self.waiting, []
        return [partial(_fill, waiting[first : first + at_once], embed) for first in range(0, len(waiting), at_once)]


def _fill(orders: list[tuple[dict[int, Array], int, T]], embed: Callable[[list[T]], Array]) -> None:
    for (store, index, _), embedding in zip(orders, embed([picture for *_, picture in orders]), strict=True):
        store[index] = embedding.astype(np.float16)


class Tracking:
    """For one video. `crop` cuts a box out of a picture for the encoder."""

    _sight: Sight

    def __init__(self, nets: HandNets, classes: list[str], crop: Callable[[Array, Array], Array]) -> None:
        self._seen, self._crop = Observations((0, 0), classes), crop
        self._missed, self._boxes = MissedPeople(nets, classes.index(PERSON)), BoxTracker()
        self._bodies, self._body_hands, self._hands = Bodies(nets), BodyHands(), HandTracker(nets)
        self.crops, self.cutouts = Orders[Array](), Orders[Cutout]()

    def advance(self, window: list[Sample], sight: Sight | None) -> None:
        """`sight` is of the window's last sample; None when that looks as the one before did."""
        self._sight = sight or self._sight
        found, layout = self._sight
        seen, boxes, last, fresh = self._seen, self._boxes, window[-1], window[1:] or window
        detections = self._missed.added_to(found, last.rgb, [own.boxes[-1] for own in boxes.live if own.skeletons])
        boxes.advance(window, detections)
        self._bodies.advance(window, list(boxes.live))
        self._body_hands.advance(last, self._bodies)
        for person, body in self._bodies.sitters(last.index):
            if cutout := cut_out(body):
                self.cutouts.add(person.portraits, last.index, cutout)
        self._hands.advance(window, detections, self._body_hands.bodies)
        hands = self._hands.live + self._body_hands.live
        boxes.follow_things_at([hand.poses[-1].box for hand in hands], detections)

        seen.size, seen.layouts[last.index] = (last.rgb.shape[1], last.rgb.shape[0]), layout
        seen.times += [sample.t for sample in fresh]
        seen.camera_shifts += [sample.from_previous.camera for sample in fresh]
        seen.motion_grids += [sample.from_previous.grid for sample in fresh]
        if wanted := wanted_crops(seen, list(boxes.live), hands):
            lit = well_lit(last.rgb)
            for store, box in wanted:
                self.crops.add(store, last.index, self._crop(lit, box))

    def close(self) -> Observations:
        self._boxes.close()
        self._hands.close()
        self._seen.things, self._seen.hands = self._boxes.tracklets, self._hands.tracklets + self._body_hands.tracklets
        return self._seen
