"""Running a project's graph on a scene, with its locks as clamped marginals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hoi_models.context import Context
from hoi_models.geometry import Array
from hoi_models.layers import Network
from hoi_models.relations.cues import Cues
from hoi_models.relations.features import PairFeatures
from hoi_models.relations.graph import Clamp, Observed
from hoi_models.relations.model import CUE_LOGIT, OBJECT, PREDICATE, SUBJECT, RelationModel
from hoi_models.relations.proposals import triplet_name
from hoi_models.relations.segments import STRIDE_SECONDS, Segments, segments_of, worthwhile_pairs
from hoi_models.scene import Relation, Standing, Track
from hoi_models.wording import key

MAX_REMEMBERED_NUMBERS = 3_000_000  # for each video in memory
MAX_GUESS = 0.97  # how sure an unconfirmed category can be


class Inferred(NamedTuple):
    """The marginals of the model's predicates in each segment, and the scores of each chain's subject's category."""

    segments: Segments
    predicates: Array
    categories: Array


@dataclass(frozen=True, eq=False)
class Inference:
    context: Context
    model: RelationModel
    cues: Cues
    relations: Sequence[Relation]

    def batches(self) -> Iterator[Inferred]:
        """A correction seldom moves a box, and touches one batch. The rest are as the last refresh found them."""
        wanted = [(item.subject.value, item.object.value) for item in self._decided]
        pairs = worthwhile_pairs(self.cues, self.model.settings.with_hands, wanted)
        tracks = [
            (t.id, t.boxes.value, t.role, t.owner.value, t.id in self.cues.observed) for t in self.cues.tracks.values()
        ]
        situation = self.model, tracks, list(self.cues.in_contact)
        last_situation, last = self.context.memory.get("relations", (None, {}))
        kept, room = {}, MAX_REMEMBERED_NUMBERS
        for segments in segments_of(self.cues, pairs, self.context.evidence.rate):
            guesses, known = map(np.array, zip(*(self._guesses[subject] for subject, _ in segments.pairs), strict=True))
            clamp = self._clamp(segments)
            cells = clamp and (np.flatnonzero(clamp.known).tobytes(), clamp.values[clamp.known].tobytes())
            name = tuple(segments.pairs), guesses.tobytes(), known.tobytes(), cells
            batch = (situation == last_situation and last.get(name)) or self._inferred(segments, guesses, known, clamp)
            if (room := room - batch.predicates.size) > 0:
                kept[name] = batch
            yield batch
        self.context.memory["relations"] = situation, kept

    def _inferred(self, segments: Segments, guesses: Array, known: Array, clamp: Clamp | None) -> Inferred:
        settings, network, graph = self.model.settings, Network(self.model.weights), self.model.settings.graph
        features, truth = self._features.of(segments)
        priors, clamps = category_evidence(guesses[segments.chains], known[segments.chains], segments.mirrors)
        priors[PREDICATE] = np.zeros((len(segments), len(settings.predicates)), np.float32)
        ours, its = self.columns[:, np.isin(self.columns[0], np.flatnonzero(truth.any(axis=0)))]
        priors[PREDICATE][:, its] = CUE_LOGIT * truth[:, ours]
        clamps |= {PREDICATE: clamp} if clamp else {}
        scores = graph.infer(network, Observed(features, priors, clamps, segments.kernels(settings.sigma)))[1]
        categories = np.add.reduceat(scores[SUBJECT] + scores[OBJECT][segments.mirrors], segments.starts[:-1])
        marginals = graph.marginals(network, graph.slots[1], scores[PREDICATE], clamp)
        return Inferred(segments, marginals, categories / (2 * np.diff(segments.starts)[:, None]))

    @cached_property
    def _features(self) -> PairFeatures:
        return PairFeatures(self.context, self.cues, self.model.weights.get("looks"))

    @cached_property
    def names(self) -> dict[int, str]:
        """The ontology's spelling of each of the model's predicates that it still has."""
        return {mine: self.context.ontology.predicates[at].name for at, mine in self.columns.T.tolist()}

    @cached_property
    def columns(self) -> Array:
        """Positions in the ontology, and in the model, of the predicates that both have."""
        index = self.model.predicate_index
        names = [key(predicate.name) for predicate in self.context.ontology.predicates]
        return np.array([(at, index[name]) for at, name in enumerate(names) if name in index], int).reshape(-1, 2).T

    @cached_property
    def _guesses(self) -> dict[str, tuple[Array, bool]]:
        return {name: category_guess(self.model, track) for name, track in self.cues.tracks.items()}

    @cached_property
    def _decided(self) -> list[Relation]:
        return [r for r in self.relations if r.standing is Standing.DELETED or (r.active and r.has_locks)]

    def _clamp(self, segments: Segments) -> Clamp | None:
        """What was deleted, corrected away, or lies just past a confirmed end is false. What was confirmed is true."""
        false: list[tuple[Array, int]] = []
        true: list[tuple[Array, int]] = []
        times = self.context.evidence.times
        for item in self._decided:
            subject, thing = item.subject.value, item.object.value
            if not (item.span and subject and thing and len(rows := segments.rows_of(subject, thing))):
                continue
            inside = rows[segments.covered(rows, item.span, times) >= 0.5]
            label = self.model.predicate_index.get(key(item.predicate.value or ""))
            began_as = (item.origin or "").rpartition("@")[0]
            if item.predicate.locked:
                false += [
                    (inside, at) for at, name in self.names.items() if triplet_name(subject, name, thing) == began_as
                ]
            if label is not None and item.standing is Standing.DELETED:
                false.append((inside, label))
            elif label is not None and item.predicate.locked:
                wider = (
                    item.span[0] - STRIDE_SECONDS * item.start.locked,
                    item.span[1] + STRIDE_SECONDS * item.end.locked,
                )
                false.append((rows[segments.covered(rows, wider, times) >= 0.5], label))
                true.append((inside, label))
        if not (false or true):
            return None
        shape = len(segments), len(self.model.settings.predicates)
        clamp = Clamp(np.zeros(shape, bool), np.zeros(shape, np.float32))
        for value, cells in enumerate((false, true)):
            for cell in cells:
                clamp.known[cell], clamp.values[cell] = True, value
        return clamp


def category_guess(model: RelationModel, track: Track) -> tuple[Array, bool]:
    """A distribution over the model's categories, and whether it is settled. What a guess leaves goes by frequency."""
    field, usual = track.category, np.array(list(model.settings.categories.values()), np.float32)
    guess = np.zeros_like(usual)
    for name, share in [*field.candidates * (not field.locked), (field.value, 1 if field.locked else field.confidence)]:
        if (at := model.category_index.get(key(name or ""))) is not None:
            guess[at] = share or 0
    if not field.locked:
        guess *= MAX_GUESS / max(guess.sum(), MAX_GUESS)
    return guess + (1 - guess.sum()) * usual, field.locked


def category_evidence(guesses: Array, known: Array, mirrors: Array) -> tuple[dict[str, Array], dict[str, Clamp]]:
    """The priors and clamps of the subject and object slots, from each row's subject."""
    logs = np.log(guesses + 1e-4)
    clamps = {SUBJECT: Clamp(known[:, None], guesses), OBJECT: Clamp(known[mirrors, None], guesses[mirrors])}
    return {SUBJECT: logs, OBJECT: logs[mirrors]}, clamps
