"""Each engine's answer through a scan is its own answer on the same rows in memory."""

import datetime
import math
import operator
import pickle
import random
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest

import colstore as cs

NAN, INF = math.nan, math.inf
DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
MOMENTS = [datetime.datetime(2020, 1, 1, 0, 0, 0, micro) for micro in (0, 1, 1000)]
# Each column's type, the values that it holds, and other constants to compare it with.
COLUMNS = {
    "i": (pa.int32(), [-(2**31), -1, 0, 1, 7], [2**40, 0.5, 1.0]),
    "big": (pa.int64(), [0, 2**53, 2**53 + 1], [1]),
    "f": (pa.float64(), [-INF, -0.0, 0.0, 0.1, 1.0, INF, NAN], [1, 0]),
    "g": (pa.float32(), [-0.0, 0.1, 0.5, NAN], [1]),
    "s": (pa.string(), ["", "a", "a%", "a\nb", "b ", "é"], ["b", "ab"]),
    "m": (
        pa.decimal128(5, 2),
        [Decimal("-1.00"), Decimal("0.05"), Decimal("2.00")],
        [2, Decimal("0.055")],
    ),
    "d": (pa.date32(), DAYS, []),
    "t": (pa.timestamp("us"), MOMENTS, []),
    "b": (pa.bool_(), [True, False], []),
    "k": (pa.dictionary(pa.int32(), pa.string()), ["z", "y"], ["x"]),
}
OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ROWS, ZONE, PREDICATES = 240, 4, 150


