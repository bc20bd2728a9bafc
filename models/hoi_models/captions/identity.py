"""TSCR's first stage (ID-HOINet eqs. 9 and 10): who each person is, or that nobody knows."""

from collections.abc import Sequence

import numpy as np

from hoi_models.captions.gallery import Enrolment, Gallery
from hoi_models.captions.model import IdentityModel, stacked
from hoi_models.context import Context
from hoi_models.errands import Aids
from hoi_models.geometry import Array, boxes_at, sigmoid, singles, softmax, unit
from hoi_models.layers import Network
from hoi_models.scene import EMPTY, PERSON, Field, Track, suggested
from hoi_models.tracks.draft import Cast
from hoi_models.wording import name_key, neutral_name

COLOUR_NUMBERS = 1470  # at the start of a portrait; three quarters of the rest are its texture
BAND_WEIGHTS = (1.0, 2.0, 1.4, 1.0, 0.5)  # from the head down
PART_SHARES = (0.6, 0.3, 0.1)  # of colour, texture and class token
COMPARED_PORTRAITS = 4
SURE_SIMILARITY = 0.91
CAUTION = 0.006  # added for each e-fold of sightings, since each is another chance for a stranger to match
SURE_MARGIN = 0.01  # over the next person
SIMILARITY_SCALE = 0.02
LEARNED_SHARE = 0.1
CANDIDATES = 3
UNKNOWN_CONFIDENCE = 0.5  # below that of any name, so that the controller can tell the two apart
IDENTITY_STEPS = 4


