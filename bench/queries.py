"""Queries at TPC-H scale 1, on the same Parquet files."""

import math
import statistics
from collections.abc import Iterator, Mapping

import pyarrow as pa

import colstore as cs
from bench import data
from bench.measure import US, Row, duck, in_turns, slowdown, verdict
from bench.tpch import QUERIES

SHAPES = {
    "Filter": """
        SELECT count(*), sum(l_extendedprice) FROM lineitem
        WHERE l_shipdate >= DATE '1995-01-01' AND l_discount < 0.05 AND l_shipmode = 'AIR'""",
    "Few groups": """
        SELECT l_returnflag, l_linestatus, count(*), sum(l_quantity), avg(l_extendedprice)
        FROM lineitem GROUP BY l_returnflag, l_linestatus""",
    "Many groups": """
        SELECT l_orderkey, count(*), sum(l_quantity) FROM lineitem GROUP BY l_orderkey""",
    "Several DISTINCTs": """
        SELECT l_shipmode, count(DISTINCT l_partkey), count(DISTINCT l_suppkey)
        FROM lineitem GROUP BY l_shipmode""",
    "Big join": """
        SELECT o_orderpriority, count(*), sum(l_extendedprice)
        FROM lineitem JOIN orders ON l_orderkey = o_orderkey GROUP BY o_orderpriority""",
    "Star join": """
        SELECT n_name, p_mfgr, sum(l_extendedprice) FROM lineitem
        JOIN part ON l_partkey = p_partkey JOIN supplier ON l_suppkey = s_suppkey
        JOIN nation ON s_nationkey = n_nationkey WHERE p_size < 20 GROUP BY n_name, p_mfgr""",
}


def register(session) -> None:
    for path in data.tpch(1).glob("*.parquet"):
        session.register(path.stem, path)


def rows(repeats: int) -> Iterator[Row]:
    with cs.connect() as session, duck() as database:
        register(session)
        for path in data.tpch(1).glob("*.parquet"):
            database.read_parquet(str(path)).create_view(path.stem)
        yield from _suite("The six", SHAPES, 1.5, session, database, repeats)
        numbered = {f"TPC-H {number}": text for number, text in QUERIES.items()}
        yield from _suite("The 22 TPC-H queries", numbered, 1.3, session, database, repeats)


def _suite(title, queries: Mapping[str, str], at_most, session, database, repeats) -> Iterator[Row]:
    ratios = []
    for name, text in queries.items():
        contenders = {
            US: lambda text=text: session.sql(text).to_table(),
            "DuckDB": lambda text=text: database.sql(text).to_arrow_table(),
        }
        check_answer(*(run() for run in contenders.values()), name)
        seconds = in_turns(contenders, min(repeats, 3))
        ratios.append(seconds[US] / seconds["DuckDB"])
        yield slowdown(name, seconds[US], "DuckDB", seconds["DuckDB"], None)
    mean = statistics.geometric_mean(ratios)
    target = verdict(f"at most {at_most:g}x", mean <= at_most)
    yield Row(f"**{title}**", "", "DuckDB", f"{mean:.2f}x its time", target, "geometric mean")


def check_answer(ours: pa.Table, theirs: pa.Table, name: str) -> None:
    """The same rows in any order. Hive divides decimals to six places, and DuckDB as doubles."""
    ours, theirs = _ordered(ours), _ordered(theirs)
    for mine, other in zip(ours.columns, theirs.columns, strict=True):
        if pa.types.is_floating(other.type):
            pairs = zip(mine.to_pylist(), other.to_pylist(), strict=True)
            same = all(math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-6) for a, b in pairs)
        else:
            same = other.cast(mine.type).equals(mine)
        if not same:
            raise SystemExit(f"{name}: colstore's rows differ from the peer's")


def _ordered(table: pa.Table) -> pa.Table:
    columns = {
        str(number): column.cast(pa.string()) if column.type == pa.string_view() else column
        for number, column in enumerate(table.columns)
    }
    return pa.table(columns).sort_by([(name, "ascending") for name in columns])
