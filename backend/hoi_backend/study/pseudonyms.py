"""Rows without names: not of annotators or subjects, and not in file names, ids or typed text either."""

import hmac
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from hoi_backend.study.rows import Row

# For each column that may hold a name: what it names. Equal values of one sort get equal pseudonyms.
SORTS = {
    **{name: name for name in ("participant", "annotator", "clip", "video")},
    **dict.fromkeys(["event", "region", "reference"], "region"),
    "subject": "track",
    "subject_name": "person",
}


@dataclass(frozen=True)
class Pseudonyms:
    """Keyed, since a plain hash of a name or a user's number is found by trying them."""

    key: bytes

    @classmethod
    def kept_in(cls, home: Path) -> Self:
        path = home / "pseudonyms.key"
        with suppress(FileExistsError), path.open("x") as file:
            path.chmod(0o600)
            file.write(secrets.token_hex(32))
        return cls(path.read_bytes())

    def applied(self, row: Row) -> Row:
        named = {name: value for name in SORTS if (value := getattr(row, name, None)) is not None}
        changes: dict[str, Any] = {name: self._of(SORTS[name], value) for name, value in named.items()}
        changes |= {"text": None} if hasattr(row, "text") else {}
        return replace(row, **changes)

    def _of(self, sort: str, value: str) -> str:
        return f"{sort}-{hmac.digest(self.key, f'{sort} {value}'.encode(errors='replace'), 'sha256').hex()[:12]}"
