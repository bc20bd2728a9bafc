"""ActivityNet Captions' JSON: for each video, its length and sentences with their times in seconds."""

from hoi_backend.formats.encoder import Encoder, to_json
from hoi_backend.formats.provenance import provenance_of
from hoi_backend.formats.work import Work


class ActivityNetEncoder(Encoder):
    KINDS = ("caption",)
    FILE = "captions.json"
    OPENING, BETWEEN, CLOSING = "{", ",\n", "}\n"

    def encode(self, work: Work) -> str:
        captions = list(self.placed(work.scene.captions, "text"))
        entry = {
            "duration": work.duration,
            "timestamps": [span for _, span in captions],
            "sentences": [caption.text.value for caption, _ in captions],
            "provenance": [provenance_of(caption) for caption, _ in captions],
        }
        return f"{to_json(work.name)}: {to_json(entry)}"
