"""Relations on ImageNet-VidVRD: `python scripts/eval_vidvrd.py DATA_DIR -o FILE`."""

import json
import time
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from hoi_backend.analyst import Analyst
from hoi_backend.settings import load_settings
from hoi_models.complete import Stage, complete
from hoi_models.context import Context
from hoi_models.geometry import joined_spans
from hoi_models.learning.evaluation import Rows, pooled
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.relation_evaluation import RelationExaminer, as_found, instances
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.learning.relations import Recipe, train_relations
from hoi_models.lexicon import Lexicon
from hoi_models.metrics.relations import Instance, relation_scores
from hoi_models.ontology import Ontology, Predicate
from hoi_models.perception.from_tracks import evidence_from_tracks
from hoi_models.relations.graph import SAME_ROW
from hoi_models.relations.model import RelationModel
from hoi_models.scene import PERSON, Relation, Scene, confirmed, suggested
from hoi_models.wording import key
from public_data import vidvrd_scenes

UNGATED = Recipe(gates=0, rank=20, language=False)  # as many numbers in its factors as the gated model has
LADDER = {
    "unary": replace(UNGATED, kernels=()),
    "spatial": replace(UNGATED, kernels=(SAME_ROW,)),
    "spatio-temporal": UNGATED,
    "gated": Recipe(language=False),
    "with the language prior": Recipe(),
}
LONG_SECONDS = 2.9
WRONG_SHARE = 0.3
HEADLINE = ("map", "recall_at_50", "recall_at_100", "precision_at_1")


def taught(scene: Scene, ontology: Ontology) -> RelationLesson:
    return RelationLesson(
        Lesson(scene.video, Context(evidence_from_tracks(scene), ontology, Lexicon.blank(ontology)), scene)
    )


def joined(scene: Scene) -> Scene:
    """Training videos are labelled a segment at a time. To score on them, neighbours become one relation."""
    spans: dict[Relation, list[tuple[float, float]]] = {}
    for item in scene.relations:
        spans.setdefault(
            Relation(id="", subject=item.subject, predicate=item.predicate, object=item.object), []
        ).append(item.span or (0, 0))
    whole = [
        replace(item, start=confirmed(a), end=confirmed(b)) for item, own in spans.items() for a, b in joined_spans(own)
    ]
    return replace(scene, relations=tuple(replace(item, id=f"r{number}") for number, item in enumerate(whole)))


