"""What training adds to events: `python scripts/eval_events.py DATA_DIR`. Every figure is on videos left out."""

import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from hoi_backend.analyst import Analyst
from hoi_backend.learning.scene_lessons import vocabulary_of
from hoi_backend.offline import Predictor
from hoi_backend.settings import Settings
from hoi_models.context import Context
from hoi_models.events.model import EventModel
from hoi_models.learning.evaluation import Examiner, Rows, describe, estimate, examine, pooled
from hoi_models.learning.gate import judge
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.training import cross_trained, train
from hoi_models.lexicon import Lexicon
from hoi_models.ontology import Ontology
from hoi_models.perception.from_tracks import evidence_from_tracks
from hoi_models.scene import Scene
from public_data import DEVELOPMENT, bimanual_scenes, gtea_scenes, something_else_scenes

Pairs = list[tuple[EventModel, Lesson]]
GTEA_COLUMNS = [
    ("spans given", "verb"),
    ("spans given", "noun"),
    ("corrected in order", "zero_edit"),
    ("corrected in order", "action_reduction"),
    ("nothing given", "f1_at_0.25"),
    ("nothing given", "f1_at_0.5"),
    ("nothing given", "complete_match"),
]


def folded(ontology: Ontology, lessons: list[Lesson], folds: int, *without: str) -> list[tuple[EventModel, Lesson]]:
    return list(cross_trained(lambda rest: train(ontology, rest, frozenset(without)), lessons, folds))


def print_row(label: str, cells: list[str]) -> None:
    print("|", " | ".join([label, *cells]), "|", flush=True)


