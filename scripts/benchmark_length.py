"""How `hoi predict` grows with a video's length: `python scripts/benchmark_length.py CLIP`. It needs FFmpeg."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from local_services import HOI

MINUTES = (6, 60)


def predict_repeated(clip: Path, minutes: int, folder: Path) -> str:
    video, variables = folder / f"long{clip.suffix}", os.environ | {"HOI_HOME": str(folder / "hoi"), "HOI_STORAGE": ""}
    repeat = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", f"file:{clip}", "-t", str(60 * minutes)]
    subprocess.run([*repeat, "-c", "copy", video], check=True)
    started = time.monotonic()
    with subprocess.Popen([*HOI, "predict", video, "-o", folder], env=variables) as command:
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit("hoi predict failed")
    seconds, busy = time.monotonic() - started, usage.ru_utime + usage.ru_stime
    return f"{minutes} minutes: {seconds:.0f} s, {busy:.0f} s of processor time, peak {usage.ru_maxrss / 1e6:.2f} GB"


if __name__ == "__main__":
    for length in MINUTES:
        with tempfile.TemporaryDirectory() as scratch:
            print(predict_repeated(Path(sys.argv[1]), length, Path(scratch)), flush=True)
