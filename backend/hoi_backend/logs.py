"""Logs as text or as JSON lines, with the project, the task and the cause as fields, and with no secrets."""

import logging
import re
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from hoi_backend.errors import named_failure
from hoi_backend.settings import Settings
from hoi_models.errors import HoiError

log = logging.getLogger(__name__)
FIELDS = ("project", "task", "cause", "seconds")
HIDDEN = "[hidden]"
SHORTEST_SECRET = 4  # hiding a shorter one would garble every line, and so spell it out
SECRET_SHAPES = (
    r"(?<=://)[^/\s]*(?=@)",  # credentials in an address
    r"(?<=\?)[\w.%-]+=[^\s'\"]*",  # a query, which may hold a signature
    r"\beyJ[\w-]+\.[\w-]+\.[\w-]+",  # a personal or an access token
    r"(?<=\bToken )\w{20,}",
)


class _Redaction(logging.Filter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        secrets = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
        secrets += [unquote(urlsplit(url).password or "") for url in secrets if re.match(r"\w+://[^\[\]]*$", url)]
        known = [re.escape(secret) for secret in secrets if len(secret) >= SHORTEST_SECRET]
        self._pattern = re.compile("|".join([*known, *SECRET_SHAPES]))

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._pattern.sub(HIDDEN, record.getMessage()), None
        if record.exc_info:
            record.exc_text = self._pattern.sub(HIDDEN, logging.Formatter().formatException(record.exc_info))
            record.exc_info = None
        return True


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """On one line, whatever a task's text holds."""
        message = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in record.message)
        fields = [f"{name}={value}" for name in FIELDS if (value := getattr(record, name, None)) is not None]
        return " ".join([self.formatTime(record), record.levelname, message, *fields])


def log_handler(settings: Settings) -> logging.Handler:
    handler = logging.StreamHandler()
    handler.addFilter(_Redaction(settings))
    if settings.log_format == "json":
        from pythonjsonlogger.json import JsonFormatter

        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp=True))
    else:
        handler.setFormatter(_Text())
    return handler


def start_logging(settings: Settings) -> None:
    logging.basicConfig(handlers=[log_handler(settings)], level=logging.WARNING)
    logging.captureWarnings(True)
    # Only ours: HTTP libraries log every request.
    logging.getLogger("hoi_backend").setLevel(logging.INFO)


def log_failure(outcome: str, error: Exception, project: str | None = None, task: int | None = None) -> HoiError:
    """Returns the failure with its name. Only one that we did not foresee gets a traceback."""
    named = named_failure(error)
    fields = {"project": project, "task": task, "cause": named.cause}
    log.warning(
        "%s: %s",
        outcome,
        named,
        extra={name: value for name, value in fields.items() if value is not None},
        exc_info=error if named.cause in ("internal_error", "file_error") else None,
    )
    return named
