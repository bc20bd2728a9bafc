"""The Multi-View Identity-Motion Learning module of ID-HOINet. Its two branches differ only in their queries."""

from dataclasses import dataclass

import numpy as np

from hoi_models.geometry import Array, singles
from hoi_models.layers import Network, Tensor, Weights, new_linear, new_table

IDENTITY_TOKENS, MOTION_QUERIES = 1, 8
MAX_VIEWS = 4
VIEW_COUNTS = {2: 0.5, 3: 0.3, 4: 0.2}  # how often training keeps that many
HEADS = 4


@dataclass(frozen=True)
class Branch:
    features: int
    steps: int
    queries: int
    outputs: int
    width: int = 64
    layers: int = 2

    def new_weights(self, random: np.random.Generator) -> Weights:
        width = self.width
        weights = new_linear(random, "project", self.features, width) | new_linear(
            random, "output", width, self.outputs
        )
        # Waves, so that neighbouring steps begin alike: a few clips could not teach that.
        waves = np.cos(np.pi * np.outer(np.arange(self.steps) + 0.5, np.arange(1, 5)) / self.steps)
        weights["time"] = singles(waves @ new_table(random, 4, width, spread=0.5))
        weights["view"] = new_table(random, MAX_VIEWS, width, spread=0.02)
        weights["queries"] = new_table(random, self.queries, width, spread=0.5)
        for layer in range(self.layers):
            weights |= new_linear(random, f"{layer}.attend", width, 3 * width)
            weights |= new_linear(random, f"{layer}.mix", width, width, gain=0.5)
            weights |= new_linear(random, f"{layer}.widen", width, 2 * width)
            weights |= new_linear(random, f"{layer}.narrow", 2 * width, width, gain=0.5)
        return weights

    def encode(self, network: Network, frames: Tensor) -> Tensor:
        """Eqs. 2 to 6: (clips, steps, views, features) to (clips, queries + steps * views, outputs), queries first."""
        weights, (clips, _, views, _) = network.weights, frames.shape
        tokens = network.linear("project", frames) + weights["time"][:, None] + weights["view"][:views]
        queries = network.xp.broadcast_to(weights["queries"], (clips, self.queries, self.width))
        tokens = network.xp.concatenate([queries, tokens.reshape(clips, -1, self.width)], axis=1)
        for layer in range(self.layers):
            tokens = tokens + network.dropout(network.linear(f"{layer}.mix", _attended(network, layer, tokens)))
            tokens = tokens + network.linear(f"{layer}.narrow", network.hidden(f"{layer}.widen", _normal(tokens)))
        return network.linear("output", _normal(tokens))


def _attended(network: Network, layer: int, tokens: Tensor) -> Tensor:
    parts = network.linear(f"{layer}.attend", _normal(tokens)).reshape(*tokens.shape[:2], 3, HEADS, -1)
    queries, keys, values = (parts[:, :, at].swapaxes(1, 2) for at in range(3))
    attention = network.softmax(queries @ keys.swapaxes(2, 3) / queries.shape[-1] ** 0.5)
    return (attention @ values).swapaxes(1, 2).reshape(tokens.shape)


def _normal(tokens: Tensor) -> Tensor:
    return tokens / ((tokens * tokens).mean(axis=-1, keepdims=True) + 1e-6) ** 0.5


def random_views(clips: list[Array], random: np.random.Generator) -> Array:
    """View randomisation: two to four of each clip's views, in any order. Clips with fewer repeat theirs."""
    count = min(random.choice(list(VIEW_COUNTS), p=list(VIEW_COUNTS.values())), max(clip.shape[1] for clip in clips))
    return np.stack([clip[:, np.resize(random.permutation(clip.shape[1]), count)] for clip in clips])
