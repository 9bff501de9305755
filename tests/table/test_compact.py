"""`compact` merges small files in place, and whoever read the table reads the same rows after."""

import datetime
import gzip
import itertools
import os
import signal
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pyorc
import pytest

import colstore as cs
from colstore.sort.spill import Spill
from colstore.table.compaction import merge
from colstore.table.metadata import file_names
from tests.table.test_commit import FORK, STEPS, at_nth_call


def rows(start, count=50):
    ids = np.arange(start, start + count)
    return pa.table({"id": ids, "name": [f"n{n % 7}" for n in ids]})


def data_files(root):
    found = (p for p in root.rglob("*") if p.is_file() and p.name[0] not in "._")
    return {str(p.relative_to(root)): p.stat().st_mtime_ns for p in found}


def make(root, folders=("",), files=5, write=pq.write_table, suffix=".parquet"):
    for at, folder in enumerate(folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
        for n in range(files):
            write(rows(1000 * at + 50 * n), root / folder / f"f{n:03}{suffix}")
    return root


def ids(root):
    return sorted(cs.read_table(root)["id"].to_pylist())


def test_partitions_are_merged_and_keep_their_conventions(tmp_path):
    root = make(tmp_path / "t", ["p=07", "p=7", "p=a%2Fb"])
    (root / "_metadata").write_bytes(b"stale")
    (root / "p=7" / ".f000.parquet.crc").write_bytes(b"crc")
    os.chmod(root / "p=7" / "f000.parquet", 0o640)
    before = cs.read_table(root)
    done = cs.compact(root)
    assert (done.files_before, done.files_after) == (15, 3)
    assert done.bytes_after == sum((root / name).stat().st_size for name in data_files(root))
    assert sorted(map(os.path.dirname, data_files(root))) == ["p=07", "p=7", "p=a%2Fb"]
    [merged] = (root / "p=7").iterdir()
    assert merged.stat().st_mode & 0o777 == 0o640
    assert pq.read_metadata(merged).row_group(0).column(0).compression == "SNAPPY"
    assert cs.read_table(root).equals(before)
    assert pl.read_parquet(root)["id"].sort().to_list() == ids(root)
    assert not (root / "_metadata").exists() and not (root / "_colstore.json").exists()


def test_large_files_stay_and_a_second_run_does_nothing(tmp_path):
    root = make(tmp_path / "t", files=120)
    pq.write_table(rows(10_000, 3000), root / "large.parquet")
    expected, large = ids(root), data_files(root)["large.parquet"]
    done = cs.compact(root, target_size="12KB")
    after = data_files(root)
    assert after["large.parquet"] == large and ids(root) == expected
    assert done.files_after == len(after) and done.partitions[0].files_before == 120
    assert sum((root / name).stat().st_size < 6000 for name in after) <= 1
    assert not cs.compact(root, target_size="12KB").partitions
    assert data_files(root) == after


def test_a_dry_run_and_a_filter(tmp_path):
    root = make(tmp_path / "t", ["d=1", "d=2", "d=3"])
    before = sorted(root.rglob("*"))
    plan = cs.compact(root, dry_run=True, filters="d >= 2")
    assert [(p.partition, p.files_before, p.files_after) for p in plan.partitions] == [
        ("d=2", 5, 1),
        ("d=3", 5, 1),
    ]
    assert sorted(root.rglob("*")) == before
    assert cs.compact(root, filters="d = 2").files_after == 11
    with pytest.raises(cs.QueryError, match="may test d but not id"):
        cs.compact(root, filters="id > 3")


@pytest.mark.parametrize(("memory", "spills"), [(1 << 20, False), (1, True)])
def test_rows_to_verify_spill_only_beyond_the_memory(tmp_path, monkeypatch, memory, spills):
    root, spilled, put = make(tmp_path), [], Spill.put
    monkeypatch.setattr(merge, "SORT_MEMORY_BYTES", memory)
    monkeypatch.setattr(Spill, "put", lambda self, rows: spilled.append(rows) or put(self, rows))
    assert cs.compact(root).files_after == 1
    assert bool(spilled) == spills
    assert ids(root) == list(range(250))


def meanwhile(monkeypatch, change):
    stage = merge.Merger.stage

    def staged(self, merged, **options):
        made = stage(self, merged, **options)
        change(merged.group.folder)
        return made

    monkeypatch.setattr(merge.Merger, "stage", staged)


def test_appends_do_not_stop_it(tmp_path, monkeypatch):
    root = make(tmp_path / "t", ["d=1", "d=2"])
    expected = sorted([*ids(root), *[9000, 9001] * 2])
    more = rows(9000, 2).append_column("d", pa.array([2, 3]))
    meanwhile(monkeypatch, lambda _: cs.write_table(more, root, mode="append"))
    assert len(cs.compact(root).partitions) == 2
    assert ids(root) == expected


def test_a_partition_that_changed_is_left_and_the_others_are_done(tmp_path, monkeypatch):
    root = make(tmp_path / "t", ["d=1", "d=2"])
    meanwhile(monkeypatch, lambda folder: folder == "d=1" and (root / "d=1/f000.parquet").unlink())
    with pytest.raises(cs.ColstoreError, match=r"removed d=1/f000.*1 compacted, 1 left"):
        cs.compact(root)
    assert len(data_files(root)) == 5 and ids(root) == [*range(50, 250), *range(1000, 1250)]


@pytest.mark.parametrize("format", ["orc", "textfile"])
def test_our_buckets_and_their_order_are_kept(tmp_path, format):
    root = tmp_path / "t"
    layout = {"bucket_by": "id", "buckets": 4, "sort_by": "id desc", "format": format}
    cs.write_table(rows(0), root, **layout)
    for start in (50, 100):
        cs.write_table(rows(start), root, mode="append")
    cs.compact(root)
    assert sorted(data_files(root)) == [f"{n:06}_0" for n in range(4)]
    with cs.scan(root, filters="id % 4 = 1") as scan:
        assert scan.to_table()["id"].to_pylist() == [*range(149, 0, -4)]
    with cs.scan(root, filters="id = 77") as scan:
        assert len(scan.to_table()) == 1 and scan.stats.buckets_skipped == 3
    assert not cs.compact(root).partitions


def test_sparks_buckets_stay_apart(tmp_path):
    for n in range(6):
        pq.write_table(rows(50 * n), tmp_path / f"part-{n:05}-ab-12_{n % 2:05}.c000.parquet")
    cs.compact(tmp_path)
    firsts = {n[-13:]: pq.read_table(tmp_path / n)["id"][0].as_py() for n in data_files(tmp_path)}
    assert firsts == {"00000.parquet": 0, "00001.parquet": 50}


def test_numbered_folders_are_not_merged_with_each_other(tmp_path):
    root = make(tmp_path / "t", ["2020/01", "2020/02"])
    cs.compact(root)
    assert sorted(map(os.path.dirname, data_files(root))) == ["2020/01", "2020/02"]


def test_what_is_not_one_plain_table_is_refused(tmp_path):
    pq.write_table(rows(0), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [1], "y": [2]}), tmp_path / "b.parquet")
    with pytest.raises(cs.ColstoreError, match="not one table"):
        cs.compact(tmp_path)
    orc.write_table(rows(0), tmp_path / "c.orc")
    with pytest.raises(cs.UnsupportedError, match="several formats"):
        cs.compact(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(cs.UnsupportedError, match="Delta Lake"):
        cs.compact(tmp_path)
    assert len(data_files(tmp_path)) == 3


@pytest.mark.parametrize(
    ("suffix", "texts", "joined"),
    [
        (".csv", [b"id,fee\n1,1.50\n", b"id,fee\n2,+3e0"], b"id,fee\n1,1.50\n2,+3e0\n"),
        (".csv", [b"1,a\n", b"2,b\n"], b"1,a\n2,b\n"),
        ("", [b"1\x011.50\n", b"2\x01\\N\n"], b"1\x011.50\n2\x01\\N\n"),
        (".json", [b'{"a": 1.50}\n', b'{"b":"x"}\n'], b'{"a": 1.50}\n{"b":"x"}\n'),
    ],
)
def test_another_tools_text_keeps_every_byte(tmp_path, suffix, texts, joined):
    for n, text in enumerate(texts):
        (tmp_path / f"part-{n:05}{suffix}").write_bytes(text)
    cs.compact(tmp_path, compression="gzip")
    [name] = data_files(tmp_path)
    assert name.endswith(f"{suffix}.gz")
    assert gzip.decompress((tmp_path / name).read_bytes()) == joined
    assert not cs.compact(tmp_path, compression="gzip").partitions


@pytest.mark.parametrize("end", ["\r", "\r\n"])
@pytest.mark.parametrize("header", ["id,name\n", "sep=,\nid,name\n"])
def test_lines_keep_their_own_ends(tmp_path, header, end):
    for number, text in enumerate(["1,a\n", "2,b", "3,c\n"]):
        (tmp_path / f"{number}.csv").write_bytes((header + text).replace("\n", end).encode())
    cs.compact(tmp_path)
    [joined] = tmp_path.glob("*.csv")
    assert joined.read_bytes() == f"{header}1,a\n2,b\n3,c\n".replace("\n", end).encode()


def test_a_header_alone_needs_no_line_end(tmp_path):
    for number, text in enumerate([b'a,b\r1,"x\ny"\r', b"a,b", b"a,b\r2,z\r"]):
        (tmp_path / f"{number}.csv").write_bytes(text)
    cs.compact(tmp_path)
    assert [file.read_bytes() for file in tmp_path.glob("*.csv")] == [b'a,b\r1,"x\ny"\r2,z\r']
    (tmp_path / "other.csv").write_bytes(b"a,b\n3,w\n")
    with pytest.raises(cs.UnsupportedError, match="its line end"):
        cs.compact(tmp_path)


@pytest.mark.parametrize("has_header", [True, False])
def test_blank_lines_in_a_csv_of_one_column_are_kept(tmp_path, has_header):
    for n in range(4):
        frame = pl.DataFrame({"n": [n, None, n, None]})
        frame.write_csv(tmp_path / f"{n}.csv", include_header=has_header)
    [table] = cs.audit(tmp_path).tables
    assert (table.rows, table.estimated_files, table.reason) == (16, 1, None)
    assert cs.compact(tmp_path).files_after == 1
    merged = pl.read_csv(tmp_path / "*.csv", has_header=has_header).to_series()
    assert merged.to_list() == [value for n in range(4) for value in (n, None, n, None)]


def test_a_line_that_may_be_a_header_is_not_made_a_row(tmp_path):
    for n in range(2):
        (tmp_path / f"part-{n:05}").write_text(f"id\x01name\nx{n}\x01y\n")
    with pytest.raises(cs.UnsupportedError, match="may be a header"):
        cs.compact(tmp_path)
    assert len(data_files(tmp_path)) == 2


def test_another_codec_rewrites_only_what_lacks_it(tmp_path):
    pq.write_table(rows(0, 3000), tmp_path / "a.parquet", compression="none")
    pq.write_table(rows(3000, 3000), tmp_path / "b.parquet", compression="zstd")
    cs.compact(tmp_path, compression="zstd", target_size=1000)
    kept, new = sorted(data_files(tmp_path))
    assert kept == "b.parquet" and cs.inspect(tmp_path / new).files[0][1].compression == "zstd"
    assert ids(tmp_path) == [*range(6000)]


def varied(start, count=3000):
    ids = np.arange(start, start + count)
    when = datetime.datetime(2020, 1, 1)
    return pa.table(
        {
            "id": ids,
            "text": [None if n % 11 == 0 else f"t{n:06}" for n in ids],
            "real": np.where(ids == 3001, np.nan, ids / -7),
            "flag": ids % 3 == 0,
            "cost": pa.array([Decimal(int(n) - 2500) / 100 for n in ids], pa.decimal128(20, 2)),
            "day": pa.array(ids.astype(np.int32), pa.date32()),
            "at": pa.array([when + datetime.timedelta(0, 0, 7 * int(n)) for n in ids]),
            "tags": [[int(n)] * (n % 3) for n in ids],
            "late": pa.array(ids, mask=ids < 3000),
        }
    )


def by_pyarrow(table, path):
    pq.write_table(
        table, path, row_group_size=1000, write_page_index=True, write_page_checksum=True
    )


def by_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


def by_us(table, path):
    sizes = {"orc.stripe.row.count": 1500, "orc.row.index.stride": 1000}
    sizes |= {"parquet.block.row.count.limit": 1500, "parquet.page.row.count.limit": 500}
    cs.write_table(table, path, properties=sizes, bloom_filters="text")


@pytest.fixture
def copies_everything(monkeypatch):
    monkeypatch.setattr(merge, "_GOOD_ROWS", 1000)
    monkeypatch.setattr(merge, "_LEAST_COPIED_BYTES", 0)


def split_bytes(path):
    with cs.scan(path) as scan, scan.dataset.opener.open(scan.dataset.files[0]) as opened:
        return [path.read_bytes()[s.offset : s.offset + s.length] for s in opened.splits()]


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".orc", by_us),
        (".orc", lambda table, path: orc.write_table(table, path, compression="zlib")),
        (".parquet", by_us),
        (".parquet", by_pyarrow),
        (".parquet", by_duckdb),
    ],
)
def test_good_splits_are_copied_with_their_indexes(tmp_path, copies_everything, suffix, write):
    paths = [tmp_path / f"f{n}{suffix}" for n in range(3)]
    for n, path in enumerate(paths):
        write(varied(3000 * n), path)
    splits = [split for path in paths for split in split_bytes(path)]
    checks = cs.verify(paths[0]).files[0].checked
    cs.compact(tmp_path)
    [joined] = (tmp_path / name for name in data_files(tmp_path))
    assert split_bytes(joined) == splits
    report = cs.verify(joined)
    assert report.ok and set(report.files[0].checked) >= set(checks)
    theirs = (orc if suffix == ".orc" else pq).read_table(joined).drop_columns("real")
    expected = varied(0, 9000).drop_columns("real")
    assert theirs.cast(expected.schema).equals(expected)
    for condition in ("text = 't007001'", "real != real or id = 3001 and real > 0", "cost = 64.99"):
        with cs.scan(joined, filters=condition) as scan:
            assert len(scan.to_table()) == 1