def weighted(portraits: Array) -> Array:
    """The frozen identity feature of each portrait."""
    colours, texture, token = np.split(portraits, [COLOUR_NUMBERS, -(portraits.shape[1] - COLOUR_NUMBERS) // 4], axis=1)
    parts = colours * singles(BAND_WEIGHTS).repeat(COLOUR_NUMBERS // len(BAND_WEIGHTS)), texture, token
    return np.hstack([unit(singles(part)) * share**0.5 for part, share in zip(parts, PART_SHARES, strict=True)])


def signature(portraits: Array) -> Array:
    return unit(weighted(portraits).mean(axis=0))


def likeness(mine: Array, theirs: Array) -> Array:
    """Between `sampled` tracks: half by their means, and half by their best pair, so that a shared pose counts."""
    pairs = (mine.reshape(-1, mine.shape[-1]) @ theirs.reshape(-1, mine.shape[-1]).T).reshape(
        *mine.shape[:2], *theirs.shape[:2]
    )
    return (pairs[:, 0, :, 0] + pairs[:, 1:, :, 1:].max(axis=(1, 3))) / 2


def sampled(portraits: Array) -> Array:
    """The track's signature, then a fixed number of its portraits: with more, a long track would resemble anyone."""
    spread = np.linspace(0, len(portraits) - 1, COMPARED_PORTRAITS).round().astype(int)
    return np.vstack([signature(portraits), weighted(portraits[spread])])


def learned_signatures(model: IdentityModel, tracks: Sequence[Array]) -> Array:
    """Eq. 4, from each track's portraits."""
    frames = np.stack([identity_frames(model.weights, portraits) for portraits in tracks])[:, :, None]
    return unit(model.settings.encode(Network(model.weights), frames)[:, 0])


def identity_frames(weights: dict[str, Array], portraits: Array) -> Array:
    parts = np.array_split(weighted(np.repeat(portraits, IDENTITY_STEPS, axis=0)), IDENTITY_STEPS)
    return stacked({"portrait": np.array([part.mean(axis=0) for part in parts])}, ("portrait",), weights)


def similarities(gallery: Gallery, tracks: Sequence[Array], model: IdentityModel | None) -> tuple[Array, Array]:
    """(tracks, people), by the frozen feature and by whichever ranks them. A person's best sightings count most."""
    people, known = gallery.people.values(), [one.portraits for own in gallery.people.values() for one in own]
    bounds = np.cumsum([len(own) for own in people])[:-1]

    def by_person(feature: IdentityModel | None) -> Array:
        def encoded(each: Sequence[Array]) -> Array:
            return learned_signatures(feature, each) if feature else np.array([sampled(own) for own in each])

        if feature not in gallery.memory:
            gallery.memory[feature] = encoded(known)
        mine, theirs = encoded(tracks), gallery.memory[feature]
        parts = np.split(mine @ theirs.T if feature else likeness(mine, theirs), bounds, axis=1)
        return np.column_stack([(part.max(axis=1) + np.sort(part)[:, -3:].mean(axis=1)) / 2 for part in parts])

    frozen = by_person(None)
    return frozen, (1 - LEARNED_SHARE) * frozen + LEARNED_SHARE * by_person(model) if model else frozen


def identify(context: Context, cast: Cast, tracks: tuple[Track, ...], aids: Aids) -> tuple[Track, ...]:
    """Names for the people whose own is open. A name confirmed in this video counts at once for its other tracks."""
    evidence, people = context.evidence, [track for track in tracks if track.active and track.role == PERSON]
    seen = {track.id: own.portraits for track in people if (own := cast.sighting(evidence, track))}
    names = {track.id: track.identity.value for track in people if track.identity.locked and track.identity.value}
    proposals: dict[str, Field[str]] = {track.id: EMPTY for track in people}
    bodiless = [
        track.id for at, track in cast.observed.items() if track.role == PERSON and not evidence.tracks[at].label
    ]
    if aids.wearer and bodiless and bodiless[0] not in names:
        names[bodiless[0]], proposals[bodiless[0]] = aids.wearer, suggested(aids.wearer, 0.95)
    here = Gallery(tuple(Enrolment(name, at, seen[at]) for at, name in names.items() if at in seen))
    asked = [track.id for track in people if track.id in seen and not track.identity.locked]
    if asked and (galleries := [gallery for gallery in (aids.gallery, here) if gallery.enrolments]):
        listed, frozen, ranking = _against(galleries, [seen[at] for at in asked], context.identity_model)
        by_id = {track.id: track for track in people}
        sure = SURE_SIMILARITY + CAUTION * np.log(sum(len(gallery.enrolments) for gallery in galleries))
        for row in np.argsort(-frozen.max(axis=1), kind="stable"):
            track, order = by_id[asked[row]], np.argsort(-ranking[row], kind="stable")
            lead = ranking[row, order[0]] - ranking[row, order[1]] if len(order) > 1 else 1.0
            # The learned feature has seen only known people, so the frozen one alone says who is a stranger.
            sureness = min(frozen[row, order[0]] - sure, lead - SURE_MARGIN)
            shares = softmax(
                np.append(ranking[row] - ranking[row].max() + frozen[row, order[0]], sure) / SIMILARITY_SCALE
            )
            candidates = tuple((listed[at], round(float(shares[at]), 2)) for at in order[:CANDIDATES])
            name = listed[order[0]]
            is_taken = any(
                name_key(own) == name_key(name) and _together(track, by_id[at], evidence.times)
                for at, own in names.items()
            )
            if sureness >= 0 and not is_taken:
                names[track.id] = name
                proposals[track.id] = suggested(name, sigmoid(1 + sureness / SIMILARITY_SCALE).item(), candidates)
            else:
                proposals[track.id] = suggested(None, UNKNOWN_CONFIDENCE, candidates)
    return tuple(track.propose(identity=proposals[track.id]) if track.id in proposals else track for track in tracks)


def _against(
    galleries: list[Gallery], tracks: list[Array], model: IdentityModel | None
) -> tuple[list[str], Array, Array]:
    """The galleries' names, and the better similarity where a name is in both."""
    best: dict[str, tuple[str, Array]] = {}
    for gallery in galleries:
        for name, column in zip(
            gallery.people, np.stack(similarities(gallery, tracks, model)).T.swapaxes(1, 2), strict=True
        ):
            spelled, before = best.get(name_key(name), (name, column))
            best[name_key(name)] = spelled, np.maximum(before, column)
    frozen, ranking = np.stack([column for _, column in best.values()], axis=-1)
    return [name for name, _ in best.values()], frozen, ranking


def neutral_names(context: Context, cast: Cast, tracks: tuple[Track, ...]) -> dict[str, str]:
    """Someone unknown who leaves and comes back keeps the label of their first track."""
    evidence, groups = context.evidence, list[list[tuple[Track, Array]]]()
    for track in tracks:
        if track.active and track.role == PERSON and (own := cast.sighting(evidence, track)):
            look = signature(own.portraits)
            alike = (
                group
                for group in groups
                if look @ group[0][1] >= SURE_SIMILARITY + CAUTION
                and not any(_together(track, other, evidence.times) for other, _ in group)
            )
            if group := max(alike, key=lambda group: look @ group[0][1], default=None):
                group.append((track, look))
            else:
                groups.append([(track, look)])
    return {track.id: neutral_name(group[0][0].id) for group in groups for track, _ in group}


def _together(one: Track, other: Track, times: Array) -> bool:
    mine, theirs = one.boxes.value, other.boxes.value
    if not (mine and theirs):
        return True
    shared = times[(times >= max(mine[0].t, theirs[0].t)) & (times <= min(mine[-1].t, theirs[-1].t))]
    return bool(len(shared)) and bool((~np.isnan(boxes_at(mine, shared) + boxes_at(theirs, shared))).any())
