import datetime
import decimal
import gzip
import math

import pyarrow as pa
import pytest

import colstore as cs

CLEAN = """\
id,name,price,day,ok,zip
1,Zoë Müller,1234.5,2024-01-15,true,00123
2,"Dan, Jr",-2.25,2024-02-03,false,90210
3,,,2024-12-31,,10001
"""
EXPECTED = pa.table(
    {
        "id": [1, 2, 3],
        "name": ["Zoë Müller", "Dan, Jr", None],
        "price": [1234.5, -2.25, None],
        "day": [datetime.date(2024, *day) for day in ((1, 15), (2, 3), (12, 31))],
        "ok": [True, False, None],
        "zip": ["00123", "90210", "10001"],
    }
)
HEADER, *ROWS = CLEAN.splitlines()


def separated(separator, text=CLEAN):
    return text.replace(",", separator).replace(f"Dan{separator} ", "Dan, ")


def dated(*days, text=CLEAN):
    for old, new in zip(("2024-01-15", "2024-02-03", "2024-12-31"), days, strict=True):
        text = text.replace(old, new)
    return text


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "bom": "\ufeff" + CLEAN,
    "tabs": separated("\t"),
    "bars": separated("|"),
    "spaces after": separated(", "),
    "decimal commas": separated(";").replace(".", ","),
    "thousands points": separated(";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("-2.25", "(2.25)"),
    "sep line": "sep=;\n" + separated(";"),
    "title": "Sales, by day\n\n" + CLEAN,
    "padded title": "Sales,,,,,\nExported,2024-05-01,,,,\n,,,,,\n" + CLEAN,
    "group names": "Who,,What,,,Where\n" + CLEAN,
    "empty rows": "\n".join(["", HEADER, ROWS[0], "", "  ", ROWS[1], ",,,,,", ROWS[2], "", ""]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header spaces": CLEAN.replace("id,name", "id ,name "),
    "na": CLEAN.replace("3,,,", "3,,NA,").replace("31,,", "31,NULL,").replace("true", "TRUE"),
    "day first": dated("15/01/2024", "03/02/2024", "31/12/2024"),
    "month first": dated("1/15/2024", "2/3/2024", "12/31/2024"),
    "dots": dated("15.01.2024", "3.2.2024", "31.12.2024"),
    "year slashes": dated("2024/1/15", "2024/2/3", "2024年12月31日"),
    "month names": dated("15 Jan 2024", '"February 3, 2024"', "31-DEC-2024"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16": separated("\t").encode("utf-16"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", schema=None, **properties):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cs.read_table(tmp_path / name, schema=schema, properties=properties)

    return read


@pytest.mark.parametrize("way", SAVED)
def test_the_same_table_however_it_was_saved(read, way):
    assert read(SAVED[way]) == EXPECTED


def test_compressed_and_upper_case(read):
    assert read(gzip.compress(CLEAN.encode()), "T.CSV.GZ") == EXPECTED


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "José"), ("gb18030", "北京")])
@pytest.mark.parametrize("rows", [0, 1, 300_000])
def test_another_encoding_must_be_named(read, encoding, word, rows):
    content = ("n,city\n" + "1,Oslo\n" * rows + f"2,{word}\n").encode(encoding)
    message = f"line {rows + 2:,} is not utf-8.*--encoding.*cp1252 or gb18030"
    with pytest.raises(cs.CorruptFileError, match=message):
        read(content)
    assert read(content, **{"serialization.encoding": encoding})["city"][rows].as_py() == word


def test_bytes_that_a_named_encoding_lacks(read):
    with pytest.raises(cs.CorruptFileError, match="line 3 is not cp1252"):
        read(b"a\nb\n\x81\n", **{"serialization.encoding": "cp1252"})


@pytest.mark.parametrize(
    ("first", "row"),
    [
        *((f"1,x,{null}", [1, "x", None]) for null in ("\\N", "<NA>", "#NA", "null", "")),
        ("NA,x,\\N", [None, "x", None]),
        (",x,", [None, "x", None]),
        ("1,name,2", [1, "name", 2]),
    ],
)
def test_a_first_row_that_fits_the_schema_is_data(read, first, row):
    table = read(f"{first}\n2,y,5\n3,z,6\n4,w,7\n", schema="id int, name string, score int")
    assert (len(table), list(table.to_pylist()[0].values())) == (4, row)


