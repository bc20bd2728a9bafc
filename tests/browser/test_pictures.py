"""The reader gives the picture that Chromium shows at the same time on the player's clock."""

import base64
from itertools import takewhile

import cv2
import numpy as np
import pytest

from clips import index_of
from hoi_backend.playable import is_playable
from hoi_models.video import probe, read_pictures

SEEK_AND_GRAB = """async ([content, times]) => {
  const video = document.createElement("video");
  const once = name => new Promise((done, fail) => {
    video.addEventListener(name, done, {once: true});
    setTimeout(() => fail(new Error("no " + name)), 10000);
  });
  video.src = URL.createObjectURL(new Blob([Uint8Array.from(atob(content), letter => letter.charCodeAt(0))]));
  await Promise.race([once("loadeddata"), once("error")]);
  if (video.error || !video.videoWidth) return null;
  const canvas = Object.assign(document.createElement("canvas"), {width: video.videoWidth, height: video.videoHeight});
  const pictures = [];
  for (const time of times) {
    video.currentTime = time;
    await Promise.race([once("seeked"), once("error")]);
    if (video.error) return null;
    await new Promise(done => setTimeout(done, 80));
    canvas.getContext("2d").drawImage(video, 0, 0);
    pictures.push(canvas.toDataURL().split(",")[1]);
  }
  return pictures;
}"""


def shown_by(browser, path, times):
    page = browser.new_page()
    pictures = page.evaluate(SEEK_AND_GRAB, [base64.b64encode(path.read_bytes()).decode(), times])
    page.close()
    return pictures and [
        cv2.imdecode(np.frombuffer(base64.b64decode(p), np.uint8), cv2.IMREAD_COLOR_RGB) for p in pictures
    ]


def read_at(path, times):
    chosen = dict.fromkeys(times)
    for picture in takewhile(lambda picture: picture.t <= times[-1], read_pictures(path)):
        chosen |= {time: picture.rgb for time in times if picture.t <= time}
    return list(chosen.values())


@pytest.mark.parametrize(
    "name",
    [
        "plain",
        "rotated",
        "variable",
        "trimmed",
        "no_duration",
        "av1",
        "ten_bit",
        "anamorphic",
        "late_picture",
        "late_start",
        "late_webm",
    ],
)
def test_awkward_files(browser, awkward, name):
    times, lead_in = [0.01, 0.52, 1.01, 1.65], probe(awkward[name]).lead_in
    theirs, ours = shown_by(browser, awkward[name], [lead_in + time for time in times]), read_at(awkward[name], times)
    assert [(index_of(rgb), rgb.shape) for rgb in ours] == [(index_of(rgb), rgb.shape) for rgb in theirs]


def test_real_clips_play_as_we_read_them_or_get_a_playable_copy(browser, data):
    times = [0.41, 0.92]
    for path in sorted((data / "clips").iterdir()):
        video = probe(path)
        theirs = shown_by(browser, path, [video.lead_in + time for time in times])
        assert theirs or not is_playable(path, video), path
        for ours, shown in zip(read_at(path, times), theirs or (), strict=bool(theirs)):
            assert ours.shape == shown.shape, path
            assert np.abs(cv2.blur(ours, (5, 5)).astype(int) - cv2.blur(shown, (5, 5))).mean() < 6, path
