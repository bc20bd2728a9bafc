"""From the streaming pass's tracklets to Evidence: whole tracks with ids, and each hand's signals."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from hoi_models.evidence import Evidence, HandSignal, ObservedTrack, PersonSignal
from hoi_models.geometry import (
    Array,
    areas,
    centres,
    clip_boxes,
    interpolate,
    sigmoid,
    singles,
    smooth,
    sparse_keyframes,
)
from hoi_models.perception.entities import MAX_BRIDGE_SECONDS, Entity, Overlaps, Trail, distinct, stitched
from hoi_models.perception.hand_sides import Hand, sided_hands
from hoi_models.perception.held import Hold, find_holds, held_entities
from hoi_models.perception.observations import BoxTracklet, Observations
from hoi_models.perception.people import find_people, is_sure
from hoi_models.perception.pieces import find_pieces
from hoi_models.perception.probes import Probes
from hoi_models.scene import HAND, OBJECT, PERSON
from hoi_models.video import VideoInfo

MIN_OBJECT_SCORE = 0.75


class Assembler:
    def __init__(self, video: VideoInfo, seen: Observations, probes: Probes) -> None:
        self._video, self._seen, self._probes = video, seen, probes
        self._times = np.array(seen.times)
        self._rate = len(seen.times) / video.duration
        self._scale = np.tile(np.array([video.width, video.height]) / seen.size, 2)
        self._camera = np.array(seen.camera_shifts)
        self._steps = np.maximum(np.diff(self._times, prepend=-1 / self._rate), 1e-3)[:, None]
        self._camera_velocity = (self._camera / self._steps / np.hypot(*seen.size)).astype(np.float32)

    def evidence(self) -> Evidence:
        seen, probes, rate = self._seen, self._probes, self._rate
        windows = len({index for tracklet in seen.things for index in tracklet.hits})
        people = find_people(seen.things, probes, rate, windows)
        hands = sorted(sided_hands(seen, people, probes), key=lambda hand: min(hand.sightings))
        things = [tracklet for tracklet in seen.things if not tracklet.is_person]
        overlaps = Overlaps(things)
        holds = [find_holds(hand, overlaps.during(hand.trail), probes, rate) for hand in hands]
        sure = stitched(distinct([thing for thing in things if is_sure(thing, MIN_OBJECT_SCORE)]), probes, rate)
        objects = held_entities(holds, sure, probes, rate)
        handled = {member for entity in objects for member in entity.members}
        objects.sort(key=lambda entity: entity.trail.first)
        objects += [
            entity for entity in sure if entity.members[0] not in handled and len(entity.hits) >= min(2, windows)
        ]

        persons: dict[Entity | None, Entity] = {body: body for body in people.bodies}
        if loose := [hand.trail for hand in hands if hand.owner is None]:
            persons = {None: Entity([], Trail.enclosing(loose + [Trail.of(arm) for arm in people.arms]))} | persons
        person_ids = {owner: f"P{number}" for number, owner in enumerate(persons, 1)}
        tracks = [self._entity_track(f"O{number}", OBJECT, entity) for number, entity in enumerate(objects, 1)]
        tracks += [self._entity_track(person_ids[owner], PERSON, entity) for owner, entity in persons.items()]
        position = {member: index for index, entity in enumerate(objects) for member in entity.members}
        signals = []
        for hand, its_holds in zip(hands, holds, strict=True):
            owner = person_ids[hand.owner]
            signals.append(self._signal(f"{hand.side[0].upper()}{owner[1:]}", owner, hand, its_holds, position))
            tracks.append(self._track(signals[-1].track, HAND, hand.trail, HAND, 1.0, 0.8, []))
        return Evidence(
            video=self._video,
            times=self._times,
            camera_velocity=self._camera_velocity,
            motion_grid=(np.array(seen.motion_grids) / self._steps).astype(np.float16),
            layout_times=self._times[list(seen.layouts)],
            layouts=np.array(list(seen.layouts.values())),
            frame_times=self._times[list(seen.frame_embeddings)],
            frame_embeddings=np.array(list(seen.frame_embeddings.values())),
            tracks=tuple(tracks),
            hands=tuple(signals),
            people=tuple(filter(None, (self._person(person_ids[body], body) for body in people.bodies))),
        )

    def _person(self, track_id: str, body: Entity) -> PersonSignal | None:
        skeletons, portraits = (
            dict(
                sorted(
                    ((at, own) for member in body.members for at, own in getattr(member, name).items()),
                    key=itemgetter(0),
                )
            )
            for name in ("skeletons", "portraits")
        )
        if not portraits:
            return None
        joints = singles(np.array(list(skeletons.values())) * [*self._scale[:2], 1])
        return PersonSignal(
            track_id,
            self._times[list(skeletons)],
            joints,
            self._times[list(portraits)],
            np.array(list(portraits.values())),
        )

    def _entity_track(self, track_id: str, role: str, entity: Entity) -> ObservedTrack:
        votes = sum((member.class_votes for member in entity.members), np.zeros(len(self._seen.classes)))
        label = self._seen.classes[int(votes.argmax())] if votes.any() else ""
        hits = entity.hits or [0.5]
        return self._track(
            track_id, role, entity.trail, label, votes.max() / len(hits), sum(hits) / len(hits), entity.embeddings
        )

    def _track(
        self, track_id: str, role: str, trail: Trail, label: str, confidence: float, score: float, looks: list[Array]
    ) -> ObservedTrack:
        trail = trail.bridged(round(MAX_BRIDGE_SECONDS * self._rate))
        boxes = self._displayed(trail.boxes)
        if role == HAND:  # landmarks jitter, which would make every sample a keyframe
            steadier = (boxes[:-2] + 2 * boxes[1:-1] + boxes[2:]) / 4
            boxes[1:-1] = np.where(np.isnan(steadier), boxes[1:-1], steadier)
        keyframes = sparse_keyframes(self._times[trail.first : trail.stop], boxes)
        seconds, embedding = float(trail.visible.sum() / self._rate), self._probes.pooled(looks)
        return ObservedTrack(track_id, role, label, float(confidence), score, seconds, keyframes, embedding)

    def _displayed(self, boxes: Array) -> Array:
        return clip_boxes(boxes * self._scale, self._video.width, self._video.height)

    def _signal(
        self, track_id: str, owner: str, hand: Hand, holds: list[Hold], position: dict[BoxTracklet, int]
    ) -> HandSignal:
        trail = hand.trail
        known, sightings = zip(*sorted(hand.sightings.items()), strict=True)
        samples = np.arange(trail.first, trail.stop)
        states = np.array([[*at.box, at.openness, at.rightness_logit, *at.pointing] for at in sightings])
        states = interpolate(samples, np.array(known), states)
        boxes = states[:, :4]
        moves = np.diff(centres(boxes), axis=0, prepend=centres(boxes[:1]) - self._camera[trail.first])
        velocity = (moves - self._camera[samples]) / self._steps[samples] / np.sqrt(np.median(areas(boxes)))
        held, contact = np.full(len(samples), -1, np.int32), np.zeros(len(samples), np.float32)
        for hold in holds:
            part = slice(hold.first - trail.first, hold.stop - trail.first)
            held[part], contact[part] = position[hold.thing], hold.fits
        crops = {index: at.embedding for index, at in zip(known, sightings, strict=True) if at.embedding is not None}
        signal = HandSignal(
            track=track_id,
            owner=owner,
            side=hand.side,
            first=trail.first,
            seen=trail.visible,
            boxes=(boxes * self._scale).astype(np.float32),
            handedness=sigmoid(states[:, 5] * (1 if hand.side == "right" else -1)).astype(np.float32),
            velocity=np.stack([smooth(axis, 3) for axis in velocity.T], axis=1).astype(np.float32),
            openness=states[:, 4].astype(np.float32),
            pointing=states[:, 6:].astype(np.float32),
            held=held,
            contact=contact,
            pieces=np.empty(0),
            crop_times=self._times[list(crops)],
            crop_embeddings=np.array(list(crops.values()), np.float16).reshape(-1, len(self._probes.is_hand)),
        )
        return replace(signal, pieces=find_pieces(signal, self._camera_velocity, self._rate))