def test_a_first_row_is_not_dropped_for_one_bad_value_or_for_being_sparse(read):
    with pytest.raises(cs.SchemaError, match="line 1, column 'b'"):
        read("1,oops\n2,5\n3,6\n", schema="a int, b int")
    assert read("x,,\ny,z,w\nu,v,t\n", schema="a string, b string, c string").num_rows == 3


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (['""', "x", "NA"], ["", "x", "NA"]),
        (["1", '""', "n/a"], [1, None, None]),
        (['"a\r\nb"', '"say ""hi"""', '5" disk'], ["a\r\nb", 'say "hi"', '5" disk']),
        (["9223372036854775807", "-1"], [2**63 - 1, -1]),
        (["9223372036854775808", "1"], ["9223372036854775808", "1"]),
        (["9007199254740993", "0.5"], [decimal.Decimal(9007199254740993), decimal.Decimal("0.5")]),
        (["0.30000000000000004", "1e3", "-inf"], [0.1 + 0.2, 1000.0, -math.inf]),
        (["12345678901234567", "NaN"], ["12345678901234567", "NaN"]),
        (["0.10000000000000001", "NA"], [decimal.Decimal("0.10000000000000001"), None]),
        (["9007199254740993", "1e3"], ["9007199254740993", "1e3"]),
        (["0.10000000000000001", "inf"], [0.1, math.inf]),
        (["+4915112345678", "+4915112345679"], ["+4915112345678", "+4915112345679"]),
        (["192.168.100.200", "0x10"], ["192.168.100.200", "0x10"]),
        (["192.168.100.200"], ["192.168.100.200"]),
        (["12E456", "1E5"], ["12E456", "1E5"]),
        (["1.2.24", "1.3.25"], ["1.2.24", "1.3.25"]),
        (["2024-02-30", "2024-02-01"], ["2024-02-30", "2024-02-01"]),
        (["Nan", "Inf"], ["Nan", "Inf"]),
        (
            ["1/13/2024 12:05 AM", "1/2/2024 1:05:09.5 pm"],
            [datetime.datetime(2024, 1, 13, 0, 5), datetime.datetime(2024, 1, 2, 13, 5, 9, 500000)],
        ),
        (["2024-01-01T01:00+01:00"], [datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)]),
    ],
)
def test_values_keep_their_meaning(read, cells, values):
    assert read("n,v\n" + "".join(f"1,{cell}\n" for cell in cells))["v"].to_pylist() == values


@pytest.mark.parametrize(
    ("text", "message", "option", "first"),
    [
        ("d\n01/02/2024\n", "day or the month", ("colstore.csv.date.order", "dmy"), "2024-02-01"),
        ("d\n1/31/24\n", "two-digit year", ("colstore.csv.date.order", "mdy"), "2024-01-31"),
        ("v;w\n1.234;x\n", "decimal mark", ("colstore.csv.decimal.mark", ","), "1234"),
        ('v,w\n"1,234",x\n', "decimal mark", ("colstore.csv.decimal.mark", "."), "1234"),
        ("name\nLee, Ann\nNg, Bo\n", "one column", ("field.delim", "|"), "Lee, Ann"),
        ("Staff\nname,city\nAnn,Oslo\n", "one column", ("field.delim", ","), "Ann"),
        ("Ann,true\nBo,false\n", "is a header", ("colstore.csv.header.rows", "0"), "Ann"),
        ("Ann,2020,2021\nBo,2019,2022\n", "is a header", ("colstore.csv.header.rows", "0"), "Ann"),
        (
            'a,b\n"5" disk,1\n',
            "line 2 .* closing quote",
            ("colstore.text.malformed", "null"),
            "5 disk",
        ),
        ("1,Ann\n2,Bo\n", "is a header", ("colstore.csv.header.rows", "0"), "1"),
        ("a,b\nkg,m\n1,2\n3,4\n", "units", ("colstore.csv.header.rows", "2"), "1"),
        ("a,b\n1,2\nTotal,2\n", "line 3 .* totals", ("skip.footer.line.count", "1"), "1"),
        (
            'a,b\n1,"x\ny"\n2\n',
            "line 4 .* 1 field, not 2",
            ("colstore.text.malformed", "null"),
            "1",
        ),
    ],
)
def test_what_is_ambiguous_names_its_option(read, text, message, option, first):
    with pytest.raises(cs.ColstoreError, match=f"t.csv.*{message}.*{option[0]}"):
        read(text)
    assert str(read(text, **dict([option]))[0][0]) == first


