"""Evidence and embedded words. All of `cache/` can be made again; reviewed videos' evidence is also kept outside it."""

import hashlib
import json
from collections.abc import Callable, Collection
from typing import TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from hoi_backend.errors import is_disk_full
from hoi_backend.settings import Settings
from hoi_backend.store.files import Files
from hoi_models.evidence import EVIDENCE_FORMAT, Evidence
from hoi_models.geometry import Array
from hoi_models.lexicon import Prompts

T = TypeVar("T")
EVICTABLE = "cache/evidence-"
# Listing the cache is slow, so a process trims it only after writing this share of the cap, and leaves room for ten.
TRIM_EVERY, TRIM_TO = 0.01, 0.9


class Cache:
    def __init__(self, settings: Settings) -> None:
        self._files = Files(settings)
        self._evidence_folder = f"evidence-{EVIDENCE_FORMAT}/{settings.fingerprint}"
        self._encoder = (settings.encoder, settings.full_precision)
        self._cap = settings.cache_bytes
        self._untrimmed = self._cap  # so that the first write trims

    def evidence(self, video_hash: str) -> Evidence | None:
        return self._read(self._cached(video_hash), Evidence.from_bytes)

    def put_evidence(self, video_hash: str, evidence: Evidence) -> None:
        content = evidence.to_bytes()
        self._untrimmed += len(content)
        if self._untrimmed >= TRIM_EVERY * self._cap:
            self._files.trim(EVICTABLE, TRIM_TO * self._cap - len(content))
            self._untrimmed = 0
        self._write(self._cached(video_hash), content)

    def make_room(self, needed: int = 0) -> None:
        """For a disk that fills before the cap is reached: the oldest tenth goes, and that many bytes more."""
        self._files.trim(EVICTABLE, TRIM_TO * self.size() - needed)

    def size(self) -> int:
        return self._files.size(EVICTABLE)

    def has_evidence(self, project: str, video_hash: str) -> bool:
        return self._files.exists(self._kept(project, video_hash)) or self._files.exists(self._cached(video_hash))

    def kept_evidence(self, project: str, video_hash: str) -> Evidence | None:
        """From now on it outlasts the cache, and the video itself."""
        evidence = self._read(self._kept(project, video_hash), Evidence.from_bytes)
        if evidence is None and (evidence := self.evidence(video_hash)):
            self._write(self._kept(project, video_hash), evidence.to_bytes())
        return evidence

    def restore(self, project: str, video_hash: str) -> bool:
        """Whether the cache has the evidence, after taking it back from the project's own if need be."""
        if self.evidence(video_hash):
            return True
        if kept := self.kept_evidence(project, video_hash):
            self.put_evidence(video_hash, kept)
        return bool(kept)

    def keep_only(self, project: str, video_hashes: Collection[str]) -> None:
        for name in self._files.under(self._kept(project, "")):
            if name.rpartition("/")[2] not in video_hashes:
                self._files.remove(name)

    def words(self, prompts: Prompts) -> dict[str, Array] | None:
        return self._read(self._words_name(prompts), safetensors.numpy.load)

    def put_words(self, prompts: Prompts, tables: dict[str, Array]) -> None:
        self._write(self._words_name(prompts), safetensors.numpy.save(tables))

    def note(self, name: str) -> bytes | None:
        """A small thing that the worker made, or was asked to. It is evicted like evidence."""
        return self._read(
            f"{EVICTABLE}notes-1/{name}", lambda content: safetensors.numpy.load(content)["note"].tobytes()
        )

    def put_note(self, name: str, content: bytes) -> None:
        self._write(f"{EVICTABLE}notes-1/{name}", safetensors.numpy.save({"note": np.frombuffer(content, np.uint8)}))

    def _cached(self, video_hash: str) -> str:
        return f"cache/{self._evidence_folder}/{video_hash}"

    def _kept(self, project: str, video_hash: str) -> str:
        return f"projects/{project}/{self._evidence_folder}/{video_hash}"

    def _words_name(self, prompts: Prompts) -> str:
        return f"cache/words-1/{hashlib.sha256(json.dumps([self._encoder, prompts]).encode()).hexdigest()}"

    def _write(self, name: str, content: bytes) -> None:
        try:
            self._files.write(name, content)
        except OSError as error:
            if not is_disk_full(error):
                raise
            self.make_room(len(content))
            self._files.write(name, content)

    def _read(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """A damaged entry is a miss: it can be made again."""
        try:
            return parse(self._files.read(name))
        except (FileNotFoundError, SafetensorError):
            return None
