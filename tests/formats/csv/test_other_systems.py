"""CSV as Spark, PostgreSQL, BigQuery, DuckDB and Hive's OpenCSVSerde write it."""

import datetime

import duckdb
import pyarrow as pa
import pytest

import colstore as cs

NOON = datetime.datetime(2020, 12, 31, 12, 30)


@pytest.fixture
def read(tmp_path):
    def read(text, schema=None, name="t.csv", **properties):
        (tmp_path / name).write_text(text)
        return cs.read_table(tmp_path / name, schema=schema, properties=properties).to_pydict()

    return read


@pytest.mark.parametrize("properties", [{}, {"escape.delim": "\\"}])
def test_backslash_quotes(read, properties):
    text = 'n,s\n1,"say \\"hi\\", go"\n2,"a,\\\\"\n3,C:\\dir\n'
    assert read(text, **properties)["s"] == ['say "hi", go', "a,\\", "C:\\dir"]


def test_a_backslash_quote_that_ends_its_value(read):
    assert read('n,s\n1,"5\\""\n')["s"] == ['5"']
    with pytest.raises(cs.CorruptFileError, match=r"line 20,002.*escape\.delim"):
        read("n,s\n" + "1,x\n" * 20_000 + '1,"5\\""\n')


def test_a_backslash_before_a_closing_quote_is_text(read):
    assert read('n,s\n1,"C:\\"\n2,"D:\\"\n')["s"] == ["C:\\", "D:\\"]


def test_a_targets_escape_leaves_the_source_alone(tmp_path):
    (tmp_path / "t.csv").write_text('n,s\n1,"a\\\\b"\n')
    cs.convert(tmp_path / "t.csv", tmp_path / "t.txt", properties={"escape.delim": "\\"})
    assert cs.read_table(tmp_path / "t.txt")["s"].to_pylist() == ["a\\\\b"]


def test_no_quoting(read):
    text = 'n\ts\n1\t"Weird Al" Y\n2\t"open\n'
    with pytest.raises(cs.CorruptFileError, match=r"quote\.delim=none"):
        read(text)
    assert read(text, **{"quote.delim": "none"})["s"] == ['"Weird Al" Y', '"open']


@pytest.mark.parametrize(
    "properties", [{"quote.delim": "'"}, {"escape.delim": "\\"}, {"quote.delim": "none"}]
)
def test_other_quoting_is_written_too(tmp_path, properties):
    table = pa.table({"s'": ["it's", '"a"\\', None]})
    cs.write_table(table, tmp_path / "t.csv", properties=properties)
    assert cs.read_table(tmp_path / "t.csv") == table


@pytest.mark.parametrize(
    "cell",
    ["2020-12-31 12:30:00 UTC", "2020-12-31 12:30:00+00", "2020-12-31T14:30:00.000+02:00",
     "2020/12/31 12:30 GMT", "31 Dec 2020 1:30 PM +01"],
)  # fmt: skip
def test_what_is_inferred_can_be_declared(read, cell):
    assert read(f"t\n{cell}\n")["t"] == [NOON.replace(tzinfo=datetime.UTC)]
    assert read(f"t\n{cell}\n", "t timestamp")["t"] == [NOON]


@pytest.mark.parametrize("cells", ["f f", "T F", "t f m", "t f true", "t " * 20 + "f x"])
def test_letters_that_could_be_codes_are_strings(read, cells):
    assert read("ok\n" + cells.replace(" ", "\n"))["ok"] == cells.split()


def test_times_with_and_without_an_offset_are_strings(read):
    cells = ["2020-12-31 12:30:00+00", "2020-12-31 12:30:00"]
    assert read("\n".join(["t", *cells]))["t"] == cells


def test_strings_of_t_and_f_are_written_to_stay_strings(tmp_path):
    cs.write_table(table := pa.table({"ok": ["t", "f"]}), tmp_path / "t.csv")
    assert cs.read_table(tmp_path / "t.csv") == table


@pytest.mark.parametrize("late", ["true", "T", "x"])
def test_a_late_value_keeps_letters_as_text(read, late):
    assert read("ok\n" + "t\nf\n" * 300_000 + late)["ok"][-2:] == ["f", late]