@pytest.fixture(scope="module", params=["t.orc", "t.parquet"])
def path(request, tmp_path_factory):
    """Small zones of few values each, so that statistics have much to rule out."""
    draw, columns = random.Random(0), {"id": range(ROWS)}
    for name, (kind, values, _) in COLUMNS.items():
        zones = [draw.choices([*values, None], k=2) for _ in range(ROWS // ZONE)]
        columns[name] = pa.array([draw.choice(zone) for zone in zones for _ in range(ZONE)], kind)
    columns["st"] = pa.StructArray.from_arrays([columns["i"]], ["x"], mask=columns["b"].is_null())
    path = tmp_path_factory.mktemp("pushdown") / request.param
    zones = {"orc.row.index.stride": ZONE, "parquet.page.row.count.limit": ZONE}
    properties = {key: ZONE for key in zones if key.startswith(request.param[2:])}
    cs.write_table(
        columns, path, row_group_size=40, properties=properties, bloom_filters=["f", "s"]
    )
    return path


def predicate(draw, depth=2):
    """A tree of (kind, operands...)."""
    if depth and draw.random() < 0.6:
        kind = draw.choice(["and", "or", "not"])
        return kind, *(predicate(draw, depth - 1) for _ in range(1 if kind == "not" else 2))
    name = draw.choice([*COLUMNS, "f", "st.x"])
    _, values, others = COLUMNS.get(name, COLUMNS["i"])
    kind = draw.choice([*OPERATORS, *OPERATORS, "in", "in", "null", "between", "other"])
    if kind == "in":
        return kind, name, draw.sample([*values, None], 2) if draw.random() < 0.9 else values
    return kind, name, draw.choice(values + others), draw.choice(values)


def spelled(tree, test, connect):
    kind, *operands = tree
    if kind in ("and", "or", "not"):
        return connect(kind, *(spelled(each, test, connect) for each in operands))
    return test(kind, *operands)


def by_operators(kind, first, second=None):
    return ~first if kind == "not" else first & second if kind == "and" else first | second


def for_polars(kind, name, value, second=None):
    column = pl.col("st").struct.field("x") if name == "st.x" else pl.col(name)
    if kind == "other":
        return (
            column.str.starts_with(value)
            if name == "s"
            else column
            if name == "b"
            else pl.col("id") % 3 == 0
        )
    if kind == "between":
        return column.is_between(pl.lit(value), pl.lit(second), "left")
    if kind == "in":
        return column.is_in(value, nulls_equal=len(value) > 2)
    return column.is_null() if kind == "null" else OPERATORS[kind](column, value)


def for_pyarrow(kind, name, value, second=None):
    column = pc.field(*name.split("."))
    if kind == "other":
        return (
            pc.starts_with(column, value)
            if name == "s"
            else column
            if name == "b"
            else pc.field("id") + 1 > 99
        )
    if kind == "between":
        return (pc.scalar(value) <= column) & column.is_valid()
    if kind == "in":
        return column.isin(value)
    return (
        column.is_null(nan_is_null=value != second)
        if kind == "null"
        else OPERATORS[kind](column, value)
    )


def sql(value):
    if isinstance(value, float):
        return f"'{value}'::double"
    return (
        "NULL"
        if value is None
        else str(value)
        if isinstance(value, int | Decimal)
        else f"'{value}'"
    )


def for_duckdb(kind, name, value, second=None):
    if kind == "other":
        return "id % 3 = 0"
    if kind == "between":
        return f"{name} between {sql(value)} and {sql(second)}"
    if kind == "in":
        return f"{name} in ({', '.join(map(sql, value))})"
    return f"{name} is null" if kind == "null" else f"{name} {kind} {sql(value)}"


def in_sql(kind, *operands):
    return f"not ({operands[0]})" if kind == "not" else f"({operands[0]}) {kind} ({operands[1]})"


def compare(scan, test, connect, ours, theirs):
    """Most predicates must be ones that the engine takes, and many must prune."""
    draw, compared, pruned = random.Random(1), 0, 0
    for _ in range(PREDICATES):
        condition = spelled(predicate(draw), test, connect)
        try:
            expected = theirs(condition)
        except (pl.exceptions.PolarsError, pa.ArrowException, duckdb.Error):
            continue
        assert ours(condition) == expected, condition
        compared, pruned = compared + 1, pruned + (scan().stats.rows_decoded < ROWS)
    assert compared > PREDICATES * 0.7 and pruned > PREDICATES * 0.2


def test_polars(path):
    scan = cs.scan(path)
    lazy, frame = scan.to_polars(), pl.DataFrame(cs.read_table(path))

    def ids(source):
        return lambda condition: source.filter(condition).select("id").collect()["id"].to_list()

    compare(lambda: scan, for_polars, by_operators, ids(lazy), ids(frame.lazy()))
    assert lazy.collect().equals(frame) and lazy.collect_schema() == frame.schema


def test_duckdb(path):
    scan, database = cs.scan(path), duckdb.connect(config={"threads": 1})
    database.register("ours", scan.to_dataset())
    database.register("theirs", cs.read_table(path))

    def ids(name):
        return lambda condition: database.sql(f"select id from {name} where {condition}").fetchall()

    compare(lambda: scan, for_duckdb, in_sql, ids("ours"), ids("theirs"))


def test_pyarrow_dataset(path):
    scan = cs.scan(path)

    def ids(dataset):
        return lambda condition: dataset.to_table(["id"], condition)["id"].to_pylist()

    theirs = ids(ds.dataset(cs.read_table(path)))
    compare(lambda: scan, for_pyarrow, by_operators, ids(scan.to_dataset()), theirs)


def test_filters_as_pyarrow_expressions(path):
    table, scans = cs.read_table(path), []

    def ours(condition):
        scans.append(cs.scan(path, columns=["id"], filters=condition))
        return scans[-1].to_table()["id"].to_pylist()

    compare(
        lambda: scans[-1],
        for_pyarrow,
        by_operators,
        ours,
        lambda c: table.filter(c)["id"].to_pylist(),
    )
    chain = pc.field("id") == 0
    for number in range(2, ROWS, 2):
        chain |= pc.field("id") == number
    assert ours(chain) == list(range(0, ROWS, 2))
    for other in (
        pc.field("id").cast(pa.string()) == "7",
        pc.year(pc.field("d")) == 2020,
        pc.scalar(True),
    ):
        assert ours(other) == table.filter(other)["id"].to_pylist()


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        (pc.field("idd") > 1, "did you mean 'id'"),
        (pc.field(0) > 1, "name its columns"),
        (pc.field("id") + 1, "true or false"),
        (pc.field("id") == "x", "cannot compute equal"),
    ],
)
def test_a_wrong_expression_is_refused(path, condition, said):
    with pytest.raises(cs.QueryError, match=said):
        cs.read_table(path, filters=condition)


