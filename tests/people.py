"""Evidence of people whose looks and movements are known."""

import zlib
from dataclasses import replace

import numpy as np

import synthetic
from hoi_models.captions.gallery import Enrolment, Gallery
from hoi_models.captions.identity import COLOUR_NUMBERS
from hoi_models.evidence import PersonSignal
from hoi_models.geometry import unit
from hoi_models.scene import Keyframe

STANDING = np.float32(np.column_stack([100 + 20 * (np.arange(18) % 2), 20 + 30 * (np.arange(18) // 2), np.ones(18)]))
MOVED_JOINTS = {"waves": [8, 10], "claps": [8, 9, 10, 11], "bows": [0, 1, 2, 3]}


def portraits(name, count=4, noise=0.02):
    """The same name gives nearly the same portraits; another gives unrelated ones."""
    own, fresh = np.random.default_rng(zlib.crc32(name.encode())), np.random.default_rng(count)
    parts = [unit(own.normal(size=size) + noise * fresh.normal(size=(count, size))) for size in (COLOUR_NUMBERS, 24, 8)]
    return np.hstack(parts).astype(np.float16)


def gallery(*names):
    return Gallery().adding(Enrolment.of(name, name, portraits(name, 3)) for name in names)


def signal(track, name, span, action=None):
    times = np.linspace(*span, 12)
    skeletons = np.tile(STANDING, (12, 1, 1))
    skeletons[:, MOVED_JOINTS.get(action, []), 1] += (60 if action == "bows" else -90) * np.sin(
        np.linspace(0, np.pi, 12)
    )[:, None]
    return PersonSignal(track, times, skeletons, times[::3], portraits(name))


def in_view(*people, seconds=16, action=None):
    """Each is (name, span), and gets a track of its own. Nobody's hands are seen."""
    tracks = [
        replace(
            synthetic.still_track(f"P{at}", "person", "person", (0, 0, 1, 1), 1),
            keyframes=tuple(Keyframe(t, (100.0 * at, 10.0, 100.0 * at + 80, 300.0)) for t in span),
        )
        for at, (_, span) in enumerate(people, 1)
    ]
    signals = tuple(signal(track.id, *person, action) for track, person in zip(tracks, people, strict=True))
    return replace(synthetic.evidence(seconds // 8), tracks=tuple(tracks), hands=(), people=signals)


def at_work(name):
    """The synthetic person who handles things, with a body that looks like that name's."""
    return replace(synthetic.evidence(), people=(signal("P1", name, (0, 15.9)),))
