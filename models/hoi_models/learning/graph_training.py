"""Training an energy graph end to end, through its rounds of mean-field inference."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from hoi_models.geometry import Array
from hoi_models.layers import Network, Tensor, Weights, new_linear, new_table
from hoi_models.learning.descent import descend, frozen, trainable
from hoi_models.relations.graph import Clamp, EnergyGraph, Observed

RATE = 4e-3
WEIGHT_DECAY = 1.5
DROPOUT = 0.2
UNARY_LOSS = 0.2
LANGUAGE_WIDTH = 32


class Example(NamedTuple):
    """A batch in NumPy. By slot, the true marginals and how much each counts."""

    observed: Observed
    targets: Mapping[str, Array]
    trust: Mapping[str, Array]


def fit_graph(
    graph: EnergyGraph,
    start: Weights,
    draw: Callable[[], Example],
    steps: int,
    words: Mapping[str, Array],
    seed: int = 0,
    pause: Callable[[], None] = lambda: None,
) -> Weights:
    """`words` are the embeddings of each slot's labels, for the language prior; empty to do without."""
    random, embedded = np.random.default_rng(seed), {name: torch.tensor(table) for name, table in words.items()}
    network = trainable(start | (_language_weights(graph, start, words, random) if words else {}), DROPOUT, seed)

    def whole(network: Network) -> Network:
        return replace(network, weights=_with_language(graph, network, embedded, start)) if words else network

    tensors = network.weights.values()
    groups = [
        {"params": [table for table in tensors if table.ndim > 1], "lr": RATE, "weight_decay": WEIGHT_DECAY},
        {"params": [row for row in tensors if row.ndim == 1], "lr": 3 * RATE, "weight_decay": 0},
    ]
    descend(groups, lambda: _loss(graph, whole(network), draw()), steps, pause)
    return frozen(whole(Network(network.weights, torch)).weights.items())


def _loss(graph: EnergyGraph, network: Network, example: Example) -> Tensor:
    """The likelihood of the free nodes, after inference and, with less weight, before it."""
    features, priors, clamps, kernels = example.observed
    observed = Observed(
        torch.from_numpy(features),
        {name: torch.from_numpy(prior) for name, prior in priors.items()},
        {name: Clamp(*map(torch.from_numpy, clamp)) for name, clamp in clamps.items()},
        {name: torch.from_numpy(kernel.toarray()) for name, kernel in kernels.items()},
    )
    total = torch.zeros(())
    for share, scores in zip((UNARY_LOSS, 1), graph.infer(network, observed), strict=True):
        for slot in graph.slots:
            target, trust = torch.from_numpy(example.targets[slot.name]), torch.from_numpy(example.trust[slot.name])
            trust = trust * ~observed.clamps[slot.name].known if slot.name in clamps else trust
            if slot.exclusive:
                losses = -(trust * target * scores[slot.name].log_softmax(-1)).sum()
            else:
                losses = functional.binary_cross_entropy_with_logits(scores[slot.name], target, trust, reduction="sum")
            total = total + share * losses
    return total / len(features)


def _language_weights(
    graph: EnergyGraph, start: Weights, words: Mapping[str, Array], random: np.random.Generator
) -> Weights:
    weights: Weights = {}
    for slot, table in words.items():
        weights |= new_linear(random, f"words.{slot}", table.shape[1], LANGUAGE_WIDTH)
    for edge in graph.edges:
        weights |= new_linear(random, f"u.{edge.name}", LANGUAGE_WIDTH, 1, gain=0.1)
        weights |= new_linear(random, f"v.{edge.name}", LANGUAGE_WIDTH, 1)
    for name, table in start.items():
        if table.ndim == 2 and (slot := name.partition("/")[0]) in words:
            weights[f"shared.{name}"] = new_table(random, words[slot].shape[1], table.shape[1], spread=0)
    return weights


def _with_language(
    graph: EnergyGraph, network: Network, words: Mapping[str, Tensor], start: Weights
) -> dict[str, Tensor]:
    """The supplement's eq. 1 as one more column of each edge's factors.

    Each label's own weights also get a part that is linear in its embedding, so that like labels share examples.
    """
    weights = {name: network.weights[name] for name in start}
    for name in start:
        if (shared := network.weights.get(f"shared.{name}")) is not None:
            weights[name] = weights[name] + words[name.partition("/")[0]] @ shared
    meanings = {slot: network.hidden(f"words.{slot}", table) for slot, table in words.items()}
    for edge in graph.edges:
        for slot, factor, score in ((edge.to, "hears", "u"), (edge.source, "says", "v")):
            name = f"{slot}/{edge.name}/{factor}"
            weights[name] = torch.hstack([weights[name], network.linear(f"{score}.{edge.name}", meanings[slot])])
    return weights
