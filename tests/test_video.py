import tracemalloc

import pytest

from clips import H264, ffmpeg, index_of, write_clip
from hoi_backend.playable import is_playable, write_pictures
from hoi_models.errors import VideoError
from hoi_models.video import probe, read_pictures

EVERY = list(range(90))


@pytest.mark.parametrize(
    ("name", "indices"),
    [
        *[(name, EVERY) for name in ("plain", "rotated", "no_duration", "av1", "ten_bit", "anamorphic", "long_sound")],
        ("late_picture", EVERY),
        ("late_start", EVERY),
        ("trimmed", EVERY[39:]),
        ("variable", EVERY[:20] + EVERY[40:]),
    ],
)
def test_each_picture_comes_upright_at_its_own_time(awkward, name, indices):
    video, pictures = probe(awkward[name]), list(read_pictures(awkward[name]))
    assert [index_of(picture.rgb) for picture in pictures] == indices
    assert [picture.t for picture in pictures] == pytest.approx([(i - indices[0]) / 30 for i in indices], abs=2e-3)
    assert (video.width, video.height) == (320, 180)
    assert video.duration == pytest.approx((90 - indices[0]) / 30, abs=0.04)


def test_sampling_follows_time_and_keeps_the_last_picture(awkward):
    pictures = list(read_pictures(awkward["variable"], rate=2, longest_side=160))
    assert [index_of(picture.rgb) for picture in pictures] == [0, 15, 40, 45, 60, 75, 89]
    assert pictures[0].rgb.shape == (90, 160, 3)


def test_memory_is_flat_in_the_length_of_the_video(tmp_path):
    def peak(count):
        path = write_clip(tmp_path / f"{count}.mp4", count=count)
        tracemalloc.start()
        assert sum(1 for _ in read_pictures(path)) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(600) < peak(60) + 200_000


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


BAD_FILES = {
    "missing.mp4": ("missing_file", lambda path: None),
    "empty.mp4": ("empty_file", lambda path: path.touch()),
    "text.mp4": ("not_a_video", lambda path: path.write_text("<html>Not found</html>" * 50)),
    "still.png": ("not_a_video", lambda path: write_clip(path, "-frames:v", "1", count=1)),
    "list.mp4": ("not_a_video", lambda path: path.write_text("ffconcat version 1.0\nfile other.mp4\n")),
    "sound.mp4": ("no_video_track", lambda path: ffmpeg("-f", "lavfi", "-t", "1", "-i", "anullsrc", path)),
    "no_index.mp4": ("truncated_video", lambda path: cut_short(write_clip(path))),
    "cut.mp4": ("truncated_video", lambda path: cut_short(write_clip(path, *H264, "-movflags", "+faststart"))),
    "cut.mkv": ("truncated_video", lambda path: cut_short(write_clip(path))),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_fails_by_name(tmp_path, name):
    cause, make = BAD_FILES[name]
    write_clip(tmp_path / "other.mp4", count=5)
    make(tmp_path / name)
    with pytest.raises(VideoError, match=name) as failure:
        probe(tmp_path / name)
    assert failure.value.cause == cause


def test_a_playable_copy_keeps_every_picture_and_its_time(awkward, tmp_path):
    source, copy = tmp_path / "phone.mov", tmp_path / "copy.mp4"
    ffmpeg("-i", awkward["variable"], "-c:v", "mpeg4", "-q:v", "2", "-fps_mode", "passthrough", source)
    assert not is_playable(source, probe(source))
    write_pictures(read_pictures(source), probe(source).fps, copy)
    assert is_playable(copy, probe(copy))
    shown = [
        [(index_of(picture.rgb), round(picture.t, 3)) for picture in read_pictures(path)] for path in (source, copy)
    ]
    assert shown[0] == shown[1]


def test_every_real_clip_reads_in_order_to_its_end(data):
    for path in (data / "clips").iterdir():
        video, pictures = probe(path), [(p.t, p.rgb.shape) for p in read_pictures(path, longest_side=64)]
        times = [t for t, _ in pictures]
        assert times == sorted(set(times)), path
        assert times[0] == 0 and video.duration - 0.15 < times[-1] < video.duration, path
        assert (video.height > video.width) == (path.stem in ("portrait_teddy", "derived_hevc_rotated")), path