def test_postgresql_booleans(read):
    text = "ok\nt\nf\nNA\n"
    assert read(text)["ok"] == [True, False, None]
    assert read("ok\n" + "t\n" * 20 + "f\n")["ok"] == [True] * 20 + [False]
    never = {"hive.lazysimple.extended_boolean_literal": "false"}
    assert read(text, **never)["ok"] == ["t", "f", "NA"]
    extended = {"hive.lazysimple.extended_boolean_literal": "true"}
    assert read(text, "ok boolean") == read(text, **extended) == {"ok": [True, False, None]}
    assert read(
        "t \n1\nF\n", "ok boolean", **{"colstore.csv.header.rows": 0, "field.delim": ","}
    ) == {"ok": [True, True, False]}


@pytest.mark.parametrize("name", ["t.csv", "t.txt"])
def test_timestamp_formats(read, name):
    formats = "yyyy-MM-dd'T'HH:mm:ss.SSSZ,millis,dd/MMM/yy h:mm a,yyyyMMddHHmm"
    cells = [
        "2020-12-31T13:30:00.25+0100",
        "1609417800000",
        "31/Dec/20 12:30 PM",
        "2020-12-31 12:30:00",
    ]
    found = read("\n".join(cells), "t timestamp", name, **{"timestamp.formats": formats})
    assert found["t"] == [NOON.replace(microsecond=250000), NOON, NOON, NOON]
    with pytest.raises(cs.SchemaError, match=r"line 1.*30/Feb"):
        read("30/Feb/20 1:00 AM\n", "t timestamp", name, **{"timestamp.formats": formats})


def test_open_csv_serde(tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "t/000000_0").write_text("id;name\n'1';'a\\'b;c'\n2;\n")
    with cs.connect(tmp_path / "warehouse") as session:
        session.sql(
            "CREATE EXTERNAL TABLE t (id int, name string) "
            "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' "
            "WITH SERDEPROPERTIES ('separatorChar'=';', 'quoteChar'=\"'\") STORED AS TEXTFILE "
            f"LOCATION '{tmp_path}/t' TBLPROPERTIES ('skip.header.line.count'='1')"
        )
        session.sql('INSERT INTO t VALUES (3, "it\'s")')
        rows = session.sql("SELECT * FROM t ORDER BY id").to_table().to_pydict()
        statement = "\n".join(session.sql("SHOW CREATE TABLE t").to_table()[0].to_pylist())
    assert rows == {"id": [1, 2, 3], "name": ["a'b;c", "", "it's"]}
    assert "OpenCSVSerde" in statement
    assert cs.read_table(tmp_path / "t", schema=statement).sort_by("id").to_pydict() == rows


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["1.5", "2", "$19.99", "4"], "not numbers, because of '$19.99' on line 4"),
        (["TBD", "31/01/2024", "1/2/2024"], "not dates, because of 'TBD' on line 2"),
        (
            ["2024-01-31", "0000-00-00", "2024-02-01"],
            "not dates, because of '0000-00-00' on line 3",
        ),
        (["00123", "90210", "10001"], None),
        (["$1", "$2", "3"], None),
        (["12 Main St", "4 Elm Rd", "Oak Ave"], None),
    ],
)
def test_convert_names_a_cell_that_keeps_a_column_text(tmp_path, cells, note):
    (tmp_path / "t.csv").write_text("n,v\n" + "".join(f"1,{cell}\n" for cell in cells))
    notes = cs.convert(tmp_path / "t.csv", tmp_path / "t.orc").notes
    assert [text.partition("'v' is text, ")[2] for text in notes] == [note] * bool(note)


def test_duckdb_both_ways(tmp_path):
    table = pa.table(
        {
            "n": [1, -(2**63), None],
            "x": [1e-7, 12345678.9, 1e22],
            "s": ['a,"b"\n', "é", None],
            "ok": [True, False, None],
            "d": [NOON.date(), None, datetime.date(1, 1, 1)],
            "t": [NOON, NOON.replace(microsecond=1), None],
        }
    )
    cs.write_table(table, tmp_path / "ours.csv")
    assert duckdb.read_csv(str(tmp_path / "ours.csv")).to_arrow_table() == table
    duckdb.from_arrow(table).write_csv(str(tmp_path / "theirs.csv"))
    assert cs.read_table(tmp_path / "theirs.csv") == table
