"""Whoever read a table before we wrote to it reads it after, and a rewrite loses nothing."""

import datetime
import os
import shutil
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.table.write import spelling

WHEN = datetime.datetime(2024, 1, 1, 10, 30)
WRITES = {
    "append": lambda path, rows: cs.write_table(rows, path, mode="append"),
    "overwrite": lambda path, rows: cs.write_table(rows, path, mode="overwrite"),
    "compact": lambda path, _: cs.convert(path, path, mode="overwrite", verify=True),
}
each_write = pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def data_files(folder):
    return sorted(path for path in folder.rglob("[!._]*") if path.is_file())


def folders(root):
    return sorted({str(path.parent.relative_to(root)) for path in data_files(root)})


def stored(path):
    file = pq.ParquetFile(path)
    types = [(column.physical_type, column.length) for column in file.schema]
    return path.suffix, file.metadata.row_group(0).column(0).compression, types


@each_write
@pytest.mark.parametrize("name", ["a.parquet", "a.parq", "000000_0"])
def test_the_format_codec_physical_types_and_suffix_are_kept(write, name, tmp_path):
    rows = pa.table({"t": pa.array([WHEN], pa.timestamp("ns")), "d": [Decimal("1.25")]})
    pq.write_table(rows, tmp_path / name, compression="gzip", use_deprecated_int96_timestamps=True)
    before = stored(tmp_path / name)
    write(tmp_path, rows)
    assert [stored(path) for path in data_files(tmp_path)][-1] == before
    assert pl.read_parquet(tmp_path).row(-1) == (WHEN, Decimal("1.25"))


