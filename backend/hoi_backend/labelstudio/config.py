"""Reading a project's labelling config: which of our controls it has, and the ontology that they spell out."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree
from pydantic import BaseModel, Field, Json, ValidationError

from hoi_backend.errors import ConfigError
from hoi_models.control.policy import DEFAULT_ERROR_LIMIT
from hoi_models.errors import explain
from hoi_models.ontology import MAX_LABELS, NO_OBJECT, Cue, Family, Ontology, Phase, Predicate, Verb
from hoi_models.scene import HAND, OBJECT, PERSON, Authority, Item, Track

SPAN_KINDS = ("event", "relation", "caption")
PICKERS = ("choices", "taxonomy")
CONTROL_TAGS = {
    **dict.fromkeys(["hand", "verb", "noun", "predicate", "class"], PICKERS),
    **dict.fromkeys(["lock", "lock_relation", "lock_caption", "lock_track", "track_ok", "standing"], ("choices",)),
    **dict.fromkeys(["subject", "object", "caption", "entity", "ask", "summary"], ("textarea",)),
    "onset": ("number",),
}
# A kind is drafted only while the control that carries its meaning is there.
MAIN_CONTROL = {"event": "verb", "relation": "predicate", "caption": "caption"}
# What `hoi-role` may say, so that a team's own controls and span labels keep their names.
FIELD_ROLES = ("verb", "noun", "hand", "onset", "predicate", "subject", "object", "caption", "class", "entity")
MAPPABLE_ROLES = (*(f"{kind}-span" for kind in SPAN_KINDS), *FIELD_ROLES)


@dataclass(frozen=True)
class Control:
    """`tag` is also the type of its results. `options` maps each stored value to its element's attributes."""

    name: str
    tag: str
    options: dict[str, dict[str, str]] = field(default_factory=dict)
    paths: dict[str, list[str]] = field(default_factory=dict)

    def spelling(self, label: str) -> str | None:
        return label if label in self.options else self._folded.get(label.casefold())

    def playing(self, role: str) -> str | None:
        return next((label for label, details in self.options.items() if details.get("hoi-role") == role), None)

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {option.casefold(): option for option in reversed(self.options)}


@dataclass(frozen=True, eq=False)
class EditorConfig:
    video_name: str
    video_value: str
    frame_rate: str
    span: Control | None
    review: Control | None
    box: Control | None
    box_labels: Control | None
    controls: dict[str, Control]
    ontology: Ontology
    cap: Authority | None  # None switches assistance off
    error_limit: float
    learns: bool

    @cached_property
    def span_labels(self) -> dict[str, str]:
        """The label of each kind of span that the config can show."""
        labels = {
            kind: self.span.playing(f"{kind}-span") or self.span.spelling(kind) for kind in SPAN_KINDS if self.span
        }
        return {kind: label for kind, label in labels.items() if label and MAIN_CONTROL[kind] in self.controls}

    @property
    def roles(self) -> dict[str, str]:
        """The control or span label that plays each role."""
        tracks = {"tracks": self.box_labels.name} if self.box_labels else {}
        spans = {f"{kind}-span": label for kind, label in self.span_labels.items()}
        return tracks | spans | {role: self.name_of(role) for role in FIELD_ROLES if role in self.controls}

    def name_of(self, role: str) -> str:
        """The `from_name` of its results."""
        return self.controls[role].name if role in self.controls else role

    def label_for(self, item: Item) -> str | None:
        """None when the config has no place for the item."""
        if not isinstance(item, Track):
            return self.span_labels.get(item.KIND)
        labels = self.box_labels
        return labels.spelling(item.category.value or "") or labels.spelling(item.role) if labels else None


@lru_cache(maxsize=64)
def parse_config(xml: str) -> EditorConfig:
    try:
        elements = list(ElementTree.fromstring(xml).iter())
    except (ParseError, DefusedXmlException) as error:
        raise ConfigError(f"the labelling config is not valid XML: {error}") from error
    for element in elements:  # the editor ignores the case of tags and attributes
        element.tag, element.attrib = element.tag.lower(), {key.lower(): text for key, text in element.items()}
    problem = ConfigError('the labelling config has no <Video value="$video">; `hoi config` prints one to start from')
    for video in (element for element in elements if element.tag == "video"):
        try:
            return _config_for(video, [e for e in elements if video.get("name") in e.get("toname", "").split(",")])
        except ConfigError as error:
            problem = error
    raise problem


