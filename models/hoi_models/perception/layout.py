"""DINOv2 on a small copy of the whole picture: where arms and things are, which tells verbs apart. It also
describes portraits.
"""

import cv2
import numpy as np
import torch
from transformers import AutoModel

from hoi_models.geometry import Array, unit
from hoi_models.perception.detector import IMAGENET_DEVIATION, IMAGENET_MEAN
from hoi_models.perception.portraits import Cutout
from hoi_models.perception.runtime import Runtime, load_pretrained

PATCHES = 144
TEXTURE_LAYER = 4  # early layers see cloth and hair; late ones mostly see "a person"
PORTRAIT_BANDS = (3, 8)  # the rows of patches at which the torso and the legs begin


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

    @torch.inference_mode()
    def describe(self, cutouts: list[Cutout]) -> Array:
        """Portraits: for each, its colours, its texture in three bands, and its class token, each of unit length."""
        pixels = self._runtime.pixels([cutout.picture for cutout in cutouts], IMAGENET_MEAN, IMAGENET_DEVIATION)
        output = self._model(pixel_values=pixels, output_hidden_states=True)
        masks = torch.from_numpy(np.stack([cutout.mask for cutout in cutouts])).to(pixels.device)
        masks = torch.nn.functional.avg_pool2d(masks, self._model.config.patch_size)[..., None]
        early = output.hidden_states[TEXTURE_LAYER][:, -masks[0].numel() :].float()
        early = torch.nn.functional.layer_norm(early, early.shape[-1:]).unflatten(1, masks.shape[1:3]) * masks
        bands = zip(early.tensor_split(PORTRAIT_BANDS, dim=1), masks.tensor_split(PORTRAIT_BANDS, dim=1), strict=True)
        texture = torch.cat([band.sum((1, 2)) / (mask.sum((1, 2)) + 1) for band, mask in bands], dim=1)
        parts = [cutout.colours for cutout in cutouts], texture.cpu(), output.last_hidden_state[:, 0].float().cpu()
        return np.hstack([unit(np.asarray(part)) for part in parts], dtype=np.float16)
