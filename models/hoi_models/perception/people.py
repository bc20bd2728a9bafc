"""Who is in the video. Arms with no body in view are one person: the camera's wearer, or whoever reaches in."""

from dataclasses import dataclass

import numpy as np

from hoi_models.perception.entities import Entity, distinct, stitched
from hoi_models.perception.observations import BoxTracklet
from hoi_models.perception.probes import Probes

MIN_PERSON_SCORE = 0.8
FEW_WINDOWS = 4  # in a clip this short, one detection with a skeleton is enough
CLOSE_UP_LOGIT = 0.8
SURELY_ARM_LOGIT = 2.7
SURELY_BODY_LOGIT = -2.0


@dataclass(frozen=True)
class People:
    bodies: list[Entity]
    arms: list[BoxTracklet]
    close_up: bool


def find_people(tracklets: list[BoxTracklet], probes: Probes, rate: float, windows: int) -> People:
    armness = {
        tracklet: float(probes.pooled(list(tracklet.embeddings.values())) @ probes.is_only_an_arm)
        for tracklet in tracklets
        if tracklet.is_person
    }
    weights = [sum(tracklet.hits.values()) for tracklet in armness]
    close_up = not armness or bool(np.average(list(armness.values()), weights=weights) > CLOSE_UP_LOGIT)
    least = SURELY_BODY_LOGIT if close_up else SURELY_ARM_LOGIT
    arms = [tracklet for tracklet, logit in armness.items() if logit > least and tracklet.score > 0.5]
    sure = [tracklet for tracklet, logit in armness.items() if logit <= least and is_sure(tracklet, MIN_PERSON_SCORE)]
    fewest_hits = min(6 if close_up and arms else 2, windows)
    bodies = [
        body
        for body in stitched(distinct(sure), probes, rate)
        if len(body.hits) >= fewest_hits or (windows <= FEW_WINDOWS and any(own.portraits for own in body.members))
    ]
    return People(bodies, arms, close_up)


def is_sure(tracklet: BoxTracklet, least: float) -> bool:
    """Judged on its better half of detections, since occlusion lowers the rest."""
    return bool(np.quantile(list(tracklet.hits.values()), 0.6) >= least)
