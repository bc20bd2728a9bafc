"""Matching typed words to the labels of several fields, by prefix and in any letter case."""

from collections.abc import Iterator

from hoi_backend.errors import CommandError
from hoi_models.wording import key

MAX_WORDS = 12
Labels = dict[str, list[str]]


def read_phrase(words: list[str], labels: Labels) -> dict[str, str]:
    """The one way to read the words as at most one label for each field. Whole words beat prefixes.

    Where two fields offer the same labels, as subject and object do, they are read in the order of `labels`.
    """
    if len(words) > MAX_WORDS:
        raise CommandError(f"that is over {MAX_WORDS} words")
    spelled = {field: [(label, key(label).split()) for label in options] for field, options in labels.items()}
    matches = [_matches(words, at, spelled) for at in range(len(words))]
    order = list(labels)

    def readings(at: int, chosen: dict[str, str]) -> Iterator[tuple[tuple[int, int], dict[str, str]]]:
        if at == len(words):
            yield (0, 0), chosen
            return
        for (field, length), (exact, found) in matches[at].items():
            if field not in chosen:
                late = any(order.index(other) > order.index(field) for other in chosen)
                for label in found[:3]:
                    for (guessed, unordered), reading in readings(at + length, chosen | {field: label}):
                        yield (guessed + length - exact, unordered + late), reading

    ranked = sorted(readings(0, {}), key=lambda entry: entry[0])
    if not ranked:
        covered = {at + step for at, found in enumerate(matches) for _, length in found for step in range(length)}
        unknown = [word for at, word in enumerate(words) if at not in covered]
        fields = ", ".join(labels)
        raise CommandError(
            f"{unknown[0]!r} is no {fields} or command" if unknown else f"give at most one each of {fields}"
        )
    best = [reading for rank, reading in ranked if rank[0] == ranked[0][0][0]]
    if len({tuple(sorted(reading.values())) for reading in best}) > 1 or len({tuple(sorted(r)) for r in best}) > 1:
        options = dict.fromkeys(" ".join(f"{field} {label}" for field, label in reading.items()) for reading in best)
        raise CommandError(f"that could be {' or '.join(list(options)[:3])}")
    return best[0]


def _matches(
    words: list[str], at: int, spelled: dict[str, list[tuple[str, list[str]]]]
) -> dict[tuple[str, int], tuple[int, list[str]]]:
    """By field and number of words from `at`: the labels that fit best, and whether they are typed out in full."""
    found: dict[tuple[str, int], tuple[int, list[str]]] = {}
    for field, options in spelled.items():
        for label, parts in options:
            for length, (word, part) in enumerate(zip(words[at:], parts, strict=False), 1):
                if not part.startswith(word):
                    break
                exact = length * (words[at : at + length] == parts)
                best, labels = found.get((field, length), (0, []))
                if exact >= best:
                    found[field, length] = exact, [*labels, label] if exact == best else [label]
    return found
