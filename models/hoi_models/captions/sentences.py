"""Putting what the scene says about a person and a stretch of time into one sentence."""

from itertools import groupby

from hoi_models.captions.identity import neutral_names
from hoi_models.context import Context
from hoi_models.control.authority import is_shown
from hoi_models.geometry import softmax
from hoi_models.lexicon import COLOURS, LOGIT_SCALE
from hoi_models.ontology import Cue, Predicate, Verb
from hoi_models.scene import PERSON, Event, Relation, Track
from hoi_models.tracks.draft import Cast
from hoi_models.wording import PARTICLES, key, listed, neutral_name, third_person, words

SURE_COLOUR = 0.7
SURE_VERB = 0.25
ANY_VERB = "handles"
ACTION_CUES = (Cue.HOLD, Cue.TOUCH, Cue.LOOK)


class Phraser:
    def __init__(self, context: Context, cast: Cast, tracks: tuple[Track, ...]) -> None:
        self._context = context
        self._tracks = {track.id: track for track in tracks}
        self._verbs = {verb.name: verb for verb in context.ontology.verbs}
        self._predicates = {predicate.name: predicate for predicate in context.ontology.predicates}
        self._observed = {track.id: context.evidence.tracks[index] for index, track in cast.observed.items()}
        self._neutral = neutral_names(context, cast, tracks)

    def has_body(self, track_id: str) -> bool:
        return track_id in self._neutral

    def sentence(self, subject: str | None, events: list[Event], relations: list[Relation]) -> str:
        """Events say what was done. Relations speak when there are none, or add where the person is."""
        clauses = self._event_clauses(events)
        spatial = [relation for relation in relations if self._cue(relation) not in ACTION_CUES]
        if clauses:
            hands = sorted({event.hand.value for event in events if event.hand.value})
            ending = "" if not hands else f" with the {hands[0]} hand" if len(hands) == 1 else " with both hands"
            places = [f", {key(place.predicate.value or '')} {self.mention(place.object.value)}" for place in spatial]
            body = listed(clauses) + ending + "".join(places[:1])
        else:
            body = listed([self._relation_clause(relation) for relation in relations[:2]] or ["is in view"])
        return f"{self.mention(subject, opens_sentence=True)} {body}."

    def _event_clauses(self, events: list[Event]) -> list[str]:
        clauses, previous = [], None
        actions = [(self._verb(event), self._thing(event)) for event in events]
        for (verb, thing), _ in groupby([action for action in actions if action[0] != ANY_VERB] or actions):
            verb += " down" if verb == "puts" else ""
            head, _space, particle = verb.rpartition(" ")
            if thing != previous or not thing:
                clauses.append(f"{verb} {thing}".strip())
            else:
                clauses.append(f"{head} it {particle}" if head and particle in PARTICLES else f"{verb} it")
            previous = thing
        return clauses

    def _verb(self, event: Event) -> str:
        if not event.verb.value or not (event.verb.locked or (event.verb.confidence or 0) >= SURE_VERB):
            return ANY_VERB
        verb = self._verbs.get(event.verb.value) or Verb(event.verb.value)
        return verb.says or third_person(verb.name)

    def _thing(self, event: Event) -> str:
        if not is_shown(event.noun):
            return "something"
        return self._described(event.noun.value, event.object.value) if event.noun.value else ""

    def _described(self, noun: str, track_id: str | None) -> str:
        """The noun, with the colour that its track's pixels have when that is plain."""
        name = words(noun)
        if observed := self._observed.get(track_id or ""):
            shares = softmax(LOGIT_SCALE * self._context.lexicon.colours @ observed.embedding)
            if shares.max() > SURE_COLOUR and not set(key(noun).split()) & set(COLOURS):
                name = f"{COLOURS[shares.argmax()]} {name}"
        return f"the {name}"

    def mention(self, track_id: str | None, opens_sentence: bool = False) -> str:
        track = self._tracks.get(track_id or "")
        if track and track.identity.value and is_shown(track.identity):
            return track.identity.value
        if track is None or track.role == PERSON:
            return self._neutral.get(track_id or "") or neutral_name(track_id)
        name = self._described(track.category.value, track.id) if track.category.value else "something"
        return name[0].upper() + name[1:] if opens_sentence else name

    def _cue(self, relation: Relation) -> Cue:
        name = relation.predicate.value or ""
        return (self._predicates.get(name) or Predicate(name)).cue

    def _relation_clause(self, relation: Relation) -> str:
        said = key(relation.predicate.value or "")
        head = said.split()[0]
        if self._cue(relation) in (Cue.TOWARDS, Cue.AWAY) and head in ("toward", "towards", "away"):
            said = f"moves {said}"
        elif head.endswith("ing") or (self._cue(relation) not in ACTION_CUES and head not in ("move", "sit", "stand")):
            said = f"is {said}"
        elif not head.endswith("s") or head.endswith("ss"):
            said = third_person(said)
        return f"{said} {self.mention(relation.object.value)}"
