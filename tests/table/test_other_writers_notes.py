"""Values that only another writer's metadata tells."""

import datetime
import json
from decimal import Decimal

import fastparquet
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from tests.extension_types import Length


def with_default(folder, literal, kind):
    """As Spark leaves a table after ADD COLUMN z DEFAULT, and one more INSERT."""
    fields = [
        {"name": "id", "metadata": {}},
        {"name": "z", "metadata": {"EXISTS_DEFAULT": literal}},
    ]
    note = {"org.apache.spark.sql.parquet.row.metadata": json.dumps({"fields": fields})}
    folder.mkdir()
    pq.write_table(pa.table({"id": [1, 2]}), folder / "part-00000-a.parquet")
    later = pa.table({"id": [3], "z": pa.nulls(1, kind)}, metadata=note)
    pq.write_table(later, folder / "part-00000-b.parquet")
    return folder


def z_of(source, **options):
    return cs.read_table(source, **options).sort_by("id")["z"].to_pylist()


@pytest.mark.parametrize(
    ("literal", "kind", "value"),
    [
        ("-42L", pa.int64(), -42),
        ("1.5E10D", pa.float64(), 1.5e10),
        ("CAST('1.5' AS FLOAT)", pa.float32(), 1.5),
        ("1.50BD", pa.decimal128(5, 2), Decimal("1.50")),
        ("false", pa.bool_(), False),
        (r"'it\'s'", pa.string(), "it's"),
        ("''", pa.string(), ""),
        ("DATE '2024-02-29'", pa.date32(), datetime.date(2024, 2, 29)),
        ("CAST(NULL AS INT)", pa.int32(), None),
    ],
)
def test_old_files_have_sparks_default(tmp_path, literal, kind, value):
    table = with_default(tmp_path / "t", literal, kind)
    assert z_of(table) == [value, value, None]
    assert z_of(table, filters=[("z", "<=>", value)])[:2] == [value, value]


def test_sparks_default_survives_rewrites(tmp_path):
    table = with_default(tmp_path / "t", "42", pa.int32())
    assert z_of(table, filters="z is null") == [None]
    cs.convert(table, tmp_path / "copy.orc", verify=True)
    assert z_of(tmp_path / "copy.orc") == [42, 42, None]
    cs.write_table({"id": [4], "z": [7]}, table, mode="append")
    assert z_of(table) == [42, 42, None, 7]
    (table / "_SUCCESS").touch()
    cs.compact(table)
    assert not (table / "part-00000-b.parquet").exists()
    assert z_of(table) == [42, 42, None, 7]


@pytest.mark.parametrize("source", ["t", "t/part-00000-b.parquet"])
@pytest.mark.parametrize(("target", "format"), [("t", "parquet"), ("u", "parquet"), ("u", "orc")])
def test_a_dropped_column_takes_its_default_with_it(tmp_path, source, target, format):
    with_default(tmp_path / "t", "42", pa.int32())
    ids, table = cs.read_table(tmp_path / source, columns=["id"]), f"{tmp_path / target}/"
    cs.write_table(ids, table, format=format, mode="overwrite")
    merging = {"colstore.merge.schema": True}
    cs.write_table({"id": [4], "z": [7]}, table, mode="append", properties=merging)
    assert z_of(table) == [None] * len(ids) + [7]


@pytest.fixture
def partitioned(tmp_path):
    """Only the partition p=2 was written after the column was added."""
    (table := tmp_path / "t").mkdir()
    old = with_default(table / "p=2", "42", pa.int32()) / "part-00000-a.parquet"
    (table / "p=1").mkdir()
    old.rename(table / "p=1" / old.name)
    pq.write_table(pa.table({"id": [0]}), table / "p=1/part-00001-a.parquet")
    (table / "_SUCCESS").touch()
    return table


@pytest.mark.parametrize("partition", ["", "PARTITION (p=1)"])
def test_sparks_default_survives_concatenate(partitioned, partition):
    with cs.connect(partitioned.parent) as session:
        session.sql(f"ALTER TABLE t {partition} CONCATENATE")
    [merged] = partitioned.glob("p=1/*")
    assert pq.read_schema(merged).names == ["id"]
    assert z_of(partitioned) == [42, 42, 42, None]


