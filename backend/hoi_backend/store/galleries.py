"""Each project's gallery. A small stamp beside it says when it changed, so that a refresh need not read it."""

import uuid
from collections.abc import Callable
from functools import lru_cache

from hoi_backend.settings import Settings
from hoi_backend.store.database import Database
from hoi_backend.store.files import Files
from hoi_models.captions.gallery import Gallery, GalleryError
from hoi_models.captions.gallery_file import gallery_from_bytes, gallery_to_bytes

LOCAL = "local"  # in place of a project's key: the gallery of `hoi predict`


class Galleries:
    def __init__(self, settings: Settings) -> None:
        self._files, self._encoder = Files(settings), settings.encoders[1]
        self._stamped = lru_cache(maxsize=16)(lambda project, stamp: self._read(project))

    def stored(self, project: str) -> Gallery:
        return self._read(project)[0]

    def matching(self, project: str) -> Gallery:
        """Empty when its portraits come from another encoder than ours: no name is better than a wrong one."""
        try:
            gallery, encoder = self._stamped(project, self._files.read(f"{_name(project)}-stamp"))
        except FileNotFoundError:
            return Gallery()
        return gallery if encoder == self._encoder else Gallery()

    def change(
        self, database: Database, project: str, edit: Callable[[Gallery], Gallery], remakes: bool = False
    ) -> bool:
        """Whether anything changed. The file is replaced, so nothing of a removed person stays in it."""
        with database.lock(f"gallery-{project}", wait=True):
            stored, encoder = self._read(project)
            # Another encoder's portraits compare with nothing. The learning loop `remakes` those of annotations.
            before = stored.following(()) if remakes and encoder != self._encoder else stored
            after = edit(before)
            if (set(_listed(after)), after.removed) == (set(_listed(before)), before.removed):
                return False
            old, new = ({one.source for one in gallery.enrolments} for gallery in (before, after))
            if encoder != self._encoder and old & new and new - old:
                raise GalleryError(f"the gallery was made with {encoder}; use that encoder, or remove its people")
            self._files.write(_name(project), gallery_to_bytes(after, encoder if old & new else self._encoder))
            self._files.write(f"{_name(project)}-stamp", uuid.uuid4().bytes)
            return True

    def _read(self, project: str) -> tuple[Gallery, str]:
        try:
            return gallery_from_bytes(self._files.read(_name(project)))
        except FileNotFoundError:
            return Gallery(), self._encoder


def _name(project: str) -> str:
    return f"projects/{project}/gallery"


def _listed(gallery: Gallery) -> list[tuple[str, str]]:
    return [(one.name, one.source) for one in gallery.enrolments]
