"""Everyday ORC and Parquet jobs, each beside the fastest of pyarrow, Polars and DuckDB.

Inputs are written by pyarrow. Every result is checked against the table that it came from.
"""

import shutil
import statistics
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import dataset, orc, parquet

import colstore as cs
from bench import data
from bench.measure import US, Row, check, duck, in_turns, speed, verdict

Contenders = dict[str, Callable[[], object]]
_MEAN, _LEAST = 1.2, 0.8


def _fresh(name: str) -> Path:
    path = data.scratch(f"everyday-{name}")
    shutil.rmtree(path, ignore_errors=True)
    return path


def _reading(table: pa.Table, path: Path, **peers: Callable) -> Contenders:
    check(table, cs.read_table(path), str(path))
    return {who: partial(read, path) for who, read in {US: cs.read_table, **peers}.items()}


def read(table: pa.Table, **options) -> Contenders:
    parquet.write_table(table, path := _fresh("in.parquet"), **options)
    return _reading(table, path, pyarrow=parquet.read_table, Polars=pl.read_parquet)


def read_orc(table: pa.Table) -> Contenders:
    path = _fresh("in.orc")
    orc.write_table(table, path, compression="zlib", dictionary_key_size_threshold=0.8)
    return _reading(table, path, pyarrow=orc.read_table)


def _scatter(table: pa.Table, count: int, write: Callable, suffix: str) -> tuple[pa.Table, Path]:
    (folder := _fresh("many")).mkdir()
    step = len(table) // count
    for n in range(count):
        write(table.slice(n * step, step), folder / f"{n:05}.{suffix}", compression="snappy")
    return table.slice(0, count * step), folder


def read_files(table: pa.Table, count: int) -> Contenders:
    written = _scatter(table, count, parquet.write_table, "parquet")
    return _reading(*written, pyarrow=parquet.read_table, Polars=pl.read_parquet)


def read_orc_files(table: pa.Table, count: int) -> Contenders:
    written = _scatter(table, count, orc.write_table, "orc")
    return _reading(*written, pyarrow=lambda path: dataset.dataset(path, format="orc").to_table())


def filtered(table: pa.Table, where: str) -> Contenders:
    parquet.write_table(table, path := _fresh("in.parquet"))
    database = duck()
    runs = {
        US: partial(cs.read_table, path, filters=where),
        "Polars": lambda: pl.scan_parquet(path).filter(pl.sql_expr(where)).collect(),
        "DuckDB": lambda: database.read_parquet(str(path)).filter(where).to_arrow_table(),
    }
    check(runs[US](), runs["DuckDB"](), where)
    return runs


def write(table: pa.Table) -> Contenders:
    frame, ours = pl.from_arrow(table), _fresh("a.parquet")
    cs.write_table(table, ours)
    check(table, parquet.read_table(ours), "our Parquet")
    return {
        US: partial(cs.write_table, table, ours),
        "pyarrow": partial(parquet.write_table, table, _fresh("b.parquet"), compression="zstd"),
        "Polars": partial(frame.write_parquet, _fresh("c.parquet")),
    }


def write_orc(table: pa.Table) -> Contenders:
    cs.write_table(table, ours := _fresh("a.orc"))
    check(table, orc.read_table(ours), "our ORC")
    theirs = partial(orc.write_table, table, _fresh("b.orc"), compression="zstd")
    return {US: partial(cs.write_table, table, ours), "pyarrow": theirs}


def write_partitions(table: pa.Table, by: list[str]) -> Contenders:
    """Each contender's time includes removing its last output."""
    frame, order = pl.from_arrow(table), [(name, "ascending") for name in by]
    cs.write_table(table, ours := _fresh("a"), format="parquet", partition_by=by)
    found = parquet.read_table(ours).select(table.column_names).cast(table.schema)
    check(table.sort_by(order), found.sort_by(order), "our partitions")
    return {
        US: lambda: cs.write_table(table, _fresh("a"), format="parquet", partition_by=by),
        "pyarrow": lambda: parquet.write_to_dataset(table, _fresh("b"), by, compression="zstd"),
        "Polars": lambda: frame.write_parquet(_fresh("c"), partition_by=by),
    }