@pytest.mark.parametrize("source", ["p=1", "p=1/*.parquet"])
def test_a_rewrite_that_cannot_see_the_default_is_refused(partitioned, source):
    with pytest.raises(cs.SchemaError, match="'z', whose DEFAULT in Spark would become NULL"):
        cs.convert(partitioned / source, partitioned, mode="overwrite_partitions")
    cs.convert(partitioned, partitioned, filters="p = 1", mode="overwrite_partitions")
    assert z_of(partitioned) == [42, 42, 42, None]


def test_a_default_that_cannot_be_worked_out_is_refused(tmp_path):
    table = with_default(tmp_path / "t", "ARRAY(1)", pa.list_(pa.int32()))
    with pytest.raises(cs.UnsupportedError, match=r"'z', whose DEFAULT in Spark is ARRAY\(1\)"):
        cs.read_table(table)
    assert cs.read_table(table, columns=["id"]).num_rows == 3


@pytest.mark.parametrize("as_rows", [pd.DataFrame, pa.table])
def test_fastparquet_keeps_its_partition_types(tmp_path, as_rows):
    rows, folder = {"k": [1, 2], "p": ["007", "010"], "n": [5, 6]}, str(tmp_path / "t")
    fastparquet.write(
        folder, pd.DataFrame(rows), file_scheme="hive", partition_on=["p", "n"], write_index=False
    )
    for mode in "overwrite", "overwrite", "overwrite_partitions":
        cs.write_table(as_rows(rows), folder, mode=mode)
        assert fastparquet.ParquetFile(folder).to_pandas().to_dict("list") == rows
        assert list(pd.read_parquet(folder)["k"]) == [1, 2]


def moments(text, unit):
    return pd.to_datetime([text]).as_unit(unit)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pd.array([1.5], "Float32"), [0.1]),
        (pd.array([1], "Int8"), [1000]),
        (pd.array([1], "Int64"), [1.5]),
        (pd.Categorical(["a"]), ["b"]),
        (moments("2020-01-01", "ms"), moments("2020-01-01 00:00:00.000001", "us")),
        (None, moments("2020-01-01", "us")),
        (None, pd.array([2**60 + 1], "Int64")),
        ([7], None),
    ],
)
def test_pandas_dtypes_follow_the_merged_types(tmp_path, first, second):
    (folder := tmp_path / "t").mkdir()
    for number, values in enumerate((first, second)):
        columns = {"id": [number]} | ({} if values is None else {"v": values})
        pd.DataFrame(columns).to_parquet(folder / f"{number}.parquet")
    cs.convert(folder, merged := str(tmp_path / "merged.parquet"))
    for frame in (
        cs.read_table(folder).to_pandas(),
        pd.read_parquet(merged),
        fastparquet.ParquetFile(merged).to_pandas(),
    ):
        found = [None if pd.isna(value) else value for value in frame["v"].tolist()]
        assert found == [None if values is None else values[0] for values in (first, second)]


def test_a_frame_without_columns_does_not_label_the_others(tmp_path):
    pd.DataFrame().to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "1.parquet")
    assert cs.read_table(tmp_path).to_pandas().to_dict("list") == {"a": [1]}


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (pd.array([False, True], "boolean"), ["false", "true"]),
        (pd.array([1.5, 2], "Float64"), ["1.5", "2"]),
    ],
)
def test_pandas_takes_a_partition_column_that_reads_as_text(tmp_path, values, texts):
    pd.DataFrame({"a": [1, 2], "p": values}).to_parquet(tmp_path, partition_cols=["p"])
    assert cs.read_table(tmp_path).to_pandas()["p"].tolist() == texts


def periods(frequency):
    return pd.DataFrame({"v": pd.period_range("2020-01-01", periods=1, freq=frequency)})


