"""Scene files as lessons."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from hoi_backend.analyst import Analyst
from hoi_models.context import Context
from hoi_models.errors import OntologyError, SceneError
from hoi_models.learning.labels import Renames, respelled
from hoi_models.learning.lessons import Lesson
from hoi_models.lexicon import Lexicon
from hoi_models.ontology import MAX_LABELS, Ontology, Verb
from hoi_models.ontology_files import DEFAULT_PREDICATES, first_spellings
from hoi_models.perception.from_tracks import evidence_from_tracks
from hoi_models.scene import Scene
from hoi_models.scene_file import read_scene


def read_scenes(folder: Path) -> dict[Path, Scene]:
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".json" and path.name[0] != "."]
    scenes = {path: read_scene(path) for path in paths}
    scenes = {path: scene for path, scene in scenes.items() if any(event.has_locks for event in scene.events)}
    if not scenes:
        raise SceneError(f"{folder} has no scene file with a confirmed event")
    return scenes


def vocabulary_of(scenes: list[Scene]) -> Ontology:
    """The confirmed words, in alphabetical order. Any verb may take any noun, and none if it was seen so."""
    events = [event for scene in scenes for event in scene.events if event.active]
    verbs = first_spellings(sorted({event.verb.value for event in events if event.verb.locked and event.verb.value}))
    nouns = first_spellings(sorted({event.noun.value for event in events if event.noun.locked and event.noun.value}))
    if not 0 < len(verbs) <= MAX_LABELS >= len(nouns):
        raise OntologyError(
            f"the scenes need from 1 to {MAX_LABELS} verbs and at most as many nouns; or pass --ontology"
        )
    alone = {event.verb.value for event in events if event.noun.locked and event.noun.value is None}
    listed = tuple(Verb(name, without_object=name in alone) for name in verbs.values())
    return Ontology(listed, tuple(nouns.values()), DEFAULT_PREDICATES)


def scene_lesson(
    analyst: Analyst,
    path: Path,
    scene: Scene,
    ontology: Ontology,
    renames: Renames,
    on_progress: Callable[[float], None],
) -> Lesson:
    """A scene that names no video is learned from its tracks."""
    scene = respelled(scene, ontology, renames)
    if not scene.video:
        try:
            return Lesson(path.stem, Context(evidence_from_tracks(scene), ontology, Lexicon.blank(ontology)), scene)
        except SceneError as error:
            raise SceneError(f"{path.name}: {error}") from error
    places = [path.parent / scene.video, Path(scene.video), path.parent / Path(scene.video).name]
    if (video := next((place for place in places if place.is_file()), None)) is None:
        raise SceneError(
            f"{path.name}: the video {scene.video!r} is neither beside it nor under the working folder; "
            "to learn from its tracks alone, remove `video`"
        )
    name, evidence = analyst.analyse(video, on_progress)
    if late := [event for event in scene.events if event.span and event.span[0] >= evidence.video.duration]:
        raise SceneError(f"{path.name}: event {late[0].id} starts after the video ends; times are in seconds")
    return Lesson(name, Context(evidence, ontology, analyst.lexicon(ontology)), scene)


def unknown_words(lessons: list[Lesson]) -> Counter[str]:
    """The confirmed verbs and nouns that the ontology lacks, which cannot be learned."""
    return Counter(
        str(field.value)
        for lesson in lessons
        for event, state in zip(lesson.events, lesson.states, strict=True)
        for field, index in ((event.verb, state.clamps.verb), (event.noun, state.clamps.noun))
        if field.locked and index is None
    )
