"""What a project has learned about its events."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hoi_models.events.links import link_tables
from hoi_models.events.statistics import Counts, Statistics
from hoi_models.events.weights import JOINT_COLUMNS, USUAL_ONSET, USUAL_SEMANTIC
from hoi_models.geometry import Array
from hoi_models.learning.linear import Head
from hoi_models.ontology import Ontology


@dataclass(frozen=True, eq=False)
class Proposer:
    """`head` scores background, kinds of event, and last a boundary. The prices are in its units times seconds."""

    head: Head
    per_hand: bool
    cut_price: float
    boundary_gain: float
    background_bias: float
    precision: float


@dataclass(frozen=True, eq=False)
class EventModel:
    """Every table is in the order of `ontology`. `without` names parts that are switched off, for ablations."""

    ontology: Ontology
    counts: Counts
    verb_heads: dict[str, Head] = field(default_factory=dict)
    noun_heads: dict[str, Head] = field(default_factory=dict)
    weights: Array = field(default_factory=USUAL_SEMANTIC.copy)
    onset_weights: Array = field(default_factory=USUAL_ONSET.copy)
    moment_weights: Array | None = None  # (families, features of a moment)
    proposer: Proposer | None = None
    without: frozenset[str] = frozenset()

    @classmethod
    def untrained(cls, ontology: Ontology) -> "EventModel":
        return cls(ontology, Counts.zeros(len(ontology.verbs), len(ontology.noun_index)))

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics(self.counts, self.ontology)

    @cached_property
    def allowed(self) -> Array:
        """A project without nouns labels verbs alone."""
        return self.ontology.valid | (not self.ontology.nouns)

    @cached_property
    def pair_scores(self) -> Array:
        return np.where(self.allowed, self.weights[JOINT_COLUMNS][0] * self.statistics.pair_ratio, -np.inf)

    @cached_property
    def link_tables(self) -> tuple[Array, Array]:
        _, follow, stay, _ = self.weights[JOINT_COLUMNS]
        statistics, nouns = self.statistics, max(len(self.ontology.nouns), 1)
        return link_tables(follow * statistics.follow_ratio, stay * statistics.stay_logit, nouns)
