"""Prediction without a server."""

from dataclasses import replace
from pathlib import Path

from hoi_backend.analyst import Analyst, OnProgress
from hoi_backend.settings import Settings
from hoi_models.complete import complete
from hoi_models.context import Context
from hoi_models.errors import SceneError
from hoi_models.events.model import EventModel
from hoi_models.ontology import Ontology
from hoi_models.scene import Scene


class Predictor:
    def __init__(self, settings: Settings, model: EventModel | None = None) -> None:
        self._analyst, self._model = Analyst(settings), model

    def context(self, path: Path, ontology: Ontology, on_progress: OnProgress = lambda share: None) -> Context:
        evidence = self._analyst.analyse(path, on_progress)[1]
        return Context(evidence, ontology, self._analyst.lexicon(ontology), self._model)

    def predict(self, path: Path, ontology: Ontology, partial: Scene) -> Scene:
        return complete_file(self.context(path, ontology), path, partial)


def complete_file(context: Context, path: Path, partial: Scene) -> Scene:
    video = context.evidence.video
    if partial.tracks and partial.width and (partial.width, partial.height) != (video.width, video.height):
        raise SceneError(
            f"the scene's boxes are for {partial.width}x{partial.height} pixels but {path.name} shows as "
            f"{video.width}x{video.height}"
        )
    return complete(context, replace(partial, video=partial.video or str(path)))
