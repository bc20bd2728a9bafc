"""The words of imported labels: as an ontology file, and against a project's config."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import yaml

from hoi_backend.formats.scene_edits import changed
from hoi_backend.formats.work import Work
from hoi_backend.labelstudio.config import EditorConfig
from hoi_models.ontology_files import first_spellings
from hoi_models.scene import HAND, OBJECT, PERSON, Scene
from hoi_models.wording import key

CONTROLS = {"verb": "verb", "noun": "noun", "predicate": "predicate", "category": "class"}


class Vocabulary:
    def __init__(self) -> None:
        self._words: dict[str, set[str]] = defaultdict(set)
        self._alone: set[str] = set()

    def noting(self, works: Iterable[Work]) -> Iterator[Work]:
        for work in works:
            self.add(work.scene)
            yield work

    def add(self, scene: Scene) -> None:
        for item in scene:
            for name, field in item.fields.items():
                if name in CONTROLS and field.value:
                    self._words[name].add(field.value)
        self._alone |= {key(e.verb.value) for e in scene.events if e.verb.value and e.noun.filled and not e.noun.value}

    def to_yaml(self) -> str:
        """An ontology needs a verb, even where the labels have none."""
        words = {name: list(first_spellings(sorted(self._words[name])).values()) for name in CONTROLS}
        content = {
            "version": 1,
            "verbs": [{v: {"object": "optional"}} if key(v) in self._alone else v for v in words["verb"] or ["hold"]],
            "nouns": words["noun"],
            "predicates": words["predicate"] or None,
            "categories": [word for word in words["category"] if key(word) not in (PERSON, HAND, OBJECT)],
        }
        return yaml.safe_dump({name: own for name, own in content.items() if own}, allow_unicode=True, sort_keys=False)


class Speller:
    """Spells words as the project does, and counts those that its config lacks."""

    def __init__(self, config: EditorConfig) -> None:
        self.unknown: Counter[tuple[str, str]] = Counter()
        self._options: dict[str, dict[str, str]] = {}
        for name, control in CONTROLS.items():
            offered = [config.controls.get(control), config.box_labels if name == "category" else None]
            options = [option for control in offered if control for option in control.options]
            self._options[name] = first_spellings(options) | {option: option for option in options}

    def respelled(self, scene: Scene) -> Scene:
        items = list(scene)
        for name in CONTROLS:
            items = [changed(item, (name,), partial(self._spelling, name)) for item in items]
        return scene.with_items(items)

    def _spelling(self, name: str, word: str) -> str:
        if spelled := self._options[name].get(word) or self._options[name].get(key(word)):
            return spelled
        self.unknown[name, word] += 1
        return word