def validation_split(scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
    """Most training videos are labelled for a second at a time, which cannot test where a relation ends. Two thirds
    of those with a longer stretch are set aside.
    """
    whole = list(map(joined, scenes))
    stretches = [joined_spans([item.span for item in scene.relations if item.span]) for scene in whole]
    long = [at for at, own in enumerate(stretches) if max(end - start for start, end in own) >= LONG_SECONDS]
    aside = set(long) - set(long[::3])
    return [scene for at, scene in enumerate(scenes) if at not in aside], [whole[at] for at in sorted(aside)]


def noisy(scene: Scene, categories: list[str]) -> Scene:
    """Every category is a guess, wrong for some tracks and equally sure for all."""
    random = np.random.default_rng(zlib.crc32(scene.video.encode()))
    guesses = [
        random.choice([name for name in categories if name != track.category.value])
        if random.random() < WRONG_SHARE
        else track.category.value
        for track in scene.tracks
    ]
    tracks = [
        replace(t, category=suggested(str(name), 1 - WRONG_SHARE))
        for t, name in zip(scene.tracks, guesses, strict=True)
    ]
    return replace(scene, tracks=tuple(tracks))


def references(scene: Scene) -> list[Instance]:
    return instances(as_found(scene.relations), scene.tracks, scene.fps)


def examined(model: RelationModel, truth: Scene, given: RelationLesson) -> tuple[list[Instance], Rows]:
    """The ranked predictions, and recognition: each slot's likeliest label over each reference's span."""
    examiner, names = RelationExaminer(model, given), list(model.settings.categories)
    reasoning, tracks, sureness = examiner.reasoning, [], {}
    for track in given.lesson.scene.tracks:
        if not track.category.locked and (shares := reasoning.categories.get(track.id)) is not None:
            track, sureness[track.id] = replace(track, category=suggested(names[shares.argmax()], 1)), shares.max()
        tracks.append(track)
    found = [f._replace(score=f.score * sureness.get(f.subject, 1) * sureness.get(f.thing, 1)) for f in reasoning.found]
    right = {
        mine.id: mine.category.value == theirs.category.value for mine, theirs in zip(tracks, truth.tracks, strict=True)
    }
    rows: Rows = {"predicate": examiner.tracks_given()["predicate"]}
    rows |= {
        "subject": [right[t.subject] for t in examiner.truths],
        "object": [right[t.thing] for t in examiner.truths],
    }
    rows["triplet"] = [all(slots) for slots in zip(*rows.values(), strict=True)]
    return instances(found, tracks, truth.fps), rows


def figures(parts: Iterable[Rows]) -> dict[str, float]:
    return {name: round(100 * float(np.mean(values)), 1) for name, values in pooled(list(parts)).items()}


def official(predicted: list[Instance], spelled: dict[str, str]) -> list[dict[str, Any]]:
    return [
        {
            "triplet": [spelled[name] for name in one.triplet],
            "score": round(float(one.score), 5),
            "duration": [one.first, one.first + one.boxes.shape[1]],
            "sub_traj": one.boxes[0].round().astype(int).tolist(),
            "obj_traj": one.boxes[1].round().astype(int).tolist(),
        }
        for one in sorted(predicted, key=lambda one: -one.score)
    ]


def ladder(train: list[RelationLesson], test: list[Scene], lexicon: Lexicon, seeds: int) -> None:
    ontology, truths = train[0].lesson.context.ontology, [references(scene) for scene in test]
    categories = [PERSON, *ontology.categories]
    conditions = {
        "reference categories": [taught(scene, ontology) for scene in test],
        "noisy categories": [taught(noisy(scene, categories), ontology) for scene in test],
    }
    for name, recipe in LADDER.items():
        models = [train_relations(ontology, train, lexicon, replace(recipe, seed=seed)) for seed in range(seeds)]
        for condition, lessons in conditions.items():
            runs = []
            for model in filter(None, models):
                results = [examined(model, *pair) for pair in zip(test, lessons, strict=True)]
                runs.append(
                    figures(
                        relation_scores(found, truth) | rows
                        for (found, rows), truth in zip(results, truths, strict=True)
                    )
                )
            cells = [
                f"{m} {np.mean([run[m] for run in runs]):.1f} ±{np.std([run[m] for run in runs]):.1f}"
                for m in (*HEADLINE, "subject")
            ]
            print(f"{name}, {condition}: {', '.join(cells)}", flush=True)


def end_to_end(data: Path, analyst: Analyst, model: RelationModel, ontology: Ontology, test: list[Scene]) -> None:
    """From pixels alone. Predictions are scored where the data set has tracks, which may be less than the video."""
    rows: dict[str, list[Rows]] = {"our own tracks": [], "their reference tracks": []}
    for truth in test:
        if (path := data / f"vidvrd/videos/{Path(truth.video).stem}.mp4").exists():
            context = Context(analyst.analyse(path)[1], ontology, analyst.lexicon(ontology))
            ours = complete(context, Scene(), up_to=Stage.EVENTS)
            found = RelationExaminer(model, RelationLesson(Lesson("", context, ours))).reasoning.found
            rows["our own tracks"].append(relation_scores(instances(found, ours.tracks, ours.fps), references(truth)))
            rows["their reference tracks"].append(
                relation_scores(examined(model, truth, taught(truth, ontology))[0], references(truth))
            )
    for name, own in rows.items():
        print(f"the {len(own)} videos with pixels, {name}: {figures(own)}")


def main(
    data: Path,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The official prediction file.")] = None,
    validate: Annotated[bool, typer.Option(help="Score a part of the training set in place of the test set.")] = False,
    seeds: Annotated[int, typer.Option(help="Measure the ablation ladder over this many seeds instead.")] = 0,
    pixels: Annotated[bool, typer.Option(help="Also run end to end on the test videos that have pixels.")] = True,
) -> None:
    train, analyst = vidvrd_scenes(data, "train"), Analyst(load_settings())
    categories = sorted({track.category.value or "" for scene in train for track in scene.tracks} - {PERSON})
    predicates = sorted({item.predicate.value or "" for scene in train for item in scene.relations})
    train, test = validation_split(train) if validate else (train, vidvrd_scenes(data, "test"))
    ontology = Ontology(predicates=tuple(map(Predicate, predicates)), categories=tuple(categories))
    lexicon, started = analyst.lexicon(ontology), time.monotonic()
    lessons = [taught(scene, ontology) for scene in train]
    if seeds:
        return ladder(lessons, test, lexicon, seeds)
    model = train_relations(ontology, lessons, lexicon)
    assert model
    print(f"trained on {len(train)} videos in {time.monotonic() - started:.0f} s")
    seen = {one.triplet for scene in train for one in references(scene)}
    spelled = {key(name): name for name in (PERSON, *categories, *predicates)}
    rows: dict[str, list[Rows]] = {}
    results = {}
    for scene in test:
        lesson, truth = taught(scene, ontology), references(scene)
        found, recognised = examined(model, scene, lesson)
        unseen = [one.triplet not in seen for one in truth]
        novel = [one for one, is_new in zip(truth, unseen, strict=True) if is_new]
        shown = complete(replace(lesson.lesson.context, relation_model=model), replace(scene, relations=())).relations
        for name, own in {
            "detection and tagging": relation_scores(found, truth),
            "only what the editor shows": relation_scores(instances(as_found(shown), scene.tracks, scene.fps), truth),
            "recognition, categories given": {"predicate": recognised["predicate"]},
            "recognition, noisy categories": examined(
                model, scene, taught(noisy(scene, [PERSON, *categories]), ontology)
            )[1],
            "zero-shot, all predictions kept": relation_scores(found, novel),
            "zero-shot, seen triplets removed": relation_scores(
                [one for one in found if one.triplet not in seen], novel
            ),
            "zero-shot recognition": {"predicate": np.compress(unseen, recognised["predicate"]).tolist()},
        }.items():
            rows.setdefault(name, []).append(own)
        results[Path(scene.video).stem] = json.dumps(official(found, spelled), separators=(",", ":")) if output else ""
    print("With reference tracks, so not comparable with figures on detected tracks:")
    for name, parts in rows.items():
        print(f"  {name}: {figures(parts)}", flush=True)
    if output:
        entries = ",".join(f"{json.dumps(name)}:{listed}" for name, listed in results.items())
        output.write_text(f'{{"version":"VERSION 1.0","results":{{{entries}}}}}')
    if pixels and not validate:
        end_to_end(data, analyst, model, ontology, test)
    return None


if __name__ == "__main__":
    typer.run(main)
