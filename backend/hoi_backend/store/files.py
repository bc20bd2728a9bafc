"""Safetensors files in HOI_HOME, or at the fsspec URL in HOI_STORAGE."""

import uuid
from contextlib import suppress

import fsspec

from hoi_backend.settings import Settings

SUFFIX = ".safetensors"


class Files:
    def __init__(self, settings: Settings) -> None:
        self._system, self._root = fsspec.url_to_fs(settings.storage or str(settings.private_home()))

    def read(self, name: str) -> bytes:
        return self._system.cat_file(self._path(name))

    def exists(self, name: str) -> bool:
        return self._system.exists(self._path(name))

    def write(self, name: str, content: bytes) -> None:
        """A reader sees the whole file or none."""
        path = self._path(name)
        self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
        self._system.pipe_file(partial := f"{path}.{uuid.uuid4().hex}.partial", content)
        self._system.mv(partial, path)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._system.rm_file(self._path(name))

    def under(self, folder: str) -> list[str]:
        paths = self._system.find(f"{self._root}/{folder}")
        return [path.removeprefix(f"{self._root}/").removesuffix(SUFFIX) for path in paths if path.endswith(SUFFIX)]

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}{SUFFIX}"