def test_joined_orc_has_the_statistics_of_one_written_whole(tmp_path, copies_everything):
    (root := tmp_path / "t").mkdir()
    for n in range(3):
        by_us(varied(3000 * n), root / f"f{n}.orc")
    by_us(varied(0, 9000), tmp_path / "whole.orc")
    cs.compact(root)

    def statistics(path):
        with open(path, "rb") as file:
            reader = pyorc.Reader(file)
            return [repr(reader[column].statistics) for column in range(11)]

    assert statistics(root / next(iter(data_files(root)))) == statistics(tmp_path / "whole.orc")


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_small_appends_join_a_good_file(tmp_path, copies_everything, format):
    root = tmp_path / "t"
    for start, count in ((0, 3000), (3000, 10), (3010, 10)):
        table = rows(start, count).append_column("p", pa.array(["07"] * count))
        cs.write_table(table, root, format=format, partition_by="p", mode="append")
    [good] = split_bytes(root / min(data_files(root)))
    cs.compact(root)
    [name] = data_files(root)
    assert split_bytes(root / name)[0] == good and len(split_bytes(root / name)) == 2
    assert ids(root) == [*range(3020)] and cs.read_table(root)["p"][0].as_py() == "07"
    assert cs.verify(root).ok


@pytest.mark.parametrize("suffix", [".orc", ".parquet"])
def test_damage_is_not_copied(tmp_path, copies_everything, suffix):
    for n in range(2):
        by_us(varied(3000 * n), path := tmp_path / f"f{n}{suffix}")
    data = bytearray(path.read_bytes())
    data[2000] ^= 1
    path.write_bytes(data)
    with pytest.raises(cs.CorruptFileError, match=f"f1{suffix}.*colstore recover"):
        cs.compact(tmp_path)
    assert len(data_files(tmp_path)) == 2


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
def test_a_kill_loses_no_row_and_the_next_run_finishes(stride, tmp_path, monkeypatch):
    def compact(number, path):
        at_nth_call(monkeypatch, STEPS, number, lambda: os.kill(os.getpid(), signal.SIGKILL))
        cs.compact(path, threads=1)

    for number in itertools.count(1, stride):
        path = tmp_path / str(number)
        for row in range(4):
            (folder := path / f"k={row % 2}").mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table({"id": [row]}), folder / f"{row}.parquet")
        child = FORK.Process(target=compact, args=(number, path))
        child.start()
        child.join()
        assert sorted(cs.read_table(path)["id"].to_pylist()) == [0, 1, 2, 3]
        cs.compact(path)
        assert sorted(pq.read_table(path)["id"].to_pylist()) == [0, 1, 2, 3]
        assert len(list(path.glob("k=*/*.parquet"))) == 2
        if child.exitcode != -signal.SIGKILL:
            break
    assert (child.exitcode, number > 10) == (0, True)


@pytest.mark.parametrize(
    ("write", "read"), [(pq.write_table, pq.read_table), (orc.write_table, orc.read_table)]
)
@pytest.mark.parametrize("folder", ["", "p=1"])
def test_sparks_files_gain_no_column_since_it_may_have_a_default(tmp_path, write, read, folder):
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / "_SUCCESS").touch()
    for n in range(6):
        wide = rows(n, 1).append_column("added", pa.array([None], pa.int32()))
        write(wide if n % 2 else rows(n, 1), tmp_path / folder / f"part-{n}")
    for codec in (None, None, "zstd"):
        assert cs.compact(tmp_path, compression=codec).files_after == 2
        files = [read((tmp_path / name).open("rb")) for name in data_files(tmp_path)]
        ids = {"added" in file.column_names: file["id"].to_pylist() for file in files}
        assert ids == {False: [0, 2, 4], True: [1, 3, 5]}
        assert len(set(map(file_names.digest_of, map(os.path.basename, data_files(tmp_path))))) == 2
        assert cs.read_table(tmp_path).column_names[:3] == ["id", "name", "added"]
