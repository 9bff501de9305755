"""Another tool's glob finds the files that we add to its folder, and reads them."""

import polars as pl
import pytest

import colstore as cs


def make(root, suffix, write):
    for n in range(3):
        write(pl.DataFrame({"id": [n], "name": ["x"]}), root / f"{n}{suffix}")


@pytest.mark.parametrize("suffix", [".ipc", ".feather"])
def test_arrow_files_keep_their_suffix(tmp_path, suffix):
    make(tmp_path, suffix, pl.DataFrame.write_ipc)
    assert cs.compact(tmp_path).files_after == 1
    cs.write_table(pl.DataFrame({"id": [3], "name": ["x"]}), tmp_path, mode="append")
    assert sorted(pl.read_ipc(f"{tmp_path}/*{suffix}")["id"]) == [0, 1, 2, 3]


def test_joined_text_keeps_the_case_of_its_suffix(tmp_path):
    make(tmp_path, ".CSV", pl.DataFrame.write_csv)
    assert cs.compact(tmp_path).files_after == 1
    assert sorted(pl.read_csv(f"{tmp_path}/*.CSV")["id"]) == [0, 1, 2]


@pytest.mark.parametrize("properties", ["'owner'='me'", "'ignore.malformed.json'='true'"])
def test_an_insert_into_json_adds_only_rows_to_the_glob(tmp_path, properties):
    make(tmp_path, ".json", pl.DataFrame.write_ndjson)
    with cs.connect() as session:
        session.sql(f"""
            CREATE EXTERNAL TABLE t (id bigint, name string) STORED AS JSONFILE
            LOCATION '{tmp_path}' TBLPROPERTIES ({properties});
            INSERT INTO t VALUES (3, 'x')
        """)
        assert sorted(pl.read_ndjson(f"{tmp_path}/*.json")["id"]) == [0, 1, 2, 3]
        session.sql("INSERT OVERWRITE TABLE t SELECT * FROM t WHERE id > 1")
        assert sorted(pl.read_ndjson(f"{tmp_path}/*.json")["id"]) == [2, 3]


def test_json_arrays_are_not_joined(tmp_path):
    make(tmp_path, ".json", pl.DataFrame.write_json)
    with pytest.raises(cs.UnsupportedError, match="each one array"):
        cs.compact(tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["0.json", "1.json", "2.json"]
