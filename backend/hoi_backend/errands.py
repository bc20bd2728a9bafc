"""What drafting needs from the worker. The web process leaves a wish, and finds the answer in the cache later."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, TypeAdapter

from hoi_backend.labelstudio.meta import digest
from hoi_backend.store.cache import Cache
from hoi_models.context import Context
from hoi_models.errands import Clip, Tell
from hoi_models.scene import Keyframe

MAX_BOXES = 20  # followed for one request

_PATH, _SENTENCES = TypeAdapter(tuple[Keyframe, ...]), TypeAdapter(dict[str, list[str]])


def view_note(project: str, source: str) -> str:
    """The name of the note that holds the content hash of a task's other view."""
    return digest([project, "view", source])


class Wishes(BaseModel):
    boxes: list[Keyframe] = []
    clips: list[Clip] = []

    def __bool__(self) -> bool:
        return bool(self.boxes or self.clips)


@dataclass(frozen=True)
class StoredErrands:
    """For one request on one video. Only a worker has a `teller`, and so need not wish for sentences."""

    cache: Cache
    project: str
    video_hash: str
    context: Context
    teller: Tell | None = None
    missed: Wishes = field(default_factory=Wishes)

    def follow(self, box: Keyframe) -> tuple[Keyframe, ...] | None:
        if stored := self.cache.note(self._name("path", box)):
            return _PATH.validate_json(stored)
        self.missed.boxes.append(box)
        return None

    def tell(self, clips: Sequence[Clip]) -> list[list[str] | None]:
        assert self.context.caption_model  # drafting asks only when there is one
        name = self._name("sentences", self.context.caption_model.fingerprint)
        known = _SENTENCES.validate_json(self.cache.note(name) or "{}")
        missing = [clip for clip in dict.fromkeys(clips) if digest(clip) not in known]
        if missing and self.teller:
            known |= dict(zip(map(digest, missing), self.teller(self.context, missing), strict=True))
            self.cache.put_note(name, _SENTENCES.dump_json(known))
        else:
            self.missed.clips += missing
        return [known.get(digest(clip)) for clip in clips]

    def leave_wishes(self) -> None:
        """Beside those that another annotator of the video is waiting for."""
        others = self._wishes()
        boxes, clips = [*self.missed.boxes[:MAX_BOXES], *others.boxes], [*self.missed.clips, *others.clips]
        wishes = Wishes(boxes=list(dict.fromkeys(boxes)), clips=list(dict.fromkeys(clips)))
        self.cache.put_note(self._name("wishes"), wishes.model_dump_json().encode())

    def grant_wishes(self, follow: Callable[[list[Keyframe]], list[tuple[Keyframe, ...]]]) -> None:
        """They are taken away first, so that one which fails does not fail the task's every later job."""
        if not (wishes := self._wishes()):
            return
        self.cache.put_note(self._name("wishes"), b"")
        if wishes.clips and self.context.caption_model:
            self.tell(wishes.clips)
        boxes = [box for box in wishes.boxes if self.follow(box) is None]
        for box, path in zip(boxes, follow(boxes) if boxes else (), strict=True):
            self.cache.put_note(self._name("path", box), _PATH.dump_json(path))

    def _wishes(self) -> Wishes:
        return Wishes.model_validate_json(self.cache.note(self._name("wishes")) or "{}")

    def _name(self, *what: object) -> str:
        return digest([self.project, self.video_hash, *what])
