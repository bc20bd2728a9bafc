"""Small videos whose pictures show their own index, made with FFmpeg's command line."""

import subprocess

import numpy as np

WIDTH, HEIGHT, BITS = 320, 180, 10
H264 = ["-c:v", "libx264", "-pix_fmt", "yuv420p", "-g", "60"]


def ffmpeg(*arguments, **options):
    return subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True, **options)


def square(index):
    """It jumps every two pictures, so a box that is on the wrong frame is on the wrong pixels."""
    x = 20 + 70 * (index // 2 % 4)
    return float(x), 90.0, x + 50.0, 150.0


def painted(index):
    """The index in binary across the top, and a red square."""
    picture = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    picture[:60] = np.repeat([255 * (index >> bit & 1) for bit in range(BITS)], WIDTH // BITS)[:, None]
    x0, y0, x1, y1 = map(int, square(index))
    picture[y0:y1, x0:x1] = (255, 0, 0)
    return picture


def index_of(picture):
    height, width = picture.shape[:2]
    return sum(1 << bit for bit in range(BITS) if picture[height // 6, int((bit + 0.5) * width / BITS), 1] > 128)


def write_clip(path, *options, rate="30", count=90, inputs=()):
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{WIDTH}x{HEIGHT}", "-r", rate, "-i", "-"]
    ffmpeg(
        *source, *inputs, *(options or H264), path, input=b"".join(painted(index).tobytes() for index in range(count))
    )
    return path


def awkward_clips(folder):
    plain = write_clip(folder / "plain.mp4")
    silence = ["-f", "lavfi", "-t", "4", "-i", "anullsrc"]
    ffmpeg("-ss", "1.3", "-i", plain, "-c", "copy", folder / "trimmed.mp4")
    ffmpeg("-itsoffset", "0.5", "-i", plain, *silence, "-c:v", "copy", folder / "late_picture.mp4")
    ffmpeg("-i", plain, "-c", "copy", "-output_ts_offset", "2", folder / "late_start.mp4")
    ffmpeg(
        "-i",
        write_clip(folder / "sideways.mp4", "-vf", "transpose=2", *H264),
        "-c",
        "copy",
        "-metadata:s:v",
        "rotate=-90",
        folder / "rotated.mp4",
    )
    (folder / "sideways.mp4").unlink()
    write_clip(folder / "variable.mp4", "-vf", r"select=not(between(n\,20\,39))", "-fps_mode", "vfr", *H264)
    write_clip(folder / "no_duration.webm", "-c:v", "libvpx", "-b:v", "1M", "-pix_fmt", "yuv420p", "-live", "1")
    write_clip(
        folder / "late_webm.webm", "-c:v", "libvpx", "-b:v", "1M", "-pix_fmt", "yuv420p", "-output_ts_offset", "2"
    )
    write_clip(folder / "av1.mp4", "-c:v", "libaom-av1", "-cpu-used", "8", "-pix_fmt", "yuv420p")
    write_clip(folder / "ten_bit.webm", "-c:v", "libvpx-vp9", "-cpu-used", "8", "-pix_fmt", "yuv420p10le")
    write_clip(folder / "anamorphic.mp4", "-vf", "scale=160:180,setsar=2", *H264)
    write_clip(folder / "long_sound.webm", "-c:v", "libvpx", "-b:v", "1M", "-pix_fmt", "yuv420p", inputs=silence)
    return {path.stem: path for path in folder.iterdir()}
