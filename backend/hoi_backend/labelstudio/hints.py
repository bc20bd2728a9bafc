"""The text in a region's Info panel."""

from typing import Any

from hoi_backend.labelstudio.regions import SLOTS
from hoi_models.ontology import NO_OBJECT
from hoi_models.scene import Authority, Field, Item


def hint_for(item: Item, notes: list[str]) -> str:
    lines = [*notes, *(f"Check: {flag}." for flag in item.flags)]
    if not item.active:
        return "\n".join([*lines, "Withdrawn: the model no longer proposes this. Delete it, or accept it to keep it."])
    fields = {slot: getattr(item, names[0]) for slot, names in SLOTS[item.KIND].items()}
    lines += [f"{slot}: {_describe(field)}" for slot, field in fields.items() if field.filled and not field.locked]
    if locked := [slot for slot, field in fields.items() if field.locked]:
        lines.append(f"locked: {', '.join(locked)}")
    return "\n".join(lines)


def _describe(field: Field[Any]) -> str:
    def listed(candidates: list[tuple[str | None, float]]) -> str:
        return ", ".join(f"{name or NO_OBJECT} {share:.0%}" for name, share in candidates)

    if field.authority is Authority.HUMAN_ONLY:
        return f"yours to fill; perhaps {listed(list(field.candidates) or [(str(field.value), field.confidence or 0)])}"
    others = listed([candidate for candidate in field.candidates if candidate[0] != field.value])
    return f"{field.confidence or 0:.0%}, to confirm" + (f"; or {others}" if others else "")
