"""SigLIP: pictures and phrases in one space."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from hoi_models.geometry import Array, centres, sizes, unit
from hoi_models.perception.runtime import Runtime, load_pretrained

HALF = (0.5, 0.5, 0.5)
TEXT_LENGTH = 64  # SigLIP pools the last position, so texts are padded to the length it was trained on.
BATCH = 64


class Encoder:
    def __init__(self, name: str, runtime: Runtime, crop_size: int) -> None:
        self._name, self._runtime, self._crop_size = name, runtime, crop_size
        self._model = load_pretrained(AutoModel, name)
        self._vision = runtime.place(self._model.vision_model)
        self.dimensions: int = self._model.config.vision_config.hidden_size

    def crop(self, image: Array, box: Array, margin: float = 1.1) -> Array:
        """A nearly square view of the box, so that long things keep most of their shape."""
        size = np.maximum(sizes(box), max(0.7 * sizes(box).max(), 16)) * margin
        limit = np.array(image.shape[1::-1])
        size = np.minimum(size, limit)
        x, y = np.clip(centres(box) - size / 2, 0, limit - size).astype(int)
        view = image[y : y + max(1, int(size[1])), x : x + max(1, int(size[0]))]
        method = cv2.INTER_AREA if size.min() > self._crop_size else cv2.INTER_CUBIC
        return cv2.resize(view, (self._crop_size, self._crop_size), interpolation=method)

    @torch.inference_mode()
    def embed_crops(self, crops: list[Array]) -> Array:
        parts = [np.zeros((0, self.dimensions), np.float32)]
        for first in range(0, len(crops), BATCH):
            pixels = self._runtime.pixels(crops[first : first + BATCH], HALF, HALF)
            parts.append(
                self._vision(pixel_values=pixels, interpolate_pos_encoding=True).pooler_output.float().cpu().numpy()
            )
        return unit(np.concatenate(parts))

    def embed_texts(self, texts: Sequence[str]) -> Array:
        tokenizer, tower = self._text
        lowered = [text.lower() for text in texts]
        tokens = tokenizer(lowered, padding="max_length", max_length=TEXT_LENGTH, truncation=True, return_tensors="pt")
        return unit(tower(input_ids=tokens.input_ids.to(self._runtime.device)).pooler_output.float().cpu().numpy())

    @cached_property
    def _text(self) -> tuple[Any, Any]:
        """Loaded on first use: phrases are cached, so most runs never need it."""
        return load_pretrained(AutoTokenizer, self._name), self._runtime.place(self._model.text_model)
