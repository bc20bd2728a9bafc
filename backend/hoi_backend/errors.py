"""Named failures at the backend's edges."""

import errno

from hoi_models.errors import HoiError

# These say nothing about the task, so its job is tried again later.
PASSING_CAUSES = frozenset(
    {
        "label_studio_unreachable",
        "label_studio_error",
        "unauthorised",
        "media_unreachable",
        "model_unavailable",
        "database_unavailable",
        "disk_full",
        "file_error",
    }
)


class SettingsError(HoiError):
    cause = "bad_settings"


class ConfigError(HoiError):
    cause = "bad_labelling_config"


class CommandError(HoiError):
    cause = "bad_command"


class MediaError(HoiError):
    cause = "media_unavailable"


class LabelStudioError(HoiError):
    cause = "label_studio_error"

    def __init__(self, message: str, cause: str | None = None, status: int | None = None) -> None:
        super().__init__(message, cause)
        self.status = status


class DatabaseError(HoiError):
    cause = "database_unavailable"


class BusyError(HoiError):
    """Another process has the lock."""

    cause = "busy"


class JobTakenError(HoiError):
    """The job was cancelled, points at another video, or went to another worker."""

    cause = "job_taken"


def is_passing_status(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def named_failure(error: Exception) -> HoiError:
    """Every failure of a task gets a cause, also one that we did not foresee."""
    if isinstance(error, HoiError):
        return error
    if is_disk_full(error):
        return HoiError("the disk of HOI_HOME or HOI_STORAGE is full; free some, or lower HOI_CACHE_BYTES", "disk_full")
    return HoiError(repr(error), "file_error" if isinstance(error, OSError) else "internal_error")
