"""The last check before a reply leaves: read it back as the editor's next request, and compare."""

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.protocol import Result
from hoi_backend.labelstudio.reading import Reading
from hoi_backend.labelstudio.regions import split_regions
from hoi_backend.labelstudio.writing import foreign_fields
from hoi_models.errors import LockViolationError


def check_reply(config: EditorConfig, readings: list[Reading], reply: list[Result]) -> None:
    """A reply replaces whole regions, so whatever it leaves out of one is lost too."""
    replaced = {result.get("id") for result in reply if isinstance(result.get("id"), str)}
    touched = {reading.region.id: reading for reading in readings if reading.region.id in replaced}
    answers = {region.id: region for region in split_regions(config, [r for r in reply if r.get("id") in touched])[0]}
    for region_id, reading in touched.items():
        answer = answers.get(region_id)
        if answer is None or foreign_fields(config, answer) != foreign_fields(config, reading.region):
            raise LockViolationError(f"region {region_id} would have lost content that is not ours")
        for slot in reading.locked:
            if answer.values.get(slot) != reading.region.values[slot]:
                raise LockViolationError(f"the locked {slot} of region {region_id} would have changed")
