"""The annotations that participants' events are scored against."""

from collections.abc import Iterable

from hoi_backend.formats.footage import Footage
from hoi_backend.formats.scene_edits import cut
from hoi_backend.formats.work import Work, name_key
from hoi_models.scene import Event, Scene


def placed_events(scene: Scene) -> list[Event]:
    return [event for event in scene.events if event.active and event.span]


class References:
    """From label files, by a video's name, or from another project, by its content."""

    def __init__(self, works: Iterable[Work] = ()) -> None:
        self._by_name = {name_key(work.name): Scene(events=work.scene.events) for work in works}
        self._by_identity: dict[str, list[Event]] = {}

    def add(self, footage: Footage, scene: Scene) -> None:
        self._by_identity.setdefault(footage.identity, placed_events(scene))

    def of(self, footage: Footage) -> list[Event] | None:
        if (scene := self._by_name.get(name_key(footage.source_name))) is None:
            return self._by_identity.get(footage.identity)
        if part := footage.original:
            scene = cut(scene, (part.offset, part.offset + footage.video.duration), 1 / part.fps)
        return placed_events(scene)
