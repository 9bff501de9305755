"""Pruning loses no row of any other writer's file, whatever its statistics claim."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import colstore as cs
from colstore.types import storage
from colstore.types.conversion import convert_column
from tests import reference
from tests.strategies import assert_same

# One is of a version that no reader takes, one has no bytes, and one decodes to over 2 GiB.
LEFT_OUT = ("version1999.orc", "zero.orc", "large_string_map.brotli.parquet")
SLOW = pytest.mark.slow
LARGE = ("demo-12-zlib.orc", "delta_binary_packed.parquet")
FILES = [
    pytest.param(*file.values, id=file.id, marks=[*file.marks, *[SLOW] * (file.id in LARGE)])
    for suffix in ("orc", "parquet")
    for file in reference.hive_files(f"*/*.{suffix}") + reference.apache_files(f"*.{suffix}")
    if file.id not in LEFT_OUT
]


def extremes(column):
    """The least and the greatest value, by sorting, which every primitive type allows."""
    values = column.drop_null()
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
        values = values.filter(pc.invert(pc.is_nan(values)))
    if not len(values) or pa.types.is_nested(values.type):
        return []
    order = pc.sort_indices(values)
    return [values[order[0].as_py()], values[order[-1].as_py()]]


@pytest.mark.parametrize("path", FILES)
def test_filters_on_extremes_and_nulls_match_an_unpruned_scan(path):
    whole = cs.read_table(path, timestamp_unit="us")

    def check(name, condition, keep):
        found = cs.read_table(path, columns=[name], filters=condition, timestamp_unit="us")
        assert_same(found, whole.select([name]).filter(keep))

    for name in whole.column_names:
        column = convert_column(whole[name], storage.plain_type(whole[name].type))
        if pa.types.is_union(column.type):
            continue
        quoted = "`" + name.replace("`", "``") + "`"
        check(name, f"{quoted} IS NULL", column.is_null())
        check(name, f"{quoted} IS NOT NULL", column.is_valid())
        for value in extremes(column):
            check(name, [(name, "=", value)], pc.equal(column.cast(value.type), value))
