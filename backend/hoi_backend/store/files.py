"""Safetensors files in HOI_HOME, or at the fsspec URL in HOI_STORAGE."""

import uuid
from collections.abc import Iterator
from contextlib import suppress

import fsspec

from hoi_backend.errors import SettingsError
from hoi_backend.settings import Settings

SUFFIX = ".safetensors"
TIME_KEYS = ("mtime", "LastModified", "last_modified", "created")  # each file system has its own


class Files:
    def __init__(self, settings: Settings) -> None:
        try:  # other machines write here too, so no listing is remembered
            self._system, self._root = fsspec.url_to_fs(
                settings.storage or str(settings.private_home()), use_listings_cache=False
            )
        except (ImportError, ValueError) as error:
            raise SettingsError(f"cannot use HOI_STORAGE: {error}") from error

    def read(self, name: str) -> bytes:
        return self._system.cat_file(self._path(name))

    def exists(self, name: str) -> bool:
        return self._system.exists(self._path(name))

    def write(self, name: str, content: bytes) -> None:
        """A reader sees the whole file or none."""
        path = self._path(name)
        self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
        partial = f"{path}.{uuid.uuid4().hex}.partial"
        try:
            self._system.pipe_file(partial, content)
            self._system.mv(partial, path)
        except OSError:
            self._discard(partial)
            raise

    def remove(self, name: str) -> None:
        self._discard(self._path(name))

    def under(self, folder: str) -> list[str]:
        paths = self._system.find(f"{self._root}/{folder}")
        return [path.removeprefix(f"{self._root}/").removesuffix(SUFFIX) for path in paths if path.endswith(SUFFIX)]

    def size(self, prefix: str) -> int:
        return sum(size for _, size in self._oldest_first(prefix))

    def trim(self, prefix: str, max_bytes: float) -> None:
        """Of the files whose names begin so, remove the oldest until the rest fit."""
        files = list(self._oldest_first(prefix))
        excess = sum(size for _, size in files) - max_bytes
        for path, size in files:
            if excess <= 0:
                return
            self._discard(path)
            excess -= size

    def _oldest_first(self, prefix: str) -> Iterator[tuple[str, int]]:
        """With what a killed writer left."""
        start = f"{self._root}/{prefix}"
        found = self._system.find(start.rpartition("/")[0], detail=True).items()
        ours = [(path, info) for path, info in found if path.startswith(start) and SUFFIX in path[len(start) :]]
        for path, info in sorted(ours, key=lambda file: next((file[1][key] for key in TIME_KEYS if key in file[1]), 0)):
            yield path, info["size"]

    def _discard(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._system.rm_file(path)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}{SUFFIX}"
