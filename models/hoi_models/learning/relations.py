"""Training a project's relation graph from its lessons."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hoi_models.geometry import Array, singles, unit
from hoi_models.layers import Weights
from hoi_models.learning.graph_training import Example, fit_graph
from hoi_models.learning.linear import main_directions, spreads
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.lexicon import Lexicon
from hoi_models.ontology import Ontology
from hoi_models.ontology_files import first_spellings
from hoi_models.relations.features import LOOK_DIMENSIONS, PairFeatures
from hoi_models.relations.graph import (
    SAME_ROW,
    TIME,
    Clamp,
    Edge,
    EnergyGraph,
    Observed,
    Slot,
    fully_connected,
    time_kernel,
)
from hoi_models.relations.inference import category_evidence
from hoi_models.relations.model import CUE_LOGIT, OBJECT, PREDICATE, SUBJECT, RelationModel, RelationSettings
from hoi_models.relations.segments import MIRROR, mirror_kernel, segments_of, worthwhile_pairs
from hoi_models.scene import HAND, PERSON
from hoi_models.wording import key

WINDOW = 24  # segments of a chain that train together
BATCH_ROWS = 256
MIN_STEPS, MAX_STEPS = 150, 4000
# Numbers kept for training, which bounds memory: past them, each lesson gives a sample of its windows.
MAX_CELLS, MIN_LESSON_CELLS = 10**8, 30_000
LOCKED_CATEGORY_SHARE, LOCKED_PREDICATE_SHARE = 0.6, 0.25
CATEGORY_TRUST = 0.3
FEATURE_NOISE = 0.5
WORD_DIMENSIONS = 32
FEWEST_VIDEOS_FOR_LOOKS = 8  # with fewer, appearance only tells which video it is


@dataclass(frozen=True)
class Recipe:
    """The defaults are the whole model; the other values are for ablations."""

    kernels: tuple[str, ...] = (SAME_ROW, TIME, MIRROR)
    gates: int = 3
    rank: int = 5
    hidden: int = 192
    language: bool = True
    sigma: float = 2.0
    epochs: int = 20
    seed: int = 0


class _Window(NamedTuple):
    """Some segments of a chain, and then the same of its mirror. `categories` is -1 where nobody confirmed one."""

    features: Array
    cues: Array
    targets: Array
    trust: Array
    categories: Array


def train_relations(
    ontology: Ontology,
    lessons: list[RelationLesson],
    lexicon: Lexicon,
    recipe: Recipe | None = None,
    pause: Callable[[], None] = lambda: None,
) -> RelationModel | None:
    """None when nobody has reviewed a relation."""
    recipe, lessons = recipe or Recipe(), [lesson for lesson in lessons if lesson.trusted]
    if not any(lesson.is_reviewed for lesson in lessons):
        return None
    random = np.random.default_rng(recipe.seed)
    named = [t.category.value for each in lessons for t in each.cues.tracks.values() if t.category.value]
    spellings, counts = first_spellings([PERSON, *named]), Counter(map(key, [PERSON, *named]))
    categories = {name: counts[spelled] / counts.total() for spelled, name in spellings.items()}
    ends = [
        each.cues.tracks[end.value or ""] for each in lessons for r in each.trusted for end in (r.subject, r.object)
    ]
    with_hands, looks = any(track.role == HAND for track in ends), _look_directions(lessons)
    windows: list[_Window] = []
    spare: float = MAX_CELLS
    for at, lesson in enumerate(lessons):
        pause()
        own = list(_windows(lesson, list(spellings), with_hands, looks))
        cells = sum(window.features.size + 3 * window.targets.size for window in own)
        room = max(spare - MIN_LESSON_CELLS * (len(lessons) - at), 0) / 8 + MIN_LESSON_CELLS
        windows += [window for window in own if random.random() * cells <= room]
        spare -= min(cells, room)
    if not any(window.targets.any() for window in windows):
        return None

    sample = np.concatenate([window.features[:2] for window in windows])
    centre, spread = sample.mean(axis=0), spreads(sample)
    graph = _graph(recipe, len(centre), len(categories), len(ontology.predicates))
    start = graph.new_weights(random)
    totals = [(window.targets * window.trust).sum(axis=0) for window in windows], [w.trust.sum(axis=0) for w in windows]
    share = (np.sum(totals[0], axis=0) + 0.5) / (np.sum(totals[1], axis=0) + 25)
    start[f"{PREDICATE}/unary.bias"] = np.minimum(np.log(share), -CUE_LOGIT / 2).astype(np.float32)
    usual = np.array(list(categories.values()))

    def draw() -> Example:
        batch: list[_Window] = []
        while sum(len(window.features) for window in batch) < BATCH_ROWS:
            batch.append(windows[random.integers(len(windows))])
        example = _example(batch, usual, recipe.sigma, random)
        return example._replace(
            observed=example.observed._replace(
                features=(example.observed.features - centre) / spread
                + FEATURE_NOISE * random.standard_normal(example.observed.features.shape, np.float32)
            )
        )

    steps = np.clip(recipe.epochs * sum(len(window.features) for window in windows) // BATCH_ROWS, MIN_STEPS, MAX_STEPS)
    words = _words(ontology, lexicon, list(spellings)) if recipe.language else {}
    weights: Weights = fit_graph(graph, start, draw, int(steps), words, recipe.seed, pause)
    weights["first.weight"] /= spread  # so that serving needs no separate step
    weights["first.bias"] -= weights["first.weight"] @ centre
    most = max(len(each.trusted) / max(1.0, sum(end - start for start, end in each.labelled) / 60) for each in lessons)
    names = tuple(predicate.name for predicate in ontology.predicates)
    settings = RelationSettings(graph, recipe.sigma, names, categories, with_hands, round(most))
    return RelationModel(settings, weights | ({} if looks is None else {"looks": looks}))


def _graph(recipe: Recipe, features: int, categories: int, predicates: int) -> EnergyGraph:
    """Across time and between mirrors only predicates talk: a track's category is the same in all of them."""
    slots = Slot(SUBJECT, categories, True), Slot(PREDICATE, predicates, False), Slot(OBJECT, categories, True)
    edges = fully_connected(slots, SAME_ROW) if SAME_ROW in recipe.kernels else ()
    edges += tuple(Edge(PREDICATE, PREDICATE, kernel) for kernel in recipe.kernels if kernel != SAME_ROW)
    return EnergyGraph(slots, edges, features, recipe.hidden, recipe.rank, recipe.gates)


