"""Pruning never loses a matching row, and really skips what it can."""

import dataclasses
import datetime
import itertools
import math
import random
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

import colstore
from colstore.expr import ranges
from colstore.expr.evaluate import matches
from colstore.expr.pruning import equality_values, surviving_rows
from colstore.expr.zones import Zones
from colstore.io.stats import ScanStats
from colstore.sql.bind.conditions import bind_filter
from tests import reference

DAY = datetime.date(2020, 1, 1)
LONG = "x" * 1023 + "é"  # Writers cut their bounds inside it.
# For each column: its type, its values, and constants that DuckDB reads as Hive does.
COLUMNS = {
    "i": (pa.int8(), [-128, -1, 0, 1, 2, 127], ["-1", "0", "1", "1.5", "-0.5", "127", "300"]),
    "u": (pa.uint64(), [0, 2**53, 2**53 + 1, 2**64 - 1], ["-1", "9007199254740993", "0.0"]),
    "f": (
        pa.float32(),
        [-math.inf, -0.0, 0.0, 0.1, 3.0, math.nan],
        ["0", "-0e0", "1e-1", "3e0", "5", "cast('NaN' as double)"],
    ),
    "d": (
        pa.decimal128(5, 2),
        [Decimal(n) / 100 for n in (-101, 0, 100, 101)],
        ["1", "1.005", "1.01", "9999"],
    ),
    "s": (pa.string(), ["", "a", "ab", "abc", "b", "é"], ["''", "'a'", "'ab'", "'aa'", "'é'"]),
    "t": (
        pa.date32(),
        [DAY + datetime.timedelta(n) for n in (-1, 0, 1)],
        ["'2020-01-01'", "date '2020-01-02'", "timestamp '2020-01-01 00:00:01'"],
    ),
    "m": (
        pa.timestamp("us"),
        [datetime.datetime(2020, 1, 1, microsecond=n) for n in (0, 1, 999, 1000, 1001)],
        [f"timestamp '2020-01-01 00:00:00.{n:06}'" for n in (0, 1, 500, 1000, 1001)],
    ),
    "w": (pa.string(), [LONG, LONG + "a", LONG + "é"], [f"'{LONG}{end}'" for end in ("", *"abé")]),
    "b": (pa.bool_(), [False, True], ["true", "false"]),
}


def zones_of(column, edges, forget=lambda: False, probes=None):
    """Exact statistics and perfect bloom filters, less what `forget` makes unknown."""
    runs = [column[start:stop].to_pylist() for start, stop in itertools.pairwise(edges)]
    known = [[v for v in run if v is not None and v == v] for run in runs]

    def bounds(pick):
        return pa.array(
            [None if forget() else pick(run, default=None) for run in known], column.type
        )

    def bloom(values, asked):
        assert values.type == column.type
        assert not values.null_count
        if probes is not None:
            probes.append(asked.tolist())
        wanted = set(map(repr, values.to_pylist()))
        return asked & np.array([bool(wanted & set(map(repr, run))) for run in known])

    def flags(test):
        return np.array([forget() or any(map(test, run)) for run in runs])

    null, value = flags(lambda v: v is None), flags(lambda v: v is not None)
    return Zones(
        np.array(edges), bounds(min), bounds(max), null, value, flags(lambda v: v != v), bloom
    )


