"""The labelling config for an ontology. What the backend needs to know rides on `hoi-*` attributes of the choices."""

import json
from importlib.resources import files

import jinja2

from hoi_models.ontology import NO_OBJECT, Ontology, Verb
from hoi_models.scene import HAND, OBJECT, PERSON

INLINE_LIMIT = 24
DROPDOWN_LIMIT = 90
# Label Studio gives every choice without a hotkey a letter, which then writes to regions whose form is hidden.
# So they all get a key that keyboards lack.
NO_KEY = "f19"


def labelling_config(ontology: Ontology) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string((files("hoi_label_config") / "config.xml.jinja").read_text(encoding="utf-8"))
    paired = any(verb.nouns for verb in ontology.verbs)
    return template.render(
        inline_limit=INLINE_LIMIT,
        dropdown_limit=DROPDOWN_LIMIT,
        no_key=NO_KEY,
        hands=[_choice("Left"), _choice("Right")],
        verbs=[_verb_choice(verb) for verb in ontology.verbs],
        nouns=[*(_choice(noun, paired="true" if paired else None) for noun in ontology.nouns), _choice(NO_OBJECT)],
        predicates=[_choice(predicate.name, cue=predicate.stated_cue) for predicate in ontology.predicates],
        classes=[_choice(name) for name in dict.fromkeys((PERSON, HAND, OBJECT, *ontology.object_names))],
    )


def instructions() -> str:
    return (files("hoi_label_config") / "instructions.html").read_text(encoding="utf-8")


def _verb_choice(verb: Verb) -> dict[str, str | None]:
    return _choice(
        verb.name,
        nouns=None if verb.nouns is None else json.dumps(sorted(verb.nouns), ensure_ascii=False),
        alone="true" if verb.without_object else None,
        phase=verb.stated_phase,
        onset=verb.stated_family,
        says=verb.says,
    )


def _choice(label: str, **details: str | None) -> dict[str, str | None]:
    # The editor would read `$word` as a field of the task, so it shows a look-alike and stores the alias.
    shown = label.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
    attributes = {"value": shown, "alias": label if shown != label else None, "hotkey": NO_KEY}
    return attributes | {f"hoi-{name}": detail for name, detail in details.items()}