@pytest.mark.parametrize(
    ("format", "codec"),
    [("orc", "zlib"), ("parquet", "gzip"), ("textfile", "gzip"), ("sequencefile", "snappy")],
)
def test_our_own_codec_and_compat_are_kept_unless_told(format, codec, tmp_path):
    rows = pa.table({"d": [Decimal("1.25")]})
    cs.write_table(rows, tmp_path, format=format, compression=codec, compat="legacy")
    assert cs.write_table(rows, tmp_path, mode="append").compression == codec
    assert cs.convert(tmp_path, tmp_path, mode="overwrite").compression == codec
    if format == "orc":
        assert pyarrow.orc.ORCFile(data_files(tmp_path)[0]).writer_version == "HIVE_13083"
    assert (
        cs.convert(tmp_path, tmp_path, mode="overwrite", compression="zstd").compression == "zstd"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("part-00000.csv", "id\tname\n1\tann\n"),
        ("part-00000.csv", "1|ann\n3|bob\n"),
        ("000000_0", "1\x01ann\n"),
    ],
)
def test_rewritten_text_is_laid_out_as_it_was(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    told = {"colstore.csv.header.rows": 0} if "|" in text else {}
    before = cs.read_table(tmp_path, properties=told)
    cs.convert(tmp_path, tmp_path, mode="overwrite", source_properties=told)
    assert [file.read_text().replace('"', "") for file in data_files(tmp_path)] == [text]
    assert cs.read_table(tmp_path) == before


def test_rewriting_hives_text_stores_no_list_of_columns(tmp_path):
    (tmp_path / "000000_0").write_text("1\x01ann\n")
    cs.convert(tmp_path, tmp_path, mode="overwrite")
    (tmp_path / "000000_0").write_text("2\x01bob\x01new\n")
    assert cs.read_table(tmp_path)["_col2"].to_pylist() == ["new", None]


def test_a_file_converted_onto_itself_is_stored_as_it_was(tmp_path):
    rows = pa.table({"d": [Decimal("1.25")], "t": pa.array([WHEN], pa.timestamp("ns"))})
    pq.write_table(rows, file := tmp_path / "a.parquet")
    before = stored(file)
    cs.convert(file, file, sort_by="t")
    assert stored(file) == before


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_appended_rows_take_the_tables_types_or_are_refused(format, tmp_path):
    schema = pa.schema({"n": "int8", "t": pa.timestamp("us"), "l": pa.large_list(pa.int16())})
    cs.write_table(pa.table({"n": [1], "t": [WHEN], "l": [[1]]}, schema), tmp_path, format=format)
    wider = {"n": [2], "t": pa.array([WHEN], pa.timestamp("ns")), "l": [[2]]}
    cs.write_table(pa.table(wider), tmp_path, mode="append")
    assert {cs.read_table(path).schema for path in data_files(tmp_path)} == {schema}
    for misfit in {"n": [300]}, {"t": pa.array([1], pa.timestamp("ns"))}, {"l": [[2**40]]}:
        with pytest.raises(cs.SchemaError, match="convert the table onto itself"):
            cs.write_table(pa.table(wider | misfit), tmp_path, mode="append")
    cs.convert(tmp_path, tmp_path, mode="overwrite", schema=schema.set(0, pa.field("n", "int64")))
    cs.write_table(pa.table(wider | {"n": [300]}), tmp_path, mode="append")
    assert cs.read_table(tmp_path)["n"].to_pylist() == [1, 2, 300]


@pytest.mark.parametrize(
    ("present", "values", "expected"),
    [
        ("Year=2024", [2024, 2025], ["Year=2024", "Year=2025"]),
        ("m=07", [7, 8, 11], ["m=07", "m=08", "m=11"]),
        ("m=07", ["7"], ["m=07", "m=7"]),
        ("city=New%20York", ["New York"], ["city=New%20York"]),
        ("ok=True", [True], ["ok=True"]),
        ("k=", [""], ["k="]),
    ],
)
def test_folders_keep_their_spelling(present, values, expected, tmp_path):
    put(tmp_path / present / "a.parquet", x=[0])
    rows = pa.table({"x": range(len(values)), present.partition("=")[0].upper(): values})
    cs.write_table(rows, tmp_path, mode="append")
    assert folders(tmp_path) == expected
    cs.convert(tmp_path, tmp_path, mode="overwrite")
    assert folders(tmp_path) == expected
    assert cs.read_table(tmp_path).num_rows == len(values) + 1


def midnights(*days, zone=None):
    return pa.array([datetime.datetime(2024, 1, day) for day in days], pa.timestamp("us", zone))


@pytest.mark.parametrize(
    ("present", "values", "added"),
    [
        ("2024-01-01%2000%3A00%3A00.000000Z", midnights(1, 2, zone="UTC"), "02 00%3A00%3A00Z"),
        ("2024-01-01%2009%3A00%3A00%2B09", midnights(1, 2, zone="UTC"), "02 00%3A00%3A00Z"),
        ("2024-01-01T01:00:00+01:00", midnights(1, 2, zone="Europe/Oslo"), "02 00%3A00%3A00Z"),
        ("2024-01-01", midnights(1, 2), "=2024-01-02"),
        ("1", [1.0, 2.0], "=2"),
        ("1.0", [1, 2], "=2.0"),
    ],
)
def test_a_partition_is_replaced_however_its_value_is_spelled(present, values, added, tmp_path):
    put(tmp_path / f"p={present}" / "a.parquet", x=[0])
    kind = cs.scan(tmp_path).schema.field("p").type
    cs.write_table(pa.table({"x": [1, 2], "p": values}), tmp_path, mode="overwrite_partitions")
    [new] = set(folders(tmp_path)) - {f"p={present}"}
    assert new.endswith(added)
    found = cs.read_table(tmp_path)
    assert (sorted(found["x"].to_pylist()), found["p"].type) == ([1, 2], kind)


@pytest.mark.parametrize("present", ["20240101", "2024-01-01 00%3A00%3A00"])
def test_folders_that_the_rows_cannot_name_are_not_replaced(present, tmp_path):
    put(tmp_path / f"p={present}" / "a.parquet", x=[0])
    with pytest.raises(cs.SchemaError, match="give 'p' as a string"):
        cs.write_table({"x": [1], "p": [WHEN.date()]}, tmp_path, mode="overwrite_partitions")
    assert folders(tmp_path) == [f"p={present}"]


def test_rows_with_only_none_for_a_key_join_the_null_partition(tmp_path):
    put(tmp_path / "p=1" / "a.parquet", x=[0])
    cs.write_table({"x": [1], "p": [None]}, tmp_path, mode="append")
    assert cs.read_table(tmp_path).to_pydict() == {"x": [0, 1], "p": [1, None]}


def test_a_partition_is_its_folder(tmp_path):
    put(tmp_path / "p=07" / "a.parquet", x=[1])
    with pytest.raises(cs.SchemaError, match="p=07 is not the partition p=7"):
        cs.write_table(pa.table({"x": [3], "p": [7]}), tmp_path, mode="overwrite_partitions")
    put(tmp_path / "p=7" / "a.parquet", x=[2])
    cs.write_table(pa.table({"x": [3], "p": [7]}), tmp_path, mode="overwrite_partitions")
    cs.convert(tmp_path, tmp_path, mode="overwrite", schema="x bigint, p int")
    cs.convert(tmp_path / "p=7", tmp_path, mode="overwrite_partitions")
    assert [pq.ParquetFile(f).read()["x"].to_pylist() for f in data_files(tmp_path)] == [[1], [3]]


def test_names_that_the_disk_cannot_tell_apart_are_refused(monkeypatch, tmp_path):
    rows = pa.table({"x": [1, 2], "k": ["a", "A"]})
    cs.write_table(rows, tmp_path / "sensitive", partition_by="k")
    assert cs.read_table(tmp_path / "sensitive").num_rows == 2
    cs.write_table(rows[:1], tmp_path / "t", partition_by="k")
    monkeypatch.setattr(spelling, "_identity", lambda folder: folder.path.lower())
    with pytest.raises(cs.SchemaError, match="cannot tell the partitions 'k=A' and 'k=a' apart"):
        cs.write_table(rows[1:], tmp_path / "t", mode="append")
    assert cs.read_table(tmp_path / "t") == rows[:1]


@each_write
def test_a_partition_column_in_the_files_stays_there(write, tmp_path):
    frame = pl.DataFrame({"zip": ["10001"], "x": [1], "at": [WHEN]})
    frame.write_parquet(tmp_path, partition_by=["zip", "at"])
    before = folders(tmp_path)
    write(tmp_path, frame)
    assert folders(tmp_path) == before
    for file in data_files(tmp_path):
        assert pl.read_parquet(file, hive_partitioning=False).equals(frame)
    assert pl.read_parquet(tmp_path).unique().equals(frame)


def test_a_rewrite_keeps_values_that_their_folder_only_summarises(tmp_path):
    put(tmp_path / "day=2024-01-01" / "a.parquet", day=[WHEN], x=[1])
    with pytest.raises(cs.SchemaError, match="hold the partition column 'day'"):
        cs.convert(tmp_path, tmp_path, mode="overwrite", schema="x bigint, day date")
    cs.convert(tmp_path, tmp_path, mode="overwrite")
    cs.write_table(pa.table({"day": [WHEN], "x": [2]}), tmp_path, mode="append")
    assert folders(tmp_path) == ["day=2024-01-01"]
    assert cs.read_table(tmp_path)["day"].to_pylist() == [WHEN, WHEN]


@pytest.mark.parametrize("frame", [pa.table, pl.DataFrame])
def test_microseconds_join_int96_files_as_their_readers_see_them(frame, tmp_path):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"t": [WHEN]}), tmp_path / "a.parquet", **options)
    cs.write_table(frame({"t": [WHEN]}), tmp_path, mode="append")
    assert pl.read_parquet(tmp_path)["t"].to_list() == [WHEN, WHEN]
    far = datetime.datetime(9999, 12, 31)
    cs.write_table(frame({"t": [far]}), tmp_path, mode="append")
    assert cs.read_table(tmp_path)["t"].to_pylist() == [WHEN, WHEN, far]


