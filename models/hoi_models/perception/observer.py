"""The streaming pass: decode, detect, track and embed, holding only a few seconds of pictures at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from hoi_models.errors import VideoError
from hoi_models.geometry import Array, areas
from hoi_models.perception.bodies import MIN_OBJECTNESS
from hoi_models.perception.detector import Detector
from hoi_models.perception.encoder import Encoder
from hoi_models.perception.flow import FlowMeter
from hoi_models.perception.hand_nets import HandNets
from hoi_models.perception.layout import LayoutEncoder
from hoi_models.perception.light import visible
from hoi_models.perception.missed_people import MissedPeople
from hoi_models.perception.observations import Observations
from hoi_models.perception.portraits import cut_out
from hoi_models.perception.runtime import Runtime
from hoi_models.perception.sample import Sample
from hoi_models.perception.settings import PerceptionSettings
from hoi_models.perception.stillness import Stillness
from hoi_models.perception.tracking import Sight, Tracking
from hoi_models.scene import PERSON
from hoi_models.video import read_pictures

WORKING_SIDE = 768
CROPS_PER_WINDOW = 4  # about the most that one brings
Window = list[Sample]


class Observer:
    """One thread decodes, a pool runs the backbones, and the caller's tracks. Each keeps a little ahead of the next."""

    def __init__(self, settings: PerceptionSettings, hand_models: Path) -> None:
        self._settings, self._runtime = settings, Runtime.choose(settings, may_quantise=True)
        self._hand_nets, self._pool = HandNets(hand_models), self._runtime.new_pool()
        self._detector = Detector(settings.detector, self._runtime, settings.detector_size)
        self._encoder = Encoder(settings.encoder, self._runtime, settings.crop_size)
        # Its layers are too narrow to gain from bytes.
        self._layout = LayoutEncoder(settings.layout_encoder, Runtime.choose(settings))

    def observe(self, path: Path, on_progress: Callable[[float], None]) -> Observations:
        """`on_progress` is called between batches with the seconds of video done."""
        tracking = Tracking(self._hand_nets, self._detector.classes, self._encoder.crop)
        at_once, embedding = CROPS_PER_WINDOW * self._runtime.windows_per_batch, deque[Future[None]]()
        for batch, sights in self._looked_at(path):
            for window in batch:
                tracking.advance(window, sights.get(window[-1].index))
            work = tracking.crops.take(self._encoder.embed_crops, at_once)
            embedding += map(self._pool.submit, work + tracking.cutouts.take(self._layout.describe, at_once))
            while len(embedding) > CROPS_PER_WINDOW * self._runtime.lanes:
                embedding.popleft().result()
            on_progress(window[-1].t)
        for future in embedding:
            future.result()
        return tracking.close()

    def _looked_at(self, path: Path) -> Iterator[tuple[list[Window], dict[int, Sight]]]:
        """Batches of windows, and by index the sight of each last sample that shows something new."""
        windows, stillness = self._windows(path), Stillness()

        def decode() -> tuple[list[Window], Future[dict[int, Sight]]]:
            batch = list(islice(windows, self._runtime.windows_per_batch))
            new = [last for *_, last in batch if self._settings.full_precision or stillness.is_new(last.rgb)]
            return batch, self._pool.submit(self._look_at, new)

        with ThreadPoolExecutor(1) as decoder:
            ahead = deque(decoder.submit(decode) for _ in range(self._runtime.lanes + 1))
            while (decoded := ahead.popleft().result())[0]:
                ahead.append(decoder.submit(decode))
                yield decoded[0], decoded[1].result()

    def _look_at(self, samples: list[Sample]) -> dict[int, Sight]:
        if not (pictures := [sample.rgb for sample in samples]):
            return {}
        sights = map(Sight, self._detector.detect(pictures), self._layout.embed(pictures))
        return {sample.index: sight for sample, sight in zip(samples, sights, strict=True)}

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

    def _windows(self, path: Path) -> Iterator[Window]:
        """The first sample alone, then runs of samples that each begin with the end of the one before."""
        meter = FlowMeter()
        window: Window = []
        for index, picture in enumerate(read_pictures(path, self._settings.sample_rate, WORKING_SIDE)):
            window.append(Sample(index, picture.t, visible(picture.rgb), *meter.step(picture.rgb)))
            if index % self._settings.detect_every == 0:
                yield window
                window = window[-1:]
        if len(window) > 1:
            yield window
