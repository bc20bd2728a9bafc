"""The people whom a project knows by sight."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from hoi_models.errors import HoiError
from hoi_models.geometry import Array
from hoi_models.wording import name_key

PORTRAITS_KEPT = 8  # of each enrolment
MAX_ENROLMENTS = 20  # of each person: those added by hand, then the newest
MAX_PEOPLE = 1000
MAX_NAME_LETTERS = 200


class GalleryError(HoiError):
    cause = "bad_gallery"


@dataclass(frozen=True, eq=False)
class Enrolment:
    """One sighting of a person. `source` stands for where it came from, and for the name that it had there."""

    name: str
    source: str
    portraits: Array
    from_annotation: bool = False

    @classmethod
    def of(cls, name: str, source: str, portraits: Array, from_annotation: bool = False) -> "Enrolment":
        kept = np.unique(np.linspace(0, len(portraits) - 1, PORTRAITS_KEPT).round().astype(int))
        return cls(name, source, portraits[kept].astype(np.float16), from_annotation)


@dataclass(frozen=True, eq=False)
class Gallery:
    """`removed` are the sources of people who were erased, so that old annotations do not bring them back."""

    enrolments: tuple[Enrolment, ...] = ()
    removed: frozenset[str] = frozenset()
    memory: dict[object, Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def people(self) -> dict[str, list[Enrolment]]:
        people: dict[str, list[Enrolment]] = {}
        for enrolment in self.enrolments:
            people.setdefault(enrolment.name, []).append(enrolment)
        return people

    def adding(self, enrolments: Iterable[Enrolment]) -> "Gallery":
        """A name that differs only in case or spacing is the same person, spelled as they first were."""
        known, people = {one.source for one in self.enrolments}, self.people
        spellings = {name_key(name): name for name in people}
        for one in (one for one in enrolments if one.source not in known):
            name = spellings.setdefault(name_key(one.name), checked_name(one.name))
            people.setdefault(name, []).append(replace(one, name=name))
            known.add(one.source)
        if len(people) > MAX_PEOPLE:
            raise GalleryError(f"a gallery holds at most {MAX_PEOPLE} people; remove some")
        kept = (sorted(own, key=lambda one: not one.from_annotation)[-MAX_ENROLMENTS:] for own in people.values())
        return replace(self, enrolments=tuple(one for own in kept for one in own))

    def following(self, annotated: Iterable[Enrolment], only_of: tuple[str, ...] = ("",)) -> "Gallery":
        """With just these enrolments from annotations, so that a corrected name takes its old enrolment away.

        Only those whose source begins with one of `only_of` can go.
        """
        wanted = {one.source: one for one in annotated if one.source not in self.removed}
        kept = tuple(
            one
            for one in self.enrolments
            if not one.from_annotation or one.source in wanted or not one.source.startswith(only_of)
        )
        return replace(self, enrolments=kept).adding(wanted.values())

    def spelling(self, name: str, default: str | None = None) -> str:
        if (known := next((own for own in self.people if name_key(own) == name_key(name)), default)) is None:
            raise GalleryError(f"nobody in the gallery is called {name!r}", "not_found")
        return known

    def renaming(self, old: str, new: str) -> "Gallery":
        """Renaming to another person's name joins the two."""
        old = self.spelling(old)
        others = replace(self, enrolments=tuple(one for one in self.enrolments if one.name != old))
        return others.adding(replace(one, name=new) for one in self.people[old])

    def removing(self, name: str) -> "Gallery":
        name = self.spelling(name)
        gone = {one.source for one in self.people[name] if one.from_annotation}
        return Gallery(tuple(one for one in self.enrolments if one.name != name), self.removed | gone)


def is_name(text: str) -> bool:
    """A track's id or neutral label is nobody's name, even when someone typed it."""
    is_line = 0 < len(text := text.strip()) <= MAX_NAME_LETTERS and all(letter >= " " for letter in text)
    return is_line and not re.fullmatch(r"P[1-9]\d?|Person \d+", text)


def checked_name(name: str) -> str:
    if not is_name(name):
        raise GalleryError(
            f"a name is one line of 1 to {MAX_NAME_LETTERS} letters, and not a label like P1 or Person 1"
        )
    return name.strip()
