"""Follow each hand by its landmarks, search for new ones now and then, and trace those back to where they entered."""

from dataclasses import replace

import numpy as np

from hoi_models.geometry import Array, box_around, centres, iou, share_inside, sizes
from hoi_models.perception.flow import Flow
from hoi_models.perception.hand_nets import HandNets, View
from hoi_models.perception.observations import Detections, HandPose, HandTracklet
from hoi_models.perception.sample import Sample

KEEP_PRESENCE = 0.4
BIRTH_PRESENCE = 0.6
SURE_PALM = 0.6
MAX_COASTING = 5  # samples for which flow alone may carry a hand
MAX_HANDS = 6
ZOOMED_OUT = 1.8
MAX_PEOPLE_SEARCHED = 3
SAME_HAND_IOU = 0.45


class HandTracker:
    def __init__(self, nets: HandNets) -> None:
        self._nets = nets
        self.tracklets: list[HandTracklet] = []
        self.live: list[HandTracklet] = []

    def advance(self, window: list[Sample], detections: Detections, whole_bodies: list[Array]) -> None:
        """`window[0]` was handled by the previous call, unless it is the only sample."""
        fresh = window[1:] or window
        picture = np.array([0, 0, *window[0].rgb.shape[1::-1]], float)
        for step, sample in enumerate(fresh):
            self._follow(sample)
            is_last = sample is window[-1]
            found = sum(tracklet.poses[-1].presence > 0 for tracklet in self.live)
            views = self._close_ups(sample, detections, whole_bodies) if is_last else []
            if is_last or (found < 2 and step % 2 == 0 and step < len(fresh) - 1):
                views.insert(0, View.upright(picture))
            elif not found:  # a hand that fills the picture is too large for the palm network
                views.append(View.upright(box_around(centres(picture), ZOOMED_OUT * sizes(picture))))
            for view in views:
                self._search(sample, view, window)

    def close(self) -> None:
        for tracklet in list(self.live):
            self._retire(tracklet)

    def _follow(self, sample: Sample) -> None:
        if sample.after_cut:
            self.close()
        for tracklet in list(self.live):
            pose = self._next_pose(tracklet.poses[-1], sample.from_previous, sample.rgb)
            lost = not pose.presence and not any(earlier.presence for earlier in tracklet.poses[-MAX_COASTING:])
            if lost or self._tracklet_at(sample.index, pose.box, SAME_HAND_IOU + 0.15):
                self._retire(tracklet)
            else:
                tracklet.poses.append(pose)

    def _next_pose(self, pose: HandPose, flow: Flow, image: Array) -> HandPose:
        carried = replace(pose, joints=pose.joints + np.median(flow.at(pose.joints), axis=0), presence=0.0)
        seen = self._nets.read_pose(image, View.of_hand(carried.joints))
        return seen if seen.presence >= KEEP_PRESENCE and iou(seen.box, carried.box) > 0.2 else carried

    def _search(self, sample: Sample, view: View, window: list[Sample]) -> None:
        for score, hand_view in self._nets.find_palms(sample.rgb, view):
            known = self._tracklet_at(sample.index, box_around(hand_view.centre, 0.6 * hand_view.side), 0.3)
            if known and known.poses[-1].presence:
                known.palm_hits += 1
                continue
            pose = self._nets.read_pose(sample.rgb, hand_view)
            if pose.presence < (BIRTH_PRESENCE if score < SURE_PALM else KEEP_PRESENCE / 2):
                continue
            if known := self._tracklet_at(sample.index, pose.box, 0.25):
                known.palm_hits += 1
                if pose.presence > known.poses[-1].presence:
                    known.poses[-1] = pose
            elif len(self.live) < MAX_HANDS:
                born = HandTracklet(sample.index, [pose], palm_hits=1)
                self._trace_back(born, window)
                self.live.append(born)
                self.tracklets.append(born)

    def _trace_back(self, tracklet: HandTracklet, window: list[Sample]) -> None:
        for step in range(tracklet.first - window[0].index, 0, -1):
            pose = self._next_pose(tracklet.poses[0], window[step].to_previous, window[step - 1].rgb)
            unseen_twice = not pose.presence and not tracklet.poses[0].presence
            if window[step].after_cut or unseen_twice or self._tracklet_at(tracklet.first - 1, pose.box, SAME_HAND_IOU):
                return
            tracklet.poses.insert(0, pose)
            tracklet.first -= 1

    def _close_ups(self, sample: Sample, detections: Detections, whole_bodies: list[Array]) -> list[View]:
        """Where a hand too small for the whole-picture search may be: on people, and at small things they touch."""
        hands = np.array([tracklet.poses[-1].box for tracklet in self.live]).reshape(-1, 4)
        sure = detections.objectness > 0.7
        longest = max(sample.rgb.shape[:2])
        views = []
        for person in detections.boxes[sure & detections.is_person][:MAX_PEOPLE_SEARCHED]:
            if any(iou(person, body) > 0.9 for body in whole_bodies):
                continue
            height = float(sizes(person).max())
            if height < 0.2 * longest or np.count_nonzero(share_inside(hands, person) > 0.5) >= 2:
                continue
            views.append(View.upright(box_around(centres(person), min(1.1 * height, 0.6 * longest))))
            things = detections.boxes[sure & ~detections.is_person]
            reach = box_around(centres(person), sizes(person) + 0.1 * height)
            touched = things[(share_inside(things, reach) > 0.3) & (sizes(things).max(axis=1) < 0.25 * height)]
            unattended = [thing for thing in touched if not (share_inside(thing, hands) > 0).any()]
            views += [View.upright(box_around(centres(thing), 0.4 * height)) for thing in unattended[:1]]
        return views

    def _tracklet_at(self, index: int, box: Array, least_iou: float) -> HandTracklet | None:
        overlaps = {
            tracklet: float(iou(tracklet.poses[index - tracklet.first].box, box))
            for tracklet in self.live
            if tracklet.first <= index < tracklet.stop
        }
        best = max(overlaps, key=overlaps.__getitem__, default=None)
        return best if best and overlaps[best] > least_iou else None

    def _retire(self, tracklet: HandTracklet) -> None:
        self.live.remove(tracklet)
        last_seen = max(step for step, pose in enumerate(tracklet.poses) if pose.presence)
        del tracklet.poses[last_seen + 2 :]