def unregistered(parameters):
    noted = {"ARROW:extension:name": "acme.length", "ARROW:extension:metadata": parameters}
    return pa.table({"v": [[1]]}, pa.schema({"v": pa.list_(pa.field("e", "int64", True, noted))}))


def tensors(*shape):
    cells = pa.array([range(6)], pa.list_(pa.int64(), 6))
    return pa.table({"v": pa.fixed_shape_tensor(pa.int64(), shape).wrap_array(cells)})


@pytest.mark.parametrize("suffix", ["parquet", "orc"])
@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        (periods("D"), periods("D"), periods("M")),
        (unregistered('{"in": "m"}'), unregistered('{"in":"m"}'), unregistered('{"in": "km"}')),
        (tensors(2, 3), tensors(2, 3), tensors(3, 2)),
    ],
)
def test_extension_types_with_other_parameters_conflict(tmp_path, first, same, other, suffix):
    cs.write_table(first, tmp_path / f"0.{suffix}")
    cs.write_table(same, tmp_path / f"1.{suffix}")
    with pytest.raises(cs.SchemaError, match=r"in the table but .* in the new rows"):
        cs.write_table(other, tmp_path, mode="append")
    cs.write_table({"v": [None]}, tmp_path / f"2.{suffix}")
    assert cs.read_table(tmp_path).num_rows == 3
    cs.write_table(other, tmp_path / f"3.{suffix}")
    with pytest.raises(cs.SchemaError, match=rf"column 'v.* in .*0.{suffix} but .*3.{suffix}"):
        cs.read_table(tmp_path)


def test_months_are_not_taken_for_days(tmp_path):
    with pytest.raises(cs.SchemaError, match=r"pandas\.period"):
        cs.write_table(iter([periods("D"), periods("M")]), tmp_path / "a.parquet")
    periods("M").to_parquet(path := tmp_path / "b.parquet")
    with pytest.raises(cs.SchemaError, match=r"pandas\.period"):
        cs.read_table(path, schema=pa.Schema.from_pandas(periods("D")))


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_an_index_that_only_some_files_store_is_a_column(tmp_path, names):
    pd.DataFrame({"n": [1]}).to_parquet(tmp_path / f"{names[0]}.parquet")
    pd.DataFrame({"n": [2, 3, 4]}, [7, 3, 9]).to_parquet(tmp_path / f"{names[1]}.parquet")
    frame = cs.read_table(tmp_path).to_pandas()
    assert list(frame.index) == [0, 1, 2, 3]
    assert list(frame.sort_values("n")["__index_level_0__"].fillna(-1)) == [-1, 7, 3, 9]
    assert cs.read_table(tmp_path, columns=["n"]).column_names == ["n"]


def test_a_file_keeps_its_own_parameters_after_another_has_been_read(tmp_path):
    pa.register_extension_type(Length(b""))
    try:
        for unit in (b"m", b"km"):
            table = pa.table({"v": Length(unit).wrap_array(pa.array([1]))})
            pq.write_table(table, path := tmp_path / f"{unit.decode()}.parquet")
            assert cs.read_table(path).schema.field("v").type.unit == unit
            cs.write_table(table, ours := tmp_path / "_ours.parquet")
            assert pq.read_table(ours).schema.field("v").type.unit == unit
        with pytest.raises(cs.SchemaError, match=r"tests\.length km in .* tests\.length m in"):
            cs.read_table(tmp_path)
    finally:
        pa.unregister_extension_type("tests.length")


def test_parameters_conflict_though_the_types_compare_equal(tmp_path):
    for unit in ("m", "km"):
        values = Length(unit.encode()).wrap_array(pa.array([1]))
        with pa.ipc.new_file(tmp_path / f"{unit}.arrow", pa.schema({"v": values.type})) as writer:
            writer.write_table(pa.table({"v": values}))
    pa.register_extension_type(Length(b""))
    try:
        with pytest.raises(cs.SchemaError, match=r"tests\.length km in .* but tests\.length m in"):
            cs.read_table(tmp_path)
    finally:
        pa.unregister_extension_type("tests.length")
