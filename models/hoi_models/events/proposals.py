"""The spans that a video's draft starts from. They depend on no lock, so a correction never moves them."""

from dataclasses import replace

from hoi_models.context import Context
from hoi_models.events.adapter import EventState
from hoi_models.events.completion import complete_events
from hoi_models.events.decode import Clamps
from hoi_models.events.proposer import propose_learned
from hoi_models.events.spans import SpanProposal, held_track, propose_spans
from hoi_models.events.view import EventView
from hoi_models.evidence import HandSignal

TOUCHING_SECONDS = 0.05


def found_spans(context: Context) -> list[SpanProposal]:
    model = context.event_model
    return context.remembered(
        ("spans", model), lambda: propose_learned(context, model.proposer) if model.proposer else _untrained(context)
    )


def _untrained(context: Context) -> list[SpanProposal]:
    """Motion cuts one long action into pieces, so neighbours with one hand, object and verb are joined."""
    pieces = propose_spans(context.evidence)
    states = []
    for piece in pieces:
        assert piece.hand  # only the learned proposer leaves it open
        thing = held_track(piece.hand, piece.hand.part(context.evidence.samples(piece.span)))
        states.append(
            EventState(EventView(context, piece.span, piece.hand, thing), Clamps(), piece.owner, piece.hand.side)
        )
    joined: list[SpanProposal] = []
    latest: dict[HandSignal | None, tuple[int, object]] = {}
    for piece, state, completion in zip(pieces, states, complete_events(context.event_model, states, {}), strict=True):
        action = state.view.thing, completion and completion.decoded.verb
        at, before = latest.get(piece.hand, (0, None))
        if action == before and piece.span[0] - joined[at].span[1] < TOUCHING_SECONDS:
            joined[at] = replace(joined[at], span=(joined[at].span[0], piece.span[1]))
        else:
            latest[piece.hand] = len(joined), action
            joined.append(piece)
    return joined