@pytest.mark.parametrize(
    "options",
    [
        {"limit": 50},
        {"filters": "id % 2 = 0"},
        {"shard": (1, 3)},
        {"columns": ["st.x", "ID"]},
        {"filters": "id < 0"},
    ],
)
def test_the_scans_own_options_come_first(path, options):
    scan, late = cs.scan(path, **options), pl.col("id").is_between(45, 99)
    table = cs.scan(path, **options).to_table().select(["id", "st"])
    for query in (
        lambda frame: frame.filter(late),
        lambda frame: frame.head(47).filter(late),
        lambda frame: frame.filter(late).head(2),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.with_row_index().filter(late),
        lambda frame: frame.join(frame, "id").sort("id").tail(3),
    ):
        ours = scan.to_polars().select("id", "st")
        assert query(ours).collect().equals(query(pl.DataFrame(table).lazy()).collect())
    dataset, late = scan.to_dataset(), (pc.field("id") >= 45) & (pc.field("id") <= 99)
    assert dataset.to_table(["id", "st"], late) == table.filter(late)
    assert dataset.filter(late).head(2, ["id", "st"]) == table.filter(late)[:2]
    assert dataset.count_rows() == len(table)
    assert scan.to_dask()["id"].compute().tolist() == table["id"].to_pylist()


def test_polars_takes_a_name_as_it_is(tmp_path):
    cs.write_table(
        columns := {"^a.*$": [1], "ab": [2], "": [3], "column_2": [4]}, tmp_path / "t.parquet"
    )
    assert cs.scan(tmp_path / "t.parquet").to_polars().collect().to_dict(as_series=False) == columns


def test_a_dataset_serves_pyarrows_own_operations(path, tmp_path):
    dataset = pickle.loads(pickle.dumps(cs.scan(path, columns=["id", "s"]).to_dataset()))
    table, few = cs.read_table(path, columns=["id", "s"]), pc.field("id") < 3
    assert isinstance(dataset, ds.Dataset) and dataset.take([5, 1]) == table.take([5, 1])
    assert dataset.to_table({"n": pc.field("id") * 2}, few)["n"].to_pylist() == [0, 2, 4]
    assert dataset.filter(few).sort_by([("id", "descending")]).to_table() == table.take([2, 1, 0])
    assert ds.dataset([dataset, dataset]).count_rows() == 2 * ROWS
    ds.write_dataset(dataset, tmp_path, format="ipc", preserve_order=True)
    assert ds.dataset(tmp_path, format="ipc").to_table() == table


@pytest.fixture(scope="module", params=["t.orc", "t.parquet"])
def large(request, tmp_path_factory):
    path, count = tmp_path_factory.mktemp("large") / request.param, 1_500_000
    values = np.random.default_rng(0).integers(0, 1 << 40, count)
    cs.write_table({"key": np.arange(count), "x": values}, path, row_group_size=250_000)
    return path, values


def test_a_lookup_or_a_limit_reads_little(large):
    path, values = large
    scan = cs.scan(path)
    lazy, dataset, key = scan.to_polars(), scan.to_dataset(), 777_777
    for find, row in (
        (lambda: lazy.filter(key=key).collect()["x"].item(), key),
        (
            lambda: (
                lazy.filter(pl.col("key").is_in([key]), pl.col("x") % 1 == 0).collect()["x"].item()
            ),
            key,
        ),
        (lambda: duckdb.from_arrow(dataset).filter(f"key = {key}").fetchall()[0][1], key),
        (lambda: duckdb.from_arrow(dataset).filter(f"key in ({key}, -5)").fetchall()[0][1], key),
        (lambda: lazy.head(1).collect()["x"].item(), 0),
        (lambda: dataset.head(1)["x"][0].as_py(), 0),
    ):
        assert find() == values[row]
        assert 0 < scan.stats.bytes_read <= 0.05 * scan.stats.bytes_total


def test_duckdb_stops_a_scan_at_its_limit(large):
    scan = cs.scan(large[0], threads=1)
    database = duckdb.connect(config={"threads": 1})
    assert len(database.from_arrow(scan.to_dataset()).limit(1).fetchall()) == 1
    assert scan.stats.bytes_read < scan.stats.bytes_total / 2


def test_dask_has_a_partition_for_each_group_of_splits(large):
    path, values = large
    scan = cs.scan(path, filters="key >= 500000")
    frame = scan.to_dask()
    assert frame.npartitions == 4
    assert frame["key"].min().compute() == 500_000
    assert 0 < scan.stats.bytes_read < 0.3 * scan.stats.bytes_total
    assert frame["x"].sum().compute() == values[500_000:].sum()


