"""`recover` saves every undamaged stripe, row group and file, and says which rows are lost."""

import datetime
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colstore as cs
from colstore.formats.registry import get_format
from colstore.io import Source
from colstore.table.tools.repair import find_repair

SPLITS = {"orc.stripe.row.count": 1000, "parquet.block.row.count.limit": 1000}
ROWS = pa.table({"id": range(4000), "noise": np.random.default_rng(0).random(4000)})


def flip(path, split=None):
    """One bit in the middle of a split, or else near the end of the file."""
    data, at = bytearray(path.read_bytes()), -20
    if split is not None:
        with cs.scan(path) as scan, scan.dataset.opener.open(scan.dataset.files[0]) as opened:
            at = opened.splits()[split].offset + opened.splits()[split].length * 2 // 3
    data[at] ^= 4
    path.write_bytes(data)


def by_us(path):
    cs.write_table(ROWS, path, properties=SPLITS, compression="snappy")


def with_page_crcs(path):
    pq.write_table(ROWS, path, row_group_size=1000, write_page_checksum=True)


@pytest.mark.parametrize(
    ("suffix", "write"), [(".orc", by_us), (".parquet", by_us), (".parquet", with_page_crcs)]
)
def test_one_flipped_bit_costs_one_split(tmp_path, suffix, write):
    write(source := tmp_path / f"a{suffix}")
    flip(source, 2)
    damaged = source.read_bytes()
    with pytest.raises(cs.CorruptFileError, match="colstore recover"):
        cs.read_table(source)
    found = cs.recover(source, saved := tmp_path / f"b{suffix}")
    assert [(loss.start, loss.stop) for loss in found.lost] == [(2000, 3000)]
    assert (found.ok, found.rows, found.lost_rows) == (False, 3000, 1000)
    assert cs.read_table(saved).equals(pa.concat_tables([ROWS[:2000], ROWS[3000:]]))
    assert cs.verify(saved).ok and cs.inspect(saved).files[0][1].compression == "snappy"
    assert source.read_bytes() == damaged
    with pytest.raises(FileExistsError):
        cs.recover(source, source)


@pytest.mark.parametrize("is_table", [False, True])
def test_saved_rows_keep_their_labels_in_pandas(tmp_path, is_table):
    frame = ROWS.to_pandas().set_axis(pd.RangeIndex(100, 8100, 2, name="order"))
    (tmp_path / "t").mkdir()
    frame.to_parquet(
        file := tmp_path / "t/a.parquet", row_group_size=1000, write_page_checksum=True
    )
    flip(file, 0)
    cs.recover(file.parent if is_table else file, saved := tmp_path / "saved.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(saved), frame[1000:])


def test_statistics_expose_damage_where_there_is_no_checksum(tmp_path):
    source = tmp_path / "a.parquet"
    pq.write_table(ROWS, source, row_group_size=1000, compression="none", use_dictionary=False)
    old, new = (np.int64(value).tobytes() for value in (1500, 1500 + 2**40))
    source.write_bytes(source.read_bytes().replace(old, new))
    found = cs.recover(source, tmp_path / "b.parquet")
    assert [(loss.start, loss.stop) for loss in found.lost] == [(1000, 2000)] and found.unchecked


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_a_table_keeps_its_layout(tmp_path, format):
    parts = [ROWS.append_column("p", pa.array([p] * 4000)) for p in ("01", "02", "03")]
    source, saved = tmp_path / "t", tmp_path / "saved"
    cs.write_table(
        pa.concat_tables(parts), source, format=format, partition_by="p", properties=SPLITS
    )
    first, second, third = sorted(source.glob("p=*/*"))
    first.write_bytes(first.read_bytes()[:-30] + bytes(30))
    flip(second, 0)
    found = cs.recover(source, saved)
    losses = [(loss.file, loss.start, loss.stop) for loss in found.lost]
    assert losses == [(str(first), 0, None), (str(second), 0, 1000)]
    assert (found.rows, found.lost_rows) == (7000, None)
    assert cs.read_table(saved).equals(pa.concat_tables([parts[1][1000:], parts[2]]))
    assert (saved / third.relative_to(source)).read_bytes() == third.read_bytes()
    with pytest.raises(cs.UnsupportedError, match="inside"):
        cs.recover(source, source / "copy")


def test_text_is_saved_by_the_file(tmp_path):
    source = tmp_path / "t"
    for start in (0, 2000):
        rows = ROWS[start : start + 2000]
        cs.write_table(rows, source, format="textfile", compression="gzip", mode="append")
    assert cs.recover(source, tmp_path / "whole").ok
    flip(min(source.glob("part*")))
    found = cs.recover(source, tmp_path / "saved")
    assert not found.ok and cs.read_table(tmp_path / "saved").equals(ROWS[2000:])


@pytest.mark.parametrize("format", ["textfile", "sequencefile", "csv", "json"])
def test_a_value_that_no_longer_fits_its_type_costs_only_its_file(tmp_path, format):
    source, days = tmp_path / "t", pa.array([0, 1], pa.date32())
    rows = pa.table({"day": days, "n": [1, 2], "p": [1, 2]})
    cs.write_table(rows, source, format=format, compression="none", partition_by="p")
    [file] = source.glob("p=1/*")
    file.write_bytes(file.read_bytes().replace(b"1970-01", b"1970-p1"))
    found = cs.recover(source, tmp_path / "saved")
    assert [loss.file for loss in found.lost] == [str(file)] and "1970-p1" in found.lost[0].reason
    assert cs.read_table(tmp_path / "saved").equals(rows[1:])


def test_a_date_beyond_nanoseconds_is_no_loss(tmp_path):
    rows = pa.table({"at": [datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 1)]})
    options = {"write_page_checksum": True, "use_deprecated_int96_timestamps": True}
    pq.write_table(rows, source := tmp_path / "a.parquet", row_group_size=1, **options)
    end = pq.read_metadata(source).row_group(1).column(0).data_page_offset
    data = bytearray(source.read_bytes())
    data[end - 1] ^= 4
    source.write_bytes(data)
    found = cs.recover(source, saved := tmp_path / "b.parquet")
    assert [(loss.start, loss.stop) for loss in found.lost] == [(1, 2)]
    assert cs.read_table(saved).to_pylist() == rows[:1].to_pylist()


