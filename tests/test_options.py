"""Every option reads booleans and sizes in the same way."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.options import size


@pytest.mark.parametrize(
    ("text", "binary", "decimal"),
    [
        ("64MB", 64 << 20, 64_000_000),
        ("64 MiB", 64 << 20, 64 << 20),
        ("1.5k", 1536, 1500),
        ("1_000_000", 10**6, 10**6),
        (str(2**62 + 1), 2**62 + 1, 2**62 + 1),
    ],
)
def test_sizes(text, binary, decimal):
    assert (size()(text), size(kilo=1000)(text)) == (binary, decimal)


def test_properties_take_units(tmp_path):
    table = pa.table({"a": pa.array(range(400_000)).cast(pa.string())})
    properties = {"parquet.page.size": "1KB", "parquet.block.size": "16KB"}
    cs.write_table(table.to_reader(5000), tmp_path / "a.parquet", properties=properties)
    assert pq.ParquetFile(tmp_path / "a.parquet").num_row_groups > 1
    for name, stripe in ("a.orc", "64KB"), ("b.orc", 65536):
        cs.write_table(table, tmp_path / name, properties={"orc.stripe.size": stripe})
    assert (tmp_path / "a.orc").read_bytes() == (tmp_path / "b.orc").read_bytes()


@pytest.mark.parametrize(
    "key", ["orc.force.positional.evolution", "colstore.orc.strings.as.binary"]
)
def test_a_boolean_is_true_or_false(key, tmp_path):
    cs.write_table(pa.table({"a": [1]}), tmp_path / "a.orc")
    with pytest.raises(cs.UnsupportedError, match=f"{key} must be true or false, not 'yes'"):
        cs.read_table(tmp_path / "a.orc", properties={key: "yes"})
