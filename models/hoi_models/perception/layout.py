"""DINOv2 on a small copy of the whole picture: where arms and things are, which tells verbs apart."""

import cv2
import numpy as np
import torch
from transformers import AutoModel

from hoi_models.geometry import Array
from hoi_models.perception.detector import IMAGENET_DEVIATION, IMAGENET_MEAN
from hoi_models.perception.runtime import Runtime, load_pretrained

PATCHES = 144


class LayoutEncoder:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self._runtime, self._model = runtime, runtime.place(load_pretrained(AutoModel, name))

    @torch.inference_mode()
    def embed(self, images: list[Array]) -> Array:
        """For each picture, the class token and then the mean token of each quarter."""
        height, width = images[0].shape[:2]
        across, down = (max(2, round(np.sqrt(PATCHES * aspect))) for aspect in (width / height, height / width))
        patch = self._model.config.patch_size
        small = [cv2.resize(image, (across * patch, down * patch), interpolation=cv2.INTER_AREA) for image in images]
        pixels = self._runtime.pixels(small, IMAGENET_MEAN, IMAGENET_DEVIATION)
        tokens = self._model(pixel_values=pixels).last_hidden_state.float()
        grid = tokens[:, -across * down :].transpose(1, 2).unflatten(2, (down, across))
        quarters = torch.nn.functional.adaptive_avg_pool2d(grid, 2).flatten(1)
        return torch.cat([tokens[:, 0], quarters], dim=1).half().cpu().numpy()
