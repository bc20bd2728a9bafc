"""Fetching videos, against two servers on loopback that stand for Label Studio and for a bucket."""

import base64
import threading
from contextlib import contextmanager

import pytest
from flask import Flask, redirect, request
from werkzeug.serving import make_server

from hoi_backend.errors import MediaError
from hoi_backend.labelstudio import media
from hoi_backend.labelstudio.client import Client
from hoi_backend.settings import Settings


@contextmanager
def recording_server(answer):
    app, calls = Flask(__name__), []

    @app.get("/<path:path>")
    def anything(path):
        calls.append((request.path, request.args.to_dict(), request.headers.get("Authorization")))
        return answer(request.path)

    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}", calls
    server.shutdown()


@pytest.fixture
def bucket():
    answers = {"/loop": redirect("/loop"), "/gone": ("", 404)}
    with recording_server(lambda path: answers.get(path, "from the bucket")) as server:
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
    assert [call[2] for call in bucket[1] + studio[1]] == [None, None]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{bucket}/gone", "answered 404"),
        ("{bucket}/loop", "redirects too often"),
        ("/data/private.mp4", "LABEL_STUDIO_API_KEY"),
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


def test_a_host_deeper_in_the_network_than_label_studio_needs_permission(fetch, bucket, monkeypatch):
    monkeypatch.setattr(media, "_depth", {"127.0.0.1": media.PUBLIC, "localhost": media.PRIVATE}.get)
    source = bucket[0].replace("127.0.0.1", "localhost") + "/a.mp4"
    with pytest.raises(MediaError, match="HOI_MEDIA_HOSTS"):
        fetch(source)
    assert not bucket[1]
    assert fetch(source, media_hosts="localhost") == "from the bucket"
