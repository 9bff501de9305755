import random
from dataclasses import replace

import pyarrow as pa
import pytest

from colstore.codecs import Compression, codec_names
from colstore.errors import ColstoreError, CorruptFileError, SchemaError, UnsupportedError
from colstore.formats.registry import get_format
from colstore.formats.sequencefile.header import BYTES_WRITABLE, new_header, read_header, vint
from colstore.threads import Workers
from tests.formats.text import support
from tests.formats.text.support import rows, source_of
from tests.strategies import assert_same

KIND = "mapreduce.output.fileoutputformat.compress.type"
SMALL_BLOCKS = {"io.seqfile.compress.blocksize": "100"}
TABLE = pa.table({
    "id": pa.array(range(30), pa.uint8()),
    "s": ["line\nend\r", None, "", "x" * 130, "y" * 300] * 6,
})  # fmt: skip


def write(table, properties=None, codec="none"):
    return support.write(table, properties, codec=codec, form="sequencefile")


def read(data, *args, **options):
    return support.read(data, *args, form="sequencefile", **options)


def open_reader(data):
    return support.open_reader(data, form="sequencefile")


def foreign(records, **changes):
    """A file with no metadata, laid out byte by byte, from (key, value) pairs."""
    header = replace(new_header("NONE", Compression("none"), {}), **changes)
    body = [(len(k) + len(v)).to_bytes(4) + len(k).to_bytes(4) + k + v for k, v in records]
    return header.to_bytes() + b"".join(body)


@pytest.mark.parametrize("codec", codec_names())
@pytest.mark.parametrize("kind", ["NONE", "RECORD", "BLOCK"])
def test_kinds_and_codecs(kind, codec):
    data = write(TABLE, {KIND: kind} | SMALL_BLOCKS, codec)
    assert read_header(source_of(data))[0].kind == ("NONE" if codec == "none" else kind)
    assert_same(read(data, cuts=range(0, len(data), 211)), TABLE)
    assert_same(read(write(TABLE[:0], {KIND: kind}, codec)), TABLE[:0])
    reader = open_reader(data)
    assert reader.verify(Workers(1)).damage == []
    regions = reader.describe().regions
    assert sum(region.length for region in regions) == len(data)
    for region in regions:
        assert sum(child.length for child in region.children) in (0, region.length)


def test_every_split_of_blocks():
    data = write(TABLE[:10], SMALL_BLOCKS, "lz4")
    assert_same(read(data, cuts=range(len(data))), TABLE[:10])


def test_records_split_at_syncs():
    table = pa.table({"id": range(30_000)})
    data = write(table)
    sync = read_header(source_of(data))[0].sync
    second = data.index(sync, data.index(sync) + 1)
    assert data.count(sync) > 3
    for step in (-1, 0, 1, 19, 20):
        assert read(data, cuts=[second + step, second + 200_000]).equals(table)


def test_the_files_own_schema_and_layout_win():
    data = write(TABLE, {"field.delim": ","})
    assert_same(read(data, "other string", {"field.delim": "|"}), TABLE)


def test_other_keys_and_values():
    data = foreign([(b"any key", b"\0\0\0\x031\x01a")], value_class=BYTES_WRITABLE)
    assert rows(read(data)) == [("1", "a")]
    with pytest.raises(UnsupportedError, match="IntWritable"):
        read(foreign([], value_class="org.apache.hadoop.io.IntWritable"))


def test_a_value_may_end_with_the_escape_or_follow_one():
    data = foreign([(b"", vint(len(v)) + v) for v in (b"a\\", b"\x01" + b"b" * 91)])
    table = read(data, "a string, b string", {"escape.delim": "\\"})
    assert rows(table) == [("a\\", None), ("", "b" * 91)]


def test_an_error_names_its_record():
    data = foreign([(b"", b"\x011")] * 9000 + [(b"", b"\x01x")])
    with pytest.raises(SchemaError, match=r"^record 9001, column 'a': 'x'"):
        read(data, "a int")


@pytest.mark.parametrize("kind", ["NONE", "RECORD", "BLOCK"])
def test_truncation_gives_an_error_or_whole_records(kind):
    data = write(TABLE[:3], {KIND: kind}, "zlib")
    readable = 0
    for size in [*range(0, len(data) - 150, 17), *range(len(data) - 150, len(data))]:
        try:
            table = read(data[:size])
        except CorruptFileError:
            continue
        readable += 1
        assert_same(table, TABLE[: table.num_rows])
    assert readable <= 4  # After the header, the sync, or one of the first two records.


@pytest.mark.parametrize("kind", ["RECORD", "BLOCK"])
def test_a_flipped_bit_never_gives_wrong_rows_under_zlib(kind):
    data, rng = write(TABLE[:3], {KIND: kind}, "zlib"), random.Random(7)
    for at in range(len(data)):
        damaged = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        try:
            table = read(damaged)
        except ColstoreError:
            continue
        assert_same(table, TABLE[:3])


def test_verify_checks_the_keys_of_a_block():
    data = bytearray(write(TABLE, codec="zlib"))
    keys = open_reader(bytes(data)).describe().regions[1].children[1]
    data[keys.offset + keys.length - 1] ^= 1
    assert "the block at byte" in open_reader(bytes(data)).verify(Workers(1)).damage[0]


def test_a_huge_claimed_count_allocates_nothing():
    header = new_header("BLOCK", Compression("snappy"), {})
    data = header.to_bytes() + header.sync + vint(2**31 - 1) + (vint(4) + bytes(4)) * 4
    with pytest.raises(CorruptFileError, match="not 2,147,483,647 values"):
        read(data, "a int")


def test_sniffing():
    sniff = get_format("sequencefile").sniff
    assert sniff(source_of(write(TABLE)))
    assert not any(sniff(source_of(data)) for data in (b"", b"SEQ", b"SEQ\x01a\n", b"SEQ\x06a b\n"))


def test_bad_properties():
    with pytest.raises(UnsupportedError, match="must be NONE, RECORD or BLOCK"):
        write(TABLE, {KIND: "FILE"})
    with pytest.raises(UnsupportedError, match="only for TEXTFILE"):
        write(TABLE, {"skip.header.line.count": "1"})


@pytest.mark.parametrize("codec", ["zlib", "gzip", "snappy", "lzo"])
def test_compressed_records_of_every_size(codec):
    noise = random.Random(0).randbytes(200_000).hex()
    short = [noise[number : number + 40] for number in range(4000)]
    table = pa.table({"s": [*short, noise, *short[:9], "z" * 300_000, ""]})
    assert_same(read(write(table, {KIND: "RECORD"}, codec)), table)
