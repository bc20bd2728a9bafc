"""Label Studio's ML backend protocol over HTTP."""

import hmac
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from flask import Flask, Response, g, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, Unauthorized, UnsupportedMediaType

from hoi_backend.errors import PASSING_CAUSES
from hoi_backend.labelstudio.protocol import MODEL_VERSION, PredictRequest, SetupRequest, WebhookRequest
from hoi_backend.labelstudio.request_json import RequestParser
from hoi_backend.metrics import Metrics
from hoi_backend.service import Service
from hoi_backend.settings import Settings
from hoi_backend.workspace import Workspace
from hoi_models.errors import HoiError, explain

log = logging.getLogger(__name__)
Body = TypeVar("Body", bound=BaseModel)
MAX_REQUEST_BYTES = 256 * 2**20
MAX_WEBHOOK_BYTES = 16 * 2**20  # anyone may send one


def create_app(settings: Settings) -> Flask:
    app, workspace = Flask(__name__, static_folder=None), Workspace(settings)
    service, metrics, parser = Service(workspace), Metrics(workspace), RequestParser()
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @app.before_request
    def start_clock() -> None:
        g.arrived = time.monotonic()

    @app.after_request
    def measure(response: Response) -> Response:
        metrics.observe(
            g.get("route") or request.endpoint or "other", response.status_code, time.monotonic() - g.arrived
        )
        return response

    @app.before_request
    def authenticate() -> None:
        # Label Studio sends no credentials with event webhooks.
        if settings.basic_auth and request.endpoint != "webhook":
            given = request.authorization
            offered = json.dumps([given.username, given.password] if given else [])
            if not hmac.compare_digest(offered, json.dumps(settings.basic_auth)):
                raise Unauthorized("give the backend's basic auth user and password in Label Studio's Model settings")

    @app.get("/")
    @app.get("/health")
    def health() -> Response:
        return _json({"status": "UP"})

    @app.post("/setup")
    def setup() -> Response:
        service.setup(_body(SetupRequest))
        return _json({"model_version": MODEL_VERSION})

    @app.post("/predict")
    def predict() -> Response:
        request.get_data()  # a slow sender does not hold a turn
        with service.refreshing:
            asked = _body(PredictRequest, parser)
        if asked.live is not None:
            g.route = "refresh"
            return _json({"results": service.refresh(asked, g.arrived)})
        return _json({"results": service.predict(asked)})

    @app.post("/webhook")
    def webhook() -> Response:
        request.max_content_length = MAX_WEBHOOK_BYTES
        # The project's next turn finds what a larger one was about. An error would only make Label Studio complain.
        with suppress(RequestEntityTooLarge):
            service.notice(_body(WebhookRequest))
        return _json({"status": "ok"})

    @app.route("/versions", methods=["GET", "POST"])
    def versions() -> Response:
        return _json({"versions": [MODEL_VERSION]})

    @app.get("/metrics", endpoint="metrics")
    def figures() -> Response:
        return Response(metrics.text(), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    app.register_error_handler(
        HoiError, lambda error: _failure(503 if error.cause in PASSING_CAUSES else 400, error.cause, str(error))
    )
    app.register_error_handler(ValidationError, lambda error: _failure(400, "bad_request", explain(error)))
    app.register_error_handler(HTTPException, lambda error: _failure(error.code, "http_error", error.description))
    return app


def _body(model: type[Body], parse: Callable[[bytes], Any] = from_json) -> Body:
    # A web page can post other types to loopback without asking the browser first.
    if not request.is_json:
        raise UnsupportedMediaType("send application/json")
    try:
        return model.model_validate(parse(request.get_data()))
    except (ValueError, RecursionError) as error:
        raise BadRequest(explain(error) if isinstance(error, ValidationError) else f"bad JSON: {error}") from error


def _json(content: Any, status: str | int = 200) -> Response:
    return Response(to_json(content), status, mimetype="application/json")


def _failure(code: int, cause: str, message: str) -> Response:
    """Label Studio shows only the status line, so the message goes there too, as plain ASCII."""
    log.warning("answered %s: %s", code, message, extra={"cause": cause})
    reason = "".join(letter if letter.isascii() and letter.isprintable() else "?" for letter in message[:400])
    return _json({"cause": cause, "error": message}, f"{code} {reason}")
