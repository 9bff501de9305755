"""A state machine: another tool and colstore take turns to write a table, and both read it."""

import contextlib
import datetime
import errno
import itertools
import os
import shutil
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest import mock

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import colstore as cs

SCHEMA = pa.schema(
    {"id": "int64", "sum": pa.decimal128(9, 2), "at": pa.timestamp("us"), "Shop": "string"}
)
SHOPS = st.lists(st.sampled_from(["a", "New York", "x/y", "é:1"]), min_size=1, max_size=3)
SOURCES = {"folder": "{}", "glob": "{}/*"}


class Arrow:
    def add(self, rows, path, keys):
        pq.write_to_dataset(rows, path, keys)

    def read(self, path):
        return ds.dataset(path, partitioning="hive").to_table()


class Polars:
    def add(self, rows, path, keys):
        # Polars would write over the files that are there.
        with tempfile.TemporaryDirectory() as scratch:
            target = scratch if keys else f"{scratch}/0.parquet"
            pl.from_arrow(rows).write_parquet(target, partition_by=keys or None)
            for file in list(Path(scratch).rglob("*.parquet")):
                file.rename(file.with_stem(str(rows["id"][0])))
            shutil.copytree(scratch, path, dirs_exist_ok=True)

    def read(self, path):
        return pl.read_parquet(path).to_arrow()


class DuckDB:
    def add(self, rows, path, keys):
        path.mkdir(exist_ok=True)
        if keys:
            target = f"'{path}' (FORMAT parquet, PARTITION_BY ({keys[0]}), APPEND)"
        else:
            target = f"'{path}/{rows['id'][0]}.parquet'"
        with duckdb.connect() as connection:
            connection.register("added", rows)
            connection.execute(f"COPY added TO {target}")

    def read(self, path):
        with duckdb.connect() as connection:
            return connection.sql(f"FROM '{path}/**/*.parquet'").to_arrow_table()


class Colstore:
    def add(self, rows, path, keys):
        cs.write_table(rows, f"{path}/", format="parquet", partition_by=keys, mode="append")

    def read(self, path):
        return pl.read_parquet(path).to_arrow()


def as_rows(table):
    table = table.rename_columns([name.lower() for name in table.column_names])
    return sorted(zip(*(table[name.lower()].to_pylist() for name in SCHEMA.names), strict=True))


class SharedTable(RuleBasedStateMachine):
    def __init__(self, tool):
        super().__init__()
        self.tool, self.ids, self.rows = tool, itertools.count(), []
        self.warehouse = Path(tempfile.mkdtemp())
        self.path = self.warehouse / "t"

    def teardown(self):
        shutil.rmtree(self.warehouse)

    def new_rows(self, shops):
        ids = [next(self.ids) for _ in shops]
        times = [datetime.datetime(2024, 1, 1, microsecond=n) for n in ids]
        return pa.table([ids, [Decimal(n) / 4 for n in ids], times, shops], schema=SCHEMA)

    @initialize(keys=st.sampled_from([[], ["Shop"]]), shops=SHOPS)
    def make(self, keys, shops):
        self.keys = keys
        self.the_tool_adds(shops)

    @rule(shops=SHOPS)
    def the_tool_adds(self, shops):
        self.tool.add(rows := self.new_rows(shops), self.path, self.keys)
        self.rows += as_rows(rows)

    @rule(
        shops=SHOPS,
        mode=st.sampled_from(["append", "overwrite", "overwrite_partitions"]),
        fault=st.none() | st.integers(1, 5),
    )
    def we_write(self, shops, mode, fault):
        rows = self.new_rows(shops)
        is_whole = mode == "overwrite" or (mode == "overwrite_partitions" and not self.keys)
        kept = [r for r in self.rows if mode == "append" or not (is_whole or r[-1] in shops)]
        self.attempt(
            lambda: cs.write_table(rows, self.path, mode=mode, partition_by=self.keys),
            kept + as_rows(rows),
            fault,
        )

    @rule(source=st.sampled_from(list(SOURCES.values())), fault=st.none() | st.integers(1, 5))
    def we_compact(self, source, fault):
        self.attempt(
            lambda: cs.convert(source.format(self.path), self.path, mode="overwrite"),
            self.rows,
            fault,
        )

    def attempt(self, write, outcome, fault):
        """Fail the Nth rename. A write that fails is undone, or says that it is committed."""
        calls, rename = itertools.count(1), os.replace

        def failing(*paths):
            if next(calls) == fault:
                raise OSError(errno.EIO, "injected")
            rename(*paths)

        try:
            with mock.patch("os.replace", failing):
                write()
            self.rows = outcome
        except OSError as error:
            if "published" in str(error):
                self.rows = outcome
            # Other tools know nothing of the record, which the next write rolls forward.
            assert as_rows(cs.read_table(self.path)) == sorted(self.rows)
            cs.write_table(SCHEMA.empty_table(), self.path, mode="append")

    @rule(shops=SHOPS)
    def we_drop(self, shops):
        with cs.connect(self.warehouse) as session, contextlib.suppress(cs.QueryError):
            session.sql("DROP TABLE t")
        assert self.path.exists() != isinstance(self.tool, Colstore)
        if not self.path.exists():
            self.rows = []
            self.the_tool_adds(shops)

    @invariant()
    def both_read_the_rows(self):
        assert as_rows(cs.read_table(self.path)) == sorted(self.rows)
        assert as_rows(self.tool.read(self.path)) == sorted(self.rows)


@pytest.mark.parametrize("examples", [6, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("tool", [Arrow, Polars, DuckDB, Colstore])
def test_both_tools_read_the_table_after_every_step(tool, examples):
    options = settings(max_examples=examples, stateful_step_count=8)
    run_state_machine_as_test(lambda: SharedTable(tool()), settings=options)
