"""Compaction in place, with its verification and its commit. Each turn starts from linked files."""

import gc
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq

import colstore as cs
from bench import data
from bench.measure import US, Row, check, speed

_SMALL_FILES, _LARGE_FILES, _LARGE_ROWS = 1000, 4, 500_000


def _folder(table: pa.Table, count: int, suffix: str, write: Callable[..., object]) -> Path:
    folder = data.scratch("uncompacted")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for n in range(count):
        start, stop = (len(table) * at // count for at in (n, n + 1))
        write(table.slice(start, stop - start), folder / f"part-{n:05}{suffix}")
    return folder


def _polars(folder: Path) -> None:
    """It keeps the files' codec, as `compact` does."""
    small = sorted(folder.iterdir())
    pl.scan_parquet(small).sink_parquet(folder / "merged.parquet", compression="snappy")
    for file in small:
        file.unlink()


def _convert(folder: Path) -> None:
    cs.convert(folder, folder, mode="overwrite")


def _timed(
    model: Path, table: pa.Table, contenders: Mapping[str, Callable[[Path], object]], repeats: int
) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    folder = data.scratch("compacted")
    for turn in range(repeats + 1):
        for name, merge in contenders.items():
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(model, folder, copy_function=os.link)
            gc.collect()
            start = time.perf_counter()
            merge(folder)
            seconds[name].append(time.perf_counter() - start)
            if not turn:
                [merged] = folder.glob("[!_]*")
                check(table, (orc if merged.suffix == ".orc" else pq).read_table(merged), name)
    for each in (folder, model):
        shutil.rmtree(each)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def rows(repeats: int) -> Iterator[Row]:
    lineitem = data.lineitem().slice(0, _LARGE_FILES * _LARGE_ROWS)
    timed = partial(_timed, repeats=repeats)
    for name, table in ("flights", data.flights()), ("lineitem", lineitem.slice(0, 1_000_000)):
        model = _folder(table, _SMALL_FILES, ".parquet", pq.write_table)
        seconds = timed(model, table, {US: cs.compact, "Polars": _polars})
        work = f"compact {_SMALL_FILES:,} Parquet files of {name}, {len(table):,} rows"
        yield speed(work, seconds, 1, "Polars neither verifies nor syncs")
    for suffix in (".orc", ".parquet"):
        model = _folder(lineitem, _LARGE_FILES, suffix, cs.write_table)
        seconds = timed(model, lineitem, {US: cs.compact, "convert": _convert})
        yield speed(f"join {_LARGE_FILES} {suffix} files of {_LARGE_ROWS:,} rows", seconds, 5)
