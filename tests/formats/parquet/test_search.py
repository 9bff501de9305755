"""`colstore.parquet.search` finds smaller files, which the level's readers still read."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs

SEARCH = {"colstore.parquet.search": "true"}
COUNT = 60_000
RANDOM = np.random.default_rng(0)
SKEWED = RANDOM.permutation(3000)[RANDOM.zipf(1.3, COUNT) % 3000]
TABLE = pa.table(
    {
        "skewed": pa.array(SKEWED * 7919, mask=SKEWED % 50 == 0),
        "rising": np.cumsum(RANDOM.integers(0, 9, COUNT)),
        "narrow": (SKEWED % 100).astype(np.int8),
        "real": np.round(RANDOM.normal(size=COUNT), 1),
        "word": [f"w{n}" for n in SKEWED],
        "words": [[f"w{n}"] * (n % 3) for n in SKEWED],
        "flag": SKEWED % 2 == 0,
        "kind": pa.array(["z", "a", "a"] * (COUNT // 3)).dictionary_encode(),
        "nothing": pa.nulls(COUNT, pa.int32()),
    }
)


@pytest.mark.parametrize("compat", ["legacy", "standard", "latest"])
def test_the_file_is_smaller_and_others_read_it(tmp_path, compat):
    usual = cs.write_table(TABLE, tmp_path / "usual.parquet", compat=compat)
    path = tmp_path / "searched.parquet"
    assert (
        cs.write_table(TABLE, path, compat=compat, properties=SEARCH).stored_bytes
        < usual.stored_bytes
    )
    assert cs.verify(path).ok and cs.read_table(path).equals(TABLE)
    plain = TABLE.drop_columns("kind")
    for theirs in (
        pq.read_table(path),
        pl.read_parquet(path).to_arrow(),
        duckdb.read_parquet(str(path)).to_arrow_table(),
    ):
        assert theirs.drop_columns("kind").cast(plain.schema).equals(plain)
    group = pq.read_metadata(path).row_group(0)
    used = {name for n in range(group.num_columns) for name in group.column(n).encodings}
    assert ("DELTA_BINARY_PACKED" in used or "BYTE_STREAM_SPLIT" in used) == (compat == "latest")


def test_a_skewed_dictionary_starts_with_its_frequent_entries(tmp_path):
    cs.write_table(TABLE.select(["word"]), path := tmp_path / "a.parquet", properties=SEARCH)
    entries = pq.read_table(path, read_dictionary=["word"])["word"].chunk(0).dictionary
    assert entries[0].as_py() == f"w{np.bincount(SKEWED).argmax()}"


def test_later_row_groups_and_set_limits_are_followed(tmp_path):
    limits = {"parquet.block.row.count.limit": 25_000, "parquet.dictionary.page.size": 2000}
    cs.write_table(TABLE, path := tmp_path / "a.parquet", properties=SEARCH | limits, verify=True)
    assert pq.read_metadata(path).num_row_groups == 3 and cs.verify(path).ok
