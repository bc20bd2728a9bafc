"""Splitting a recording, and the warnings about frames."""

import pytest

from clips import index_of, write_clip
from hoi_backend.cutting import missing_parts, pictures_by_part
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.frame_advice import frame_advice
from hoi_backend.playable import is_playable, write_pictures
from hoi_models.video import probe, read_pictures
from simulated_editor import CONFIG


@pytest.mark.parametrize("name", ["ntsc", "trimmed", "late_picture", "rotated", "variable", "late_webm"])
def test_each_picture_is_in_one_part_and_its_offset_gives_its_time_back(awkward, tmp_path, name):
    source = awkward.get(name) or write_clip(tmp_path / "ntsc.mp4", rate="30000/1001")
    video, found = probe(source), []
    for _, pictures in pictures_by_part(source, missing_parts(video.duration, 0.7, []), video.duration):
        offset = write_pictures(pictures, video.fps, part := tmp_path / "part.mp4")
        played = probe(part)
        assert is_playable(part, played) and played.lead_in == 0 and played.duration < 0.7 + 1.01 / video.fps
        found += [(index_of(picture.rgb), offset + picture.t) for picture in read_pictures(part)]
    assert found == [(index_of(picture.rgb), pytest.approx(picture.t, abs=2e-5)) for picture in read_pictures(source)]


@pytest.mark.parametrize(
    ("longest", "present", "expected"),
    [
        (4, [], [(0, 3), (3, 6), (6, 9)]),
        (3, [(3, 6)], [(0, 3), (6, 9)]),
        (None, [(0, 2)], [(2, 9)]),
        (1, [(4, 9), (0, 4)], []),
    ],
)
def test_only_what_is_missing_is_cut_and_in_equal_parts(longest, present, expected):
    assert missing_parts(9, longest, present) == expected


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("plain", {"fps": 30}, ""),
        ("long_sound", {"fps": 30}, ""),
        ("plain", {}, "counts 24 frames a second and the file has 30"),
        ("plain", {"fps": 29.97}, "counts 29.97 frames"),
        ("variable", {"fps": 30}, "ffmpeg -i ./variable.mp4 -fps_mode cfr"),
    ],
)
def test_frames_that_are_not_the_files_get_a_warning(awkward, name, data, expected):
    advice = " ".join(frame_advice(parse_config(CONFIG), data, awkward[name], probe(awkward[name])))
    assert expected in advice and bool(advice) == bool(expected)
