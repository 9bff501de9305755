import math

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import colstore as cs
from colstore.formats.registry import get_format
from colstore.table.tools.diff import diff_tables
from colstore.threads import Workers
from tests.strategies import HIVE_TYPES, OTHER_TYPES, exact_values, nested_types, tables

TABLE = pa.table({"id": range(40), "k": ["a", "b"] * 20})


def test_a_folder_keeps_its_partitions_and_merges_small_files(tmp_path):
    for start in range(0, 40, 10):
        cs.write_table(TABLE.slice(start, 10), tmp_path / "a", partition_by="k", mode="append")
    steps = []
    done = cs.convert(
        tmp_path / "a", tmp_path / "b", format="parquet", progress=lambda *s: steps.append(s)
    )
    assert (done.rows, done.files) == (40, 2)
    assert steps[-1][0] == 40
    assert pq.read_table(tmp_path / "b" / "k=b")["id"].to_pylist() == list(range(1, 40, 2))
    assert cs.diff(tmp_path / "a", tmp_path / "b").equal
    cs.convert(tmp_path / "a", tmp_path / "flat", partition_by=[])
    assert (
        pyarrow.orc.read_table(next((tmp_path / "flat").glob("*.orc"))).sort_by("id").equals(TABLE)
    )


def test_converting_onto_itself(tmp_path):
    cs.write_table(TABLE, tmp_path / "t", partition_by="k", format="textfile")
    cs.convert(tmp_path / "t", tmp_path / "t", format="orc", mode="overwrite", verify=True)
    assert [path.suffix for path in (tmp_path / "t").glob("*/*")] == [".orc"] * 2
    assert cs.read_table(tmp_path / "t").sort_by("id").equals(TABLE)
    cs.write_table(TABLE, tmp_path / "t.txt")
    cs.convert(
        tmp_path / "t.txt", tmp_path / "t.txt", filters="id < 5", properties={"field.delim": ","}
    )
    assert (tmp_path / "t.txt").read_text().startswith("0,a\n")
    assert cs.read_table(tmp_path / "t.txt").equals(TABLE[:5])


def test_properties_reach_a_source_that_has_no_definition(tmp_path):
    (tmp_path / "dump").write_text("1|a\n")
    cs.convert(
        tmp_path / "dump",
        tmp_path / "t.orc",
        schema="id int, s string",
        properties={"field.delim": "|"},
    )
    assert cs.read_table(tmp_path / "t.orc").to_pylist() == [{"id": 1, "s": "a"}]


@pytest.mark.parametrize("format", ["orc", "parquet", "textfile"])
def test_files_come_near_the_target_size(format, tmp_path):
    table = pa.table({"n": np.random.default_rng(0).integers(0, 10**6, 400_000)})
    cs.write_table(table, tmp_path, format=format, target_size="200kB")
    sizes = [path.stat().st_size for path in sorted(tmp_path.glob("part-*"))]
    assert len(sizes) > 3
    assert all(160_000 < size < 240_000 for size in sizes[:-1])
    assert cs.read_table(tmp_path).equals(table)


@pytest.mark.parametrize("options", [{}, {"partition_by": "k", "mode": "overwrite"}])
def test_verify_stops_a_faulty_writer_from_publishing(options, tmp_path, monkeypatch):
    target = tmp_path / "out.orc"
    cs.write_table(TABLE[:2], target, **options)
    cs.write_table(TABLE, tmp_path / "in.parquet")
    create = get_format("orc").create

    def create_faulty(*arguments):
        writer = create(*arguments)
        write = writer.write
        writer.write = lambda table: write(table.sort_by([("id", "descending")]))
        return writer

    monkeypatch.setattr(get_format("orc"), "create", create_faulty)
    with pytest.raises(
        cs.CorruptFileError, match=r"did not read back as written .*row 0, column 'id'"
    ):
        cs.convert(tmp_path / "in.parquet", target, verify=True, **options)
    assert cs.read_table(target).equals(TABLE[:2])


