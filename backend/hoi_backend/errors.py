"""Named failures at the backend's edges."""

from hoi_models.errors import HoiError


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


def named_failure(error: Exception) -> HoiError:
    """Every failure of a task gets a cause, also one that we did not foresee."""
    if isinstance(error, HoiError):
        return error
    return HoiError(repr(error), "file_error" if isinstance(error, OSError) else "internal_error")
