"""Training MVIML's identity branch through the identity decoder (ID-HOINet eq. 7)."""

from collections.abc import Callable

import numpy as np
import torch

from hoi_models.captions.identity import IDENTITY_STEPS, identity_frames, weighted
from hoi_models.captions.model import IdentityModel
from hoi_models.captions.mviml import IDENTITY_TOKENS, Branch, random_views
from hoi_models.layers import Tensor, new_table
from hoi_models.learning.caption_lessons import Named
from hoi_models.learning.descent import descend, frozen, trainable
from hoi_models.learning.linear import main_directions
from hoi_models.wording import name_key

MAX_TRACKS = 2000
REDUCED, OUTPUTS = 64, 64
STEPS, BATCH, RATE, NOISE, DROPOUT = 200, 32, 5e-4, 0.5, 0.1
COSINE_SCALE = 8.0


def train_identity(
    named: list[Named], randomises_views: bool = True, pause: Callable[[], None] = lambda: None
) -> IdentityModel | None:
    """None with fewer than two people. The decoder knows only these people, so it is dropped after training."""
    named = named[-MAX_TRACKS:]
    people, labels = np.unique([name_key(one.name) for one in named], return_inverse=True)
    if len(people) < 2:
        return None
    rows = weighted(np.concatenate([view.portraits[:2] for one in named for view in one.views]))
    basis = main_directions(rows[:: 1 + len(rows) // 1000], REDUCED)
    inputs = {"portrait.centre": rows.mean(axis=0), "portrait.basis": basis / (rows @ basis.T).std(axis=0).mean()}
    random, branch = np.random.default_rng(0), Branch(REDUCED, IDENTITY_STEPS, IDENTITY_TOKENS, OUTPUTS)
    start = branch.new_weights(random)
    network = trainable(start | {"decoder": new_table(random, len(people), OUTPUTS, spread=1)}, DROPOUT, 0)
    clips = [np.stack([identity_frames(inputs, view.portraits) for view in one.views], axis=1) for one in named]

    def loss() -> Tensor:
        chosen = random.integers(len(clips), size=BATCH)
        frames = random_views([clips[at] for at in chosen], random) if randomises_views else np.stack(clips)[chosen]
        features = branch.encode(network, torch.tensor(frames + random.normal(0, NOISE, frames.shape)).float())[:, 0]
        cosines = torch.cosine_similarity(features[:, None], network.weights["decoder"], dim=-1)
        return torch.nn.functional.cross_entropy(COSINE_SCALE * cosines, torch.tensor(labels[chosen]))

    descend([{"params": list(network.weights.values()), "lr": RATE, "weight_decay": 1e-4}], loss, STEPS, pause)
    return IdentityModel(branch, inputs | frozen((name, network.weights[name]) for name in start))