def condition(rng, depth=2):
    if depth and rng.random() < 0.6:
        a, b = condition(rng, depth - 1), condition(rng, depth - 1)
        return rng.choice([f"not ({a})", f"({a}) and ({b})", f"({a}) or ({b})"])
    name = rng.choice(list(COLUMNS))
    constants = COLUMNS[name][2]
    members = ", ".join(rng.choices([*constants, "null"], k=rng.randint(1, 4)))
    operator = rng.choice(["=", "!=", "<", "<=", ">", ">=", "is not distinct from"])
    return rng.choice(
        [
            *[f"{name} {operator} {rng.choice([*constants, 'null'])}"] * 4,
            f"{rng.choice(constants)} {operator} {name}",
            f"{name} in ({members})",
            f"{name} not in ({members})",
            f"{name} between {rng.choice(constants)} and {rng.choice(constants)}",
            f"{name} is null",
            f"s like '{rng.choice(['a%', 'ab%', 'a_', 'a%c', '%', '%b', 'ab'])}'",
            rng.choice(["b", "year(t) = 2019", "cast(i as double) > 1"]),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_pruned_rows_hold_every_match_and_matches_agree_with_duckdb(seed):
    rng = random.Random(seed)
    columns, zones = {}, {}
    for name, (kind, pool, _) in COLUMNS.items():
        edges = [0, *sorted(rng.choices(range(61), k=12)), 60]
        values = []
        for start, stop in itertools.pairwise(edges):
            values += rng.choices(rng.choices([*pool, None], k=rng.randint(1, 3)), k=stop - start)
        columns[name] = pa.array(values, kind)
        zones[name,] = zones_of(columns[name], edges, forget=lambda: rng.random() < 0.1)
    table = pa.table({**columns, "n": range(60)})
    oracle = duckdb.connect()
    oracle.from_arrow(table).create("rows")
    oracle.sql("pragma disable_optimizer")
    skipped = 0
    for _ in range(100):
        sql = condition(rng)
        expr = bind_filter(sql, table.schema)
        matched = np.flatnonzero(matches(expr, table).to_numpy(zero_copy_only=False)).tolist()
        assert matched == [
            n for (n,) in oracle.sql(f"select n from rows where {sql}").fetchall()
        ], sql
        kept = surviving_rows(expr, zones, 60)
        assert all(any(a <= row < b for a, b in kept) for row in matched), sql
        skipped += 60 - ranges.count(kept)
    assert skipped > 1500


@pytest.mark.parametrize("writer", ["ours.orc", "ours.parquet", "pyarrow.orc", "pyarrow.parquet"])
def test_files_give_the_rows_that_memory_does(writer, tmp_path):
    rng = random.Random(writer)
    columns = {}
    for name, (kind, pool, _) in COLUMNS.items():
        runs = [rng.choices(rng.choices([*pool, None], k=2), k=1000) for _ in range(6)]
        columns[name] = pa.array(itertools.chain(*runs), kind)
    table, path = pa.table({**columns, "n": range(6000)}), tmp_path / writer
    if writer == "pyarrow.orc":
        table = table.set_column(1, "u", table["u"].cast(pa.decimal128(20)))
        pyarrow.orc.write_table(table, path, row_index_stride=1000)
    elif writer == "pyarrow.parquet":
        pyarrow.parquet.write_table(table, path, row_group_size=1000, write_page_index=True)
    else:
        sizes = {"orc.row.index.stride": "1000", "parquet.page.row.count.limit": "1000"}
        colstore.write_table(table, path, bloom_filters=list("iufdstmw"), properties=sizes)
    skipped = 0
    for _ in range(50):
        sql = condition(rng)
        scan = colstore.scan(path, columns=["n"], filters=sql)
        expected = table["n"].filter(matches(bind_filter(sql, table.schema), table))
        assert scan.to_table()["n"].equals(expected), sql
        skipped += 6000 - scan.stats.rows_decoded
    assert skipped > 30_000


@pytest.mark.parametrize(
    "name",
    [
        *(f"orc/{n}.orc" for n in ("primitives", "ancient_hybrid", "zoned", "epoch", "many_bloom")),
        *(f"parquet/{n}.parquet" for n in ("primitives", "primitives_v2", "many_bloom")),
        "tables/partitioned",
        "tables/bucketed",
    ],
)
def test_hives_files_give_the_rows_that_memory_does(name):
    rng, path = random.Random(name), reference.HIVE / name
    table = colstore.read_table(path)
    for field in table.schema:
        for operator in ("=", rng.choice(["<", "<=", "!="]), rng.choice([">", ">=", "<=>"])):
            filters = [(field.name, operator, rng.choice(table[field.name]))]
            expected = matches(bind_filter(filters, table.schema), table).true_count
            assert colstore.read_table(path, filters=filters).num_rows == expected, filters


def kept_zones(sql, runs, kind, stored=None, **changes):
    column = pa.array([value for run in runs for value in run], stored or kind)
    edges = np.cumsum([0, *map(len, runs)])
    zones = dataclasses.replace(zones_of(column, edges), **{"bloom": None, **changes})
    kept = surviving_rows(bind_filter(sql, pa.schema({"x": kind})), {("x",): zones}, len(column))
    return np.flatnonzero(ranges.overlaps(kept, edges)).tolist()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("x = 3", [0, 1]),
        ("x != 3", [1, 2]),
        ("not x < 5", [1, 2]),
        ("x > 6.5", [2]),
        ("x = 3.5", []),
        ("x = '8'", [2]),
        ("x in (4, 100)", [1]),
        ("x not in (3, 100)", [1, 2]),
        ("x not in (3, null)", []),
        ("x in (8, null)", [2]),
        ("x is null", [2, 3]),
        ("x is not null", [0, 1, 2]),
        ("not x <=> 3", [1, 2, 3]),
        ("x <=> null", [2, 3]),
        ("x < 2 or x > 8", [1, 2]),
        ("x between 7 and 20", [2]),
        ("x < 1e30", [0, 1, 2]),
        ("x + 1 = 100", [0, 1, 2, 3]),
        ("cast(x as string) < '2'", [0, 1, 2, 3]),
        ("cast(x as double) > 8", [2]),
    ],
)
def test_which_integer_zones_survive(sql, expected):
    runs = [[3, 3], [1, 6], [7, None, 9], [None]]
    assert kept_zones(sql, runs, pa.int64()) == expected
    assert kept_zones(sql, runs, pa.int64(), stored=pa.int16()) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("x != 3", [1, 2]),
        ("x > 5", [1]),
        ("x < 0", []),
        ("x = 0", [2]),
        ("x not in (3, 0)", [1]),
        ("x = cast('NaN' as double)", [1]),
    ],
)
def test_nan_lies_outside_the_bounds(sql, expected):
    assert kept_zones(sql, [[3.0], [3.0, math.nan], [-0.0]], pa.float64()) == expected