def merge_files(table: pa.Table, count: int) -> Contenders:
    table, folder = _scatter(table, count, parquet.write_table, "parquet")
    ours, polars, duckdb = (_fresh(f"{name}.parquet") for name in "abc")
    cs.convert(folder, ours)
    check(table, parquet.read_table(ours), "the merged file")
    source = partial(duck().read_parquet, f"{folder}/*.parquet")
    return {
        US: partial(cs.convert, folder, ours),
        "Polars": lambda: pl.scan_parquet(folder).sink_parquet(polars),
        "DuckDB": lambda: source().write_parquet(str(duckdb), compression="zstd"),
    }


def _jobs() -> dict[str, Callable[[], Contenders]]:
    random, lineitem, flights = np.random.default_rng(0), data.lineitem(), data.flights()
    # Parquet has no timestamps in seconds.
    hours = flights["time_hour"].cast(pa.timestamp("us", "UTC"))
    flights = flights.drop_columns("time_hour").append_column("time_hour", hours)
    floats = pa.table({f"f{n}": random.normal(size=1_000_000) for n in range(8)})
    numbers = random.normal(size=30_000 * 768).astype(np.float32)
    embeddings = pa.table({"v": pa.FixedSizeListArray.from_arrays(numbers, 768)})
    wide = pa.table({f"c{n}": random.integers(0, 1000, 5000) for n in range(2000)})
    sources = sorted(Path(sysconfig.get_paths()["purelib"]).rglob("*.py"))[:6000]
    text = pa.table({"text": [path.read_text(errors="replace") for path in sources]})
    two_percent = "l_linenumber = 7 AND l_suppkey < 5600"
    return {
        "Read lineitem": partial(read, lineitem),
        "Read the flights": partial(read, flights),
        "Read 1,000 row groups": partial(read, lineitem, row_group_size=2000),
        "Read 1,000 rows": partial(read, flights[:1000]),
        "Read 1,000 rows of ORC": partial(read_orc, flights[:1000]),
        "Read 1,000 files": partial(read_files, flights, 1000),
        "Read 1,000 files of ORC": partial(read_orc_files, flights, 1000),
        "Read 2,000 columns": partial(read, wide),
        "Read floats": partial(read, floats),
        "Read embeddings": partial(read, embeddings),
        "Read long text": partial(read, text, compression="zstd", row_group_size=1000),
        "Filter 2% of the rows": partial(filtered, lineitem, two_percent),
        "Filter half of the rows": partial(filtered, lineitem, "l_partkey < 100000"),
        "Filter by a string": partial(filtered, lineitem, "l_shipmode = 'AIR'"),
        "Write lineitem": partial(write, lineitem),
        "Write the flights": partial(write, flights),
        "Write 1,000 rows": partial(write, flights[:1000]),
        "Write 1,000 rows of ORC": partial(write_orc, flights[:1000]),
        "Write 365 partitions": partial(write_partitions, flights, ["month", "day"]),
        "Write 2,000 columns": partial(write, wide),
        "Write floats": partial(write, floats),
        "Merge 1,000 files": partial(merge_files, flights, 1000),
    }


def rows(repeats: int) -> Iterator[Row]:
    ratios = []
    for work, prepare in _jobs().items():
        seconds = in_turns(prepare(), repeats * (5 if work.count("1,000 rows") else 1))
        ratios.append(min(time for who, time in seconds.items() if who != US) / seconds[US])
        yield speed(work, seconds, _LEAST)
    mean = statistics.geometric_mean(ratios)
    yield Row("Geometric mean", "", "", f"{mean:.2f}x as fast", verdict(f"{_MEAN}x", mean >= _MEAN))
