import datetime

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

import colstore
from colstore.render.terminal import width


def test_cat_prints_the_matching_rows_and_their_cost(cli, trips):
    flags = ("--columns", "id,city", "--where", "id < 5 -- few", "--where", "city IS NOT NULL")
    done = cli("cat", "trips.orc", *flags, "--stats")
    assert done.rows == [row for row in trips.select([0, 1])[:5].to_pylist() if row["city"]]
    counts = dict(line.split()[:2] for line in done.err.splitlines())
    assert counts["rows_returned"] == "4"
    assert int(counts["bytes_read"].replace(",", "")) > 0


def test_cat_prints_each_row_once_when_a_far_timestamp_restarts_it(cli):
    moments = [datetime.datetime(2020, 1, 1, 0, 0, n, 500) for n in range(9)]
    moments.append(datetime.datetime(9999, 12, 31))
    pyarrow.parquet.write_table(
        pa.table({"n": range(10), "at": moments}),
        "far.parquet",
        row_group_size=2,
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    rows = cli("cat", "far.parquet", "--threads", 1).rows
    assert [row["n"] for row in rows] == list(range(10))
    assert [datetime.datetime.fromisoformat(row["at"]) for row in rows] == moments


def test_text_is_read_with_a_schema_properties_and_an_encoding(cli, tmp_path):
    (tmp_path / "data").write_bytes("1|Zürich\n".encode("cp1252"))
    flags = ("--schema", "id int, city string", "--format", "textfile")
    for order in (1, -1):
        pairs = [("--encoding", "cp1252"), ("--property", "field.delim=|")][::order]
        assert cli("cat", "data", *flags, *pairs[0], *pairs[1]).rows == [
            {"id": 1, "city": "Zürich"}
        ]


def test_head_shows_the_first_rows(cli, trips):
    lines = cli("head", "trips.orc", "-n", 3).out.splitlines()
    assert [line.split() for line in lines[:1] + lines[2:]] == [
        ["id", "city", "fare"],
        ["0", "Oslo", "0.0"],
        ["1", "Lima", "0.25"],
        ["2", "NULL", "0.5"],
    ]
    assert cli("head", "trips.orc", "--json").rows == trips[:10].to_pylist()


@pytest.mark.parametrize(
    "command",
    [
        ["head"],
        ["schema"],
        ["inspect"],
        ["inspect", "--regions"],
        ["verify"],
        ["skew", "--key", "[red]\x1b[2J"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.txt"])
def test_output_fits_the_page_and_no_character_acts(cli, command, name):
    columns = {"[red]\x1b[2J": ["\x1b]0;title\x07\x9b\u202e", "漢" * 100], "n" * 120: [1, 2]}
    colstore.write_table(pa.table(columns | {f"column_{n}": [n, n] for n in range(20)}), name)
    lines = cli(*command, name).out.split("\n")
    assert all(line.isprintable() and width(line) <= 80 for line in lines)
    assert command == ["verify"] or "--regions" in command or "[red]\\x1b[2J" in "".join(lines)


def test_count_reads_only_the_footer(cli):
    pyarrow.orc.write_table(pa.table({"n": [n * n % 9973 for n in range(100_000)]}), "n.orc")
    counted = cli("count", "n.orc", "--json").json
    assert counted["rows"] == 100_000
    assert counted["stats"]["bytes_read"] < counted["stats"]["bytes_total"] / 10
    assert cli("count", "n.orc", "--where", "n = 0").out == "11\n"


def test_schema_gives_ddl_that_declares_the_same_table(cli, trips):
    cli("convert", "trips.orc", "by_city", "--partition-by", "city", "--format", "textfile")
    described = cli("schema", "by_city", "--ddl", "--json").json
    assert [(each["name"], each["type"]) for each in described["columns"]] == [
        ("id", "bigint"),
        ("fare", "double"),
        ("city", "string"),
    ]
    assert cli("schema", "by_city", "--ddl").out == described["ddl"] + "\n"
    query = "SELECT count(*), sum(id) FROM by_city WHERE city = 'Oslo'"
    assert cli("sql", "-e", described["ddl"] + query).out == f"100\t{sum(range(0, 300, 3))}\n"


@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.txt", "t.seq", "t.csv"])
def test_inspect_accounts_for_every_byte(cli, trips, tmp_path, name):
    colstore.write_table(trips, name)
    size = (tmp_path / name).stat().st_size
    (file,) = cli("inspect", name, "--json").json["files"]
    assert sum(region["length"] for region in file["regions"]) == size
    assert cli("inspect", name, "--regions").out.split()[-3:] == [f"{size:,}", "in", "all"]


def test_inspect_shows_index_entries_unless_the_depth_is_limited(cli, trips, tmp_path):
    colstore.write_table(trips, tmp_path / "trips.orc", properties={"orc.create.index": "true"})
    assert "first_row=0" in cli("inspect", "trips.orc", "--regions").out
    shallow = cli("inspect", "trips.orc", "--depth", 1).out
    assert "stripe 0" in shallow
    assert "ROW_INDEX" not in shallow
    only_city = cli("inspect", "trips.orc", "--columns", "city").out
    assert "Oslo" in only_city
    assert "fare" not in only_city


def test_verify_exits_with_1_on_damage(cli, trips, tmp_path):
    assert "ok" in cli("verify", "trips.orc").out
    data = bytearray((tmp_path / "trips.orc").read_bytes())
    data[len(data) // 3] ^= 1
    (tmp_path / "trips.orc").write_bytes(data)
    assert "DAMAGED" in cli("verify", "trips.orc", status=1).out
    assert cli("verify", "trips.orc", "--json", status=1).json["ok"] is False


def test_diff_exits_with_1_on_a_difference(cli, trips):
    colstore.write_table(trips, "same.parquet")
    assert cli("diff", "trips.orc", "same.parquet").out == "same: 300 rows\n"
    colstore.write_table(trips.set_column(1, "city", [["Oslo", "Rome", None] * 100]), "other.txt")
    shown = cli("diff", "trips.orc", "other.txt", "-n", 1, status=1).out
    assert all(word in shown for word in ("100 rows", "city", "Lima", "Rome"))
    assert cli("diff", "trips.orc", "other.txt", "--json", status=1).json["differing_rows"] == 100
    cli("diff", "trips.orc", "other.txt", "--columns", "id,fare")


def test_a_schema_and_a_far_timestamp_serve_count_and_sql(cli, tmp_path):
    (tmp_path / "000000_0").write_text("9999-12-31 00:00:00\n2020-01-01 00:00:00\n")
    where = "at > '2021-01-01'"
    assert cli("count", "000000_0", "--schema", "at timestamp", "--where", where).out == "1\n"
    for schema in ("at timestamp", "CREATE TABLE x (at timestamp)"):
        query = f"SELECT at FROM t WHERE {where}"
        done = cli("sql", "--table", "t=000000_0", "--schema", schema, "-e", query)
        assert done.out == "9999-12-31 00:00:00\n"