def test_dask_gives_what_pandas_would(path):
    expected = cs.read_table(path, columns=["id", "f", "s", "k"]).to_pandas()
    frame = cs.scan(path, columns=["id", "f", "s", "k"]).to_dask()
    found = frame[(frame.f > 0) | frame.s.isna()].compute()
    assert found["id"].tolist() == expected[(expected.f > 0) | pd.isna(expected.s)]["id"].tolist()
    assert (
        frame.groupby("k").id.sum().compute().to_dict() == expected.groupby("k").id.sum().to_dict()
    )


def test_a_dask_filter_skips_partitions_and_pages(large):
    path, values = large
    frame = (scan := cs.scan(path)).to_dask()
    assert frame[frame.key == 777_777]["x"].compute().to_dict() == {27_777: values[777_777]}
    assert 0 < scan.stats.bytes_read <= 0.05 * scan.stats.bytes_total


@pytest.mark.parametrize(
    "options", [{}, {"shard": (1, 3)}, {"filters": "n % 3 = 0"}, {"limit": 50}]
)
@pytest.mark.parametrize("group", [30, 90])
@pytest.mark.parametrize(
    "index", [None, pd.RangeIndex(10, 190, 2, name="r"), pd.Index(np.arange(90) * 0.5)]
)
def test_pruning_keeps_dasks_labels(tmp_path, index, group, options):
    path, pages = tmp_path / "t.parquet", {"write_batch_size": 4, "data_page_size": 1}
    rows = pd.DataFrame({"n": range(90), "m": range(90)}, index)
    rows.to_parquet(path, row_group_size=group, write_page_index=True, **pages)
    frame = cs.scan(path, **options).to_dask()
    whole = frame.compute(scheduler="sync")
    for wanted in (lambda n: (n == 42) | (n >= 57), lambda n: n < 0):
        found = frame[wanted(frame.n)][["m"]].compute(scheduler="sync")
        expected = whole[wanted(whole.n)][["m"]]
        pd.testing.assert_frame_equal(found, expected, check_index_type=False)


def test_dask_predicates(path):
    frame, draw = cs.scan(path).to_dask(), random.Random(2)
    whole = frame.compute()
    table = cs.read_table(path)
    exact = table.to_pandas().assign(big=pd.array(table["big"].to_pylist(), "Int64"))
    assert whole.reset_index(drop=True).equals(exact)

    def ids(rows, tree, late):
        def test(kind, name, value, second=None):
            column = rows[name if name in ("i", "big", "f", "g", "s", "t") else "id"]
            if column.name == "id" or kind not in OPERATORS:
                return rows["id"] < late
            return OPERATORS[kind](column, value)

        return rows[spelled(tree, test, by_operators)]["id"]

    for _ in range(25):
        tree, late = predicate(draw), draw.randrange(ROWS)
        assert ids(frame, tree, late).compute(scheduler="sync").equals(ids(whole, tree, late)), tree
    for query in (
        lambda rows: rows[(rows.id > 100) & (rows.id < rows.id.mean())].id,
        lambda rows: rows[(rows.id > 100) & (rows.id.cumsum() < 9000)].id,
        lambda rows: rows[rows.id > 200].id + rows.id.count(),
    ):
        assert query(frame).compute().equals(query(whole))


@pytest.mark.parametrize("name", ["t.parquet", "t.orc", "t.jsonl"])
def test_dask_loses_no_digit_of_an_integer_beside_nulls(name, tmp_path):
    long = 2**62 + 1
    columns = {
        "apart": [-long, 1, None, 2],
        "unsigned": pa.array([2**64 - 1, None, 1, 2], pa.uint64()),
        "nested": [[long, None], [], None, [1]],
        "short": [1, None, 3, 4],
        "full": [long, 1, 2, 3],
    }
    options = {} if name == "t.jsonl" else {"row_group_size": 2}
    cs.write_table(table := pa.table(columns), tmp_path / name, **options)
    frame = cs.scan(tmp_path / name).to_dask().compute()
    for exact in "apart", "unsigned", "nested", "full":
        assert pa.array(frame[exact]).to_pylist() == table[exact].to_pylist()
    assert (frame["short"].dtype, frame["full"].dtype) == ("float64", "int64")