def cell(name: str, rows: Rows, repeats: int = 1) -> str:
    """When each event was scored `repeats` times, the interval still counts it once."""
    if name not in rows:
        return ""
    values = np.sort(rows[name])[repeats // 2 :: repeats].tolist()
    return describe(name, replace(estimate(values), mean=float(np.mean(rows[name]))))


def gtea_row(label: str, examined: list[dict[str, Rows]], repeats: int = 1) -> None:
    rows = {protocol: pooled([each.get(protocol, {}) for each in examined]) for protocol, _ in GTEA_COLUMNS}
    print_row(label, [cell(name, rows[protocol], repeats) for protocol, name in GTEA_COLUMNS])


def order_only(lesson: Lesson, others: list[Lesson]) -> dict[str, Rows]:
    """No pixels: each event is the commonest successor of the one before, which is guessed or else corrected."""
    follows: dict[object, Counter[tuple[str | None, str | None]]] = defaultdict(Counter)
    for other in others:
        labels = [(event.verb.value, event.noun.value) for event in other.events]
        for before, label in zip([(None, None), *labels], labels, strict=False):
            # A noun that stays is counted as "the same", so that the habit carries over to other things.
            step = label[0], None if label[1] == before[1] else label[1]
            follows[before][step] += 1
            follows[before[0]][step] += 1
            follows[()][step] += 1
    rows: dict[str, Rows] = {"spans given": defaultdict(list), "corrected in order": defaultdict(list)}
    for protocol, marks in rows.items():
        before = (None, None)
        for event in lesson.events:
            verb, noun = (follows[before] or follows[before[0]] or follows[()]).most_common(1)[0][0]
            guess, truth = (verb, noun or before[1]), (event.verb.value, event.noun.value)
            marks["verb"].append(guess[0] == truth[0])
            marks["noun"].append(guess[1] == truth[1])
            marks["zero_edit"].append(guess == truth)
            marks["action_reduction"] += [marks["verb"][-1], marks["noun"][-1]]
            before = guess if protocol == "spans given" else truth
    return rows


def gtea(data: Path) -> None:
    scenes, predictor = gtea_scenes(data), Predictor(Analyst(Settings()))
    ontology = vocabulary_of(scenes)
    lessons = [Lesson(Path(s.video).stem, predictor.context(Path(s.video), ontology, s), s) for s in scenes]
    others = {lesson: [other for other in lessons if other is not lesson] for lesson in lessons}
    print_row("\nGTEA", [name for _, name in GTEA_COLUMNS])
    for size in (0, 1, 2, 4):
        subsets = [(lesson, list(subset)) for lesson in lessons for subset in combinations(others[lesson], size)]
        examined = [examine(train(ontology, subset), lesson) for lesson, subset in subsets]
        gtea_row(f"{size} training videos", examined, len(subsets) // len(lessons))
    for label, is_development in (("development videos", True), ("held-out videos", False)):
        chosen = [(lesson.name in DEVELOPMENT) == is_development for lesson in lessons]
        gtea_row(f"4, on the {label}", [each for each, is_chosen in zip(examined, chosen, strict=True) if is_chosen])
    for part in ("hop", "scr", "feedback", "context"):
        pairs = folded(ontology, lessons, 5, part)
        gtea_row(f"without {part}", [examine(*pair) for pair in pairs])
    unaware = [Examiner(*pair).corrected_in_order(redecodes=False) for pair in folded(ontology, lessons, 5)]
    gtea_row("without lock-aware decoding", [{"corrected in order": rows} for rows in unaware])
    gtea_row("order only", [order_only(lesson, others[lesson]) for lesson in lessons])
    retraining(ontology, lessons)


def retraining(ontology: Ontology, lessons: list[Lesson]) -> None:
    """All that the loop computes for one new video, on copies of the lessons with nothing remembered."""
    copies = [
        Lesson(f"{number}{lesson.name}", replace(lesson.context, memory={}), lesson.scene)
        for number in range(-(-1000 // sum(len(lesson.events) for lesson in lessons)))
        for lesson in lessons
    ]
    started = time.perf_counter()
    judge(copies, [copy.name for copy in copies[1:]], partial(train, ontology))
    train(ontology, copies)
    print(f"\nRetraining on {sum(len(c.events) for c in copies)} events: {time.perf_counter() - started:.1f} s")


def onset_rows(pairs: Pairs) -> Rows:
    return pooled([Examiner(*pair).spans_given() for pair in pairs])


def onset_baselines(lessons: list[Lesson]) -> dict[str, Rows]:
    rows: dict[str, Rows] = defaultdict(lambda: defaultdict(list))
    for lesson in lessons:
        for event, state in zip(lesson.events, lesson.states, strict=True):
            view, window = state.view, state.view.window
            peak = window.positions[(window.motion * window.seen).argmax()] if window else 0.5
            for name, position in (("midpoint", 0.5), ("motion peak", peak)):
                error = abs(view.span[0] + position * view.seconds - (event.onset.value or 0))
                rows[name]["onset_error_seconds"].append(error)
                rows[name]["onset"].append(float(error * lesson.scene.fps <= 5 + 1e-6))
    return rows


def onsets(title: str, scenes: list[Scene]) -> None:
    """Leaves out one of the scenes' `video` names at a time: a clip, or a person."""
    ontology: Ontology = vocabulary_of(scenes)
    lessons = [Lesson(s.video, Context(evidence_from_tracks(s), ontology, Lexicon.blank(ontology)), s) for s in scenes]
    names = sorted({lesson.name for lesson in lessons})
    development = names[::2] if len(names) > 3 else names[:1]
    pairs = folded(ontology, lessons, len(names))
    unseen = [lesson for lesson in lessons if lesson.name not in development]
    table = onset_baselines(lessons) | {
        "untrained": onset_rows([(EventModel.untrained(ontology), lesson) for lesson in lessons]),
        "trained": onset_rows(pairs),
        "trained, held-out part": onset_rows([pair for pair in pairs if pair[1] in unseen]),
        "midpoint, held-out part": onset_baselines(unseen)["midpoint"],
    }
    for part in ("hop", "scr", "feedback"):
        table[f"without {part}"] = onset_rows(folded(ontology, lessons, len(names), part))
    print_row(f"\n{title}, {len(table['trained']['onset'])} events", ["error in seconds", "within 5 frames"])
    for label, rows in table.items():
        print_row(label, [cell("onset_error_seconds", rows), cell("onset", rows)])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    gtea(folder)
    onsets("Something-Else", something_else_scenes(folder))
    onsets("Bimanual", bimanual_scenes(folder))