def _windows(lesson: RelationLesson, categories: list[str], with_hands: bool, looks: Array | None) -> Iterator[_Window]:
    context, cues = lesson.lesson.context, lesson.cues
    pairs = worthwhile_pairs(cues, with_hands, [(item.subject.value, item.object.value) for item in lesson.trusted])
    swaps = _left_right_swaps(context.ontology)
    views = [(PairFeatures(context, cues, looks), np.arange(len(context.ontology.predicates)))]
    views += [] if swaps is None else [(PairFeatures(context, cues, looks, flipped=True), swaps)]
    for segments in segments_of(cues, pairs, context.evidence.rate):
        targets, trust = lesson.targets(segments)
        subjects = [cues.tracks[subject].category for subject, _ in segments.pairs]
        known = np.array([categories.index(key(c.value)) if c.value and c.locked else -1 for c in subjects])
        for view, columns in views:
            parts = *view.of(segments), targets[:, columns], trust[:, columns], known[segments.chains]
            for first, stop in zip(segments.starts[::2], segments.starts[1::2], strict=False):
                for forward in np.array_split(np.arange(first, stop), -(-(stop - first) // WINDOW)):
                    if trust[rows := np.append(forward, segments.mirrors[forward])].any():
                        yield _Window(*(part[rows] for part in parts))


def _left_right_swaps(ontology: Ontology) -> Array | None:
    """Each predicate's counterpart in a mirror. None unless the names show which those are."""
    names = [key(predicate.name) for predicate in ontology.predicates]
    swapped = [re.sub(r"\b(left|right)\b", lambda side: "right" if side[0] == "left" else "left", n) for n in names]
    return (
        np.array([names.index(name) for name in swapped]) if swapped != names and set(swapped) == set(names) else None
    )


def _example(batch: list[_Window], usual: Array, sigma: float, random: np.random.Generator) -> Example:
    """Under a random pattern of locks. A category that is not locked is a guess, as often right as it is sure."""
    features, cues, targets, trust, categories = map(np.concatenate, zip(*batch, strict=True))
    lengths = np.repeat([len(window.features) // 2 for window in batch], 2)
    chains = np.repeat(np.arange(len(lengths)), lengths)
    starts = lengths.cumsum() - lengths
    mirrors = starts[chains ^ 1] + np.arange(len(chains)) - starts[chains]
    truth, one_hot = categories[starts], np.eye(len(usual), dtype=np.float32)
    locked = (random.random(len(starts)) < LOCKED_CATEGORY_SHARE) & (truth >= 0)
    sureness = np.where(locked, 1, random.random(len(starts)) * (truth >= 0))
    guessed = np.where(random.random(len(starts)) < sureness, truth, random.choice(len(usual), len(starts), p=usual))
    guesses = singles(sureness[:, None] * one_hot[guessed] + (1 - sureness[:, None]) * usual)
    priors, clamps = category_evidence(guesses[chains], locked[chains], mirrors)
    # People confirm what is true and delete what is not, each over a stretch of a chain.
    chosen = random.random((len(starts), targets.shape[1])) < 0.5 * (
        random.random((len(starts), 1)) < LOCKED_PREDICATE_SHARE
    )
    known = chosen[chains] & (trust > 0) & ((targets > 0.5) | (random.random(chosen.shape) < 0.1)[chains])
    known &= ((np.arange(len(chains)) - starts[chains]) < (lengths * 1.5 * random.random(len(starts)))[chains])[:, None]
    priors[PREDICATE], clamps[PREDICATE] = CUE_LOGIT * cues, Clamp(known, targets.round())
    category_trust = singles(CATEGORY_TRUST * (categories >= 0))[:, None]
    return Example(
        Observed(features, priors, clamps, {TIME: time_kernel(chains, sigma), MIRROR: mirror_kernel(mirrors)}),
        {SUBJECT: one_hot[categories], PREDICATE: targets, OBJECT: one_hot[categories[mirrors]]},
        {SUBJECT: category_trust, PREDICATE: trust, OBJECT: category_trust[mirrors]},
    )


def _look_directions(lessons: list[RelationLesson]) -> Array | None:
    seen = [lesson.lesson.context.evidence for lesson in lessons if lesson.lesson.context.evidence.has_pixels]
    if len(seen) < FEWEST_VIDEOS_FOR_LOOKS:
        return None
    rows = [
        row
        for evidence in seen
        for row in (*evidence.frame_embeddings[:4], *(t.embedding for t in evidence.tracks[:8]))
    ]
    return main_directions(np.array(rows, np.float32), LOOK_DIMENSIONS)


def _words(ontology: Ontology, lexicon: Lexicon, categories: list[str]) -> dict[str, Array]:
    """The text encoder's embeddings, cut down to the directions in which this ontology's labels differ."""
    names = dict(zip(map(key, ontology.object_names), lexicon.names, strict=True))
    things = np.array([names.get(name, lexicon.anything[0]) for name in categories])
    things, predicates = (
        unit((table - table.mean(axis=0)) @ main_directions(table, WORD_DIMENSIONS).T).astype(np.float32)
        for table in (things, lexicon.predicates)
    )
    return {SUBJECT: things, PREDICATE: predicates, OBJECT: things}
