"""A study's rows as pandas tables, and as CSV, JSON Lines and Parquet files."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from hoi_backend.formats.choices import TableFormat
from hoi_backend.formats.output import text_file
from hoi_backend.study.rows import ROW_TYPES, TABLES_FORMAT, Row
from hoi_models.table_files import csv_line

BATCH_ROWS = 10_000
ARROW_TYPES = {
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    str: pa.string(),
    datetime: pa.timestamp("us", "UTC"),
}
SCHEMAS = {
    row.TABLE: pa.schema(
        [(column.name, ARROW_TYPES[(get_args(column.type) or [column.type])[0]]) for column in fields(row)],  # type: ignore[index]
        {"version": str(TABLES_FORMAT)},
    )
    for row in ROW_TYPES
}
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


class Tables(NamedTuple):
    trials: pd.DataFrame
    events: pd.DataFrame
    operations: pd.DataFrame


def as_tables(rows: Iterable[Row]) -> Tables:
    batches: dict[str, list[pa.RecordBatch]] = {name: [] for name in SCHEMAS}
    for name, batch in _batches(rows):
        batches[name].append(batch)
    whole = {name: pa.Table.from_batches(own, SCHEMAS[name]) for name, own in batches.items()}
    return Tables(**{name: table.to_pandas(types_mapper=NULLABLE.get) for name, table in whole.items()})


def write_tables(rows: Iterable[Row], folder: Path, formats: Collection[TableFormat]) -> dict[str, int]:
    """Returns each table's number of rows."""
    counts = dict.fromkeys(SCHEMAS, 0)
    with ExitStack() as stack:
        files: dict[tuple[str, TableFormat], Any] = {}
        for name, schema in SCHEMAS.items():
            for suffix in set(formats):
                path = folder / f"{name}.{suffix}"
                opened = ParquetWriter(path, schema) if suffix is TableFormat.PARQUET else text_file(path)
                files[name, suffix] = stack.enter_context(opened)
                if suffix is TableFormat.CSV:
                    opened.write(csv_line(schema.names))
        for name, batch in _batches(rows):
            counts[name] += len(batch)
            for suffix in set(formats):
                files[name, suffix].write(batch if suffix is TableFormat.PARQUET else _text(batch, suffix))
    columns = {name: {column.name: str(column.type) for column in schema} for name, schema in SCHEMAS.items()}
    (folder / "schema.json").write_text(json.dumps({"version": TABLES_FORMAT, "tables": columns}, indent=1))
    return counts


def _batches(rows: Iterable[Row]) -> Iterator[tuple[str, pa.RecordBatch]]:
    waiting: dict[str, list[dict[str, Any]]] = {name: [] for name in SCHEMAS}

    def taken(name: str) -> tuple[str, pa.RecordBatch]:
        full, waiting[name] = waiting[name], []
        return name, pa.RecordBatch.from_pylist(full, SCHEMAS[name])

    for row in rows:
        waiting[row.TABLE].append(vars(row))
        if len(waiting[row.TABLE]) == BATCH_ROWS:
            yield taken(row.TABLE)
    yield from map(taken, SCHEMAS)


def _text(batch: pa.RecordBatch, suffix: TableFormat) -> str:
    records = [
        {
            name: value.isoformat("T", "microseconds") if isinstance(value, datetime) else value
            for name, value in row.items()
        }
        for row in batch.to_pylist()
    ]
    if suffix is TableFormat.CSV:
        return "".join(csv_line(record.values()) for record in records)
    return "".join(json.dumps(record) + "\n" for record in records)
