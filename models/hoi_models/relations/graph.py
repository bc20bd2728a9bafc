"""The Gated Spatio-Temporal Energy Graph (Tsai and others, 2019), over any slots.

A row is one segment, with a node for each slot. Scores are negated energies.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hoi_models.geometry import Array
from hoi_models.layers import Network, Tensor, Weights, new_linear, new_table

SAME_ROW, TIME = "row", "time"
KERNEL_REACH = 2  # in sigmas; cutting the Gaussian off there keeps the cost linear in length


@dataclass(frozen=True)
class Slot:
    """One label is true of an `exclusive` slot; any number of another's."""

    name: str
    labels: int
    exclusive: bool


@dataclass(frozen=True)
class Edge:
    """The nodes of slot `to` hear those of `source` in the rows that `kernel` joins them to."""

    to: str
    source: str
    kernel: str = SAME_ROW

    @property
    def name(self) -> str:
        return f"{self.source}>{self.to}@{self.kernel}"

    @property
    def has_diagonal(self) -> bool:
        """That a label lasts is a full-rank fact, which thin factors cannot hold."""
        return self.to == self.source and self.kernel != SAME_ROW


class Clamp(NamedTuple):
    """Where `known` is true, the marginal is `values` and no message changes it."""

    known: Tensor
    values: Tensor


class Observed(NamedTuple):
    """`priors` are other evidence for each label. `kernels` are (rows, rows), dense or sparse."""

    features: Tensor
    priors: Mapping[str, Tensor]
    clamps: Mapping[str, Clamp]
    kernels: Mapping[str, Tensor]