def test_another_column_settles_it(read):
    table = read("a;b;c;d\n01/02/2024;13/02/2024;1.234;0,5\n")
    assert (table["a"][0].as_py(), table["c"][0].as_py()) == (datetime.date(2024, 2, 1), 1234)


def test_an_open_quote_loses_no_rows(read):
    with pytest.raises(cs.CorruptFileError, match="line 2: a quote opens"):
        read('a,b\n1,"x\n2,y\n')


def test_a_type_that_changes_far_down(read):
    table = read(b"a,b\n" + b"1,2\n" * 1_100_000 + "café,2.5\n".encode())
    assert table.slice(1_099_999).to_pydict() == {"a": ["1", "café"], "b": [2.0, 2.5]}


def test_a_declared_schema(read):
    table = read("B,a\nx,007\ny,12.0\n", schema="a int, b string, c date")
    assert table.to_pydict() == {"a": [7, 12], "b": ["x", "y"], "c": [None, None]}
    assert read("1,x\n2,y\n", schema="a int, b string").num_rows == 2
    with pytest.raises(cs.SchemaError, match=r"line 3, column 'a': '1\.5'"):
        read("a\n1\n1.5\n", schema="a int")
    assert (
        read("a\n1\nx\n", schema="a int", **{"colstore.text.malformed": "null"})["a"].null_count
        == 1
    )
    far = read("t\n9999-12-31 00:00:00\n", schema="t timestamp")
    assert far["t"][0].as_py() == datetime.datetime(9999, 12, 31)


def test_inspect_counts_each_columns_text(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,xyz\n2,\n")
    found = cs.inspect(tmp_path / "t.csv")
    assert [(c.name, c.raw_bytes, c.nulls) for c in found.columns] == [("a", 4, 0), ("b", 5, 1)]


@pytest.mark.parametrize("title", ["Our staff\n", "Staff\n\n", "Staff,\n"])
def test_a_title_over_nothing_but_words(read, title):
    assert read(title + "name,city\nAnn,Oslo\n").to_pydict() == {"name": ["Ann"], "city": ["Oslo"]}


def test_a_pandas_index_of_words_is_no_title(read):
    assert read(",city\nAnn,Oslo\nBo,Rome\n")["city"].to_pylist() == ["Oslo", "Rome"]


def test_a_header_of_empty_names_after_spaces(read):
    assert read(', ""\n1, 2\n').to_pylist() == [{"_col0": 1, "_col1": 2}]


@pytest.mark.parametrize(
    ("text", "line", "kept"),
    [
        ("a\n1\n\n3\n", 3, [1, None, 3]),
        ("a\r\n\r\n2\r\n", 2, [None, 2]),
        ('a\n"x\n\ny"\n\n', 5, ["x\n\ny", None]),
    ],
)
def test_a_blank_line_in_one_column_may_be_a_null(tmp_path, text, line, kept):
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    with pytest.raises(cs.SchemaError, match=f"line {line} is empty.*colstore.csv.empty.rows"):
        cs.read_table(path)
    for choice, values in ("keep", kept), ("skip", list(filter(None, kept))):
        table = cs.read_table(path, properties={"colstore.csv.empty.rows": choice})
        assert table["a"].to_pylist() == values


@pytest.mark.parametrize(("empty", "count"), [(",", 1), ("", 0)])
def test_convert_notes_rows_that_may_be_all_null(tmp_path, empty, count):
    (path := tmp_path / "t.csv").write_text(f"a,b\n1,2\n{empty}\n3,4\n")
    notes = cs.convert(path, tmp_path / "t.parquet").notes
    assert ["rows of only separators" in note for note in notes] == [True] * count
