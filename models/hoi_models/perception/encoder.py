"""SigLIP: pictures and phrases in one space."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from hoi_models.geometry import Array, centres, sizes, unit
from hoi_models.perception.runtime import Runtime, load_pretrained

HALF = (0.5, 0.5, 0.5)
TEXT_LENGTH = 64  # SigLIP pools the last position, so texts are padded to the length it was trained on.


class Encoder:
    def __init__(self, name: str, runtime: Runtime, crop_size: int) -> None:
        self._runtime, self._crop_size = runtime, crop_size
        self._vision = runtime.place(load_pretrained(AutoModel, name).vision_model, "encoder")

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
        pixels = self._runtime.pixels(crops, HALF, HALF)
        return unit(
            self._vision(pixel_values=pixels, interpolate_pos_encoding=True).pooler_output.float().cpu().numpy()
        )


class TextEncoder:
    """Apart from the image tower: phrases are cached, so most runs never load it."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self._tokenizer, self._device = load_pretrained(AutoTokenizer, name), runtime.device
        tower = load_pretrained(AutoModel, name).text_model
        # Converting the whole table of words would cost a gigabyte; as it is, only the rows in use are read.
        self._words = tower.embeddings.token_embedding
        tower.embeddings.token_embedding = torch.nn.Identity()
        self._tower = runtime.place(tower)

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> Array:
        lowered = [text.lower() for text in texts]
        tokens = self._tokenizer(
            lowered, padding="max_length", max_length=TEXT_LENGTH, truncation=True, return_tensors="pt"
        )
        words = self._words(tokens.input_ids).to(self._device, self._tower.head.weight.dtype)
        states = self._tower.encoder(inputs_embeds=self._tower.embeddings(inputs_embeds=words)).last_hidden_state
        return unit(self._tower.head(self._tower.final_layer_norm(states)[:, -1]).float().cpu().numpy())
