"""Prediction without a server."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from hoi_backend.analyst import Analyst
from hoi_models.captions.gallery import Gallery
from hoi_models.complete import complete
from hoi_models.context import Context
from hoi_models.errands import Aids, ErrandsAtHand
from hoi_models.errors import SceneError
from hoi_models.learning.model_file import TrainedModel
from hoi_models.lexicon import Lexicon
from hoi_models.ontology import Ontology
from hoi_models.perception.from_tracks import evidence_from_tracks
from hoi_models.progress import OnProgress, unwatched
from hoi_models.scene import Scene
from hoi_models.tracks.following import followed


@dataclass(frozen=True)
class Predictor:
    """A `path` of None is a scene that has tracks and no video."""

    analyst: Analyst
    model: TrainedModel | None = None
    gallery: Gallery = field(default_factory=Gallery)

    def context(
        self, path: Path | None, ontology: Ontology, partial: Scene, on_progress: OnProgress = unwatched
    ) -> Context:
        if path is None:
            context = Context(evidence_from_tracks(partial), ontology, Lexicon.blank(ontology))
        else:
            context = Context(self.analyst.analyse(path, on_progress)[1], ontology, self.analyst.lexicon(ontology))
        return self.model.applied_to(context) if self.model else context

    def predict(self, path: Path | None, ontology: Ontology, partial: Scene) -> Scene:
        return self.complete(self.context(path, ontology, partial), path, partial)

    def complete(self, context: Context, path: Path | None, partial: Scene) -> Scene:
        video = context.evidence.video
        follower = (lambda box: self.analyst.follow(path, context.evidence, box)) if path else None
        errands = ErrandsAtHand(context, self.analyst.tell, follower)
        if path and partial.tracks and partial.width and (partial.width, partial.height) != (video.width, video.height):
            raise SceneError(
                f"the scene's boxes are for {partial.width}x{partial.height} pixels but {path.name} shows as "
                f"{video.width}x{video.height}"
            )
        tracks = []
        for track in partial.tracks:
            boxes = track.boxes.value or ()
            is_one_box = track.active and not track.origin and len(boxes) == 1 and not boxes[0].gap_after
            tracks.append(followed(track, way) if is_one_box and (way := errands.follow(boxes[0])) else track)
        partial = replace(partial, video=partial.video or str(path or ""), tracks=tuple(tracks))
        return complete(context, partial, aids=Aids(self.gallery, partial.wearer, errands))
