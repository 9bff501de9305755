import gzip
import os
import shutil

import pyarrow as pa
import pytest

import colstore as cs

TABLE = pa.table({"id": [1, 2], "s": ["a", "b"]})


@pytest.mark.parametrize("first", ["ORCL", "PAR1", "SEQ"])
def test_text_that_begins_like_a_binary_format(first, tmp_path):
    (tmp_path / "t.csv").write_text(f"{first},n\nx,1\n")
    assert cs.read_table(tmp_path / "t.csv").to_pylist() == [{first: "x", "n": 1}]
    (tmp_path / "dump").write_text(f"{first}\x011\n")
    assert cs.read_table(tmp_path / "dump").to_pylist() == [{"_col0": first, "_col1": "1"}]


def test_content_beats_the_suffix(tmp_path):
    cs.write_table(TABLE, tmp_path / "t.csv", format="parquet")
    cs.write_table(TABLE, tmp_path / "t.parquet", format="orc")
    (tmp_path / "000000_0.gz").write_bytes(gzip.compress(b"1\x01a\n"))
    assert cs.read_table([tmp_path / "t.csv", tmp_path / "t.parquet"]).num_rows == 4
    assert cs.read_table(tmp_path / "000000_0.gz").to_pylist() == [{"_col0": "1", "_col1": "a"}]


@pytest.mark.parametrize("format", ["orc", "parquet"])
@pytest.mark.parametrize("name", ["000000_0", "t.txt", "t.{}"])
def test_a_truncated_file_is_never_read_as_text(format, name, tmp_path):
    path = tmp_path / name.format(format)
    cs.write_table(TABLE, path, format=format)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(cs.CorruptFileError, match=path.name):
        cs.read_table(path, schema="id string")


def test_foreign_and_missing_files(tmp_path):
    (tmp_path / "photo").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    (tmp_path / "page.orc").write_text("<html>Not found</html>\n")
    with pytest.raises(cs.UnsupportedError, match="photo: not a file of any known format"):
        cs.read_table(tmp_path / "photo")
    with pytest.raises(cs.CorruptFileError, match=r"page\.orc: "):
        cs.read_table(tmp_path / "page.orc")
    for name in ("absent.orc", "*.parquet"):
        with pytest.raises(FileNotFoundError) as caught:
            cs.read_table(tmp_path / name)
        assert caught.value.filename == str(tmp_path / name)


def test_definition_file_survives_a_copy_and_a_link(tmp_path):
    (tmp_path / "a").mkdir()
    cs.write_table(TABLE, tmp_path / "a" / "t.txt", properties={"field.delim": "|"})
    assert sorted(os.listdir(tmp_path / "a")) == ["_t.txt.colstore.json", "t.txt"]
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    (tmp_path / "link.txt").symlink_to(tmp_path / "b" / "t.txt")
    for source in ("b/t.txt", "b", "link.txt"):
        assert cs.read_table(tmp_path / source).equals(TABLE)
    assert cs.read_table(tmp_path / "b/t.txt", schema="n int, t string")["t"][1].as_py() == "b"


def test_stale_definition_file_is_ignored(tmp_path):
    cs.write_table(TABLE, tmp_path / "t.txt")
    (tmp_path / "t.txt").write_text("x\x01a\ny\x01b\n")
    with pytest.warns(UserWarning, match="has changed"):
        table = cs.read_table(tmp_path / "t.txt")
    assert table.to_pydict() == {"_col0": ["x", "y"], "_col1": ["a", "b"]}


def test_a_text_file_cut_short_is_no_stale_one(tmp_path):
    path = tmp_path / "t.txt"
    cs.write_table(pa.concat_tables([TABLE] * 9), path)
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(cs.CorruptFileError, match="70 of its 72 bytes"):
        cs.read_table(path)
    with pytest.warns(UserWarning, match="has changed"):
        assert cs.read_table(path, schema="id int, s string").num_rows == 18


def test_csv_has_a_definition_file_only_while_it_needs_one(tmp_path):
    nulls = pa.table({"id": [1, None], "s": ["a", None]})
    cs.write_table(nulls, tmp_path / "t.csv")
    assert cs.read_table(tmp_path / "t.csv").equals(nulls)
    cs.write_table(TABLE, tmp_path / "t.csv")
    assert os.listdir(tmp_path) == ["t.csv"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("{", cs.CorruptFileError),
        ('{"version": 1}', cs.CorruptFileError),
        ('{"version": 3}', cs.UnsupportedError),
    ],
)
def test_damaged_or_newer_definition(text, error, tmp_path):
    cs.write_table(TABLE, tmp_path / "t", partition_by="s")
    (tmp_path / "t" / "_colstore.json").write_text(text)
    with pytest.raises(error, match=r"_colstore\.json: "):
        cs.read_table(tmp_path / "t")


@pytest.mark.parametrize("target", ["t.txt", "t/"])
@pytest.mark.parametrize(
    ("first", "delimiter"),
    [("SEQ\x06\x05a.b.c", "|"), ("ORCL", "\x1f"), ("ORC\0", "|"), ("PAR1\x10", "|")],
)
def test_rows_that_spell_magic_bytes_do_not_overrule_a_definition(
    first, delimiter, target, tmp_path
):
    table = pa.table({"s": [first], "n": [1]})
    path = f"{tmp_path}/{target}"
    cs.write_table(table, path, format="textfile", properties={"field.delim": delimiter})
    assert cs.read_table(path) == table


def test_a_device_is_not_taken_for_an_empty_file(tmp_path):
    os.symlink(os.devnull, tmp_path / "t.csv")
    with pytest.raises(cs.UnsupportedError, match=r"t\.csv: it is not a regular file"):
        cs.read_table(tmp_path / "t.csv", schema="n int")


def test_an_edit_at_the_end_of_a_long_text_file_is_noticed(tmp_path):
    path = tmp_path / "t.txt"
    cs.write_table({"id": range(20_000)}, path)
    path.write_bytes(path.read_bytes().replace(b"19999", b"00000"))
    with pytest.warns(UserWarning, match="has changed"):
        cs.read_table(path)
