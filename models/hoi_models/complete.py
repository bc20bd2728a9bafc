"""The light, pure step: evidence and a scene with locks in, a full scene out."""

from dataclasses import replace
from enum import IntEnum

from hoi_models.captions.draft import draft_captions
from hoi_models.captions.identity import identify
from hoi_models.context import Context
from hoi_models.control.authority import grant_authority
from hoi_models.control.policy import NO_HISTORY, Policy
from hoi_models.errands import NO_AIDS, Aids
from hoi_models.errors import LockViolationError
from hoi_models.events.draft import draft_events
from hoi_models.relations.draft import draft_relations
from hoi_models.scene import Scene
from hoi_models.tracks.draft import draft_tracks
from hoi_models.tracks.naming import name_from_events


class Stage(IntEnum):
    EVENTS = 1
    RELATIONS = 2
    CAPTIONS = 3


def complete(
    context: Context,
    partial: Scene,
    policy: Policy = NO_HISTORY,
    keep_spans: bool = False,
    up_to: Stage = Stage.CAPTIONS,
    aids: Aids = NO_AIDS,
) -> Scene:
    """Each stage reads what the earlier ones decided, so one correction reaches everything that depends on it."""
    video = context.evidence.video
    scene = replace(partial, duration=video.duration, width=video.width, height=video.height, fps=video.fps)
    cast = draft_tracks(context, scene)
    events = draft_events(context, scene, cast, keep_spans)
    scene = replace(scene, events=events, tracks=identify(context, cast, name_from_events(cast.tracks, events), aids))
    if up_to >= Stage.RELATIONS:
        scene = draft_relations(context, scene, cast, policy)
    scene = grant_authority(scene, policy)
    if up_to >= Stage.CAPTIONS:  # after the controller, since a caption must not say what the editor holds back
        scene = replace(scene, captions=draft_captions(context, scene, cast, aids.errands))
        scene = grant_authority(scene, policy, only_new=True)
    check_locks(partial, scene)
    return scene


def check_locks(before: Scene, after: Scene) -> None:
    results = {(item.KIND, item.id): item for item in after}
    for item in before:
        result = results.get((item.KIND, item.id))
        for name, field in item.fields.items():
            if field.locked and (result is None or result.standing != item.standing or getattr(result, name) != field):
                raise LockViolationError(f"the confirmed {name} of {item.KIND} {item.id} would have changed")
