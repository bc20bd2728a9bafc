"""Training MVIML's motion branch and the caption decoder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from hoi_models.captions.decoder import Decoder
from hoi_models.captions.frames import EMBEDDED, STEPS, frame_blocks
from hoi_models.captions.model import DECODER, CaptionModel, CaptionSettings, Grain, stacked
from hoi_models.captions.mviml import MOTION_QUERIES, Branch, random_views
from hoi_models.captions.rewriting import mentions
from hoi_models.geometry import Array
from hoi_models.layers import Tensor, Weights, new_linear
from hoi_models.learning.caption_lessons import Told
from hoi_models.learning.descent import descend, frozen, trainable
from hoi_models.learning.linear import fit_ridge, main_directions, spreads

MAX_TOKENS = 64
MAX_CAPTIONS = 4000
REDUCED = 32
DROPOUT, NOISE, BLOCK_DROPOUT = 0.1, 0.3, 0.15
WORD_STEPS, WORD_RATE = 300, 1e-3


@dataclass(frozen=True)
class Recipe:
    """The paper's optimisers, weight decay and warm-up. Its rates are for 1,700 clips; see PAPER."""

    epochs: int = 20
    steps: tuple[int, int] = (120, 800)  # at least and at most
    batch: int = 16
    rate: float = 1e-3
    decoder_rate: float = 2e-3
    vocabulary_rate: float = 3e-2
    whole_decoder: bool = False  # else only its attention to the motion features, which is a quarter of the weights
    word_steps: int = WORD_STEPS
    layers: int = 2
    random_views: bool = True
    seed: int = 0


PAPER = Recipe(
    epochs=50,
    steps=(1, 10**6),
    batch=32,
    rate=5e-5,
    decoder_rate=1e-5,
    vocabulary_rate=1e-5,
    whole_decoder=True,
    word_steps=0,
)


