"""Finding one order in 2M rows of lineitem, taking ten rows by number, and what checksums cost."""

import time
from collections.abc import Iterator
from itertools import cycle

import duckdb
import numpy as np
import polars as pl
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow import orc

import colstore as cs
from bench import data
from bench.measure import US, Row, check, duck, in_turns, speed, verdict
from colstore.codecs import crc32


def rows(repeats: int) -> Iterator[Row]:
    table, database = data.lineitem(), duck()
    keys = [table["l_orderkey"][row].as_py() for row in range(1234, table.num_rows, 123_457)]
    for name, suffix in (("ORC", "orc"), ("Parquet", "parquet")):
        path, peers_path = data.scratch(f"ours.{suffix}"), data.scratch(f"theirs.{suffix}")
        cs.write_table(table, path)
        if name == "ORC":
            peer, target, turns = "pyarrow", 30, len(keys)
            orc.write_table(table, peers_path, compression="zstd")

            def find(path, key):
                whole = orc.read_table(path)
                return whole.filter(pc.equal(whole["l_orderkey"], key))
        else:
            peer, target, turns = "DuckDB", 1, repeats * len(keys)
            database.from_arrow(table).to_parquet(str(peers_path), compression="zstd")

            def find(path, key):
                return database.sql(f"FROM '{path}' WHERE l_orderkey = {key}").to_arrow_table()

        for key in keys:
            check(_look_up(path, key), find(path, key), f"{name} lookup of {key}")
        contenders = {
            US: _each_key(_look_up, path, keys),
            f"{peer} on our file": _each_key(find, path, keys),
            f"{peer} on its own": _each_key(find, peers_path, keys),
        }
        yield speed(f"{name} lookup", in_turns(contenders, turns), target)

        share = max(_share_read(path, key) for key in keys)
        note = f"the most, of {len(keys)} keys"
        yield Row(
            f"{name} lookup, bytes read",
            f"{share:.2%}",
            "",
            "",
            verdict("at most 3%", share <= 0.03),
            note,
        )
        yield from _pushdown_rows(name, path, keys)
        yield _take_row(name, path, table, repeats)
        yield _checksum_row(name, path, repeats)


def _pushdown_rows(name: str, path, keys: list[int]) -> Iterator[Row]:
    def through_polars(scan, key: int):
        return scan.to_polars().filter(pl.col("l_orderkey") == key).collect().to_arrow()

    def through_duckdb(scan, key: int):
        return duckdb.from_arrow(scan.to_dataset()).filter(f"l_orderkey = {key}").to_arrow_table()

    for engine, find in ("Polars", through_polars), ("DuckDB", through_duckdb):
        share = 0.0
        for key in keys:
            scan = cs.scan(path)
            check(_look_up(path, key), find(scan, key), f"{name} lookup through {engine}")
            share = max(share, scan.stats.bytes_read / path.stat().st_size)
        work, note = f"{name} lookup through {engine}, bytes read", f"the most, of {len(keys)} keys"
        yield Row(work, f"{share:.2%}", "", "", verdict("at most 5%", share <= 0.05), note)


def _take_row(name: str, path, table, repeats: int) -> Row:
    numbers = np.random.default_rng(0).choice(table.num_rows, 10, replace=False)
    contenders = {
        US: lambda: cs.scan(path).take(numbers),
        "pyarrow.dataset": lambda: ds.dataset(path, format=name.lower()).take(numbers),
    }
    for who, take in contenders.items():
        check(table.take(numbers), take(), f"{name} take by {who}")
    return speed(f"{name} take of 10 scattered rows", in_turns(contenders, repeats), 3)


def _look_up(path, key: int):
    return cs.read_table(path, filters=f"l_orderkey = {key}")


def _each_key(find, path, keys: list[int]):
    """A lookup that takes the next key on each call."""
    remaining = cycle(keys)
    return lambda: find(path, next(remaining))


def _share_read(path, key: int) -> float:
    scan = cs.scan(path, filters=f"l_orderkey = {key}")
    scan.to_table()
    return scan.stats.bytes_read / path.stat().st_size


def _checksum_row(name: str, path, repeats: int) -> Row:
    """CRC-32 of the whole file, in pieces smaller than its chunks or pages, beside a scan."""
    content = memoryview(path.read_bytes())
    checking = scanning = 0.0
    for _ in range(repeats):
        start = time.process_time()
        for offset in range(0, len(content), 8192):
            crc32(content[offset : offset + 8192])
        middle = time.process_time()
        cs.read_table(path)
        checking, scanning = checking + middle - start, scanning + time.process_time() - middle
    share = checking / scanning
    target = verdict("under 5%", share < 0.05)
    return Row(f"{name} checksums", f"{share:.1%}", "", "", target, "of a scan's CPU time")