def test_a_line_in_doubt_is_no_loss(tmp_path):
    (source := tmp_path / "a.csv").write_text("n\n1\n\n2\n")
    with pytest.raises(cs.SchemaError, match=r"a\.csv: line 3 is empty"):
        cs.recover(source, tmp_path / "b.parquet")


CSV = b"a,b\n1.50,x\n,\n2.25,y\n"


@pytest.mark.parametrize(
    ("name", "new_name", "data"),
    [
        ("a.csv", "b.csv", CSV),
        ("a.csv", "b.bak", CSV),
        ("a.csv.gz", "b.csv.gz", gzip.compress(CSV, mtime=0)),
        ("a.jsonl", "b.jsonl", b'{"a": 1.50}\n{ }\n'),
    ],
)
def test_a_sound_file_is_copied_exactly(tmp_path, name, new_name, data):
    (source := tmp_path / name).write_bytes(data)
    found = cs.recover(source, saved := tmp_path / new_name)
    assert (found.ok, found.rows, found.files, saved.read_bytes()) == (True, 2, 1, data)
    assert cs.read_table(saved).equals(cs.read_table(source))


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".orc", ".parquet"])
def test_a_copy_keeps_its_types(tmp_path, suffix):
    rows = pa.table({"code": ["1", "2"], "n": pa.array([1, 2], pa.int8())})
    cs.write_table(rows, source := tmp_path / f"a{suffix}")
    cs.recover(source, saved := tmp_path / f"b{suffix}")
    assert saved.read_bytes() == source.read_bytes() and cs.read_table(saved).equals(rows)


def test_a_name_may_ask_for_another_codec_or_separator(tmp_path):
    (source := tmp_path / "a.csv").write_bytes(b"a,b\n1,x\n")
    cs.recover(source, saved := tmp_path / "b.csv.gz")
    assert gzip.decompress(saved.read_bytes()) == b'"a","b"\n1,"x"\n'
    cs.recover(source, saved := tmp_path / "b.tsv")
    assert saved.read_bytes() == b'"a"\t"b"\n1\t"x"\n'


def test_a_copy_that_fails_leaves_nothing(tmp_path, monkeypatch):
    def write_part(location, source):
        Path(location.path).write_bytes(b"a,b")
        raise OSError("the disk is full")

    (source := tmp_path / "a.csv").write_bytes(CSV)
    monkeypatch.setattr("colstore.table.tools.recover.write_copy", write_part)
    with pytest.raises(OSError, match="full"):
        cs.recover(source, tmp_path / "b.csv")
    assert list(tmp_path.iterdir()) == [source]


IN_DOUBT = {
    "blank": ("n\n1\n\n2\n", 3),
    "late blank": ("name\n" + "some text\n" * 500_000 + "\nmore\n", 500_002),
    "header": ("1,2\n3,4\n", 2),
}