def train_captions(
    told: list[Told],
    grain: Grain,
    base: str,
    device: str,
    recipe: Recipe | None = None,
    pause: Callable[[], None] = lambda: None,
) -> CaptionModel | None:
    """None when the decoder can spell none of the sentences."""
    recipe, decoder = recipe or Recipe(), Decoder(base, device)
    spelled = [(one, decoder.tokenizer(one.sentence).input_ids) for one in told[-MAX_CAPTIONS:]]
    spelled = [
        (one, ids) for one, ids in spelled if decoder.tokenizer.unk_token_id not in ids and len(ids) <= MAX_TOKENS
    ]
    if not spelled:
        return None
    tokens = tuple(sorted({decoder.tokenizer.pad_token_id, *(token for _, ids in spelled for token in ids)}))
    decoder.keep(tokens)
    sentences = [torch.tensor(np.searchsorted(tokens, ids), device=device) for _, ids in spelled]
    present = np.array([np.isin(tokens, ids) for _, ids in spelled], np.float32)
    random, (inputs, clips) = np.random.default_rng(recipe.seed), _clips([one for one, _ in spelled], present)
    names = tuple(name.removesuffix(".basis") for name in inputs if name.endswith(".basis"))
    widths = [len(inputs[f"{name}.basis"]) for name in names]
    spread = NOISE * np.concatenate([sides[0][:, 0] for sides in clips]).std(axis=0)
    branch = Branch(sum(widths), STEPS, MOTION_QUERIES, decoder.t5.config.d_model, layers=recipe.layers)
    start = branch.new_weights(random)
    network = trainable(
        start | new_linear(random, "words", branch.outputs, len(tokens), 0.1), DROPOUT, recipe.seed, device
    )

    def motion_and_word_loss(rows: Array) -> tuple[Tensor, Tensor]:
        chosen = [clips[row][random.integers(len(clips[row]))] for row in rows]
        frames = random_views(chosen, random) if recipe.random_views else np.stack(chosen)
        kept = np.repeat(random.random((len(rows), len(widths))) > BLOCK_DROPOUT * (len(widths) > 1), widths, axis=1)
        noise = spread * (random.normal(size=frames.shape) + random.normal(size=frames[:, :1, :1].shape))
        motion = branch.encode(network, torch.tensor((frames + noise) * kept[:, None, None], device=device).float())
        guessed, truth = network.linear("words", motion.mean(dim=1)), torch.tensor(present[rows], device=device)
        return motion, torch.nn.functional.binary_cross_entropy_with_logits(guessed, truth, reduction="sum") / len(rows)

    def loss() -> Tensor:
        rows = random.integers(len(clips), size=recipe.batch)
        motion, word_loss = motion_and_word_loss(rows)
        labels = torch.nn.utils.rnn.pad_sequence([sentences[row] for row in rows], batch_first=True, padding_value=-100)
        return decoder.loss(motion, labels) + 0.1 * bool(recipe.word_steps) * word_loss

    # The branch first learns which words a clip has, which costs a twentieth as much as learning through the decoder.
    own = {"params": list(network.weights.values()), "weight_decay": 1e-4}
    warm_up = recipe.word_steps and max(recipe.word_steps, len(clips))
    descend(
        [own | {"lr": WORD_RATE}], lambda: motion_and_word_loss(random.integers(len(clips), size=32))[1], warm_up, pause
    )
    tables = dict(decoder.t5.named_parameters(remove_duplicate=False))
    blocks = {
        n: t for n, t in tables.items() if n.startswith("decoder.block") and (recipe.whole_decoder or ".layer.1." in n)
    }
    small = {name: table for name, table in tables.items() if name in ("lm_head.weight", "decoder.embed_tokens.weight")}
    groups = [own | {"lr": recipe.rate}]
    for part, rate in ((blocks, recipe.decoder_rate), (small, recipe.vocabulary_rate)):
        groups.append(own | {"params": [table.requires_grad_() for table in part.values()], "lr": rate})
    steps = int(np.clip(recipe.epochs * len(clips) // recipe.batch, *recipe.steps))
    descend(groups, loss, steps, pause, decays=bool(recipe.word_steps))
    weights = inputs | frozen((name, network.weights[name]) for name in start)
    weights |= {DECODER + name: table.astype(np.float16) for name, table in frozen((blocks | small).items()).items()}
    return CaptionModel(CaptionSettings(branch, names, base, tokens, max(map(len, sentences)) + 4, grain), weights)


def _clips(told: list[Told], words: Array) -> tuple[Weights, list[list[Array]]]:
    """How to reduce each block; and each clip's (steps, views, features), also mirrored if no side is named."""
    seen = [
        [
            [frame_blocks(*view, mirrored) for view in one.views]
            for mirrored in (False, True)[: 2 - mentions(one.sentence, ("left", "right"))]
        ]
        for one in told
    ]
    every = [blocks for sides in seen for views in sides for blocks in views]
    names, inputs = tuple(sorted({name for blocks in every for name in blocks})), Weights()
    for name in names:
        own = [blocks[name] for blocks in every if name in blocks]
        rows = np.concatenate(own)[:: 1 + len(own) // 100]
        if name in EMBEDDED:
            basis = main_directions(rows, REDUCED)
            basis /= np.sqrt(spreads(rows @ basis.T) * spreads(rows @ basis.T).mean())[:, None]
        else:
            basis = np.diag(1 / spreads(rows))
        inputs |= {f"{name}.centre": rows.mean(axis=0), f"{name}.basis": basis.astype(np.float32)}
    # With a hundred clips the network would learn noise, so each block is as loud as a linear fit finds it useful.
    worth = {
        name: _explained(np.array([stacked(sides[0][0], (name,), inputs) for sides in seen]), words) for name in names
    }
    for name in names:
        inputs[f"{name}.basis"] *= np.float32((worth[name] / max(worth.values())) ** 2)
    return inputs, [[np.stack([stacked(b, names, inputs) for b in views], axis=1) for views in sides] for sides in seen]


def _explained(clips: Array, words: Array) -> float:
    """The share of the words' variance that ridge regression explains in unseen clips; never quite nothing."""
    pooled, folds = (
        clips.reshape(len(clips), 4, -1, clips.shape[-1]).mean(axis=2).reshape(len(clips), -1),
        np.arange(len(clips)) * 4 // len(clips),
    )
    centred, left = words - words.mean(axis=0), 0.0
    for fold in np.unique(folds) if len(clips) > 1 else ():
        rest = folds != fold
        head = fit_ridge(pooled[rest], centred[rest], np.ones(rest.sum()), np.ones(pooled.shape[1]), penalty=1.0)
        left += np.square(head(pooled[~rest]) - centred[~rest]).sum()
    return max(1 - left / max(np.square(centred).sum(), 1e-6), 0.01)
