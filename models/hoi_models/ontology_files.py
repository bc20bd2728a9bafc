"""Reading an ontology from our YAML or from IMPACT-HOI's CSV."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from hoi_models.errors import OntologyError, explain
from hoi_models.ontology import MAX_LABEL_LENGTH, MAX_LABELS, NO_OBJECT, Cue, Family, Ontology, Phase, Predicate, Verb
from hoi_models.table_files import Table, TableError, parse_table, read_text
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
    verbs: Annotated[dict[Label, _VerbEntry], BeforeValidator(_as_mapping), Field(max_length=MAX_LABELS)] = {}
    nouns: Labels = []
    predicates: (
        Annotated[dict[Label, _PredicateEntry], BeforeValidator(_as_mapping), Field(max_length=MAX_LABELS)] | None
    ) = None
    categories: Labels = []


def read_ontology(path: Path) -> Ontology:
    try:
        text = read_text(path, MAX_FILE_BYTES)
        is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json")
        # BaseLoader keeps every scalar as text, so that `on`, `no` and `007` are labels.
        content = yaml.load(text, yaml.BaseLoader) if is_yaml else _table_content(text)
        return _ontology(_OntologyFile.model_validate(content))
    except ValidationError as error:
        raise OntologyError(f"{path.name}: {explain(error)}") from error
    except (OSError, OntologyError, TableError, yaml.YAMLError, RecursionError) as error:
        raise OntologyError(f"{path.name}: {error}") from error


def _ontology(file: _OntologyFile) -> Ontology:
    if not (file.verbs or file.predicates):
        raise OntologyError("it needs verbs or predicates")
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
    expected = "a `verb` column; expected `verb,noun,allowed`, or `verb` and one column a noun"
    pairs = list(_pairs(parse_table(text, lambda names: "verb" in names and len(names) > 1, expected, strict=False)))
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


def _pairs(table: Table) -> Iterable[tuple[int, str, str, bool]]:
    for line, cells in table.rows:
        if not cells["verb"]:
            raise OntologyError(f"line {line} has no verb")
        if "noun" in cells:
            marks = [(cells["noun"], cells.get("allowed", "1"))]
        else:
            marks = [(name, cells[key(name)] or "0") for name in table.header if key(name) not in ("verb", "")]
        for noun, mark in marks:
            truth = TRUTH.get(mark.casefold().removesuffix(".0"))
            if truth is None:
                raise OntologyError(f"line {line}: {mark!r} should be 1 (allowed) or 0 (not allowed)")
            yield line, cells["verb"], NO_OBJECT if key(noun) in NO_NOUN_KEYS else noun, truth
