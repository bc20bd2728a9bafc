"""8-bit layers on oneDNN's kernels, which a processor with VNNI runs twice as fast as bfloat16.

Each input is scaled as it comes. Scales fixed beforehand clipped the detector's activations and cost it boxes.
"""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from timm.models.resnet import Bottleneck
from torch import Tensor, nn

ZERO = 128  # the byte that stands for 0 in a token
AS_FLOATS = (1.0, 0, torch.float32)  # an output's step, zero and type


def quantise(model: nn.Module) -> None:
    """In place, for a float32 model that is given one picture at a time."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, _Linear(child))
            elif type(child) is Bottleneck:
                setattr(parent, name, _Bottleneck(child))
            elif type(child).__name__ == "GELUTanh":  # a third of the time, and they differ by less than one step
                setattr(parent, name, nn.GELU())


def _as_bytes(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """And each output's step and zero."""
    rows = weight.flatten(1)
    steps = _steps(rows)
    levels = (rows / steps).round_().to(torch.int8).reshape(weight.shape)
    return levels, steps[:, 0], torch.zeros(len(rows), dtype=torch.long)


def _steps(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp_(min=1e-12).div_(127)


class _Linear(nn.Module):
    """Each token has a step of its own, since a few hold values far larger than the rest."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        levels, *scaling = _as_bytes(layer.weight)
        self._weights = torch.ops.onednn.qlinear_prepack(levels, None), *scaling
        self._bias = torch.zeros(len(levels)) if layer.bias is None else layer.bias

    def forward(self, values: Tensor) -> Tensor:
        steps = _steps(values)
        # NumPy casts to bytes seven times faster than torch does.
        levels = torch.from_numpy((values * steps.reciprocal()).add_(ZERO + 0.5).numpy().astype(np.uint8))
        sums = torch.ops.onednn.qlinear_pointwise(levels, 1.0, ZERO, *self._weights, None, *AS_FLOATS, "none", [], "")
        return torch.addcmul(self._bias, sums, steps, out=sums)


class _Convolution:
    def __init__(self, layer: nn.Conv2d) -> None:
        self._levels, *self._scaling = _as_bytes(layer.weight)
        self._bias, self._window = layer.bias, (layer.stride, layer.padding, layer.dilation, layer.groups)
        self._packed = lru_cache(maxsize=2)(self._pack)

    def _pack(self, shape: torch.Size) -> Tensor:
        """The kernel's layout depends on the picture's shape, and one that does not fit is redone on every call."""
        return torch.ops.onednn.qconv_prepack(self._levels, self._scaling[0], 1.0, 0, *self._window, list(shape))

    def __call__(self, levels: Tensor, step: float, then: str = "none") -> Tensor:
        weights = self._packed(levels.shape), *self._scaling, self._bias, *self._window
        return torch.ops.onednn.qconv2d_pointwise(levels, step, 0, *weights, *AS_FLOATS, then, [], "")


class _Bottleneck(nn.Module):
    """A ResNet's block, whose batch norms are already folded into its convolutions."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self._narrow, self._mix, self._widen = map(_Convolution, (block.conv1, block.conv2, block.conv3))
        self._shortcut = block.downsample and _Convolution(block.downsample[0])

    def forward(self, values: Tensor) -> Tensor:
        given = _unsigned(values)
        inner = self._mix(*_unsigned(self._narrow(*given, "relu")), "relu")
        return self._widen(*_unsigned(inner)).add_(self._shortcut(*given) if self._shortcut else values).relu_()


def _unsigned(values: Tensor) -> tuple[Tensor, float]:
    """A feature map that a ReLU made, as bytes; and their step."""
    cells, step = values.permute(0, 2, 3, 1), max(float(values.amax()), 1e-6) / 255
    levels = cv2.convertScaleAbs(cells.flatten(0, 2).numpy(), alpha=1 / step)  # in one pass, where torch takes three
    return torch.from_numpy(levels).view(cells.shape).permute(0, 3, 1, 2), step
