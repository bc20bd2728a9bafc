"""Tables as spreadsheets save them: any separator and letter case, a byte order mark, a title, empty rows."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hoi_models.errors import HoiError
from hoi_models.wording import key

MAX_TITLE_ROWS = 1000
FORMULA = re.compile(r"'*[=+\-@\t\r]")


class TableError(HoiError):
    cause = "bad_table"


class Row(NamedTuple):
    """`cells` are by the `key` of their column's name."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    header: list[str]
    delimiter: str
    rows: Iterator[Row]

    def column(self, *names: str) -> str | None:
        """The first of these that the table has."""
        columns = [key(name) for name in self.header]
        found = next((name for name in names if name in columns), None)
        if found and columns.count(found) > 1:
            raise TableError(f"two columns are named {found!r}")
        return found

    def number(self, text: str) -> float:
        """Where commas do not part the cells, a comma is the decimal mark."""
        if self.delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise TableError(f"{text!r} may have a decimal comma or a thousands separator; write it without a comma")
        if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", text):
            raise TableError(f"{text[:40]!r} is not a plain number, from 0 up")
        return float(text.replace(",", "."))

    def whole_number(self, text: str) -> int:
        """`1.000` is one or a thousand, so it is refused."""
        if re.search(r"[.,]\d{3}$", text) or not (number := self.number(text)).is_integer():
            raise TableError(f"{text[:40]!r} is not a plain whole number")
        return int(number)


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise TableError(f"it is over {max_bytes // 10**6} MB")
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TableError("it is not UTF-8 text; save it as UTF-8") from error
    except (EOFError, zlib.error) as error:
        raise TableError("it is damaged or cut short") from error


def parse_table(text: str, is_header: Callable[[set[str]], bool], expected: str, strict: bool = True) -> Table:
    """The header is the first row whose names fit, which also settles the separator. `strict` refuses stray quotes."""
    for delimiter in ",;\t|":
        for line, cells in islice(_records(text, delimiter, strict=False), MAX_TITLE_ROWS):
            if is_header({key(cell) for cell in cells if cell}):
                below = (record for record in _records(text, delimiter, strict) if record[0] > line)
                return Table(cells, delimiter, _rows(cells, below))
    raise TableError(f"no header row with {expected}")


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except HoiError as error:
        raise TableError(f"line {line}: {error}") from error


def csv_line(cells: Iterable[object]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which reading takes off again."""
    line = io.StringIO()
    csv.writer(line).writerow(f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in cells)
    return line.getvalue()


def _records(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"line {line} has a stray or unclosed quote ({error})") from error


def _rows(header: list[str], records: Iterator[tuple[int, list[str]]]) -> Iterator[Row]:
    columns = [key(name) for name in header]
    for line, cells in records:
        if any(cells[len(header) :]):
            raise TableError(f"line {line} has more cells than the header")
        if any(cells) and cells != header:
            plain = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in cells]
            yield Row(line, dict(zip(columns, plain + [""] * len(columns), strict=False)))