@dataclass(frozen=True)
class EnergyGraph:
    """Each factor of a pairwise energy is linear in `gates` numbers that a network reads off the receiver's features.

    With no gates the energies are the same for every observation. Tables named `<slot>/...` have a row for each label.
    """

    slots: tuple[Slot, ...]
    edges: tuple[Edge, ...]
    features: int
    hidden: int = 192
    rank: int = 5
    gates: int = 3
    rounds: int = 3

    @property
    def width(self) -> int:
        return (self.gates + 1) * self.rank

    def new_weights(self, random: np.random.Generator) -> Weights:
        """They begin by passing the priors through."""
        labels = {slot.name: slot.labels for slot in self.slots}
        shared = {slot.name for slot in self.slots if not slot.exclusive}
        weights = new_linear(random, "first", self.features, self.hidden)
        weights |= new_linear(random, "second", self.hidden, self.hidden)
        for name, count in labels.items():
            weights |= new_linear(random, f"{name}/unary", self.hidden, count, gain=0.05)
            weights[f"{name}/prior"] = np.ones(count, np.float32)
        for edge in self.edges:
            weights[f"{edge.source}/{edge.name}/says"] = new_table(random, labels[edge.source], self.width, spread=0.5)
            weights[f"{edge.to}/{edge.name}/hears"] = new_table(random, labels[edge.to], self.width, spread=0.02)
            if edge.source in shared:
                weights[f"{edge.source}/{edge.name}/vouches"] = new_table(
                    random, labels[edge.source], self.width, spread=0.5
                )
            if edge.has_diagonal:
                weights[f"{edge.to}/{edge.name}/lasts"] = np.full(labels[edge.to], edge.kernel == TIME, np.float32)
            if self.gates:
                weights |= new_linear(random, f"{edge.name}.gates", self.hidden, 2 * self.gates, gain=0.5)
        return weights

    def infer(self, network: Network, observed: Observed) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Each slot's unary scores, and its scores after mean-field inference (the paper's eqs. 5 and 6)."""
        xp, weights = network.xp, network.weights
        seen = network.hidden("second", network.hidden("first", observed.features))
        unary = {slot.name: network.linear(f"{slot.name}/unary", seen) for slot in self.slots}
        for name, prior in observed.priors.items():
            unary[name] = unary[name] + prior * weights[f"{name}/prior"]
        settled = {name for name, clamp in observed.clamps.items() if clamp.known.all()}
        edges = [edge for edge in self.edges if edge.to not in settled]
        gates = {edge: xp.tanh(network.linear(f"{edge.name}.gates", seen)).T for edge in edges if self.gates}
        scores, heard = dict(unary), dict[Edge, tuple[Tensor, Tensor]]()
        for _ in range(self.rounds if edges else 0):
            marginals = {
                slot.name: observed.clamps[slot.name].values
                if slot.name in settled
                else self.marginals(network, slot, scores[slot.name], observed.clamps.get(slot.name))
                for slot in self.slots
            }
            for edge in edges:
                if edge not in heard or edge.source not in settled:
                    heard[edge] = self._message(network, edge, marginals[edge.source], gates.get(edge), observed)
            for name in {edge.to: None for edge in edges}:
                own = [edge for edge in edges if edge.to == name]
                messages, tables = zip(*(heard[edge] for edge in own), strict=True)
                total = xp.concatenate(messages, axis=0).T @ xp.concatenate(tables, axis=1).T
                total += unary[name]
                for edge in (edge for edge in own if edge.has_diagonal):
                    total += (observed.kernels[edge.kernel] @ marginals[name]) * weights[f"{name}/{edge.name}/lasts"]
                scores[name] = total
        return unary, scores

    def marginals(self, network: Network, slot: Slot, scores: Tensor, clamp: Clamp | None) -> Tensor:
        free = network.softmax(scores) if slot.exclusive else network.sigmoid(scores)
        return free if clamp is None else network.xp.where(clamp.known, clamp.values, free)

    def _message(
        self, network: Network, edge: Edge, marginals: Tensor, gates: Tensor | None, observed: Observed
    ) -> tuple[Tensor, Tensor]:
        """The sum over senders of g(X) h(X)ᵀ Q (eq. 3), as two thin factors: (columns, rows) and (labels, columns).

        Columns past `width` are the language prior's u·v (the supplement's eq. 1), which no gate touches.
        """
        xp = network.xp
        said = marginals @ network.weights[f"{edge.source}/{edge.name}/says"]
        # A free marginal partly echoes the receiver, so training discounts it. A clamp is news, with its own factor.
        clamp, vouches = observed.clamps.get(edge.source), network.weights.get(f"{edge.source}/{edge.name}/vouches")
        if clamp is not None and vouches is not None:
            said[:, : self.width] += (clamp.known * clamp.values) @ vouches
        said = (said if edge.kernel == SAME_ROW else observed.kernels[edge.kernel] @ said).T
        if gates is not None:
            parts = said[: self.width].reshape(self.gates + 1, self.rank, -1)
            summary = parts[0] + (parts[1:] * gates[: self.gates, None]).sum(axis=0)
            gated = (summary * gates[self.gates :, None]).reshape(self.gates * self.rank, -1)
            said = xp.concatenate([summary, gated, said[self.width :]], axis=0)
        return said, network.weights[f"{edge.to}/{edge.name}/hears"]


def fully_connected(slots: tuple[Slot, ...], *kernels: str) -> tuple[Edge, ...]:
    """Within a row, a slot hears itself only if several of its labels can be true together."""
    return tuple(
        Edge(to.name, source.name, kernel)
        for kernel in kernels
        for to in slots
        for source in slots
        if not (kernel == SAME_ROW and to == source and to.exclusive)
    )


def time_kernel(chains: Array, sigma: float) -> Tensor:
    """The Gaussian K(t, t') between different rows of one chain, as a mean. A chain's rows are consecutive."""
    from scipy.sparse import csr_array

    reach = max(1, round(KERNEL_REACH * sigma))
    steps = np.delete(np.arange(-reach, reach + 1), reach)
    others = np.arange(len(chains))[:, None] + steps
    joined = (others >= 0) & (others < len(chains)) & (chains.take(others, mode="clip") == chains[:, None])
    masses = joined * np.exp(-0.5 * np.square(steps / sigma), dtype=np.float32)
    masses /= np.maximum(masses.sum(axis=1, keepdims=True), 1e-9)
    starts = np.append(0, joined.sum(axis=1).cumsum())
    return csr_array((masses[joined], others[joined], starts), shape=(len(chains), len(chains)))
