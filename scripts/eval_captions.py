"""Captions before and after training: `python scripts/eval_captions.py DATA_DIR`.

Neither data set has sentences, so each reference is made from its action's label.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from derived_clips import other_view
from hoi_backend.analyst import Analyst
from hoi_backend.learning.scene_lessons import vocabulary_of
from hoi_backend.offline import Predictor
from hoi_backend.ontologies import load_ontology
from hoi_backend.settings import load_settings
from hoi_models.captions.rewriting import ANYONE, mentions_verb
from hoi_models.learning import training
from hoi_models.learning.caption_evaluation import sentence_pairs
from hoi_models.learning.caption_lessons import CaptionLesson, likeliest_grain
from hoi_models.learning.captions import PAPER, Recipe, train_captions
from hoi_models.learning.lessons import Lesson
from hoi_models.metrics.captions import caption_scores
from hoi_models.scene import Caption, Scene, confirmed
from hoi_models.wording import third_person
from public_data import DEVELOPMENT_ACTORS, gtea_scenes, people_clips

Pairs = list[tuple[str, str]]
ABLATIONS = {"without MVIML's transformer": Recipe(layers=0), "the paper's rates and 50 epochs": PAPER}
DERIVED_EVERY = 3


def caption(number: int, span: tuple[float, float], text: str) -> Caption:
    return Caption(id=f"c{number}", start=confirmed(span[0]), end=confirmed(span[1]), text=confirmed(text))


def show(name: str, pairs: Pairs) -> None:
    right = np.mean([mentions_verb(mine, theirs.removeprefix(ANYONE).split()[0].strip(".")) for mine, theirs in pairs])
    scores = ", ".join(
        f"{measure} {100 * score:.0f}" for measure, score in caption_scores(*zip(*pairs, strict=True)).items()
    )
    print(f"{name}: right action {right:.0%} of {len(pairs)}, {scores}", flush=True)


def told(analyst: Analyst, train: list[Lesson], test: list[Lesson], recipe: Recipe | None) -> Pairs:
    """Only the test captions' spans are given. A recipe of None leaves the templates."""
    started, examples = time.monotonic(), [one for lesson in train for one in CaptionLesson(lesson).told]
    model = train_captions(examples, likeliest_grain(train), *analyst.hardware(), recipe) if recipe else None
    if model:
        print(f"  trained on {len(examples)} captions in {time.monotonic() - started:.0f} s")
    blind = [replace(lesson, scene=Scene(captions=lesson.scene.captions)) for lesson in test]
    contexts = [replace(lesson.context, caption_model=model) for lesson in test]
    tell = analyst.teller(model) if model else None
    return [
        pair
        for each, own in zip(blind, contexts, strict=True)
        for pair in sentence_pairs(CaptionLesson(each), own, tell)
    ]


def florence(data: Path, analyst: Analyst, ablations: bool) -> None:
    """Two folds of people. The settings were chosen within the first."""
    folds: tuple[list[Lesson], list[Lesson]] = [], []
    paths, predictor, ontology = {}, Predictor(analyst), load_ontology("everyday")
    for path, actor, action in people_clips(data, "florence3d"):
        context, paths[path.stem] = predictor.context(path, ontology, Scene()), path
        sentence = caption(1, (0, context.evidence.video.duration), f"{ANYONE} {third_person(action)}.")
        folds[actor not in DEVELOPMENT_ACTORS].append(Lesson(path.stem, context, Scene(captions=(sentence,))))
    show("Florence, untrained", told(analyst, [], folds[0] + folds[1], None))
    show("Florence, the other actors", held_out := told(analyst, *folds, Recipe()))
    show("Florence, both folds", held_out + told(analyst, *folds[::-1], Recipe()))
    if ablations:
        for name, recipe in ABLATIONS.items():
            show(f"Florence, the other actors, {name}", told(analyst, *folds, recipe))
        with tempfile.TemporaryDirectory() as folder:
            few, viewed = folds[0][::DERIVED_EVERY], []
            for lesson in few:
                files = [other_view(paths[lesson.name], Path(folder) / f"{number}.mp4", number) for number in (0, 1)]
                viewed.append(
                    replace(lesson, views=tuple(predictor.context(file, ontology, Scene()) for file in files))
                )
        show("a third of the clips, one view", told(analyst, few, folds[1], Recipe()))
        show("with two derived views", told(analyst, viewed, folds[1], Recipe()))
        show("without view randomisation", told(analyst, viewed, folds[1], Recipe(random_views=False)))


def gtea(data: Path, analyst: Analyst) -> None:
    scenes = gtea_scenes(data)
    ontology, lessons = vocabulary_of(scenes), []
    for scene in scenes:
        texts = [
            (e.span or (0, 0), f"{ANYONE} {third_person(e.verb.value or '')} the {e.noun.value}.") for e in scene.events
        ]
        captions = tuple(caption(number, *entry) for number, entry in enumerate(texts))
        context = Predictor(analyst).context(Path(scene.video), ontology, scene)
        lessons.append(Lesson(scene.video, context, replace(scene, captions=captions)))
    rows: dict[str, Pairs] = {}
    for test in lessons:
        train = [lesson for lesson in lessons if lesson is not test]
        informed = replace(test, context=replace(test.context, model=training.train(ontology, train)))
        both = told(analyst, train, [test, informed], Recipe())
        for name, pairs in {
            "untrained": told(analyst, [], [test], None),
            "templates on trained events": told(analyst, [], [informed], None),
            "the decoder alone": both[: len(both) // 2],
            "the decoder and trained events": both[len(both) // 2 :],
        }.items():
            rows.setdefault(name, []).extend(pairs)
    for name, pairs in rows.items():
        show(f"GTEA, leaving one video out, {name}", pairs)


def main(data: Path, ablations: Annotated[bool, typer.Option(help="Also the paper's ablations.")] = False) -> None:
    analyst = Analyst(load_settings())
    florence(data, analyst, ablations)
    gtea(data, analyst)


if __name__ == "__main__":
    typer.run(main)