@each_write
def test_permissions_and_group_are_kept(write, tmp_path):
    put(file := tmp_path / "k=1" / "a.parquet", x=[1])
    file.chmod(0o640)
    group = 54321 if os.geteuid() == 0 else os.getgroups()[-1]
    os.chown(file, -1, group)
    write(tmp_path, pa.table({"x": [1, 2], "k": [1, 2]}))
    found = {(f.stat().st_mode & 0o777, f.stat().st_gid) for f in data_files(tmp_path)}
    assert found == {(0o640, group)}


@each_write
@pytest.mark.parametrize("below", ["", "k=1"])
def test_a_summary_is_removed(write, below, tmp_path):
    put(tmp_path / below / "a.parquet", x=[1])
    pq.read_metadata(tmp_path / below / "a.parquet").write_metadata_file(tmp_path / "_metadata")
    write(tmp_path / below, pa.table({"x": [2]}))
    assert not (tmp_path / "_metadata").exists()


def test_staged_files_are_hidden_by_their_own_names(tmp_path):
    with cs.Writer(tmp_path, "x bigint") as writer:
        writer.write(pa.table({"x": pa.nulls(2**21, pa.int64())}))
        staged = [path.name for path in tmp_path.glob("*/*")]
    assert staged
    assert all(name.startswith("_") for name in staged)