@given(tables(nested_types(HIVE_TYPES + OTHER_TYPES, every_layout=True)), st.data())
def test_diff_finds_exactly_the_rows_that_differ(table, data):
    shift = data.draw(st.integers(0, table.num_rows))
    rotated = [table[shift:], table[:shift]]
    values = [exact_values(column) for column in table.columns]
    expected = [
        (row, name)
        for row in range(table.num_rows)
        for name, column in zip(table.column_names, values, strict=True)
        if column[row] != column[(row + shift) % table.num_rows]
    ]
    found = diff_tables(table.schema, [table], table.schema, rotated, 1000, Workers(1))
    assert [(d.row, d.column) for d in found.differences] == expected
    assert found.differing_rows == len({row for row, _ in expected})
    assert found.equal == (not expected)


def test_diff_across_formats(tmp_path):
    a = {
        "n": pa.array([1, 2, 3], "int32"),
        "f": [math.nan, 0.0, 1.0],
        "gone": [1] * 3,
        "s": [1] * 3,
    }
    b = {"n": [1, 2**40], "f": [math.nan, -0.0], "s": ["x", "y"]}
    cs.write_table(pa.table(a), tmp_path / "a.orc")
    cs.write_table(pa.table(b), tmp_path / "b.txt")
    found = cs.diff(tmp_path / "a.orc", tmp_path / "b.txt")
    assert found.schema_differences == [
        "column 'gone' is only in the first",
        "column 'n' is int in the first and bigint in the second",
        "column 's' is bigint in the first and string in the second",
    ]
    assert (found.rows_a, found.rows_b, found.differing_rows) == (3, 2, 1)
    assert [(d.column, d.a, d.b) for d in found.differences] == [
        ("n", "2", str(2**40)),
        ("f", "0.0", "-0.0"),
    ]


def test_verify_names_each_damaged_file(tmp_path):
    cs.write_table(TABLE, tmp_path, partition_by="k")
    assert cs.verify(tmp_path).ok
    first, second = sorted(tmp_path.glob("*/*.orc"))
    data = bytearray(first.read_bytes())
    data[10] ^= 1
    first.write_bytes(data)
    second.write_bytes(second.read_bytes()[:-5])
    report = cs.verify(tmp_path)
    assert not report
    assert {fault.partition(": ")[0] for fault in report.damage} == {str(first), str(second)}
    (tmp_path / "_colstore.json").write_text("{")
    assert "_colstore.json: damaged" in str(cs.verify(tmp_path))


def test_verify_says_what_a_foreign_file_does_not_let_it_check(tmp_path):
    pq.write_table(TABLE, tmp_path / "t.parquet")
    report = cs.verify(tmp_path / "t.parquet")
    assert report.ok
    assert any("checksum" in what for what in report.unchecked)


@pytest.mark.parametrize(
    ("name", "text", "schema"),
    [
        ("a.csv", "n,s\n1,x\n", None),
        ("a.txt", "1\x01x\n", "n int, s string"),
        ("a.txt", "1|x\n", "n int, s string"),
    ],
)
def test_a_delimiter_for_the_target_does_not_misread_the_source(name, text, schema, tmp_path):
    (tmp_path / name).write_text(text)
    cs.convert(tmp_path / name, tmp_path / "b.txt", schema=schema, properties={"field.delim": "|"})
    assert (tmp_path / "b.txt").read_text() == "1|x\n"


def test_csv_to_csv_takes_the_sources_spelling(tmp_path):
    (tmp_path / "a.csv").write_text("day\n01/02/2024\n")
    cs.convert(
        tmp_path / "a.csv", tmp_path / "b.csv", properties={"colstore.csv.date.order": "dmy"}
    )
    assert (tmp_path / "b.csv").read_text() == '"day"\n2024-02-01\n'


@pytest.mark.parametrize(
    "options",
    [
        {"path": b"t.orc"},
        {"path": "t\0.orc"},
        {"threads": "2"},
        {"sort_by": [1]},
        {"sort_by": [("n", 1)]},
        {"properties": ["field.delim"]},
        {"filesystem": "s3"},
    ],
)
def test_an_option_of_the_wrong_type_gets_one_line(options, tmp_path):
    with pytest.raises(cs.ColstoreError):
        cs.write_table(pa.table({"n": [1]}), **{"path": tmp_path / "t.orc", **options})


def test_hive_text_with_no_delimiter_in_it_is_compacted_as_text(tmp_path):
    (tmp_path / "000000_0").write_text("1\n2\n")
    assert cs.convert(tmp_path, tmp_path, mode="overwrite", schema="n int").format == "textfile"
