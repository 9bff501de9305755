"""A state machine: another tool and colstore take turns on one table, and both keep reading it."""

import errno
import itertools
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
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
from tests.table.test_commit import STEPS, at_nth_call

SCHEMA = pa.schema({"id": pa.int64(), "v": pa.string(), "k": pa.string()})
# "07" and "7" are two partitions. Each table also has "a", so that every tool guesses text.
KEYS = st.lists(st.sampled_from(["a", "b", "07", "7", "x y", "é/="]), min_size=1, max_size=4)
DUCK = duckdb.connect(config={"threads": 1})


class Pyarrow:
    def write(self, rows, folder, by, name):
        ds.write_dataset(
            rows, folder, format="parquet", partitioning=by, partitioning_flavor=by and "hive",
            basename_template=name + "-{i}.parquet", existing_data_behavior="overwrite_or_ignore",
        )  # fmt: skip

    def read(self, folder, by):
        return ds.dataset(folder, format="parquet", partitioning="hive").to_table()


class Polars:
    """It keeps partition columns in its files too, and overwrites any file of the same name."""

    def write(self, rows, folder, by, name):
        aside = folder.with_name(name)
        aside.mkdir()
        pl.from_arrow(rows).write_parquet(aside if by else aside / "0.parquet", partition_by=by)
        for file in list(aside.rglob("*.parquet")):
            target = (folder / file.relative_to(aside)).with_stem(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.rename(target)
        shutil.rmtree(aside)

    def read(self, folder, by):
        return pl.read_parquet(folder).to_arrow()


class Duckdb:
    def write(self, rows, folder, by, name):
        folder.mkdir(exist_ok=True)
        DUCK.register("given", rows)
        how = f"'{folder}' (FORMAT parquet, PARTITION_BY k, APPEND)"
        DUCK.execute(f"COPY given TO {how if by else repr(f'{folder}/{name}.parquet')}")

    def read(self, folder, by):
        return DUCK.read_parquet(
            f"{folder}/**/*.parquet", hive_partitioning=bool(by)
        ).to_arrow_table()


class Colstore(Polars):
    """Our own table, which Polars, the fussiest reader, must be able to open."""

    def write(self, rows, folder, by, name):
        cs.write_table(rows, f"{folder}/", format="parquet", partition_by=by, mode="append")


TOOLS = {"pyarrow": Pyarrow, "polars": Polars, "duckdb": Duckdb, "colstore": Colstore}


def counted(table):
    return Counter(zip(*(table[name].to_pylist() for name in SCHEMA.names), strict=True))


class Guest(RuleBasedStateMachine):
    def __init__(self, tool):
        super().__init__()
        self.tool, self.numbers = tool, itertools.count()
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.model = self.root / "t", Counter()

    def teardown(self):
        shutil.rmtree(self.root)

    def rows(self, keys):
        ids = [next(self.numbers) for _ in range(len(keys) + 1)]
        return pa.table([ids, [f"v{n}" if n % 3 else None for n in ids], ["a", *keys]], SCHEMA)

    def after(self, mode, rows):
        """The model's rows once `rows` are written in this mode."""
        if mode == "append":
            return self.model + counted(rows)
        replaced = set(rows["k"].to_pylist())
        keeps = mode == "overwrite_partitions" and self.by
        kept = {row: n for row, n in self.model.items() if keeps and row[2] not in replaced}
        return Counter(kept) + counted(rows)

    def declare(self):
        columns = "(id bigint, v string) PARTITIONED BY (k string)"
        session = cs.connect(self.root / f"warehouse{next(self.numbers)}")
        session.sql(
            f"CREATE EXTERNAL TABLE t {columns if self.by else '(id bigint, v string, k string)'} "
            f"STORED AS PARQUET LOCATION '{self.folder}'"
        )
        return session

    @initialize(by=st.sampled_from([["k"], None]), keys=KEYS)
    def make(self, by, keys):
        self.by = by
        self.tool_appends(keys)

    @rule(keys=KEYS)
    def tool_appends(self, keys):
        self.tool.write(rows := self.rows(keys), self.folder, self.by, f"f{next(self.numbers)}")
        self.model = self.after("append", rows)

    @rule(keys=KEYS, mode=st.sampled_from(["append", "overwrite", "overwrite_partitions"]))
    def we_write(self, keys, mode):
        cs.write_table(rows := self.rows(keys), self.folder, mode=mode, partition_by=self.by)
        self.model = self.after(mode, rows)

    @rule(how=st.sampled_from(["folder", "glob", "list"]))
    def we_compact(self, how):
        parts = sorted(self.folder.glob("k=*" if self.by else "*.parquet"))
        pattern = f"{self.folder}/{'k=*/' * bool(self.by)}*.parquet"
        source = {"folder": self.folder, "glob": pattern, "list": parts}[how]
        cs.convert(source, self.folder, mode="overwrite", verify=True, partition_by=self.by)

    @rule(keys=KEYS, is_overwrite=st.booleans())
    def we_insert(self, keys, is_overwrite):
        session = self.declare()
        session.register("given", rows := self.rows(keys))
        into = (
            ("OVERWRITE" if is_overwrite else "INTO")
            + " TABLE t"
            + " PARTITION (k)" * bool(self.by)
        )
        session.sql(f"INSERT {into} SELECT id, v, k FROM given")
        self.model = self.after("overwrite_partitions" if is_overwrite else "append", rows)

    @rule(keys=KEYS, mode=st.sampled_from(["append", "overwrite"]), step=st.integers(1, 30))
    def our_write_meets_a_fault(self, keys, mode, step):
        def fail():
            raise OSError(errno.EIO, "Input/output error")

        rows, is_committed = self.rows(keys), True
        with pytest.MonkeyPatch.context() as patch:
            at_nth_call(patch, STEPS, step, fail)
            try:
                cs.write_table(rows, self.folder, mode=mode, partition_by=self.by, threads=1)
            except OSError as error:
                is_committed = "all the same" in str(error)
        if is_committed:
            self.model = self.after(mode, rows)

    @rule()
    def we_drop_an_external_table(self):
        self.declare().sql("DROP TABLE t")

    @rule()
    def we_drop_it_as_a_table_of_a_warehouse(self):
        """Only a table that colstore made is deleted. It is then made again."""
        try:
            cs.connect(self.root).sql("DROP TABLE t")
        except cs.ColstoreError:
            assert not isinstance(self.tool, Colstore)
        if isinstance(self.tool, Colstore):
            assert not list(self.root.glob("t/**/*.parquet"))
            self.model = Counter()
            self.tool_appends([])

    @invariant()
    def both_read_the_model(self):
        assert counted(cs.read_table(self.folder)) == self.model
        assert counted(self.tool.read(self.folder, self.by)) == self.model


@pytest.mark.parametrize("examples", [6, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("tool", TOOLS)
def test_every_reader_keeps_its_table(tool, examples):
    run_state_machine_as_test(
        lambda: Guest(TOOLS[tool]()),
        settings=settings(max_examples=examples, stateful_step_count=12),
    )
