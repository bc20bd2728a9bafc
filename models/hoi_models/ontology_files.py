"""Reading an ontology from our YAML or from IMPACT-HOI's CSV."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from hoi_models.errors import OntologyError, explain
from hoi_models.ontology import MAX_LABEL_LENGTH, MAX_LABELS, NO_OBJECT, Cue, Family, Ontology, Phase, Predicate, Verb
from hoi_models.wording import key

MAX_FILE_BYTES = 20_000_000
TRUTH = dict.fromkeys(["1", "true", "yes", "y", "x"], True) | dict.fromkeys(["0", "false", "no", "n"], False)
NO_NOUN_KEYS = {"", "no noun", NO_OBJECT}
DEFAULT_PREDICATES = (Predicate("hold"), Predicate("touch"), Predicate("next to"))

Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_LABEL_LENGTH, pattern=r"^[^\x00-\x1f]*$")
]
Labels = Annotated[list[Label], BeforeValidator(lambda value: value or []), Field(max_length=MAX_LABELS)]


def _as_mapping(entries: Any) -> Any:
    """A list of names, a mapping of names to details, or a list that mixes the two."""
    if isinstance(entries, list):
        singles = [entry if isinstance(entry, dict) else {str(entry): {}} for entry in entries]
        entries = {name: details for single in singles for name, details in single.items()}
    return {name: details or {} for name, details in entries.items()} if isinstance(entries, dict) else entries or {}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _VerbEntry(_Strict):
    nouns: Labels | None = None
    object: Literal["required", "optional", "none"] = "required"
    phase: Phase | None = None
    says: Label | None = None
    onset: Family | None = None


class _PredicateEntry(_Strict):
    cue: Cue | None = None


class _OntologyFile(_Strict):
    version: Literal["1"] = "1"
    verbs: Annotated[dict[Label, _VerbEntry], BeforeValidator(_as_mapping), Field(min_length=1, max_length=MAX_LABELS)]
    nouns: Labels = []
    predicates: Annotated[dict[Label, _PredicateEntry], BeforeValidator(_as_mapping)] | None = None
    categories: Labels = []


def read_ontology(path: Path) -> Ontology:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise OntologyError(f"it is over {MAX_FILE_BYTES // 10**6} MB")
        text = path.read_text(encoding="utf-8-sig")
        is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json")
        # BaseLoader keeps every scalar as text, so that `on`, `no` and `007` are labels.
        content = yaml.load(text, yaml.BaseLoader) if is_yaml else _table_content(text)
        return _ontology(_OntologyFile.model_validate(content))
    except UnicodeDecodeError as error:
        raise OntologyError(f"{path.name} is not UTF-8 text; save it as UTF-8") from error
    except ValidationError as error:
        raise OntologyError(f"{path.name}: {explain(error)}") from error
    except (OSError, OntologyError, yaml.YAMLError, csv.Error, RecursionError) as error:
        raise OntologyError(f"{path.name}: {error}") from error


def _ontology(file: _OntologyFile) -> Ontology:
    paired = [noun for entry in file.verbs.values() for noun in entry.nouns or ()]
    nouns = first_spellings(noun for noun in [*file.nouns, *paired] if key(noun) != NO_OBJECT)
    if len(nouns) > MAX_LABELS:
        raise OntologyError(f"it has over {MAX_LABELS} nouns")
    verbs = []
    for name in first_spellings(file.verbs).values():
        entry = file.verbs[name]
        listed = [] if entry.object == "none" else entry.nouns
        allowed = None if listed is None else frozenset(nouns[key(noun)] for noun in listed if key(noun) in nouns)
        alone = entry.object != "required" or any(key(noun) == NO_OBJECT for noun in listed or ())
        verbs.append(Verb(name, allowed, alone, entry.phase, entry.says, entry.onset))
    predicates: tuple[Predicate, ...] = DEFAULT_PREDICATES
    if file.predicates is not None:
        predicates = tuple(Predicate(name, entry.cue) for name, entry in file.predicates.items())
    categories = [name for spelled, name in first_spellings(file.categories).items() if spelled not in nouns]
    return Ontology(tuple(verbs), tuple(nouns.values()), predicates, tuple(categories))


def first_spellings(labels: Iterable[str]) -> dict[str, str]:
    """The first spelling of each label, in order."""
    first: dict[str, str] = {}
    for label in labels:
        first.setdefault(key(label), label)
    return first


def _table_content(text: str) -> dict[str, Any]:
    pairs = list(_pairs(*_header_and_rows(text)))
    spelled = first_spellings(verb for _, verb, _, _ in pairs)
    allowed: dict[str, list[str]] = {verb: [] for verb in spelled.values()}
    said: dict[tuple[str, str], bool] = {}
    for line, verb, noun, is_allowed in pairs:
        if said.setdefault((key(verb), key(noun)), is_allowed) != is_allowed:
            raise OntologyError(f"line {line} contradicts an earlier line about {verb!r} with {noun!r}")
        if is_allowed:
            allowed[spelled[key(verb)]].append(noun)
    return {
        "verbs": {verb: {"nouns": list(dict.fromkeys(nouns))} for verb, nouns in allowed.items()},
        "nouns": list(first_spellings(noun for _, _, noun, _ in pairs).values()),
    }


def _header_and_rows(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the first row with a `verb` cell among others, which also settles the separator."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        for position, (_, cells) in enumerate(rows):
            if "verb" in map(key, cells) and sum(map(bool, cells)) > 1:
                return cells, [(line, row) for line, row in rows[position + 1 :] if any(row) and row != cells]
    raise OntologyError(
        "no header row with a `verb` column; expected `verb,noun,allowed`, or `verb` and one column a noun"
    )


def _pairs(header: list[str], rows: list[tuple[int, list[str]]]) -> Iterable[tuple[int, str, str, bool]]:
    columns = [key(name) for name in header]
    for line, row in rows:
        if any(row[len(header) :]):
            raise OntologyError(f"line {line} has more cells than the header")
        cells = dict(zip(columns, row + [""] * len(columns), strict=False))
        if not cells["verb"]:
            raise OntologyError(f"line {line} has no verb")
        if "noun" in cells:
            marks = [(cells["noun"], cells.get("allowed", "1"))]
        else:
            marks = [(name, cells[key(name)] or "0") for name in header if key(name) not in ("verb", "")]
        for noun, mark in marks:
            truth = TRUTH.get(mark.casefold().removesuffix(".0"))
            if truth is None:
                raise OntologyError(f"line {line}: {mark!r} should be 1 (allowed) or 0 (not allowed)")
            yield line, cells["verb"], NO_OBJECT if key(noun) in NO_NOUN_KEYS else noun, truth
