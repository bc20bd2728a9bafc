"""The shortcuts that make perception fast leave its answers as they were."""

import copy

import numpy as np
import pytest
import torch
from timm.models.resnet import Bottleneck

from hoi_models.perception.int8 import quantise
from hoi_models.perception.runtime import Runtime
from hoi_models.perception.stillness import Stillness

needs_vnni = pytest.mark.skipif(not torch.cpu._is_vnni_supported(), reason="needs a processor with VNNI")


def errors_in_bytes(model, values):
    """Of each row, as a share of its length."""
    quantised = copy.deepcopy(model.eval().requires_grad_(False))
    quantise(quantised)
    wanted = model(values).flatten(1)
    return (quantised(values.clone()).flatten(1) - wanted).norm(dim=1) / wanted.norm(dim=1)


@needs_vnni
def test_a_huge_token_or_an_empty_one_costs_the_others_nothing():
    torch.manual_seed(0)
    tokens = torch.randn(4, 64) * torch.tensor([[1000.0], [1], [0.01], [0]])
    errors = errors_in_bytes(torch.nn.Sequential(torch.nn.Linear(64, 96)), tokens)
    assert 0 < errors.max() < 0.02


@needs_vnni
@pytest.mark.parametrize("brightness", [0.01, 50.0])
def test_resnet_blocks_agree_at_any_scale(brightness):
    torch.manual_seed(0)
    plain = {"norm_layer": torch.nn.Identity}
    shortcut = torch.nn.Sequential(torch.nn.Conv2d(16, 32, 1, 2), torch.nn.Identity())
    blocks = torch.nn.Sequential(Bottleneck(16, 8, 2, shortcut, **plain), Bottleneck(32, 8, **plain))
    pictures = (brightness * torch.rand(1, 16, 13, 21)).contiguous(memory_format=torch.channels_last)
    assert 0 < errors_in_bytes(blocks, pictures).max() < 0.02


def test_the_pool_leaves_training_its_threads():
    threads = torch.get_num_threads()
    with Runtime(torch.device("cpu"), torch.float32).new_pool() as pool:
        assert set(pool.map(lambda _: torch.get_num_threads(), range(20))) == {1}
    assert torch.get_num_threads() == threads


def test_noise_is_still_but_a_small_thing_or_a_slow_fade_is_new():
    random, room, stillness = np.random.default_rng(0), np.full((432, 768, 3), 120, np.uint8), Stillness()
    noisy = [room + random.integers(12, size=room.shape, dtype=np.uint8) for _ in range(4)]
    noisy[3][200:206, 300:306] = 180
    assert list(map(stillness.is_new, noisy)) == [True, False, False, True]
    stillness.is_new(room)
    assert [stillness.is_new(room + step) for step in (3, 6, 9)] == [False, False, True]
