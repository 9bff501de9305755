"""Annotations that Arrow has no type for survive from one Parquet file to the next."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.formats.parquet import annotations, structs, thrift
from tests.formats.parquet import files

POINT = bytes.fromhex("0101000000000000000000f03f0000000000000040")
# Member 2555 of the union, holding a struct with one integer.
FUTURE = b"\x0c\xf6\x27\x15\x0e\x00\x00"
LOGICAL_TYPES = [
    {"GEOMETRY": {}},
    {"GEOMETRY": {"crs": b"EPSG:3857"}},
    {"GEOGRAPHY": {"crs": b"srid:4269", "algorithm": 2}},
    {"BSON": {}},
    FUTURE,
]


def elements_of(data):
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    return thrift.decode(structs.FILE_META_DATA, np.frombuffer(data, np.uint8), start)[0]["schema"]


def annotated(column, logical_type, **options):
    """pyarrow's file of one column, with the annotation on its last leaf."""
    data = files.arrow_write(pa.table({"c": column}), **options)
    return files.with_footer(data, lambda f: f["schema"][-1].update(logicalType=logical_type))


@pytest.mark.parametrize("logical_type", LOGICAL_TYPES, ids=range(len(LOGICAL_TYPES)))
@pytest.mark.parametrize("column", [[POINT, None], [[{"shape": POINT}], None]], ids=["top", "deep"])
@pytest.mark.parametrize("has_note", [True, False])
def test_a_copy_has_the_same_annotation(logical_type, column, has_note):
    source = annotated(column, logical_type, store_schema=has_note)
    copy = files.write(files.read(files.write(files.read(source))))
    wanted, found = (elements_of(data)[-1] for data in (source, copy))
    encoded = [thrift.encode(structs.SCHEMA_ELEMENT, element) for element in (wanted, found)]
    assert encoded[0] == encoded[1]
    assert files.read(copy)["c"].to_pylist() == column


def test_a_geometry_has_no_bounds():
    copy = files.write(files.read(annotated([POINT], {"GEOMETRY": {}})))
    assert files.opened(copy).footer.column_chunks(0)[0]["min_value"] == thrift.MISSING


def test_a_column_that_has_changed_its_type_drops_the_annotation():
    field = files.read(annotated([POINT], {"GEOMETRY": {}})).schema.field(0)
    for changed in (
        field.with_type(pa.string()),
        field.with_type(pa.int64()),
        field.with_metadata({annotations.KEY: "GEOMETRY:zz"}),
    ):
        data = files.write(pa.table([[None]], pa.schema([changed])))
        assert "GEOMETRY" not in elements_of(data)[-1].get("logicalType", {})


def test_duckdb_sees_the_same_types_after_convert(tmp_path):
    database = pytest.importorskip("duckdb").connect()
    source, copy = tmp_path / "a.parquet", tmp_path / "b.parquet"
    database.sql(
        "COPY (SELECT {'a': 1}::VARIANT v, INTERVAL 3 DAY i, [INTERVAL 1 MONTH] l, "
        f"'POINT(1 2)'::GEOMETRY g) TO '{source}' (GEOPARQUET_VERSION 'NONE')"
    )
    cs.convert(source, copy)
    query = "SELECT typeof(COLUMNS(*)), COLUMNS(*)::VARCHAR FROM '{}'"
    wanted, found = (database.sql(query.format(path)).fetchall() for path in (source, copy))
    assert found == wanted
    assert wanted[0][:3] == ("VARIANT", "INTERVAL", "INTERVAL[]")


@pytest.mark.parametrize(
    ("statement", "is_kept"),
    [
        ("CREATE TABLE t STORED AS PARQUET AS SELECT g FROM s ORDER BY 1", True),
        ("CREATE TABLE t (g binary) STORED AS PARQUET; INSERT INTO t SELECT * FROM s", True),
        ("CREATE TABLE t STORED AS PARQUET AS SELECT g FROM s UNION SELECT unhex('00')", False),
        ("CREATE TABLE t STORED AS PARQUET AS SELECT unhex(hex(g)) g FROM s", False),
    ],
)
def test_a_statement_keeps_the_annotation_of_an_unchanged_column(statement, is_kept, tmp_path):
    source = cs.read_table(annotated([POINT], {"GEOMETRY": {"crs": b"EPSG:3857"}}))
    cs.write_table(source.rename_columns(["g"]), tmp_path / "s.parquet")
    with cs.connect(tmp_path / "warehouse") as session:
        session.register("s", tmp_path / "s.parquet")
        session.sql(statement)
    [file] = (tmp_path / "warehouse").rglob("*.parquet")
    logical_type = str(pq.read_metadata(file).schema.column(0).logical_type)
    assert logical_type == ("Geometry(crs=EPSG:3857)" if is_kept else "None")
