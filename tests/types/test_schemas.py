"""Answers that are kept for one schema are never given for a schema that differs."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.errors import SchemaError
from colstore.formats.instants import ZONE_KEY, has_instants
from colstore.types.schemas import columns_where, serialized
from tests.extension_types import Length


def test_a_zone_in_a_type_or_in_metadata_makes_another_schema():
    wall = pa.field("t", pa.timestamp("us"))
    zoned = wall.with_type(pa.timestamp("us", "UTC"))
    cases = [
        (wall, ()),
        (zoned, (1,)),
        (wall.with_metadata({ZONE_KEY: "UTC"}), (1,)),
        (wall.with_type(pa.list_(wall)), ()),
        (wall.with_type(pa.list_(zoned)), (1,)),
    ]
    for field, places in [*cases, *reversed(cases)]:
        assert columns_where(pa.schema([("id", pa.int8()), field]), has_instants) == places


def test_not_null_is_checked_after_a_write_that_allowed_null(tmp_path):
    rows = pa.table({"id": [1, None]})
    cs.write_table(rows, tmp_path / "t.parquet")
    strict = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    with pytest.raises(SchemaError, match="holds NULL"):
        cs.write_table(pa.Table.from_arrays(rows.columns, schema=strict), tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").equals(rows)


def test_each_of_two_equal_schemas_has_its_own_message():
    for unit in b"metres", b"fathoms":
        assert unit in serialized(pa.schema([("depth", Length(unit))]))
