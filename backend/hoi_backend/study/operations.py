"""What an annotator did with each field, and the fewest actions that this takes. Label Studio logs no clicks."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.reading import Reading
from hoi_backend.labelstudio.regions import EXTENTS, SLOTS
from hoi_backend.labelstudio.responses import Answer, Response
from hoi_backend.study.rows import Kind, Operation
from hoi_models.scene import Authority, Source

SLOT_OF = {f"{kind}.{name}": slot for kind, slots in SLOTS.items() for slot, names in slots.items() for name in names}
# A span has two fields. It takes the first of these that either has.
PRECEDENCE = (Answer.LATER_CORRECTED, Answer.REJECTED, Answer.EDITED, Answer.ACCEPTED, Answer.UNTOUCHED)


def field_operations(
    config: EditorConfig,
    readings: list[Reading],
    responses: Iterable[Response],
    once_accepted: Collection[tuple[str, str]],
) -> list[Operation]:
    """`once_accepted` are the regions and fields that an earlier version of the annotation had accepted."""
    by_slot: dict[tuple[str, str], list[Response]] = defaultdict(list)
    for response in responses:
        if (slot := SLOT_OF[response.field]) in EXTENTS or slot in config.controls:
            by_slot[response.region, f"{response.field.partition('.')[0]}.{slot}"].append(response)
    operations, accepted_regions = [], set()
    for (region, field), own in by_slot.items():
        first, answer = own[0], min((response.answer for response in own), key=PRECEDENCE.index)
        was_accepted = (region, first.field) in once_accepted
        answer = Answer.LATER_CORRECTED if was_accepted and answer in (Answer.EDITED, Answer.REJECTED) else answer
        is_shown = first.authority is not Authority.HUMAN_ONLY or SLOT_OF[first.field] in EXTENTS
        actions = int(answer not in (Answer.ACCEPTED, Answer.UNTOUCHED))
        if (answer is Answer.ACCEPTED or was_accepted) and region not in accepted_regions:
            accepted_regions.add(region)  # one key accepts all of its fields
            actions += 1
        operation = Operation(kind=Kind.SUGGESTION if is_shown else Kind.HELD_BACK, region=region, field=field)
        operation.authority, operation.score, operation.revision = first.authority, first.score, first.revision
        operation.answer, operation.actions = answer, actions
        operations.append(operation)
    for reading in readings:
        item, drawn = reading.item, reading.region
        for slot, names in SLOTS[item.KIND].items():
            is_own = slot in drawn.values and getattr(item, names[0]).source is Source.PERSON
            if is_own and (item.id, field := f"{item.KIND}.{slot}") not in by_slot:
                actions = len(drawn.sequence) if slot == "boxes" else 1
                operations.append(Operation(kind=Kind.ENTRY, region=item.id, field=field, actions=actions))
    return operations
