"""Naming people from one gallery clip each: `python scripts/eval_identity.py DATA_DIR`."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from derived_clips import in_other_room
from hoi_backend.analyst import Analyst
from hoi_backend.settings import load_settings
from hoi_models.captions.gallery import Enrolment, Gallery
from hoi_models.captions.identity import identify
from hoi_models.captions.model import IdentityModel
from hoi_models.context import Context
from hoi_models.errands import Aids
from hoi_models.learning.caption_lessons import Named
from hoi_models.learning.identity import train_identity
from hoi_models.lexicon import Lexicon
from hoi_models.metrics.captions import identity_scores
from hoi_models.ontology import Ontology
from hoi_models.scene import EMPTY, Field, Scene
from hoi_models.tracks.draft import Cast, draft_tracks
from hoi_models.video import read_pictures
from public_data import DEVELOPMENT_ACTORS, people_clips

DRAWS = 30
SWAPPED_EVERY = 6


@dataclass(frozen=True, eq=False)
class Sighting:
    name: str
    path: Path
    context: Context

    @cached_property
    def cast(self) -> Cast:
        return draft_tracks(self.context, Scene())

    def identity(self, gallery: Gallery, model: IdentityModel | None = None) -> Field[str]:
        """Of the clip's main person, whoever perception takes that to be."""
        tracks = identify(replace(self.context, identity_model=model), self.cast, self.cast.tracks, Aids(gallery))
        return next((track.identity for track in tracks if track.id == self.context.evidence.main_actor), EMPTY)

    def nearest(self, gallery: Gallery, model: IdentityModel | None = None) -> str | None:
        return next((name for name, _ in self.identity(gallery, model).candidates), None)


def sighting(analyst: Analyst, name: str, path: Path) -> Sighting:
    return Sighting(name, path, Context(analyst.analyse(path)[1], Ontology(), Lexicon.blank(Ontology())))


def draws(clips: list[Sighting], enrolled: int = 0, each: int = 1) -> Iterator[tuple[Gallery, list[Sighting]]]:
    """A gallery of everyone or of that many people, and the other clips. A clip with no body cannot be enrolled."""
    random, names = np.random.default_rng(0), sorted({clip.name for clip in clips})
    for _ in range(DRAWS):
        chosen = {
            clip: person.portraits
            for name in random.permutation(names)[: enrolled or None]
            for clip in [
                clips[at]
                for at in random.permutation(len(clips))
                if clips[at].name == name and clips[at].context.evidence.people
            ][:each]
            if (person := clip.context.evidence.main_person)
        }
        gallery = Gallery().adding(Enrolment.of(clip.name, clip.path.name, own) for clip, own in chosen.items())
        yield gallery, [clip for clip in clips if clip not in chosen]


def closed_set(
    clips: list[Sighting], each: int = 1, model: IdentityModel | None = None, scored: set[str] | None = None
) -> str:
    pairs = [
        (clip.nearest(gallery, model), clip.name)
        for gallery, queries in draws(clips, each=each)
        for clip in queries
        if scored is None or clip.name in scored
    ]
    return ", ".join(f"{name} {score:.1%}" for name, score in identity_scores(*zip(*pairs, strict=True)).items())


def open_set(clips: list[Sighting], enrolled: int, each: int = 1, scored: set[str] | None = None) -> str:
    counts = Counter[str]()
    for gallery, queries in draws(clips, enrolled, each):
        for clip in (clip for clip in queries if scored is None or clip.name in scored):
            name, kind = clip.identity(gallery).value, "known" if clip.name in gallery.people else "stranger"
            counts.update([kind, f"{kind} {'unnamed' if name is None else 'right' if name == clip.name else 'wrong'}"])
    strangers, known = max(counts["stranger"], 1), counts["known"]
    return (
        f"strangers named {counts['stranger wrong'] / strangers:.1%}; enrolled people named rightly "
        f"{counts['known right'] / known:.1%}, wrongly {counts['known wrong'] / known:.1%}"
    )


def swapped_backgrounds(analyst: Analyst, clips: list[Sighting], folder: Path) -> None:
    """The first actor is alone in one room and the rest share another, so each query moves to the other one."""
    rooms = [next(read_pictures(clip.path)).rgb for clip in (clips[-1], clips[0])]
    rooms = [room[:, : room.shape[1] // 4] for room in rooms]  # the part without the actor
    moved = {
        clip: sighting(
            analyst,
            clip.name,
            in_other_room(clip.path, person, rooms[clip.name != clips[0].name], folder / clip.path.name),
        )
        for clip in clips[::SWAPPED_EVERY]
        if (person := clip.context.evidence.main_person)
    }
    rows = np.array(
        [
            (c.name, c.nearest(gallery), moved[c].nearest(gallery))
            for gallery, queries in draws(clips)
            for c in queries
            if c in moved
        ]
    )
    truth, before, after = rows.T
    print(
        f"{len(moved)} clips in the other room: "
        f"ID Acc {np.mean(before == truth):.1%} before, {np.mean(after == truth):.1%} after; "
        f"the same name {np.mean(before == after):.1%}"
    )


def main(data: Path) -> None:
    analyst = Analyst(load_settings())
    florence, falls = (
        [sighting(analyst, name, path) for path, name, _ in people_clips(data, own)]
        for own in ("florence3d", "gmdcsa24")
    )
    others = {clip.name for clip in florence} - DEVELOPMENT_ACTORS
    for each in (1, 3):
        print(f"Florence, {each} gallery clips each: {closed_set(florence, each)}")
        print(f"  4 of 7 enrolled: {open_set(florence, 4, each)}")
    print(
        f"Florence, only actors that chose no setting: {closed_set(florence, scored=others)}; "
        f"{open_set(florence, 4, scored=others)}"
    )
    print(f"GMDCSA24: {closed_set(falls)}; 2 of 4 enrolled: {open_set(falls, 2)}", flush=True)
    named = [
        Named(c.name, [person]) for c in florence if c.name not in others and (person := c.context.evidence.main_person)
    ]
    unseen = [clip for clip in florence if clip.name in others]
    print(
        f"{len(others)} people absent from training: frozen {closed_set(unseen)}; "
        f"learned {closed_set(unseen, model=train_identity(named))}"
    )
    with tempfile.TemporaryDirectory() as folder:
        swapped_backgrounds(analyst, florence, Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
