"""OpenCV's `cup.mp4` (Apache-2.0), obtained at run time from Debian's package or from OpenCV's repository."""

import gzip
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

SHA256 = "37db9cee98f70b1458985a15ad2e5b0183e90e24c281b534afcf812e5986154f"
IN_PACKAGE = "usr/share/doc/opencv-doc/opencv4/html/cup.mp4.gz"
IN_REPOSITORY = "https://raw.githubusercontent.com/opencv/opencv/4.6.0/doc/js_tutorials/js_assets/cup.mp4"


def sample_video() -> Path:
    path = Path("~/.cache/label-studio-hoi/cup.mp4").expanduser()
    if not path.is_file():
        print("Downloading the sample video", file=sys.stderr)
        content = _from_debian() or httpx.get(IN_REPOSITORY, timeout=60).raise_for_status().content
        if hashlib.sha256(content).hexdigest() != SHA256:
            raise RuntimeError("the sample video has the wrong checksum; pass a video of your own")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def _from_debian() -> bytes | None:
    """Needs no root: the package lists and the package go to a scratch folder."""
    if not shutil.which("apt-get"):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        for step in (["update"], ["download", "opencv-doc"]):
            subprocess.run(apt + step, cwd=folder, capture_output=True, check=False)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        packed = folder / IN_PACKAGE
        return gzip.decompress(packed.read_bytes()) if packed.is_file() else None
