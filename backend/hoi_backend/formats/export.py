"""Writing works to a folder, one at a time. Each folder holds at most one annotation of a video."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from hoi_backend.formats.activitynet import ActivityNetEncoder
from hoi_backend.formats.choices import ExportFormat
from hoi_backend.formats.elan import ElanEncoder
from hoi_backend.formats.encoder import Encoder
from hoi_backend.formats.impact_writing import ImpactEncoder
from hoi_backend.formats.output import text_file
from hoi_backend.formats.provenance import reviewed_only
from hoi_backend.formats.scenes import SceneEncoder
from hoi_backend.formats.vidvrd import VidVrdEncoder
from hoi_backend.formats.webvtt import WebVttEncoder
from hoi_backend.formats.work import Credit, Work
from hoi_models.errors import HoiError
from hoi_models.table_files import csv_line

EXPORT_FORMAT = 1
MANIFEST = "manifest.csv"
# EPIC-KITCHENS' encoder is not here, since it needs the classes too.
ENCODERS: dict[ExportFormat, type[Encoder]] = {
    ExportFormat.SCENE: SceneEncoder,
    ExportFormat.IMPACT: ImpactEncoder,
    ExportFormat.VIDVRD: VidVrdEncoder,
    ExportFormat.ACTIVITYNET: ActivityNetEncoder,
    ExportFormat.ELAN: ElanEncoder,
    ExportFormat.WEBVTT: WebVttEncoder,
}


def write_works(works: Iterable[Work], encoder: Encoder, folder: Path, only_reviewed: bool = False) -> int:
    """Returns how many were written. One that fails is named in the encoder's remarks."""
    written = 0
    with ExitStack() as stack:
        manifest = stack.enter_context(text_file(folder / MANIFEST))
        manifest.write(csv_line(["version", "file", "video_id", "video", *Credit._fields]))
        shared: dict[Path, TextIO] = {}
        for work in works:
            try:
                text = encoder.encode(_held(work, encoder, only_reviewed))
            except HoiError as error:
                encoder.remarks.fail(f"task {work.credits[0].task}" if work.credits else work.name, error)
                continue
            path = Path(f"annotation-{work.rank}" if work.rank > 1 else "", encoder.FILE or work.name + encoder.SUFFIX)
            if path in shared:
                shared[path].write(encoder.BETWEEN + text)
            elif encoder.FILE:
                shared[path] = stack.enter_context(text_file(folder / path))
                shared[path].write(encoder.OPENING + text)
                stack.callback(shared[path].write, encoder.CLOSING)
            else:
                with text_file(folder / path) as file:
                    file.write(text)
            for credit in work.credits or [[None] * len(Credit._fields)]:
                manifest.write(csv_line([EXPORT_FORMAT, path.as_posix(), work.name, work.scene.video, *credit]))
            encoder.remarks.note("Further annotations of a video, in the folders annotation-N", work.rank > 1)
            written += 1
        for name, text in encoder.companions().items():
            stack.enter_context(text_file(folder / name)).write(text)
    return written


def _held(work: Work, encoder: Encoder, only_reviewed: bool) -> Work:
    """What the format has a place for. Only scene files keep what a person deleted."""
    scene = reviewed_only(work.scene) if only_reviewed else work.scene
    encoder.remarks.left_out("items with no reviewed field", len(list(work.scene)) - len(list(scene)))
    for kind, count in Counter(item.KIND for item in scene if item.active and item.KIND not in encoder.KINDS).items():
        encoder.remarks.left_out(f"{kind}s, which this format cannot hold", count)
    if not isinstance(encoder, SceneEncoder):
        scene = scene.with_items([item for item in scene if item.active])
    return replace(work, scene=scene)
