"""Turning the labels of an ontology into English."""

import re
import unicodedata

from hoi_models.scene import PERSON

PARTICLES = frozenset({"up", "down", "on", "off", "out", "away", "over", "back", "in"})


def words(label: str) -> str:
    """`pick_up` and `pick-up` read "pick up"; EPIC-KITCHENS' `board:chopping` reads "chopping board"."""
    head, *qualifiers = label.split(":")
    return " ".join(re.sub(r"[_\-]", " ", " ".join([*qualifiers, head])).split()) or label


def key(label: str) -> str:
    """Equal for spellings of one label that differ in case, spacing, separators or Unicode form."""
    return words(unicodedata.normalize("NFKC", label)).casefold()


def name_key(name: str) -> str:
    """Equal for spellings of a person's name that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def third_person(verb: str) -> str:
    head, _, rest = key(verb).partition(" ")
    if re.search(r"(s|sh|ch|x|z|o)$", head):
        head += "es"
    else:
        head = head[:-1] + "ies" if re.search(r"[^aeiou]y$", head) else head + "s"
    return f"{head} {rest}".strip()


def gerund(verb: str) -> str:
    head, _, rest = key(verb).partition(" ")
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", head.removeprefix("un")):
        head += head[-1]
    head = head[:-2] + "y" if head.endswith("ie") else re.sub(r"(?<=[^e])e$", "", head)
    return f"{head}ing {rest}".strip()


def neutral_name(track_id: str | None) -> str:
    number = re.fullmatch(r"P(\d+)", track_id or "")
    return f"Person {number[1]}" if number else f"The {PERSON}"


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
