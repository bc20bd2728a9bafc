"""What a project has learned about its relations."""

from dataclasses import dataclass
from functools import cached_property

from hoi_models.layers import Weights
from hoi_models.relations.graph import EnergyGraph
from hoi_models.wording import key

SUBJECT, PREDICATE, OBJECT = "subject", "predicate", "object"
CUE_LOGIT = 7.0  # for an untrained cue that is wholly true


@dataclass(frozen=True)
class RelationSettings:
    """`categories` are those seen in training, with their shares. `most` is the most relations that a minute had."""

    graph: EnergyGraph
    sigma: float
    predicates: tuple[str, ...]
    categories: dict[str, float]
    with_hands: bool
    most: int


@dataclass(frozen=True, eq=False)
class RelationModel:
    """Besides the graph's, `weights` may hold `looks`: the main directions of the training videos' embeddings."""

    settings: RelationSettings
    weights: Weights

    @cached_property
    def category_index(self) -> dict[str, int]:
        return {key(name): at for at, name in enumerate(self.settings.categories)}

    @cached_property
    def predicate_index(self) -> dict[str, int]:
        return {key(name): at for at, name in enumerate(self.settings.predicates)}
