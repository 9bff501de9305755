import pyarrow.orc
import pyarrow.parquet
import pytest

import colstore
from colstore.cli.options import split_names


def test_flags_reach_the_file(cli, trips):
    flags = ["--compression", "snappy", "--columns", "city,id", "--where", "id >= 200", "--verify"]
    flags += ["--sort-by", "city,id desc", "--bloom-filters", "id", "--compat", "legacy"]
    done = cli("convert", "trips.orc", "out.parquet", *flags, "--json").json
    assert (done["rows"], done["verified"]) == (100, True)
    file = pyarrow.parquet.ParquetFile("out.parquet")
    assert file.metadata.row_group(0).column(0).compression == "SNAPPY"
    assert file.read().to_pylist()[:2] == [{"city": None, "id": 299}, {"city": None, "id": 296}]


def test_an_existing_target_needs_a_mode(cli, trips):
    cli("convert", "trips.orc", "out.orc", "--where", "id = 1")
    assert "--overwrite" in cli("convert", "trips.orc", "out.orc", status=1).err
    assert pyarrow.orc.read_table("out.orc").num_rows == 1
    cli("convert", "trips.orc", "out.orc", "--overwrite")
    assert pyarrow.orc.read_table("out.orc").equals(trips)


def test_a_table_is_appended_to_or_replaced(cli, trips):
    layout = ("--partition-by", "city", "--bucket-by", "id", "--buckets", 2)
    assert "in 6 files" in cli("convert", "trips.orc", "table", *layout).out
    assert "--append" in cli("convert", "trips.orc", "table", status=1).err
    cli("convert", "trips.orc", "table", "--append")
    assert cli("count", "table").out == "600\n"
    cli("convert", "trips.orc", "table", "--overwrite-partitions", "--where", "id = 0")
    assert cli("count", "table").out == "401\n"
    cli("convert", "trips.orc", "table", "--append", "--overwrite", status=2)


def test_a_property_describes_a_source_that_has_no_definition(cli, tmp_path):
    (tmp_path / "in.txt").write_bytes("1|é\n".encode("cp1252"))
    reading = ("--schema", "n int, s string", "--encoding", "cp1252")
    cli("convert", "in.txt", "a.orc", *reading, "--property", "field.delim=|")
    assert colstore.read_table("a.orc").to_pylist() == [{"n": 1, "s": "é"}]
    delimiters = ("--source-property", "field.delim=|", "--property", "field.delim=;")
    cli("convert", "in.txt", "b.txt", *reading, *delimiters)
    assert (tmp_path / "b.txt").read_bytes() == "1;é\n".encode()


@pytest.mark.parametrize(
    ("text", "names"),
    [("a, b desc", ["a", "b desc"]), ("`a,b`,c", ["a,b", "c"]), ("` x``y `", [" x`y "])],
)
def test_backquotes_keep_a_name_whole(text, names):
    assert split_names(text) == names


def test_the_summary_names_the_zone_of_wall_clocks(cli, tmp_path):
    moments = pyarrow.array([0], pyarrow.timestamp("s", "UTC"))
    colstore.write_table(pyarrow.table({"t": moments}), "t.parquet")
    assert "in UTC" in " ".join(cli("convert", "t.parquet", "a.txt").out.split())
    summary = cli("convert", "t.parquet", "b.txt", "--time-zone", "Asia/Tokyo").out
    assert "in Asia/Tokyo" in " ".join(summary.split())
    assert (tmp_path / "b.txt").read_text() == "1970-01-01 09:00:00\n"
