from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs


@pytest.mark.parametrize("precision", range(1, 22))
def test_decimals_keep_the_byte_length_of_the_files_that_they_join(tmp_path, precision):
    most = 10**precision - 1
    values = [Decimal(number) for number in (most, -most, 0, -1, most // 7, -most // 3)]
    table = pa.table({"d": pa.array([*values, None], pa.decimal128(precision, 0))})
    pq.write_table(table, theirs := tmp_path / "theirs.parquet")
    cs.write_table(table, tmp_path, mode="append")

    [ours] = tmp_path.glob("part-*.parquet")
    assert pq.read_table(ours).equals(table)
    footer = pq.read_metadata(ours)
    assert footer.schema.column(0).length == pq.read_metadata(theirs).schema.column(0).length
    bounds = footer.row_group(0).column(0).statistics
    assert (bounds.min, bounds.max) == (-most, most)
