"""CSV and JSON Lines that Polars wrote, read and converted with inferred types; and written."""

from collections.abc import Iterator
from functools import partial

import polars as pl
import pyarrow as pa
from pyarrow import csv, parquet

import colstore as cs
from bench import data
from bench.measure import US, Row, check, duck, in_turns, slowdown, speed


def _as_doubles(table: pa.Table) -> pa.Table:
    """Decimals as every reader infers them from text."""
    columns = [
        column.cast(pa.string()).cast(pa.float64()) if pa.types.is_decimal(column.type) else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)


def _csv(lineitem: pa.Table, repeats: int) -> Iterator[Row]:
    path, ours, theirs = map(data.scratch, ("in.csv", "ours.parquet", "theirs.parquet"))
    pl.from_arrow(flights := data.flights()).write_csv(path)
    check(cs.read_table(path), flights, "CSV flights")
    read = {
        US: partial(cs.read_table, path),
        "pyarrow": partial(csv.read_csv, path),
        "Polars": partial(pl.read_csv, path, try_parse_dates=True),
    }
    yield speed("read flights from CSV", in_turns(read, repeats), 1)

    frame = pl.from_arrow(lineitem)
    frame.write_csv(path)
    convert = {
        US: partial(cs.convert, path, ours),
        "Polars": lambda: pl.scan_csv(path, try_parse_dates=True).sink_parquet(theirs),
        "DuckDB": lambda: duck().read_csv(str(path)).write_parquet(str(theirs), compression="zstd"),
    }
    seconds = in_turns(convert, repeats)
    check(parquet.read_table(ours), _as_doubles(lineitem), "CSV lineitem")
    yield speed("convert lineitem from CSV to Parquet", seconds, 1)

    check(cs.read_table(path, limit=10), _as_doubles(lineitem[:10]), "CSV head")
    head = {
        US: partial(cs.read_table, path, limit=10),
        "Polars": partial(pl.read_csv, path, n_rows=10, try_parse_dates=True),
    }
    seconds = in_turns(head, repeats)
    yield slowdown("first rows of lineitem from CSV", seconds[US], "Polars", seconds["Polars"], 2)

    out = data.scratch("ours.csv")
    write = {US: partial(cs.write_table, lineitem, out), "Polars": partial(frame.write_csv, path)}
    seconds = in_turns(write, repeats)
    typed = csv.ConvertOptions(column_types=lineitem.schema)
    check(csv.read_csv(out, convert_options=typed), lineitem, "written CSV")
    yield speed("write lineitem as CSV", seconds, 1, "Only colstore waits for the disk")


def _json_lines(name: str, table: pa.Table, repeats: int) -> Row:
    path, ours, theirs = map(data.scratch, ("in.jsonl", "ours.parquet", "theirs.parquet"))
    pl.from_arrow(table).write_ndjson(path)
    convert = {
        US: partial(cs.convert, path, ours),
        "DuckDB": lambda: (
            duck().read_json(str(path)).write_parquet(str(theirs), compression="zstd")
        ),
    }
    seconds = in_turns(convert, repeats)
    check(parquet.read_table(ours), table, f"JSON {name}")
    work = f"convert {name} from JSON Lines to Parquet"
    return slowdown(work, seconds[US], "DuckDB", seconds["DuckDB"], 1.5)


def _nested(lineitem: pa.Table) -> pa.Table:
    """An order on each row, with its items in a list."""
    items = pl.struct(pl.exclude("l_orderkey")).alias("items")
    return pl.from_arrow(lineitem).group_by("l_orderkey", maintain_order=True).agg(items).to_arrow()


def rows(repeats: int) -> Iterator[Row]:
    yield from _csv(data.lineitem(), repeats)
    flat = _as_doubles(data.lineitem()[:1_000_000])
    yield _json_lines("lineitem", flat, repeats)
    yield _json_lines("nested orders", _nested(flat), repeats)
