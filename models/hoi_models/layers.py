"""Network layers written once for two array libraries: torch trains them, and NumPy serves them without loading it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hoi_models.geometry import Array

Tensor = Any  # of whichever library a Network names
Weights = dict[str, Array]


@dataclass(frozen=True)
class Network:
    """`xp` is the module `numpy` or `torch`. `dropout` does something only in training."""

    weights: Mapping[str, Tensor]
    xp: Any = np
    dropout: Callable[[Tensor], Tensor] = lambda values: values

    def linear(self, name: str, values: Tensor) -> Tensor:
        result = values @ self.weights[f"{name}.weight"].T
        result += self.weights[f"{name}.bias"]
        return result

    def hidden(self, name: str, values: Tensor) -> Tensor:
        return self.dropout(self.linear(name, values).clip(0))

    def sigmoid(self, scores: Tensor) -> Tensor:
        return 0.5 * self.xp.tanh(0.5 * scores) + 0.5

    def softmax(self, scores: Tensor) -> Tensor:
        masses = self.xp.exp(scores - self.xp.amax(scores, axis=-1, keepdims=True))
        return masses / masses.sum(axis=-1, keepdims=True)


def new_table(random: np.random.Generator, *shape: int, spread: float) -> Array:
    return random.normal(0, spread, shape).astype(np.float32)


def new_linear(random: np.random.Generator, name: str, inputs: int, outputs: int, gain: float = 1.0) -> Weights:
    weight = new_table(random, outputs, inputs, spread=gain / np.sqrt(inputs))
    return {f"{name}.weight": weight, f"{name}.bias": np.zeros(outputs, np.float32)}
