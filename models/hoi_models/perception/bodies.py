"""The skeletons of people in view, and which moments are worth a portrait."""

from collections import Counter
from collections.abc import Iterator

from hoi_models.geometry import sizes
from hoi_models.perception.hand_nets import Body, HandNets
from hoi_models.perception.observations import BoxTracklet
from hoi_models.perception.sample import Sample

MAX_FOLLOWED = 3  # the tallest, whose skeletons are read between detections too
MAX_PORTRAITS_AT_ONCE = 4
MIN_OBJECTNESS = 0.8
MIN_HEIGHT_SHARE = 0.2
FIRST_PORTRAITS = 4
WINDOWS_BETWEEN_PORTRAITS = 6
FREE_MISSES = 2  # after that, such as on an arm without its body, a box is tried only when a portrait would be due


class Bodies:
    def __init__(self, nets: HandNets) -> None:
        self._nets = nets
        self._misses: Counter[BoxTracklet] = Counter()
        self.latest: dict[BoxTracklet, dict[int, Body]] = {}  # by sample of the latest window, the tallest first

    def advance(self, window: list[Sample], things: list[BoxTracklet]) -> None:
        """`things` already reach the window's last sample."""
        last, self.latest = window[-1], {}
        people = [
            thing
            for thing in things
            if thing.is_person and thing.hits.get(last.index, 0) > MIN_OBJECTNESS
            if sizes(thing.boxes[-1]).max() > MIN_HEIGHT_SHARE * min(last.rgb.shape[:2])
            if self._misses[thing] < FREE_MISSES or is_upright(thing, last) or _is_scheduled(thing)
        ]
        people.sort(key=lambda person: -sizes(person.boxes[-1])[1])
        others = sorted(filter(_is_due, people[MAX_FOLLOWED:]), key=lambda person: len(person.portraits))
        for person in people[:MAX_FOLLOWED] + others[:MAX_PORTRAITS_AT_ONCE]:
            at_end = self._read(person, [last])
            self._misses[person] = 0 if at_end else self._misses[person] + 1
            if at_end:
                between = window[-3:0:-2][::-1] if person in people[:MAX_FOLLOWED] else []
                self.latest[person] = self._read(person, between) | at_end

    def sitters(self, index: int) -> Iterator[tuple[BoxTracklet, Body]]:
        """Those whose portrait is due at the latest window's last sample."""
        return ((person, bodies[index]) for person, bodies in self.latest.items() if _is_due(person))

    def _read(self, person: BoxTracklet, samples: list[Sample]) -> dict[int, Body]:
        read = {}
        for sample in (sample for sample in samples if sample.index >= person.first):
            if body := self._nets.read_body(sample.rgb, person.boxes[sample.index - person.first]):
                read[sample.index], person.skeletons[sample.index] = body, body.skeleton
        return read


def is_upright(person: BoxTracklet, sample: Sample) -> bool:
    width, height = sizes(person.boxes[-1])
    return person.hits.get(sample.index, 0) > 0.9 and height > max(1.2 * width, 0.3 * len(sample.rgb))


def _is_scheduled(person: BoxTracklet) -> bool:
    return len(person.hits) % WINDOWS_BETWEEN_PORTRAITS == 0


def _is_due(person: BoxTracklet) -> bool:
    return len(person.portraits) < FIRST_PORTRAITS or _is_scheduled(person)