def bucket_rows(folder):
    found = {}
    for file in data_files(folder):
        found.setdefault(file.name[:6], []).extend(cs.read_table(file).to_pylist())
    return {bucket: sorted(map(str, rows)) for bucket, rows in found.items()}


@pytest.mark.parametrize(("key", "version"), [(["id"], 1), (["s"], 2), (["s", "id"], 1)])
def test_hives_buckets_are_found_from_their_rows(key, version, tmp_path):
    rows = pa.table({"id": range(0, 420, 7), "s": [f"name {n * n}" for n in range(60)]})
    layout = {"bucket_by": key, "buckets": 4, "properties": {"bucketing_version": version}}
    cs.write_table(rows, tmp_path / "all", **layout)
    cs.write_table(rows[:40], tmp_path / "some", **layout)
    table = tmp_path / "t"
    table.mkdir()
    for file in data_files(tmp_path / "some"):
        pyarrow.orc.write_table(cs.read_table(file), table / file.name)
    cs.write_table(rows[40:], table, mode="append")
    assert bucket_rows(table) == bucket_rows(tmp_path / "all")
    assert not cs.scan(table).definition.bucket_by
    for write in WRITES["compact"], WRITES["overwrite"]:
        write(table, rows)
        assert [file.name for file in data_files(table)] == [f"00000{n}_0" for n in range(4)]
        assert bucket_rows(table) == bucket_rows(tmp_path / "all")
    assert cs.convert(table, table, mode="overwrite", bucket_by=[]).files == 1


def test_a_plain_hive_table_is_merged(tmp_path):
    for number in range(4):
        put(tmp_path / f"00000{number}_0", id=range(number * 10, number * 10 + 10))
    assert cs.convert(tmp_path, tmp_path, mode="overwrite").files == 1


def test_sparks_buckets_keep_their_numbers(tmp_path):
    for task, bucket in [(0, 0), (1, 0), (1, 3)]:
        put(
            tmp_path / f"part-0000{task}-9f2c-4b_0000{bucket}.c000.snappy.parquet",
            x=[task + bucket],
        )
    for _ in range(2):
        cs.convert(tmp_path, tmp_path, mode="overwrite")
        found = {f.stem[-6:]: cs.read_table(f)["x"].to_pylist() for f in data_files(tmp_path)}
        assert found == {"_00000": [0, 1], "_00003": [4]}
    for mode in ("append", "overwrite"):
        with pytest.raises(cs.UnsupportedError, match="Spark bucketed this table"):
            cs.write_table(pa.table({"x": [9]}), tmp_path, mode=mode)
    assert cs.write_table(pa.table({"x": [9]}), tmp_path, mode="overwrite", bucket_by=[]).files == 1


def test_tezs_numbered_folders_are_merged_and_no_others(tmp_path):
    for number in (1, 2):
        put(tmp_path / "tez" / "d=1" / str(number) / "000000_0", x=[number])
        put(tmp_path / "years" / f"202{number}" / "a.parquet", x=[number])
    copy = shutil.copytree(tmp_path / "tez", tmp_path / "copy")
    cs.convert(tmp_path / "tez", tmp_path / "tez", mode="overwrite")
    assert folders(tmp_path / "tez") == ["d=1"]
    cs.write_table(pa.table({"x": [3], "d": [1]}), copy, mode="overwrite_partitions")
    assert cs.read_table(copy)["x"].to_pylist() == [3]
    with pytest.raises(cs.ColstoreError, match="not table data"):
        cs.convert(tmp_path / "years", tmp_path / "years", mode="overwrite")


SOURCES = {
    "folder": lambda t: t,
    "glob": lambda t: f"{t}/p=*",
    "folders": lambda t: [t / "p=1", t / "p=2"],
    "files": data_files,
}
CHANGES = {
    "added": lambda t: put(t / "p=1" / "late.parquet", x=[3]),
    "removed": lambda t: (t / "p=1" / "a.parquet").unlink(),
    "replaced": lambda t: put(t / "p=1" / "a.parquet", x=[4, 5]),
}


