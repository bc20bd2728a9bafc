"""Evidence and embedded words as safetensors, in a folder or at an fsspec URL."""

import hashlib
import json
import uuid
from collections.abc import Callable
from typing import TypeVar

import fsspec
import safetensors.numpy
from safetensors import SafetensorError

from hoi_backend.settings import Settings
from hoi_models.evidence import EVIDENCE_FORMAT, Evidence
from hoi_models.geometry import Array
from hoi_models.lexicon import Prompts

T = TypeVar("T")


class Cache:
    def __init__(self, settings: Settings) -> None:
        self._files, self._root = fsspec.url_to_fs(settings.storage or str(settings.private_home() / "cache"))
        self._evidence_folder = f"evidence-{EVIDENCE_FORMAT}/{settings.fingerprint}"
        self._encoder = (settings.encoder, settings.full_precision)

    def evidence(self, video_hash: str) -> Evidence | None:
        return self._read(f"{self._evidence_folder}/{video_hash}", Evidence.from_bytes)

    def put_evidence(self, video_hash: str, evidence: Evidence) -> None:
        self._write(f"{self._evidence_folder}/{video_hash}", evidence.to_bytes())

    def words(self, prompts: Prompts) -> dict[str, Array] | None:
        return self._read(self._words_name(prompts), safetensors.numpy.load)

    def put_words(self, prompts: Prompts, tables: dict[str, Array]) -> None:
        self._write(self._words_name(prompts), safetensors.numpy.save(tables))

    def _words_name(self, prompts: Prompts) -> str:
        return f"words-1/{hashlib.sha256(json.dumps([self._encoder, prompts]).encode()).hexdigest()}"

    def _read(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """A damaged entry is a miss: it can be made again."""
        try:
            return parse(self._files.cat_file(f"{self._root}/{name}.safetensors"))
        except (FileNotFoundError, SafetensorError):
            return None

    def _write(self, name: str, content: bytes) -> None:
        write_atomically(self._files, f"{self._root}/{name}.safetensors", content)


def write_atomically(files: fsspec.AbstractFileSystem, path: str, content: bytes) -> None:
    files.makedirs(path.rpartition("/")[0], exist_ok=True)
    partial = f"{path}.{uuid.uuid4().hex}.partial"
    files.pipe_file(partial, content)
    files.mv(partial, path)