def _config_for(video: Element, aimed: list[Element]) -> EditorConfig:
    def first(tag: str, skip: int = 0) -> Control | None:
        return next(iter([_control(element) for element in aimed if element.tag == tag][skip:]), None)

    per_region = [element for element in aimed if element.get("perregion", "").lower() == "true"]
    named = {element.get("name", ""): element for element in per_region if "hoi-role" not in element.attrib}
    given = {role: element for element in per_region if (role := element.get("hoi-role")) is not None}
    if unknown := sorted(given.keys() - set(FIELD_ROLES)):
        raise ConfigError(f"hoi-role={unknown[0]!r} is not one of {', '.join(FIELD_ROLES)}")
    controls = {role: _control(element) for role, element in (named | given).items() if role in CONTROL_TAGS}
    for name, control in controls.items():
        if control.tag not in CONTROL_TAGS[name]:
            raise ConfigError(
                f"the control {control.name!r} must be a {' or '.join(CONTROL_TAGS[name])} tag; or rename it"
            )
    if "hand" in controls and not all(map(controls["hand"].spelling, ("left", "right"))):
        raise ConfigError("the control 'hand' needs the choices Left and Right; add them, or rename it")
    review = next((_control(e) for e in aimed if e.tag == "timelinelabels" and e.get("name") == "review"), None)
    span, box = first("timelinelabels"), first("videorectangle")
    if review and span and span.name == review.name and first("timelinelabels", skip=1):
        raise ConfigError("only the first TimelineLabels can draw: move 'review' below the one with Event")
    box_labels = first("labels") if box else None
    try:
        rules = _Rules.model_validate(
            {key[4:]: text.strip().lower() for key, text in video.items() if key[:4] == "hoi-"}
        )
    except ValidationError as error:
        raise ConfigError(f"the <Video> has a bad hoi- attribute: {explain(error)}") from error
    config = EditorConfig(
        cap=None if rules.authority == "off" else rules.authority,
        error_limit=rules.error_limit,
        learns=rules.learning == "on",
        video_name=video.get("name", ""),
        video_value=video.get("value", ""),
        frame_rate=video.get("framerate", ""),
        span=span,
        review=review if review and review.options else None,
        box=box,
        box_labels=box_labels,
        controls=controls,
        ontology=_ontology(controls, box_labels),
    )
    if not config.span_labels and not (box_labels and box_labels.options):
        raise ConfigError(
            "the labelling config has nothing to draft: add <Labels> (person, hand, object) beside a <VideoRectangle>, "
            "or a first <TimelineLabels> with the label Event and a perRegion <Choices name='verb'>; see `hoi config`. "
            "If it has those under other names, use `hoi init --project ID --map verb=NAME --map event-span=LABEL`"
        )
    return config


def _control(element: Element) -> Control:
    control = Control(element.get("name", ""), element.tag)
    pending: list[tuple[Element, list[str]]] = [(child, []) for child in reversed(element)]
    while pending:
        child, path = pending.pop()
        if child.tag in ("choice", "label") and (label := child.get("alias") or child.get("value")):
            path = [*path, label]
            if not len(child):
                control.options[label], control.paths[label] = child.attrib, path
        pending += [(grandchild, path) for grandchild in reversed(child)]
    if len(control.options) > 2 * MAX_LABELS + 3:
        raise ConfigError(f"the control {control.name!r} has too many choices; keep to {MAX_LABELS}")
    if not control.options and control.tag in PICKERS and element.get("hoi-role", control.name) in CONTROL_TAGS:
        raise ConfigError(f"the control {control.name!r} lists no <Choice>; write its choices into the config")
    return control


class _Rules(BaseModel, extra="forbid"):
    authority: Authority | Literal["off"] = Authority.SAFE_LOCAL
    learning: Literal["on", "off"] = "on"
    error_limit: float = Field(DEFAULT_ERROR_LIMIT, gt=0, le=0.5, alias="error-limit")


class _Details(BaseModel):
    nouns: Json[list[str]] | None = None
    alone: bool = False
    phase: Phase | None = None
    onset: Family | None = None
    says: str | None = None
    cue: Cue | None = None
    paired: bool = False


def _details(control: Control | None) -> dict[str, _Details]:
    details = {}
    for label, attributes in control.options.items() if control else ():
        ours: dict[str, Any] = {key[4:]: text for key, text in attributes.items() if key.startswith("hoi-")}
        try:
            details[label] = _Details(**ours)
        except ValidationError as error:
            raise ConfigError(f"the choice {label!r} has a bad hoi- attribute: {explain(error)}") from error
    return details


def _ontology(controls: dict[str, Control], box_labels: Control | None) -> Ontology:
    nouns = {name: details for name, details in _details(controls.get("noun")).items() if name.casefold() != NO_OBJECT}
    # A noun that the team added or renamed in the editor is in no verb's list yet, so every verb may take it.
    listed = _details(controls.get("verb"))
    mentioned = {noun for verb in listed.values() for noun in verb.nouns or ()}
    added = {name for name, details in nouns.items() if name not in mentioned and not details.paired}
    verbs = []
    for name, verb in listed.items():
        allowed = (
            None if verb.nouns is None else frozenset(verb.nouns).intersection(nouns) | (added if verb.nouns else set())
        )
        verbs.append(Verb(name, allowed, verb.alone, verb.phase, verb.says, verb.onset))
    classes = [name for control in (controls.get("class"), box_labels) if control for name in control.options]
    return Ontology(
        verbs=tuple(verbs),
        nouns=tuple(nouns),
        predicates=tuple(Predicate(name, details.cue) for name, details in _details(controls.get("predicate")).items()),
        categories=tuple(
            name
            for name in dict.fromkeys(classes)
            if name not in nouns and name.casefold() not in (PERSON, HAND, OBJECT)
        ),
    )
