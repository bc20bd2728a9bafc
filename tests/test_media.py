"""Fetching videos, against two servers on loopback that stand for Label Studio and for a bucket."""

import base64
import shutil
import time

import jwt
import pytest
from flask import redirect

from hoi_backend.errors import MediaError
from hoi_backend.labelstudio import hosts, media
from hoi_backend.labelstudio.client import Client
from hoi_backend.settings import Settings
from hoi_models.errors import VideoError
from hoi_models.video import probe
from servers import recording_server


@pytest.fixture
def bucket():
    answers = {"/loop": redirect("/loop"), "/gone": ("", 404), "/to-file": redirect("file:///a.mp4")}
    with recording_server(lambda path: answers.get(path, "from the bucket")) as server:
        answers["/to-localhost"] = redirect(server[0].replace("127.0.0.1", "localhost") + "/a.mp4")
        yield server


@pytest.fixture
def studio(bucket):
    answers = {"/tasks/5/resolve/": redirect(f"{bucket[0]}/signed"), "/data/private.mp4": ("", 401)}
    with recording_server(lambda path: answers.get(path, "from the studio")) as server:
        yield server


@pytest.fixture
def fetch(studio, tmp_path):
    def fetched(source, **settings):
        fetcher = media.MediaFetcher(Settings(**settings), Client(studio[0], "secret"), "https://studio.example")
        fetcher.fetch(source, 5, tmp_path / "video", lambda: None)
        return (tmp_path / "video").read_text()

    return fetched


@pytest.mark.parametrize("source", ["/data/upload/1/a.mp4", "/data/local-files/?d=a.mp4", "upload/1/a.mp4"])
def test_label_studios_own_media_gets_the_token(fetch, studio, source):
    assert fetch(source) == "from the studio"
    assert studio[1][0][2] == "Token secret"


def test_cloud_storage_goes_through_label_studio_and_the_token_stops_there(fetch, studio, bucket):
    source = "s3://bucket/day 1/clip [a].mp4"
    assert fetch(source) == "from the bucket"
    assert base64.urlsafe_b64decode(studio[1][0][1]["fileuri"]).decode() == source
    assert (studio[1][0][2], bucket[1][0][2]) == ("Token secret", None)


def test_the_token_goes_to_no_other_server_and_to_no_api_path(fetch, studio, bucket):
    fetch(f"{bucket[0]}/data/a.mp4")
    fetch(f"{studio[0]}/data/../api/users")
    fetch(f"{studio[0]}/data/%2e%2e/api/users")
    assert [call[2] for call in bucket[1] + studio[1]] == [None, None, None]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{bucket}/gone", "answered 404"),
        ("{bucket}/loop", "redirects too often"),
        ("/data/private.mp4", "LABEL_STUDIO_API_KEY"),
        ("{bucket}/to-file", "not a valid http"),
        ("clips/a.mp4", "must be an upload"),
        ("file:///a.mp4", "must be an upload"),
    ],
)
def test_a_failure_names_its_cause(fetch, bucket, source, cause):
    with pytest.raises(MediaError, match=cause):
        fetch(source.format(bucket=bucket[0]))


def test_a_video_over_the_limit_is_refused(fetch):
    with pytest.raises(MediaError, match="HOI_MAX_VIDEO_BYTES"):
        fetch("/data/a.mp4", max_video_bytes=5)


def names_resolve_to(monkeypatch, **addresses):
    """For the guard only. Whatever it lets through still connects to our own servers on loopback."""
    real = hosts.resolve
    monkeypatch.setattr(
        hosts, "resolve", lambda host: [hosts._parsed(addresses[host])] if host in addresses else real(host)
    )


@pytest.mark.parametrize(
    "address", ["10.1.2.3", "169.254.0.9", "0.0.0.0", "::ffff:10.1.2.3", "64:ff9b::a01:203", "fd00::1"]
)
@pytest.mark.parametrize("path", ["{inner}/a.mp4", "{bucket}/to-localhost"])
def test_an_internal_host_needs_permission_also_behind_a_redirect(fetch, bucket, monkeypatch, address, path):
    names_resolve_to(monkeypatch, localhost=address)
    source = path.format(bucket=bucket[0], inner=bucket[0].replace("127.0.0.1", "localhost"))
    with pytest.raises(MediaError, match="HOI_MEDIA_HOSTS"):
        fetch(source)
    assert "/a.mp4" not in [call[0] for call in bucket[1]]
    assert fetch(source, media_hosts="local*") == "from the bucket"


def test_a_name_that_turns_internal_after_the_check_is_sent_nothing(fetch, bucket, monkeypatch):
    names_resolve_to(monkeypatch, localhost="93.184.216.34", **{"127.0.0.1": "10.1.2.3"})
    with pytest.raises(MediaError, match="HOI_MEDIA_HOSTS"):
        fetch(bucket[0].replace("127.0.0.1", "localhost") + "/a.mp4")
    assert not bucket[1]


def test_the_list_can_be_made_the_only_way_out(fetch, bucket):
    with pytest.raises(MediaError, match="not in HOI_MEDIA_HOSTS"):
        fetch(f"{bucket[0]}/a.mp4", only_media_hosts=True)
    assert fetch("/data/a.mp4", only_media_hosts=True) == "from the studio"
    assert fetch("s3://bucket/a.mp4", only_media_hosts=True) == "from the bucket"


@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{inner}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {inner}\n"],
    ids=["hls", "concat"],
)
@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4"])
def test_a_playlist_opens_neither_a_file_nor_an_address(playlist, name, bucket, awkward, tmp_path):
    shutil.copy(awkward["plain"], tmp_path / "beside.mp4")
    for inner in ("beside.mp4", f"{bucket[0]}/a.mp4"):
        (tmp_path / name).write_text(playlist.format(inner=inner))
        with pytest.raises(VideoError, match="not a video"):
            probe(tmp_path / name)
    assert not bucket[1]


def test_a_personal_token_is_exchanged_again_when_its_access_token_expires(tmp_path):
    def signed(kind, seconds):
        return jwt.encode({"token_type": kind, "exp": time.time() + seconds}, None, algorithm="none")

    expired, fresh = signed("access", -1), signed("access", 300)
    issued = [fresh, expired]
    with recording_server(lambda path: {"access": issued.pop()} if "refresh" in path else "video") as (url, calls):
        client = Client(url, signed("refresh", 1000))
        client.authorisation()
        media.MediaFetcher(Settings(), client).fetch("/data/a.mp4", 5, tmp_path / "video", lambda: None)
    assert calls[-1][2] == f"Bearer {fresh}"