@pytest.mark.parametrize("mode", ["overwrite", "overwrite_partitions"])
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("change", CHANGES)
def test_a_rewrite_conflicts_with_any_change_to_what_it_read(change, source, mode, tmp_path):
    for number in (1, 2):
        put(tmp_path / f"p={number}" / "a.parquet", x=[number])
    expected = []

    def meanwhile(rows, *_):
        if rows == 2:
            CHANGES[change](tmp_path)
            expected.append(cs.read_table(tmp_path))

    with pytest.raises(cs.ColstoreError, match=f"another writer {change} p=1/"):
        cs.convert(SOURCES[source](tmp_path), tmp_path, mode=mode, progress=meanwhile)
    assert [cs.read_table(tmp_path)] == expected


@pytest.mark.parametrize("format", ["parquet", "textfile"])
@pytest.mark.parametrize("mode", ["overwrite", "overwrite_partitions"])
@pytest.mark.parametrize("source", [lambda t: t / "y=1", lambda t: [t / "y=1" / "m=a"], data_files])
def test_a_source_inside_its_target_keeps_its_partitions(source, mode, format, tmp_path):
    rows = pa.table({"x": [1, 2], "s": ["p", "q"], "y": [1, 1], "m": ["a", "a"]})
    cs.write_table(rows, tmp_path, format=format, partition_by=["y", "m"])
    cs.convert(source(tmp_path), tmp_path, mode=mode)
    with pytest.raises(cs.ColstoreError, match="lacks the column 'y'"):
        cs.write_table(cs.scan(source(tmp_path)), tmp_path, mode=mode)
    assert (folders(tmp_path), cs.read_table(tmp_path)) == (["y=1/m=a"], rows)


def test_part_of_a_table_does_not_overwrite_all_of_it(tmp_path):
    rows = pa.table({"x": [1, 2], "p": [1, 2]})
    cs.write_table(rows, tmp_path, partition_by="p")
    with pytest.raises(cs.UnsupportedError, match="overwrite_partitions"):
        cs.convert(tmp_path, tmp_path, mode="overwrite", filters="p = 1")
    with pytest.raises(cs.ColstoreError, match="the source leaves it out"):
        cs.convert(f"{tmp_path}/p=1*", tmp_path, mode="overwrite")
    cs.convert(tmp_path, tmp_path, mode="overwrite_partitions", filters="p = 1")
    assert cs.read_table(tmp_path) == rows
    cs.write_table(cs.scan(tmp_path, filters="p = 1"), tmp_path, mode="overwrite")
    assert cs.read_table(tmp_path) == rows[:1]


def test_a_file_that_is_replaced_while_it_is_rewritten_is_kept(tmp_path):
    cs.write_table(pa.table({"x": [1]}), file := tmp_path / "a.orc")
    newer = pa.table({"x": [2, 3]})
    with pytest.raises(cs.ColstoreError, match=r"another writer replaced a\.orc"):
        cs.convert(file, file, progress=lambda *_: cs.write_table(newer, file))
    assert cs.read_table(file) == newer


@pytest.mark.parametrize("directory", ["data", "data/ex", "data/ex/k=1", "registered"])
def test_overwriting_a_directory_spares_every_tables_location(directory, tmp_path):
    put(tmp_path / "registered" / "a.parquet", x=[1])
    with cs.connect(tmp_path / "w") as session:
        session.register("r", tmp_path / "registered")
        session.sql(f"CREATE EXTERNAL TABLE ex (a int) STORED AS ORC LOCATION '{tmp_path}/data/ex'")
        with pytest.raises(cs.QueryError, match="has its files at"):
            session.sql(f"INSERT OVERWRITE DIRECTORY '{tmp_path}/{directory}' SELECT 1")


@pytest.fixture
def escaped_twice(tmp_path):
    """One value in Hive's spelling and in pyarrow's, and another value."""
    for number, folder in enumerate(["k=x y", "k=x%20y", "k=z"]):
        (tmp_path / folder).mkdir()
        pq.write_table(pa.table({"id": [number]}), tmp_path / folder / "part-0.parquet")
    return tmp_path


