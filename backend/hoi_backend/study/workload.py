"""NASA-TLX ratings from a table with a row for each participant and condition."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from hoi_backend.study.plan import Condition, StudyError
from hoi_models.ontology_files import MAX_FILE_BYTES
from hoi_models.table_files import Table, TableError, at_line, parse_table, read_text
from hoi_models.wording import key

SCALES = ("mental", "physical", "temporal", "performance", "effort", "frustration")
CONDITION_WORDS = {"manual": Condition.MANUAL} | dict.fromkeys(["full assist", "assist", "assisted"], Condition.ASSIST)
MAX_RATING = 100


def read_workload(path: Path, participants: Collection[str]) -> pd.DataFrame:
    """Indexed by participant and condition. "Overall" is the raw TLX: the mean of all six."""
    try:
        text = read_text(path, MAX_FILE_BYTES)
        table = parse_table(text, {"participant", "condition"}.issubset, "the columns `participant` and `condition`")
        ratings = _ratings(table, {name.casefold(): name for name in participants})
    except TableError as error:
        raise StudyError(f"{path.name}: {error}") from error
    index = pd.MultiIndex.from_tuples(ratings, names=["participant", "condition"])
    frame = pd.DataFrame(list(ratings.values()), index, [scale.title() for scale in SCALES], dtype=float)
    return frame.assign(Overall=frame.mean(axis=1, skipna=False))


def _ratings(table: Table, participants: dict[str, str]) -> dict[tuple[str, str], list[float | None]]:
    columns = {scale: table.column(scale, f"{scale} demand", f"{scale} level") or "" for scale in SCALES}
    if missing := [scale for scale, column in columns.items() if not column]:
        raise TableError(f"it has no column for {', '.join(missing)}")
    ratings: dict[tuple[str, str], list[float | None]] = {}
    for line, cells in table.rows:
        with at_line(line):
            if (participant := participants.get(cells["participant"].casefold())) is None:
                known = ", ".join(sorted(participants.values())[:20])
                raise TableError(f"{cells['participant']!r} has no trial; these have: {known}")
            if (condition := CONDITION_WORDS.get(key(cells["condition"]))) is None:
                raise TableError(f"the condition {cells['condition']!r} should be Manual or Full Assist")
            if (participant, condition) in ratings:
                raise TableError(f"{participant!r} has rated {condition} before")
            own = [table.number(cells[column]) if cells[column] else None for column in columns.values()]
            if any(rating and rating > MAX_RATING for rating in own):
                raise TableError(f"a rating is over {MAX_RATING}")
        ratings[participant, condition.value] = own
    if not ratings:
        raise TableError("it has no ratings")
    return ratings
