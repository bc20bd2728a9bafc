"""Scene files as lessons."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hoi_backend.offline import Predictor
from hoi_backend.video_files import find_video, missing_video
from hoi_models.captions.mviml import MAX_VIEWS
from hoi_models.context import Context
from hoi_models.errors import OntologyError, SceneError
from hoi_models.learning.labels import Renames, respelled
from hoi_models.learning.lessons import Lesson
from hoi_models.ontology import MAX_LABELS, Ontology, Predicate, Verb
from hoi_models.ontology_files import DEFAULT_PREDICATES, first_spellings
from hoi_models.progress import OnProgress
from hoi_models.scene import HAND, OBJECT, Field, Scene, Track
from hoi_models.scene_file import read_scene
from hoi_models.wording import key


def scene_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".json" and path.name[0] != "."]


def read_scenes(folder: Path) -> dict[Path, Scene]:
    scenes = {path: read_scene(path) for path in scene_files(folder)}
    scenes = {
        path: scene
        for path, scene in scenes.items()
        if any(item.identity.locked if isinstance(item, Track) else item.has_locks for item in scene)
    }
    if not scenes:
        raise SceneError(f"{folder} has no scene file with a confirmed event, relation, caption or name")
    return scenes


def vocabulary_of(scenes: list[Scene]) -> Ontology:
    """The confirmed words, in alphabetical order. Any verb may take any noun, and none if it was seen so."""

    def confirmed(fields: Iterable[Field[str]]) -> dict[str, str]:
        return first_spellings(sorted({field.value for field in fields if field.locked and field.value}))

    events = [event for scene in scenes for event in scene.events if event.active]
    verbs, nouns = confirmed(event.verb for event in events), confirmed(event.noun for event in events)
    predicates = confirmed(item.predicate for scene in scenes for item in scene.relations if item.active)
    things = confirmed(t.category for scene in scenes for t in scene.tracks if t.role == OBJECT and predicates)
    if (events and not verbs) or max(map(len, (verbs, nouns, predicates, things))) > MAX_LABELS:
        raise OntologyError(
            f"the scenes' events need verbs, and at most {MAX_LABELS} words of a kind; or pass --ontology"
        )
    alone = {event.verb.value for event in events if event.noun.locked and event.noun.value is None}
    return Ontology(
        tuple(Verb(name, without_object=name in alone) for name in verbs.values()),
        tuple(nouns.values()),
        tuple(map(Predicate, predicates.values())) or DEFAULT_PREDICATES,
        tuple(name for spelled, name in things.items() if spelled not in nouns and spelled != OBJECT),
    )


def scene_lesson(
    predictor: Predictor,
    path: Path,
    scene: Scene,
    ontology: Ontology,
    renames: Renames,
    on_progress: OnProgress,
) -> Lesson:
    """Relations can do without the video. Events can only when the scene names none, since pixels teach them most."""
    scene, video = respelled(scene, ontology, renames), find_video(path, scene.video)
    if video is None:
        if scene.video and not (scene.relations and scene.tracks and not scene.events and not scene.captions):
            raise SceneError(f"{missing_video(path, scene.video)}; to learn from its tracks alone, remove `video`")
        if not scene.tracks or (scene.events and not any(track.role == HAND for track in scene.tracks)):
            raise SceneError(f"{path.name}: a scene without its video needs tracks, and for events those of hands")
        try:
            return Lesson(path.stem, predictor.context(None, ontology, scene), scene)
        except SceneError as error:
            raise SceneError(f"{path.name}: {error}") from error
    name, evidence = predictor.analyst.analyse(video, on_progress)
    lesson = Lesson(name, Context(evidence, ontology, predictor.analyst.lexicon(ontology)), scene)
    for item in (*scene.events, *scene.relations, *scene.captions):
        if item.span and item.span[0] >= evidence.video.duration:
            raise SceneError(f"{path.name}: {item.KIND} {item.id} starts after the video ends; times are in seconds")
    views = []
    for view in scene.views[: MAX_VIEWS - 1]:
        if (found := find_video(path, view)) is None:
            raise missing_video(path, view)
        views.append(predictor.context(found, ontology, scene))
    return replace(lesson, views=tuple(views))


def unknown_words(lessons: list[Lesson]) -> Counter[str]:
    """The confirmed verbs, nouns and predicates that the ontology lacks, which cannot be learned."""
    unknown: Counter[str] = Counter()
    for lesson in lessons:
        for event, state in zip(lesson.events, lesson.states, strict=True):
            words = (event.verb, state.clamps.verb), (event.noun, state.clamps.noun)
            unknown.update(str(field.value) for field, index in words if field.locked and index is None)
        known = {key(predicate.name) for predicate in lesson.context.ontology.predicates}
        said = [item.predicate.value or "" for item in lesson.scene.relations if item.active and item.predicate.locked]
        unknown.update(name for name in said if key(name) not in known)
    return unknown
