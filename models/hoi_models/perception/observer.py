"""The streaming pass: decode, detect, track and embed, holding only a few seconds of pictures at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from hoi_models.errors import VideoError
from hoi_models.geometry import Array, areas
from hoi_models.perception.bodies import MIN_OBJECTNESS, Bodies
from hoi_models.perception.body_hands import BodyHands
from hoi_models.perception.box_tracker import BoxTracker
from hoi_models.perception.crops import wanted_crops
from hoi_models.perception.detector import Detector
from hoi_models.perception.encoder import Encoder
from hoi_models.perception.flow import FlowMeter
from hoi_models.perception.hand_nets import HandNets
from hoi_models.perception.hand_tracker import HandTracker
from hoi_models.perception.layout import LayoutEncoder
from hoi_models.perception.light import visible, well_lit
from hoi_models.perception.missed_people import MissedPeople
from hoi_models.perception.observations import Observations
from hoi_models.perception.portraits import Cutout, cut_out
from hoi_models.perception.runtime import Runtime
from hoi_models.perception.sample import Sample
from hoi_models.perception.settings import PerceptionSettings
from hoi_models.scene import PERSON
from hoi_models.video import read_pictures

WORKING_SIDE = 768
T = TypeVar("T")


class Observer:
    def __init__(self, settings: PerceptionSettings, hand_models: Path) -> None:
        self._settings = settings
        self._runtime = Runtime.choose(settings)
        self._hand_nets = HandNets(hand_models)
        self._detector = Detector(settings.detector, self._runtime, settings.detector_size)
        self._layout = LayoutEncoder(settings.layout_encoder, self._runtime)
        self.encoder = Encoder(settings.encoder, self._runtime, settings.crop_size)

    def observe(self, path: Path, on_progress: Callable[[float], None]) -> Observations:
        """`on_progress` is called between batches with the seconds of video done."""
        seen = Observations((0, 0), self._detector.classes)
        boxes, hands, bodies, people = BoxTracker(), HandTracker(self._hand_nets), BodyHands(), Bodies(self._hand_nets)
        missed, windows = MissedPeople(self._hand_nets, seen.classes.index(PERSON)), self._windows(path)

        def next_batch() -> list[list[Sample]]:
            return list(islice(windows, self._runtime.windows_per_batch))

        with ThreadPoolExecutor(1) as decoder:
            ahead = decoder.submit(next_batch)
            while batch := ahead.result():
                ahead = decoder.submit(next_batch)
                seen.size = (batch[0][0].rgb.shape[1], batch[0][0].rgb.shape[0])
                requests: list[tuple[dict[int, Array], int, Array]] = []
                sittings: list[tuple[dict[int, Array], int, Cutout]] = []
                latest = {window[-1].index: window[-1].rgb for window in batch}
                detected = self._detector.detect(list(latest.values()))
                seen.layouts.update(zip(latest, self._layout.embed(list(latest.values())), strict=True))
                for window, found in zip(batch, detected, strict=True):
                    detections = missed.added_to(
                        found, window[-1].rgb, [own.boxes[-1] for own in boxes.live if own.skeletons]
                    )
                    boxes.advance(window, detections)
                    people.advance(window, list(boxes.live))
                    bodies.advance(window[-1], people)
                    for person, body in people.sitters(window[-1].index):
                        if cutout := cut_out(body):
                            person.portraits[window[-1].index] = np.empty(0)
                            sittings.append((person.portraits, window[-1].index, cutout))
                    hands.advance(window, detections, bodies.bodies)
                    in_view = hands.live + bodies.live
                    boxes.follow_things_at([hand.poses[-1].box for hand in in_view], detections)
                    seen.times += [sample.t for sample in window[1:] or window]
                    seen.camera_shifts += [sample.from_previous.camera for sample in window[1:] or window]
                    seen.motion_grids += [sample.from_previous.grid for sample in window[1:] or window]
                    lit = well_lit(window[-1].rgb)
                    for store, box in wanted_crops(seen, list(boxes.live), in_view):
                        store[window[-1].index] = np.empty(0)  # claimed now, filled when the batch is embedded
                        requests.append((store, window[-1].index, self.encoder.crop(lit, box)))
                _fill(requests, self.encoder.embed_crops)
                _fill(sittings, self._layout.describe)
                on_progress(seen.times[-1])
        boxes.close()
        hands.close()
        seen.things, seen.hands = boxes.tracklets, hands.tracklets + bodies.tracklets
        return seen

    def portray(self, photo: Path) -> Array | None:
        """The portrait of a photo's largest person; None if it shows no body."""
        picture = cv2.imdecode(np.fromfile(photo, np.uint8), cv2.IMREAD_COLOR_RGB)
        if picture is None:
            raise VideoError(f"{photo.name} is not a JPEG, PNG, WebP, BMP or TIFF picture", "not_a_picture")
        scale = min(1, WORKING_SIDE / max(picture.shape))
        picture = visible(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        missed = MissedPeople(self._hand_nets, self._detector.classes.index(PERSON))
        found = missed.added_to(self._detector.detect([picture])[0], picture, [])
        for box in sorted(found.boxes[found.is_person & (found.objectness > MIN_OBJECTNESS)], key=areas, reverse=True):
            if (body := self._hand_nets.read_body(picture, box)) and (cutout := cut_out(body)):
                return self._layout.describe([cutout])
        return None

    def _windows(self, path: Path) -> Iterator[list[Sample]]:
        """The first sample alone, then runs of samples that each begin with the end of the one before."""
        meter = FlowMeter()
        window: list[Sample] = []
        for index, picture in enumerate(read_pictures(path, self._settings.sample_rate, WORKING_SIDE)):
            window.append(Sample(index, picture.t, visible(picture.rgb), *meter.step(picture.rgb)))
            if index % self._settings.detect_every == 0:
                yield window
                window = window[-1:]
        if len(window) > 1:
            yield window


def _fill(requests: list[tuple[dict[int, Array], int, T]], embed: Callable[[list[T]], Array]) -> None:
    embeddings = embed([content for _, _, content in requests]).astype(np.float16) if requests else np.empty((0, 0))
    for (store, index, _), embedding in zip(requests, embeddings, strict=True):
        store[index] = embedding
