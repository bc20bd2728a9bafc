"""Scene files, with each field's provenance in a word."""

from hoi_backend.formats.encoder import Encoder, to_json
from hoi_backend.formats.provenance import provenance_of
from hoi_backend.formats.work import Work
from hoi_models.scene import ITEM_TYPES
from hoi_models.scene_file import scene_to_json


class SceneEncoder(Encoder):
    KINDS = tuple(ITEM_TYPES)

    def encode(self, work: Work) -> str:
        content = scene_to_json(work.scene)
        if work.credits and any(track.boxes.filled for track in work.scene.tracks):  # they were in percent
            content["width"], content["height"] = work.size
        entries = {(kind, entry["id"]): entry for kind in ITEM_TYPES for entry in content[f"{kind}s"]}
        for item in (item for item in work.scene if item.active):
            for name, provenance in provenance_of(item).items():
                entries[item.KIND, item.id]["fields"][name]["provenance"] = provenance
        return to_json(content)
