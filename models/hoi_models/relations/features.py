"""What the graph observes of a pair in a segment: geometry, motion, hand contact and appearance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoi_models.context import Context
from hoi_models.geometry import Array, areas, centres, gap_between, intersection, singles, sizes
from hoi_models.relations.cues import Cues, Glance
from hoi_models.relations.segments import Segments

WIDE_SECONDS = 1.0  # the margin of the wider look at motion
LOOK_DIMENSIONS = 8


@dataclass(frozen=True, eq=False)
class PairFeatures:
    """`looks` projects embeddings onto their main directions. `flipped` sees the video in a mirror."""

    context: Context
    cues: Cues
    looks: Array | None
    flipped: bool = False

    def of(self, segments: Segments) -> tuple[Array, Array]:
        """(rows, features), and how true the untrained cues find each of the ontology's predicates."""
        evidence, (low, high) = self.context.evidence, segments.bounds
        wide = round(WIDE_SECONDS * segments.rate)
        first, last, middle = segments.first, segments.stop - 1, (segments.first + segments.stop) // 2
        moments = np.stack([first, middle, last, np.maximum(first - wide, low), np.minimum(last + wide, high - 1)])
        origins = np.array([self._origins[subject] for subject, _ in segments.pairs])[segments.chains]
        boxes, mirrors = self._boxes[origins + moments], segments.mirrors
        others = boxes[:, mirrors]
        seconds = singles(np.maximum([last - first, moments[4] - moments[3]], 1) / segments.rate)[..., None]
        stirred = (self._stir[origins + last] - self._stir[origins + first]) / seconds[0]
        usual = (self._stir[origins + high - 1] - self._stir[origins + low]) * singles(segments.rate / (high - low))[
            :, None
        ]
        own = np.hstack([_alone(boxes, seconds, self._corner), np.log(stirred + 0.02), np.log(usual + 0.02)])
        own = np.hstack([own, self._of_tracks(segments)])
        contact = self._contact(segments)
        setting = [evidence.camera_velocity[middle] * self._turn, self._crowd[middle], self._frame_looks(middle)]
        features = np.hstack(
            [own, own[mirrors], _together(boxes, others, seconds), contact, contact[mirrors], *setting],
            dtype=np.float32,
        )
        subjects = [self.cues.tracks[subject] for subject, _ in segments.pairs]
        bodiless = np.array([track.id in self.cues.bodiless for track in subjects])[segments.chains]
        glance = Glance(
            times=evidence.times[middle],
            boxes=boxes[1] * self._diagonal,
            others=others[1] * self._diagonal,
            earlier=boxes[0] * self._diagonal,
            contact=contact[:, 1] * (contact[:, 0] >= 0.5),
            held=contact[:, 2] >= 0.5,
            is_person=np.array([track.role == "person" for track in subjects])[segments.chains],
            subject_bodiless=bodiless,
            object_bodiless=bodiless[mirrors],
        )
        return features, self.cues.truth_at(glance)

    @cached_property
    def _diagonal(self) -> np.float32:
        video = self.context.evidence.video
        return np.float32(np.hypot(video.width, video.height))

    @cached_property
    def _corner(self) -> Array:
        video = self.context.evidence.video
        return singles([video.width, video.height]) / self._diagonal

    @property
    def _turn(self) -> Array:
        return singles([-1 if self.flipped else 1, 1])

    @cached_property
    def _boxes(self) -> Array:
        """Every track's path, one after another, in picture diagonals."""
        boxes = np.concatenate(list(self.cues.paths.values()), dtype=np.float32) / self._diagonal
        if self.flipped:
            boxes[:, [0, 2]] = self._corner[0] - boxes[:, [2, 0]]
        boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1e-3)
        return boxes

    @cached_property
    def _origins(self) -> dict[str, int]:
        """Where in `_boxes` each track's sample 0 would be."""
        starts = np.cumsum([0, *map(len, self.cues.paths.values())]).tolist()
        return {name: at - self.cues.lifetimes[name].start for name, at in zip(self.cues.paths, starts, strict=False)}

    @cached_property
    def _stir(self) -> Array:
        """Running totals of how much a box moves, changes shape and jerks, which tell walking from standing."""
        size = sizes(self._boxes)
        moves = (
            np.diff(centres(self._boxes), axis=0, prepend=centres(self._boxes[:1]))
            / np.sqrt(areas(self._boxes))[:, None]
        )
        growth = np.diff(np.log(size), axis=0, prepend=np.log(size[:1]))
        stir = np.abs(np.column_stack([moves, growth, growth[:, 0] - growth[:, 1]]))
        return stir.cumsum(axis=0, dtype=float)

    @cached_property
    def _crowd(self) -> Array:
        """For each sample, how many tracks there are and their mean velocity, which is partly the camera's."""
        totals = np.zeros((len(self.context.evidence.times), 3), np.float32)
        for name, life in self.cues.lifetimes.items():
            path = centres(self._boxes[self._origins[name] + life.start : self._origins[name] + life.stop])
            ahead, behind = (path.take(np.arange(len(path)) + step, axis=0, mode="clip") for step in (3, -3))
            totals[life] += np.column_stack([np.ones(len(path)), ahead - behind])
        counts = np.maximum(totals[:, :1], 1)
        return np.hstack([np.log(counts), np.arcsinh(5 * self.context.evidence.rate * totals[:, 1:] / counts)])

    def _contact(self, segments: Segments) -> Array:
        """The share of the segment in which the subject's hand is on the object, how firmly, and the share held."""
        columns = np.zeros((len(segments), 3), np.float32)
        for chain, pair in enumerate(segments.pairs):
            if self.cues.may_touch(*pair):
                rows = slice(*segments.starts[chain : chain + 2])
                first, stop = segments.first[rows], segments.stop[rows]
                contact = self.cues.contact(*pair, slice(first[0], stop[-1]))
                totals = np.column_stack([contact > 0, contact, self.cues.lasting(contact)]).cumsum(axis=0)
                totals = np.vstack([np.zeros(3), totals])
                columns[rows] = (totals[stop - first[0]] - totals[first - first[0]]) / (stop - first)[:, None]
        return columns

    def _of_tracks(self, segments: Segments) -> Array:
        subjects = [subject for subject, _ in segments.pairs]
        looks = np.zeros((len(subjects), LOOK_DIMENSIONS), np.float32)
        for row, name in zip(looks, subjects, strict=True):
            if self._has_looks and (track := self.cues.observed.get(name)):
                row += self.looks @ track.embedding
        return np.column_stack([looks, singles([name in self.cues.bodiless for name in subjects])])[segments.chains]

    def _frame_looks(self, samples: Array) -> Array:
        evidence = self.context.evidence
        if self.looks is None or not self._has_looks:
            return np.zeros((len(samples), LOOK_DIMENSIONS), np.float32)
        latest = np.searchsorted(evidence.frame_times, evidence.times[samples], side="right").clip(1) - 1
        return (evidence.frame_embeddings.astype(np.float32) @ self.looks.T)[latest]

    @property
    def _has_looks(self) -> bool:
        return self.looks is not None and self.context.evidence.has_pixels


