"""WebVTT subtitles: a cue for each caption, on the player's clock."""

from html import escape

from hoi_backend.formats.encoder import Encoder, timestamp
from hoi_backend.formats.provenance import provenance_of
from hoi_backend.formats.work import Work


class WebVttEncoder(Encoder):
    KINDS = ("caption",)
    SUFFIX = ".vtt"

    def encode(self, work: Work) -> str:
        blocks = ["WEBVTT"]
        for number, (caption, (start, end)) in enumerate(self.placed(work.scene.captions, "text"), 1):
            times = " --> ".join(timestamp(t + work.lead_in) for t in (start, max(end, start + 0.002)))
            # An empty line would end the cue, and `-->` would begin another.
            lines = [escape(line, quote=False) for line in (caption.text.value or "").splitlines() if line.strip()]
            blocks.append("NOTE " + " ".join(f"{name}={word}" for name, word in provenance_of(caption).items()))
            blocks.append("\n".join([str(number), times, *lines]))
        return "\n\n".join(blocks) + "\n"
