"""Where and at what precision the backbones run."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
import transformers

from hoi_models.errors import ModelError
from hoi_models.geometry import Array
from hoi_models.perception.int8 import quantise
from hoi_models.perception.settings import PerceptionSettings

MAX_LANES = 8  # more would only wait for the thread that tracks


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    in_bytes: bool = False

    @classmethod
    def choose(cls, settings: PerceptionSettings, may_quantise: bool = False) -> "Runtime":
        automatic = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            device = torch.device(automatic if settings.device == "auto" else settings.device)
            torch.empty(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise ModelError(f"cannot use the device {settings.device!r} (HOI_DEVICE): {error}") from error
        if settings.full_precision:
            return cls(device, torch.float32)
        if device.type == "cuda":
            return cls(device, torch.float16)
        # Without these instructions, bytes overflow and bfloat16 is slower than float32.
        if may_quantise and torch.cpu._is_vnni_supported():
            return cls(device, torch.float32, in_bytes=True)
        return cls(device, torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32)

    @property
    def windows_per_batch(self) -> int:
        """Large batches fill a GPU; on a CPU they only overflow the cache."""
        return 16 if self.device.type == "cuda" else 1

    @property
    def lanes(self) -> int:
        """How many batches run at once. A core for each is faster than several that wait for one another."""
        return 2 if self.device.type == "cuda" else min(torch.get_num_threads(), MAX_LANES)

    def new_pool(self) -> ThreadPoolExecutor:
        threads, lanes, ready = torch.get_num_threads(), self.lanes, threading.Barrier(self.lanes)

        def alone() -> None:
            torch.get_num_threads()  # a thread's first use of torch would undo the next line
            torch.set_num_threads(1)
            ready.wait()

        pool = ThreadPoolExecutor(lanes)
        wait([pool.submit(alone) for _ in range(lanes)])
        torch.set_num_threads(threads)  # for training, and for threads that start later
        return pool

    def place(self, module: torch.nn.Module, bulk: str = "") -> Any:
        """`bulk` names the part that has nearly all of the arithmetic, and so is worth quantising."""
        module.eval().requires_grad_(False).to(self.device, self.dtype)
        if self.in_bytes:
            quantise(module.get_submodule(bulk))
        return module

    def pixels(self, images: list[Array], mean: tuple[float, ...], deviation: tuple[float, ...]) -> torch.Tensor:
        batch = torch.from_numpy(np.stack(images)).to(self.device).float()
        batch = batch.sub_(batch.new_tensor(mean) * 255).div_(batch.new_tensor(deviation) * 255)
        return batch.to(self.dtype).permute(0, 3, 1, 2)


def load_pretrained(loader: Any, name: str) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    huggingface_hub.utils.enable_progress_bars()  # those of downloads, which show only in a terminal
    try:
        if not Path(name).is_dir() and not huggingface_hub.try_to_load_from_cache(name, "config.json"):
            print(f"Downloading {name}", file=sys.stderr)
        return loader.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load the model {name!r}; give a hub name or a folder: {error}") from error
