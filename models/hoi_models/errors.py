"""Failures that a user can act on. Each has a stable name and a message that says what to do."""

from pydantic import ValidationError


class HoiError(Exception):
    cause = "error"

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause or self.cause


class VideoError(HoiError):
    cause = "unreadable_video"


class OntologyError(HoiError):
    cause = "bad_ontology"


class SceneError(HoiError):
    cause = "bad_scene"


class ModelError(HoiError):
    cause = "model_unavailable"


class LockViolationError(HoiError):
    cause = "lock_violation"


def explain(error: ValidationError) -> str:
    """The first few problems on one line, each with its place in the input."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'content'}: {problem['msg']}" for problem in error.errors()[:3]
    )
