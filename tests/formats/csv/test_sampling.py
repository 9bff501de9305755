"""Types from a sample are those of every row, and a stream's never rest on one."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore as cs
from colstore.formats.text import encoding, inferring

CELLS = [
    "", "NA", '""', "1", "-20", "007", "+5", "1.5", "1.234", '"1,234"', '"1,5"', "1e3", "NaN",
    " 2 ",
    "9007199254740993", "99999999999999999999", "0.30000000000000004", "true", "t", "f", "x",
    "2024-01-31", "2024/1/31", "01/02/2024", "13/02/2024", "02/13/2024", "1/2/24", "3 Jan 2024",
    "2024-01-31 10:00:00", "2024-01-31 10:00:00.5", "2024-01-31T10:00:00Z", "9999-12-31 00:00:00",
    "2024-01-31 10:00:00.123456789",
]  # fmt: skip


@pytest.fixture(scope="module", autouse=True)
def tiny_blocks():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_SAMPLE_BYTES", "_LONGEST_SAMPLE_BYTES", "_HEAD_BYTES", "_BLOCK_BYTES"):
            patch.setattr(inferring, name, 32)
        patch.setattr(inferring, "_BLOCK_BYTES_PER_COLUMN", 1)
        patch.setattr(encoding, "_FIRST_CHUNK_BYTES", 64)
        patch.setattr(encoding, "_CHUNK_BYTES", 64)
        yield


def outcome(read):
    try:
        table = read()
    except cs.ColstoreError as error:
        return type(error)
    return table.schema, [repr(column.cast(pa.string()).to_pylist()) for column in table.columns]


@settings(max_examples=80)
@given(
    st.lists(st.tuples(*[st.sampled_from(CELLS)] * 2), min_size=2, max_size=3),
    st.sampled_from(",;"),
    st.sampled_from([None, ["b"]]),
)
def test_a_guess_gives_what_every_row_gives(tmp_path_factory, runs, separator, columns):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    lines = [("n", "a", "b"), *(("123456", *run) for run in runs for _ in range(8))]
    path.write_text("".join(separator.join(line) + "\n" for line in lines))
    every_row = outcome(lambda: cs.scan(path, columns=columns).to_table())
    guessed = outcome(lambda: cs.read_table(path, columns=columns))
    # What is ambiguous in a column that is not read may go unnoticed.
    assert guessed == every_row or (columns and every_row is cs.SchemaError)


@pytest.fixture
def late(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,\n" + "1,2,\n" * 500 + "#DIV/0!,2.5,x\n")
    return tmp_path / "t.csv"


def test_a_stream_has_the_types_of_its_last_row(late):
    scan = cs.scan(late)
    assert scan.schema.types == [pa.string(), pa.float64(), pa.string()]
    assert pa.Table.from_batches(scan) == cs.read_table(late)


def test_a_value_under_a_trailing_separator_is_kept(tmp_path):
    (tmp_path / "t.csv").write_text("a,\n" + "1,\n" * 500 + "1,x\n")
    assert cs.read_table(tmp_path / "t.csv")["_col1"][500].as_py() == "x"


def test_a_limit_reads_and_types_only_the_start(late):
    scan = cs.scan(late, limit=3)
    assert scan.to_table().to_pydict() == {"a": [1] * 3, "b": [2] * 3}
    assert scan.stats.bytes_read < 3 * late.stat().st_size
    assert cs.read_table(late, limit=501)["a"][500].as_py() == "#DIV/0!"


def test_a_filter_sees_the_types_of_every_row(late):
    assert cs.read_table(late, filters="b = 2.5").num_rows == 1


def test_convert_starts_again_and_says_why(late, tmp_path):
    done = cs.convert(late, tmp_path / "t.parquet")
    assert cs.read_table(tmp_path / "t.parquet") == cs.read_table(late)
    assert done.notes == (
        f"{late}: column 'a' is text, not numbers, because of '#DIV/0!' on line 502",
    )


def test_totals_below_the_sample_are_refused(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "x,2\n" * 500 + "Total,1000\n")
    with pytest.raises(cs.SchemaError, match=r"line 502.*totals"):
        cs.read_table(tmp_path / "t.csv")


def test_one_thread_starts_no_other(late, monkeypatch):
    monkeypatch.setattr("colstore.threads._pool", None)
    assert (
        cs.read_table(late, threads=1).num_rows
        == cs.scan(late, threads=1).to_table().num_rows
        == 501
    )


@pytest.mark.parametrize("late", ["1.5", "1e3", "NaN"])
@pytest.mark.parametrize("long", ["9007199254740993", "-1234567890123456789"])
@pytest.mark.parametrize(
    ("name", "header", "line"), [("t.csv", "v\n", "%s\n"), ("t.json", "", '{"v":%s}\n')]
)
def test_long_integers_keep_their_digits_when_a_later_block_has_a_double(
    tmp_path, name, header, line, long, late
):
    (path := tmp_path / name).write_text(
        header + "".join(line % v for v in [long, *"1" * 200, late])
    )
    for table in cs.read_table(path), cs.scan(path).to_table():
        assert str(table["v"][0]).removesuffix(".0") == long


LONG_ID = "1234567890123456789"


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ([LONG_ID], ["1", "NaN"], pa.string()),
        ([LONG_ID], ["NaN"], pa.string()),
        ([LONG_ID], ["1.5"], pa.decimal128(38, 1)),
        ([f"{LONG_ID}.25"], ["1.5"], pa.decimal128(38, 2)),
        (["1"], ["NaN"], pa.float64()),
        (["1"], ["1.5"], pa.float64()),
        ([*["1"] * 60_000, LONG_ID], ["1", "NaN"], pa.string()),
    ],
)
def test_numbers_in_a_folder_are_typed_as_in_one_file(first, second, kind, tmp_path):
    (tmp_path / "t").mkdir()
    for name, values in {"t/a": first, "t/b": second, "one": first + second}.items():
        (tmp_path / f"{name}.csv").write_text("id,k\n" + "".join(f"{v},x\n" for v in values))
    found, expected = (cs.read_table(tmp_path / name)["id"] for name in ("t", "one.csv"))
    assert found.type == expected.type == kind
    assert found.cast(pa.string()) == expected.cast(pa.string())
