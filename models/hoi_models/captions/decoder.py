"""The Identity-Agnostic Caption Decoder (ID-HOINet eq. 8): FLAN-T5's decoder, attending to the motion features."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoTokenizer, T5ForConditionalGeneration
from transformers.modeling_outputs import BaseModelOutput

from hoi_models.captions.frames import frame_blocks
from hoi_models.captions.model import DECODER, CaptionModel, stacked
from hoi_models.context import Context
from hoi_models.errands import Clip
from hoi_models.layers import Network
from hoi_models.perception.runtime import load_pretrained

BEAMS = 3
CLIPS_AT_ONCE = 32
MEMORY_SCALE = 0.15  # the spread of T5's own encoder's output


class Decoder:
    """Its vocabulary is cut down to `tokens`, which makes a step cheaper and keeps it to the team's words."""

    def __init__(self, base: str, device: str) -> None:
        self.tokenizer, self.device = load_pretrained(AutoTokenizer, base), device
        self.t5 = load_pretrained(T5ForConditionalGeneration, base).requires_grad_(False)
        self.t5.encoder.block = torch.nn.ModuleList()  # the motion features stand in for its output
        self.tokens: tuple[int, ...] = ()

    def keep(self, tokens: tuple[int, ...]) -> None:
        """`tokens` is sorted, so padding and the end of a sentence keep their ids."""
        self.tokens, t5, rows = tokens, self.t5, list(tokens)
        t5.shared = t5.decoder.embed_tokens = torch.nn.Embedding.from_pretrained(t5.decoder.embed_tokens.weight[rows])
        t5.lm_head.weight = torch.nn.Parameter(t5.lm_head.weight[rows], requires_grad=False)
        t5.config.vocab_size = len(tokens)
        t5.to(self.device)

    def loss(self, motion: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return self.t5(encoder_outputs=(MEMORY_SCALE * motion,), labels=labels, use_cache=False).loss

    def sentences(self, motion: torch.Tensor, longest: int) -> list[list[str]]:
        ids = self.t5.generate(
            encoder_outputs=BaseModelOutput(last_hidden_state=MEMORY_SCALE * motion),
            max_new_tokens=longest,
            num_beams=BEAMS,
            num_return_sequences=BEAMS,
        )
        texts = self.tokenizer.batch_decode(np.array(self.tokens)[ids.cpu().numpy()].tolist(), skip_special_tokens=True)
        return [texts[first : first + BEAMS] for first in range(0, len(texts), BEAMS)]


class Captioner:
    def __init__(self, model: CaptionModel, device: str) -> None:
        self._model, self._decoder = model, Decoder(model.settings.base, device)
        self._decoder.keep(model.settings.tokens)
        tuned = {name.removeprefix(DECODER): table for name, table in model.weights.items() if name.startswith(DECODER)}
        self._decoder.t5.load_state_dict({name: torch.tensor(table) for name, table in tuned.items()}, strict=False)
        self._decoder.t5.eval()

    @torch.inference_mode()
    def tell(self, context: Context, clips: Sequence[Clip]) -> list[list[str]]:
        """Eq. 11, from one view."""
        settings, weights, told = self._model.settings, self._model.weights, []
        for first in range(0, len(clips), CLIPS_AT_ONCE):
            blocks = [frame_blocks(context, clip) for clip in clips[first : first + CLIPS_AT_ONCE]]
            frames = np.stack([stacked(own, settings.blocks, weights) for own in blocks])[:, :, None]
            motion = torch.tensor(settings.branch.encode(Network(weights), frames), device=self._decoder.device)
            told += self._decoder.sentences(motion.float(), settings.longest)
        return told
