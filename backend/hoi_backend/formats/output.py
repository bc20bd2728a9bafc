"""Output that appears whole or not at all, and never replaces what is there."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from hoi_models.errors import HoiError


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields where to write. Files of an earlier export would pass for part of this one, so it must be empty."""
    if folder.exists() and any(folder.iterdir()):
        raise HoiError(f"{folder} is not empty; choose a new folder", "output_exists")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as draft:
        yield Path(draft)
        for path in list(Path(draft).iterdir()):
            path.rename(folder / path.name)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    if path.exists():
        raise HoiError(f"{path} exists; choose another name", "output_exists")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as draft:
        yield Path(draft) / path.name
        (Path(draft) / path.name).replace(path)


def text_file(path: Path) -> TextIO:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    path.parent.mkdir(exist_ok=True)
    return path.open("w", encoding="utf-8", errors="replace", newline="")