def test_a_nan_bound_is_distrusted():
    assert kept_zones("x < 2", [[1.0]], pa.float64(), lower=pa.array([math.nan])) == [0]


def test_like_prunes_by_its_prefix():
    runs = [["aa", "ab"], ["abc", "abz"], ["ac", "b"]]
    assert kept_zones("x like 'ab%'", runs, pa.large_string(), pa.string()) == [0, 1]
    assert kept_zones("x not like 'ab%'", runs, pa.string()) == [0, 2]
    assert kept_zones("x like 'ac_d%'", runs, pa.string()) == [2]


def test_timestamps_prune_at_any_unit():
    runs, kind = [[0, 1], [2, 86_400_000]], pa.timestamp("ms")
    assert kept_zones("x > '1970-01-01 00:00:00.0010001'", runs, kind) == [1]
    assert kept_zones("x = '1970-01-01 00:00:00.0000001'", runs, kind) == []
    assert kept_zones("x < '1970-01-01 00:00:00.0015'", runs, pa.timestamp("ns"), kind) == [0]
    assert kept_zones("to_date(x) = '1970-01-02'", runs, kind) == [1]
    assert kept_zones("x > '9999-01-01'", runs, pa.timestamp("ns")) == []


def test_blooms_are_asked_only_about_what_statistics_keep():
    probes, stats = [], ScanStats()
    inner = pa.array([1, 9, 1, 5, 20, 30], pa.int32())
    schema = pa.schema({"s": pa.struct({"k": pa.int64()})})
    zones = {("s", "k"): zones_of(inner, [0, 2, 4, 6], probes=probes)}
    kept = surviving_rows(
        bind_filter("s.k in (5, 5000000000)", schema), zones, 6, stats, "zones_skipped"
    )
    assert kept.tolist() == [[2, 4]]
    assert probes == [[True, True, False]]
    assert (stats.zones_skipped, stats.bloom_skipped) == (1, 1)
    assert ranges.count(surviving_rows(bind_filter("not s.k = 5", schema), zones, 6)) == 6
    assert len(probes) == 1


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("x = 1 and y > 2", [1]),
        ("x in (1, 2.0, 2.5) or x = '7'", [1, 2, 7]),
        ("cast(x as bigint) in (1, 5000000000)", [1]),
        ("x = 1.5", []),
        ("x = 1 or y = 2", None),
        ("not x = 1", None),
        ("x <=> null", None),
        ("cast(x as float) = 16777216", None),
    ],
)
def test_equality_values(sql, expected):
    found = equality_values(bind_filter(sql, pa.schema({"x": pa.int32(), "y": pa.int32()})), "x")
    assert found == (None if expected is None else pa.array(expected, pa.int32()))


def test_equality_values_hold_both_zeros():
    found = equality_values(bind_filter("x = 0", pa.schema({"x": pa.float32()})), "x")
    assert list(map(repr, found.to_pylist())) == ["0.0", "-0.0"]
