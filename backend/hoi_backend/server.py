"""Label Studio's ML backend protocol over HTTP."""

import hmac
import json
import logging
from typing import Any, TypeVar

from flask import Flask, Response, request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from werkzeug.exceptions import BadRequest, HTTPException, Unauthorized, UnsupportedMediaType

from hoi_backend.labelstudio.protocol import MODEL_VERSION, PredictRequest, SetupRequest, WebhookRequest
from hoi_backend.service import Service
from hoi_backend.settings import Settings
from hoi_backend.workspace import Workspace
from hoi_models.errors import HoiError, explain

log = logging.getLogger(__name__)
Body = TypeVar("Body", bound=BaseModel)
MAX_REQUEST_BYTES = 256 * 2**20


def create_app(settings: Settings) -> Flask:
    app, service = Flask(__name__, static_folder=None), Service(Workspace(settings))
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @app.before_request
    def authenticate() -> None:
        # Label Studio sends no credentials with event webhooks.
        if settings.basic_auth_password and request.endpoint != "webhook":
            given = request.authorization
            offered = json.dumps([given.username, given.password] if given else [])
            expected = json.dumps([settings.basic_auth_user, settings.basic_auth_password.get_secret_value()])
            if not hmac.compare_digest(offered, expected):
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
        return _json({"results": service.predict(_body(PredictRequest))})

    @app.post("/webhook")
    def webhook() -> Response:
        service.notice(_body(WebhookRequest))
        return _json({"status": "ok"})

    @app.route("/versions", methods=["GET", "POST"])
    def versions() -> Response:
        return _json({"versions": [MODEL_VERSION]})

    app.register_error_handler(HoiError, lambda error: _failure(400, error.cause, str(error)))
    app.register_error_handler(ValidationError, lambda error: _failure(400, "bad_request", explain(error)))
    app.register_error_handler(HTTPException, lambda error: _failure(error.code, "http_error", error.description))
    return app


def _body(model: type[Body]) -> Body:
    # A web page can post other types to loopback without asking the browser first.
    if not request.is_json:
        raise UnsupportedMediaType("send application/json")
    try:
        return model.model_validate(from_json(request.get_data()))  # twice as fast as validating while parsing
    except ValueError as error:
        raise BadRequest(explain(error) if isinstance(error, ValidationError) else f"bad JSON: {error}") from error


def _json(content: Any, status: str | int = 200) -> Response:
    return Response(to_json(content), status, mimetype="application/json")


def _failure(code: int, cause: str, message: str) -> Response:
    """Label Studio shows only the status line, so the message goes there too, as plain ASCII."""
    log.warning("%s %s: %s", code, cause, message)
    reason = "".join(letter if letter.isascii() and letter.isprintable() else "?" for letter in message[:400])
    return _json({"cause": cause, "error": message}, f"{code} {reason}")
