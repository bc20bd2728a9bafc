"""EPIC-KITCHENS' tables of verb and noun classes."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hoi_backend.formats.work import FormatError
from hoi_models.ontology import Ontology
from hoi_models.ontology_files import MAX_FILE_BYTES
from hoi_models.table_files import TableError, at_line, csv_line, parse_table, read_text
from hoi_models.wording import key

KINDS = ("verb", "noun")


class WordClasses:
    """A word that no class has starts a new one."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.keys: dict[int, str] = {}
        self._ids: dict[str, int] = {}
        self.added = 0
        for class_id, word in enumerate(words):
            self.add(class_id, word)

    def add(self, class_id: int, name: str, instances: Sequence[str] = ()) -> None:
        self.keys[class_id] = name
        for word in instances:
            self._ids.setdefault(key(word), class_id)
        self._ids |= dict.fromkeys([*instances, name, key(name)], class_id)

    def id_of(self, word: str) -> int:
        if word not in self._ids and key(word) not in self._ids:
            self.keys[class_id := max(self.keys, default=-1) + 1] = word
            self._ids[key(word)], self.added = class_id, self.added + 1
        return self._ids[word if word in self._ids else key(word)]

    def to_csv(self) -> str:
        return "".join(map(csv_line, [("id", "key"), *sorted(self.keys.items())]))


def classes_of(ontology: Ontology) -> dict[str, WordClasses]:
    return {"verb": WordClasses(ontology.verb_index), "noun": WordClasses(ontology.nouns)}


def read_classes(folder: Path) -> dict[str, WordClasses]:
    return {kind: _read(folder, kind) for kind in KINDS}


def _read(folder: Path, kind: str) -> WordClasses:
    paths, classes = sorted(folder.glob(f"*{kind}_classes.csv")), WordClasses()
    if len(paths) != 1:
        raise FormatError(f"{folder} should have one file whose name ends in {kind}_classes.csv")
    try:
        table = parse_table(read_text(paths[0], MAX_FILE_BYTES), {"id", "key"}.issubset, "the columns `id` and `key`")
        for line, cells in table.rows:
            with at_line(line):
                if (class_id := table.whole_number(cells["id"])) in classes.keys or not cells["key"]:
                    raise TableError("it needs an id of its own, and a key")
            classes.add(class_id, cells["key"], re.findall(r"'([^']+)'", cells.get("instances", "")))
    except TableError as error:
        raise FormatError(f"{paths[0].name}: {error}") from error
    return classes