def test_a_partition_is_replaced_however_its_folders_are_escaped(escaped_twice):
    cs.write_table({"id": [9], "k": ["x y"]}, escaped_twice, mode="overwrite_partitions")
    assert sorted(pq.read_table(escaped_twice)["id"].to_pylist()) == [2, 9]


def test_a_partition_is_dropped_however_its_folders_are_escaped(tmp_path):
    with cs.connect(tmp_path) as session:
        session.sql("CREATE TABLE t (id bigint) PARTITIONED BY (k string) STORED AS PARQUET")
        session.sql("INSERT INTO t PARTITION (k) VALUES (0, 'x y'), (2, 'z')")
        pq.write_to_dataset(pa.table({"id": [1], "k": ["x y"]}), tmp_path / "t", ["k"])
        session.sql("ALTER TABLE t DROP PARTITION (k = 'x y')")
        assert session.sql("SELECT id FROM t").to_table()["id"].to_pylist() == [2]


def test_a_rewrite_must_have_read_each_spelling_of_a_partition(escaped_twice):
    with pytest.raises(cs.ColstoreError, match="leaves it out"):
        cs.convert(f"{escaped_twice}/k=x?y/*", escaped_twice, mode="overwrite_partitions")
    assert sorted(pq.read_table(escaped_twice)["id"].to_pylist()) == [0, 1, 2]


@pytest.mark.parametrize("twin", ["P=1/q=3", "q=3/p=1", "Q=3/p=1"])
def test_every_folder_of_a_partition_is_replaced(twin, tmp_path):
    for number, folder in enumerate(["p=1/q=2", "p=1/q=3", twin]):
        put(tmp_path / folder / "a.parquet", x=[number])
    with pytest.raises(cs.ColstoreError, match="the source leaves it out"):
        cs.convert(tmp_path / "p=1/q=3", tmp_path, mode="overwrite_partitions")
    cs.write_table({"x": [9], "p": [1], "q": [3]}, tmp_path, mode="overwrite_partitions")
    assert sorted(cs.read_table(tmp_path)["x"].to_pylist()) == [0, 9]


@pytest.mark.parametrize(
    ("twin", "stored", "value"),
    [("p=07", {}, 7), ("p=NULL", {}, None), ("", {"p": [7]}, 7)],
)
def test_a_partition_with_rows_elsewhere_is_not_replaced(twin, stored, value, tmp_path):
    rows, old = pa.table({"x": [1, 2], "p": [7, None]}), tmp_path / "old"
    if stored:
        put(old / "p=7" / "a.parquet", x=[1], p=[7])
    else:
        cs.write_table(rows, old, format="parquet", partition_by="p")
    put(old / twin / "b.parquet", x=[3], **stored)
    new = pa.table({"x": [9], "p": [value]}, rows.schema)
    with pytest.raises(cs.SchemaError, match="may also hold rows of the partition"):
        cs.write_table(new, old, mode="overwrite_partitions")
    cs.convert(old, copy := tmp_path / "copy")
    cs.write_table(new, copy, mode="overwrite_partitions")
    found = cs.read_table(copy).to_pylist()
    assert [row["x"] for row in found if row["p"] == value] == [9]


@pytest.mark.parametrize("units", ["ms ns", "ns ms", "ms ns ms", "ms us", "ms us ns"])
def test_files_of_several_units_take_their_own_rows(units, tmp_path):
    for number, unit in enumerate(units.split()):
        put(tmp_path / f"{number}.parquet", t=pa.array([1], pa.timestamp(unit)))
    rows = cs.read_table(tmp_path)
    cs.write_table(rows, tmp_path, mode="append")
    assert cs.read_table(tmp_path) == pa.concat_tables([rows, rows])


def test_coarse_rows_keep_the_first_unit_beside_a_finer_file(tmp_path):
    for number, unit in enumerate(["ms", "us"]):
        put(tmp_path / f"{number}.parquet", t=pa.array([1], pa.timestamp(unit)))
    cs.write_table({"t": pa.array([2], pa.timestamp("ms"))}, tmp_path, mode="append")
    assert pq.read_schema(data_files(tmp_path)[-1]).types == [pa.timestamp("ms")]