@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_line_in_doubt_is_no_damage(tmp_path, name):
    text, rows = IN_DOUBT[name]
    (source := tmp_path / "t").mkdir()
    (source / "a.csv").write_text(text)
    assert cs.verify(source / "a.csv").damage == []
    found = cs.recover(source, tmp_path / "saved")
    assert (found.ok, found.rows, (tmp_path / "saved/a.csv").read_text()) == (True, rows, text)


def test_damage_after_a_line_in_doubt_is_found(tmp_path):
    (source := tmp_path / "a.csv").write_text('n\n1\n\n2\n"3\n')
    [fault] = cs.verify(source).damage
    assert "line 5: a quote opens" in fault


def test_another_tools_emptied_file_is_lost(tmp_path):
    (folder := tmp_path / "t/p=1").mkdir(parents=True)
    pq.write_table(ROWS, folder / "a.parquet")
    for name in "b.parquet", "000001_0", "_SUCCESS", ".c.parquet":
        (folder / name).touch()
    found = cs.recover(folder.parent, tmp_path / "saved")
    losses = [(loss.file, loss.start, loss.stop) for loss in found.lost]
    assert (losses, found.rows) == ([(str(folder / "b.parquet"), 0, None)], 4000)
    [fault] = cs.verify(folder).damage
    assert fault.startswith(f"{folder}/b.parquet: it has no bytes")


def test_with_nothing_to_save_nothing_is_written(tmp_path):
    by_us(source := tmp_path / "a.orc")
    source.write_bytes(source.read_bytes()[:-100])
    found = cs.recover(source, tmp_path / "b.orc")
    assert (found.ok, found.files, list(tmp_path.iterdir())) == (False, 0, [source])


def footer_start(data, format):
    """Of all that a file cannot be opened without."""
    return min(seal.start for seal in get_format(format).seals(bytearray(data)))


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_any_one_byte_of_a_footer_is_corrected(format):
    cs.write_table({"id": [1, 2]}, file := io.BytesIO(), format=format)
    sound = file.getvalue()
    for at in range(footer_start(sound, format), len(sound)):
        for change in 1 << at % 8, *[0xFF] * (at % 16 == 0):
            damaged = bytearray(sound)
            damaged[at] ^= change
            assert find_repair(Source(io.BytesIO(damaged))) == (at, change)


@pytest.mark.parametrize("format", ["orc", "parquet"])
@pytest.mark.parametrize("is_table", [False, True])
def test_a_file_with_a_flipped_bit_in_its_footer_is_saved_whole(format, is_table, tmp_path):
    source, saved = (tmp_path / (name if is_table else f"{name}.{format}") for name in "ab")
    cs.write_table(ROWS, source, format=format, target_size="1GB" if is_table else None)
    file = next(source.glob("part-*")) if is_table else source
    damaged = bytearray(sound := file.read_bytes())
    damaged[-100] ^= 4
    file.write_bytes(damaged)
    found = cs.recover(source, saved)
    assert (found.ok, found.repaired, file.read_bytes()) == (True, [str(file)], damaged)
    assert cs.read_table(saved).equals(ROWS)
    assert not is_table or (saved / file.name).read_bytes() == sound

    damaged[-110] ^= 4
    file.write_bytes(damaged)
    found = cs.recover(source, saved.with_stem("c"))
    assert (found.rows, found.repaired, found.lost_rows) == (0, [], None)


def test_polars_wide_integers_are_listed_as_lost_and_not_saved_as_binary(tmp_path):
    (source := tmp_path / "t").mkdir()
    frame = pl.DataFrame({"n": pl.Series(range(200), dtype=pl.Int128)})
    for name in "ab":
        frame.write_parquet(source / f"{name}.parquet", row_group_size=100)
    stored = (source / "a.parquet").read_bytes()
    (source / "a.parquet").write_bytes(stored[:4] + bytes(26) + stored[30:])
    [loss] = cs.recover(source, tmp_path / "saved").lost
    assert (loss.start, loss.stop) == (0, 200) and "128-bit" in loss.reason
    assert pl.read_parquet(tmp_path / "saved/*.parquet").equals(frame)


def test_an_index_that_lists_an_empty_page_is_no_damage(tmp_path):
    small_pages = {"data_page_size": 1, "dictionary_pagesize_limit": 20, "write_page_index": True}
    pq.write_table(pa.table({"l": [[0, 100, 200]]}), path := tmp_path / "a.parquet", **small_pages)
    assert cs.verify(path).ok
    assert cs.read_table(path, filters="l[1] = 100").to_pydict() == {"l": [[0, 100, 200]]}
