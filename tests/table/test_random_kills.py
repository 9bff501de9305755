"""SIGKILL at random moments: 125 times in each of eight kinds of write, or 3 in the quick suite.

A kill counts only if the writer left hidden files behind, so it had begun and had not finished.
Writers follow each other on one table until one finishes, so some die while they clear up.
"""

import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from tests.table.test_commit import FORK, litter

ROWS, PARTITIONS = 120, 4


def rows(version, name="id"):
    ids = range(version * ROWS, (version + 1) * ROWS)
    return pa.table({name: ids, "k": [n % PARTITIONS for n in ids]})


def renamed(version):
    """A reader that paired one version's rows with another's definition would show it."""
    return rows(version, f"v{version}")


def half(version):
    return rows(version).filter(pa.array([n % 2 == 0 for n in range(ROWS)]))


def contents(table):
    return sorted((table.column_names[0], *row.values()) for row in table.to_pylist())


def by_pyarrow(path):
    for start in range(0, ROWS, 40):
        pq.write_to_dataset(rows(0).slice(start, 40), path, partition_cols=["k"])


def by_sql(path):
    with cs.connect(path.parent) as session:
        session.sql("create table t (id bigint) partitioned by (k bigint) stored as orc")
    insert_overwrite(path, 0)


def insert_overwrite(path, version):
    with cs.connect(path.parent) as session:
        session.register("source", rows(version))
        session.sql("insert overwrite table t partition (k) select id, k from source")


def writing(make, **options):
    return lambda path, version=0: cs.write_table(make(version), path, **options)


class Kind(NamedTuple):
    name: str
    create: Callable
    write: Callable
    adds: Callable
    """The rows that a version brings."""
    keeps: Callable = lambda row: False


overwrite = writing(renamed, partition_by="k", mode="overwrite")
KINDS = {
    "ORC file": Kind("t.orc", writing(renamed), writing(renamed), renamed),
    "text file": Kind("t.txt", writing(renamed), writing(renamed), renamed),
    "table": Kind("t", writing(renamed, partition_by="k", format="textfile"), overwrite, renamed),
    "INSERT OVERWRITE": Kind("t", by_sql, insert_overwrite, rows),
    "pyarrow's, append": Kind("t", by_pyarrow, writing(rows, mode="append"), rows, lambda _: True),
    "pyarrow's, overwrite": Kind("t", by_pyarrow, writing(rows, mode="overwrite"), rows),
    "pyarrow's, partitions": Kind(
        "t", by_pyarrow, writing(half, mode="overwrite_partitions"), half, lambda row: row[2] % 2
    ),
    "pyarrow's, compaction": Kind(
        "t", by_pyarrow, lambda path, _: cs.compact(path), lambda _: rows(0)[:0], lambda _: True
    ),
}


def finishes(write, seconds):
    """Run it in a forked child, killed that long after it first makes a file, or else never."""
    began, begin = os.pipe()

    def announce(event, details):
        if event == "open" and details[2] & os.O_CREAT:
            os.write(begin, b".")

    def victim():
        sys.addaudithook(announce)
        write()

    child = FORK.Process(target=victim)
    child.start()
    os.close(begin)
    if seconds is not None and os.read(began, 1):
        time.sleep(seconds)
        child.kill()
    child.join()
    os.close(began)
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode == 0


@pytest.mark.parametrize("kills", [3, pytest.param(125, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_kill_leaves_the_old_rows_or_the_new(kind, kills, tmp_path):
    start, folder = tmp_path / "start", tmp_path / "work"
    start.mkdir()
    kind.create(start / kind.name)
    shutil.copytree(start, folder)
    path = folder / kind.name
    first = contents(cs.read_table(path))
    started = time.perf_counter()
    kind.write(path, 0)  # Children then find every module loaded.
    longest = time.perf_counter() - started
    moments, landed, has_finished = random.Random(0), Counter(), True
    for version in range(1, 20 * kills + 100):
        if has_finished:
            shutil.rmtree(folder)
            shutil.copytree(start, folder)
            old = previous = first
        before, is_last = set(litter(folder)), landed.total() == kills
        seconds = None if is_last else moments.uniform(0, longest)
        has_finished = finishes(partial(kind.write, path, version), seconds)
        # Whatever the machine's speed, the kills span a write: one writer in six outlives them.
        longest *= 0.6 if has_finished else 1.1

        new = sorted([*filter(kind.keeps, old), *contents(kind.adds(version))])
        found, left = contents(cs.read_table(path)), set(litter(folder))
        assert found == new or (found == old and not has_finished)
        assert not (has_finished and left)
        previous = previous if found == old else old
        if kind.create is by_pyarrow:
            theirs = contents(pq.read_table(path))
            # It knows nothing of a commit that is half rolled forward, but must miss no row.
            if "_colstore.commit" in left:
                assert set(theirs) >= set(found) or set(theirs) >= set(previous)
            else:
                assert theirs == found
        if left - before:
            is_committed = found != old or "_colstore.commit" in left
            landed["after a commit" if is_committed else "before a commit"] += 1
        if is_last:
            break
        old = found
    print(dict(landed), "of", version, "writers")
    assert landed.total() == kills
    # A lone file is committed by its writer's last step but one.
    assert len(landed) == 2 or kills < 100 or path.suffix
