"""The text in a region's Info panel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hoi_backend.labelstudio.regions import SLOTS
from hoi_models.ontology import NO_OBJECT
from hoi_models.scene import Authority, Field, Item

REFUSAL = "Not done"
SUMMARY_SLOTS = {
    "track": ("entity",),
    "event": ("hand", "verb", "noun"),
    "relation": ("subject", "predicate", "object"),
    "caption": ("caption",),
}


def hint_for(item: Item, notes: Sequence[str]) -> str:
    lines = [*notes, *(f"Check: {flag}." for flag in item.flags)]
    if not item.active:
        return "\n".join([*lines, "Withdrawn: the model no longer proposes this. Delete it, or accept it to keep it."])
    fields = {slot: getattr(item, names[0]) for slot, names in SLOTS[item.KIND].items()}
    if "entity" in fields and fields["entity"].value is None and fields["entity"].candidates:
        fields["entity"] = replace(fields["entity"], authority=Authority.HUMAN_ONLY)  # a stranger, or nearly someone
    lines += [f"{slot}: {_describe(field)}" for slot, field in fields.items() if field.filled and not field.locked]
    if locked := [slot for slot, field in fields.items() if field.locked]:
        lines.append(f"locked: {', '.join(locked)}")
    return "\n".join(lines)


def _describe(field: Field[Any]) -> str:
    def listed(candidates: list[tuple[str | None, float]]) -> str:
        return ", ".join(f"{name or NO_OBJECT} {share:.0%}" for name, share in candidates)

    if field.authority is Authority.HUMAN_ONLY:
        return f"yours to fill; perhaps {listed(list(field.candidates) or [(str(field.value), field.confidence or 0)])}"
    # The project's history lowers the runners-up with the value, or one of them would seem to be the better guess.
    scale = min(1, (field.confidence or 0) / field.score) if field.score else 1
    others = listed([(name, scale * share) for name, share in field.candidates if name != field.value])
    authority = "filled for you" if field.authority is Authority.SAFE_LOCAL else "to confirm"
    return f"{field.confidence or 0:.0%}, {authority}" + (f"; or {others}" if others else "")


def summary_of(item: Item, values: dict[str, Any], to_review: bool) -> str:
    """The region's line in the list, in the words of a command. A question mark is a field left to the annotator."""
    words = [
        str(values[slot][0]) if slot in values else "?"
        for slot in SUMMARY_SLOTS[item.KIND]
        if slot in values or (item.KIND != "track" and getattr(item, SLOTS[item.KIND][slot][0]).filled)
    ]
    words = words if words and words[0].startswith(item.id) else [item.id, *words]
    return " ".join(words if to_review else ["\N{CHECK MARK}", *words])