def _alone(boxes: Array, seconds: Array, corner: Array) -> Array:
    """`boxes` are at a segment's start, middle and end, then at the ends of the wider window."""
    size, centre = sizes(boxes), centres(boxes)
    scale, logs = np.sqrt(areas(boxes[1]))[:, None], np.log(size)
    moves, growth = (centre[[2, 4]] - centre[[0, 3]]) / seconds, (logs[[2, 4]] - logs[[0, 3]]) / seconds
    place = boxes[1] / np.tile(corner, 2)
    motion = [30 * moves[0], 30 * moves[1], 5 * moves[0] / scale, 5 * moves[1] / scale, 10 * growth[0], 10 * growth[1]]
    motion += [30 * (boxes[2] - boxes[0]) / seconds[0], 30 * (centre[0] + centre[2] - 2 * centre[1]) / scale]
    speeds = np.log(np.hypot(moves[..., 0], moves[..., 1]).T / scale + 0.02)
    cut_off = np.abs(place - 0.5) > 0.49
    return np.hstack([place, cut_off, logs[1], logs[1, :, :1] - logs[1, :, 1:], speeds, np.arcsinh(np.hstack(motion))])


def _together(boxes: Array, others: Array, seconds: Array) -> Array:
    size, other_size = sizes(boxes[:3]), sizes(others[:3])
    offset, reach = centres(boxes[:3]) - centres(others[:3]), (size + other_size) / 2
    area, other_area, shared = areas(boxes[:3]), areas(others[:3]), intersection(boxes[:3], others[:3])
    scale, distance = (
        np.sqrt(areas(boxes[1]) + areas(others[1]))[:, None],
        np.hypot(offset[..., 0], offset[..., 1]) + 1e-4,
    )
    overlaps = [shared / area, shared / other_area, np.log(area / other_area), np.log(distance / scale.T + 0.05)]
    overlaps.append(np.arcsinh(5 * gap_between(boxes[:3], others[:3]) / scale.T))
    layout = np.concatenate([np.arcsinh(3 * offset / reach), np.log(size / other_size), np.stack(overlaps, -1)], -1)
    edges, direction = boxes[1] - others[1], offset[1] / distance[1, :, None]
    columns = [layout[1], np.arcsinh(5 * (layout[2] - layout[0])), direction]
    columns.append(np.arcsinh(np.hstack([30 * edges, 5 * edges / np.tile(reach[1], 2), 20 * offset[1]])))
    for (start, end), length in zip(((0, 2), (3, 4)), seconds, strict=True):
        mine, theirs = (5 * (centres(own[end]) - centres(own[start])) / (length * scale) for own in (boxes, others))
        speed, their_speed = np.hypot(*mine.T) + 0.1, np.hypot(*theirs.T) + 0.1
        along = [np.einsum("ij,ij->i", move, direction) for move in (mine, theirs, mine - theirs)]
        alike = np.einsum("ij,ij->i", mine, theirs) / (speed * their_speed)
        columns += [np.arcsinh(np.column_stack([mine - theirs, *along, np.hypot(*(mine - theirs).T)]))]
        columns += [np.column_stack([alike, np.log(speed / their_speed)])]
    return np.hstack(columns)
