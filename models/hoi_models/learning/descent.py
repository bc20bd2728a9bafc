"""Gradient descent on the weights of a `Network`. Only training imports torch."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch

from hoi_models.layers import Network, Tensor, Weights

WARM_UP_SHARE = 0.1
STEPS_BETWEEN_PAUSES = 10


def trainable(weights: Weights, dropout: float, seed: int, device: str = "cpu") -> Network:
    torch.manual_seed(seed)
    tensors = {name: torch.tensor(values, device=device, requires_grad=True) for name, values in weights.items()}
    return Network(tensors, torch, partial(torch.nn.functional.dropout, p=dropout))


def frozen(tensors: Iterable[tuple[str, Tensor]]) -> Weights:
    return {name: values.detach().float().cpu().numpy().copy() for name, values in tensors}


def descend(
    groups: list[dict[str, Any]],
    loss: Callable[[], Tensor],
    steps: int,
    pause: Callable[[], None],
    decays: bool = True,
) -> None:
    """AdamW. The rates warm up and then fall to zero or, without `decays`, stay."""
    optimiser, warm = torch.optim.AdamW(groups, fused=True), max(1.0, WARM_UP_SHARE * steps)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm, (steps - step) / max(steps - warm, 1) if decays else 1, 1)
    )
    for step in range(steps):
        if step % STEPS_BETWEEN_PAUSES == 0:
            pause()
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
