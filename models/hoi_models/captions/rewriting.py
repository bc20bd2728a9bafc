"""TSCR's second stage (ID-HOINet eq. 12), and its inverse for training: putting a person's name in and taking it out.

Rules do it, because the name must arrive letter for letter and nothing else may change. They are for English.
"""

import re
from collections.abc import Iterable

from hoi_models.ontology import Ontology
from hoi_models.scene import Event
from hoi_models.wording import gerund, key, third_person, words

ANYONE = "The person"
SOMEONE_ELSE = "someone"
_GENERIC = (
    r"(?:(?:an?|the|this|one) )?(?:person(?: \d+)?|man|woman|child|human|subject|actor|wearer|user)"
    r"|someone|somebody|s?he"
)
_ARTICLES = frozenset({"a", "an", "the", "this", "that", "these", "those", "one", "two", "both", "left", "right"})
_NOT_VERBS = _ARTICLES | {"they", "it", "there", "i", "we", "you", "his", "her", "their", "its"}
_GENDERED = {r"\bhis\b|\bher\b(?= (?!to|and|with|in|on|at|the|an?)\w)": "their", r"\b(?:him|her)self\b": "themselves"}


def with_identity(sentence: str, name: str) -> str:
    return name + sentence.removeprefix(ANYONE) if sentence.startswith(ANYONE) else sentence


def without_identity(text: str, name: str | None, others: Iterable[str], ontology: Ontology) -> str:
    """A whole sentence about ANYONE, with no name or gender that a decoder could learn to guess."""
    text = " ".join(text.split())
    subject = re.match(rf"(?:{re.escape(name) + '|' if name else ''}{_GENERIC})(?!\w)", text, re.IGNORECASE)
    first = key(text.split()[0]).partition(" ")[0].strip(".,") if text else ""
    verbs = {form.split()[0] for verb in ontology.verbs for form in _forms(verb.name)}
    if not subject and first not in _NOT_VERBS | verbs and not first.endswith("ing"):
        subject = re.match(r"(?:[^\Wa-z][\w'.-]* )+(?=[a-z]+s\b)", text)  # a name that no track has
    rest = text[subject.end() :].rstrip() if subject else text
    for other in sorted({*others, *filter(None, [name])}, key=len, reverse=True):
        rest = re.sub(rf"(?<!\w){re.escape(other)}(?!\w)", SOMEONE_ELSE, rest)
    rest = re.sub(r"\bPerson \d+\b", SOMEONE_ELSE, rest)
    for pattern, neutral in _GENDERED.items():
        rest = re.sub(pattern, neutral, rest)
    if subject:
        rest = ANYONE + (" " if rest[:1].isalnum() else "") + rest
    elif first.isalpha() and first.isascii() and first not in _NOT_VERBS:  # it begins with its verb
        verb = f"is {first}" if first.endswith("ing") else first if re.search(r"[^s]s$", first) else third_person(first)
        rest = f"{ANYONE} {verb}{rest[len(first) :]}"
    return rest if rest.endswith((".", "!", "?")) else f"{rest}."


def agreeing(sentence: str, facts: dict[str, str | None], ontology: Ontology) -> str | None:
    """The sentence with an event's hand, verb and noun in place of any other; None if it has no place for one."""
    if side := facts.get("hand"):
        sentence = re.sub(r"\b(?:left|right)(?= hand\b)", side, sentence)
    if (verb := facts.get("verb")) and not mentions(sentence, _forms(verb)):
        swaps = {
            old: new for other in ontology.verbs for old, new in zip(_forms(other.name), _forms(verb), strict=True)
        }
        if (swapped := _swapped(sentence, swaps)) is None:
            return None
        sentence = swapped
    if "noun" in facts and not mentions(sentence, [noun] if (noun := facts["noun"]) else []):
        swapped = _swapped(sentence, dict.fromkeys(map(key, ontology.nouns), words(noun or "")))
        return swapped if noun else None if swapped else sentence
    return sentence


def facts_of(event: Event, least: float) -> dict[str, str | None]:
    """Its confirmed words, and those that have at least that confidence."""
    fields = {name: getattr(event, name) for name in ("hand", "verb", "noun")}
    return {name: f.value for name, f in fields.items() if f.locked or (f.filled and (f.confidence or 0) >= least)}


def mentions(sentence: str, labels: Iterable[str]) -> bool:
    return any(re.search(rf"\b{re.escape(key(label))}s?\b", key(sentence)) for label in labels)


def mentions_verb(sentence: str, verb: str) -> bool:
    return mentions(sentence, _forms(verb))


def _forms(verb: str) -> tuple[str, str, str]:
    return key(verb), third_person(verb), gerund(verb)


def _swapped(sentence: str, swaps: dict[str, str]) -> str | None:
    """The first of the words to appear is replaced, and "a" or "an" before it adjusted."""
    present = sorted((word for word in swaps if word in sentence), key=len, reverse=True)
    found = present and re.search(rf"\b(an? )?({'|'.join(map(re.escape, present))})\b", sentence)
    if not found:
        return None
    new = swaps[found[2]]
    article = ("an " if new.startswith(tuple("aeiou")) else "a ") if found[1] else ""
    return sentence[: found.start()] + article + new + sentence[found.end() :]
