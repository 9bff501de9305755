"""A writer that is told how another file is stored, and the note that a footer keeps."""

import io
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.codecs import Compression
from colstore.formats.protocols import ReadOptions, WriteOptions
from colstore.formats.registry import get_format
from colstore.io import Source
from colstore.threads import SERIAL

TIME = pa.timestamp("ns")
ROWS = pa.table(
    {
        "At": pa.array([10**6], TIME),
        "sum": pa.array([Decimal("-1.25")], pa.decimal128(7, 2)),
        "deep": pa.array([[{"t": 10**9}]], pa.list_(pa.struct({"t": TIME}))),
    }
)


def written(format, rows, **options):
    sink = io.BytesIO()
    options = WriteOptions(Compression("snappy"), **options)
    writer = get_format(format).create(sink, rows.schema, options, SERIAL)
    writer.write(rows)
    writer.close()
    return sink


def opened(format, file):
    return get_format(format).open(Source(file), ReadOptions())


def physical(file):
    return [(c.physical_type, c.length, str(c.logical_type)) for c in pq.ParquetFile(file).schema]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_deprecated_int96_timestamps": True},
        {"coerce_timestamps": "ms", "store_decimal_as_integer": True},
        {"coerce_timestamps": "us", "use_compliant_nested_type": False},
    ],
)
def test_a_parquet_file_takes_the_physical_types_of_another(options):
    pq.write_table(ROWS, theirs := io.BytesIO(), compression="gzip", **options)
    storage = opened("parquet", theirs).storage()
    assert storage.compression == "gzip"
    ours = written("parquet", ROWS, stored_like=storage)
    assert physical(ours) == physical(theirs)
    assert pq.read_table(ours).cast(ROWS.schema) == cs.read_table(ours) == ROWS


def test_a_value_that_the_other_files_unit_cannot_hold_is_refused():
    pq.write_table(ROWS, theirs := io.BytesIO(), coerce_timestamps="us")
    finer = pa.table({"at": pa.array([1], TIME)})
    with pytest.raises(cs.SchemaError, match="'at'"):
        written("parquet", finer, stored_like=opened("parquet", theirs).storage())


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_a_table_note_is_kept_apart_from_the_schemas_metadata(format):
    reader = opened(format, written(format, ROWS, table_note=b"{}"))
    assert (reader.table_note, reader.schema.metadata) == (b"{}", None)


@pytest.mark.parametrize(("compat", "found"), [("legacy", "legacy"), ("standard", None)])
def test_an_orc_file_shows_whether_it_is_for_old_readers(compat, found):
    assert opened("orc", written("orc", ROWS, compat=compat)).storage().compat == found
