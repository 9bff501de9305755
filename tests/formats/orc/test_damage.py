"""Damaged, lying and extreme files: right rows or a clear error."""

import contextlib
import io

import numpy as np
import pyarrow as pa
import pytest

from colstore import limits
from colstore.errors import ColstoreError, CorruptFileError, LimitError, UnsupportedError
from colstore.formats.orc import FORMAT, proto
from colstore.formats.orc.proto import StreamKind
from colstore.formats.protocols import ReadRequest
from colstore.io import Source
from colstore.threads import Workers
from tests.formats.orc.helpers import (
    edited,
    open_orc,
    read,
    read_from,
    read_with_pyarrow,
    with_stripe_edited,
    write,
    write_with_pyarrow,
)

SMALL = pa.table({"n": [5, None, 7] * 4, "s": ["ab" * 9, "c", None] * 4})
MIXED = pa.table(
    {
        "n": [5, None, 1 << 40, 7] * 10,
        "s": [f"é{n}" for n in range(40)],
        "d": pa.array(range(40), pa.decimal128(9, 2)),
        "t": pa.array(range(40), pa.timestamp("ns")),
        "m": pa.array(
            [[("k", {"b": True, "f": 0.5})], None] * 20,
            pa.map_(pa.string(), pa.struct({"b": pa.bool_(), "f": pa.float32()})),
        ),
    }
)


def flipped(data, bit):
    damaged = bytearray(data)
    damaged[bit >> 3] ^= 1 << (bit & 7)
    return bytes(damaged)


@pytest.mark.parametrize("step", [17, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("codec", proto.CODECS)
def test_every_flipped_bit_is_caught(codec, step):
    data = write(SMALL, codec, {"orc.row.index.stride": 8}, bloom_filters=("n",))
    for bit in range(0, 8 * len(data), step):
        with contextlib.suppress(ColstoreError):
            reader = open_orc(flipped(data, bit))
            assert read_from(reader).equals(SMALL)
            # A scan does not touch the indexes or the header, but verify does.
            assert reader.verify(Workers(1)).damage


@pytest.mark.parametrize("codec", proto.CODECS)
def test_every_truncation_is_caught(codec):
    data = write(SMALL, codec)
    for length in range(1, len(data)):
        with pytest.raises(ColstoreError):
            read(data[:length])


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_a_partial_read_checks_just_its_own_chunks(codec):
    table = pa.table({"x": np.random.default_rng(0).random(100_000)})
    data = write(table, codec)
    reader = open_orc(flipped(data, 8 * int(len(data) * 0.55)))
    assert read_from(reader, rows=np.arange(100_000) == 5).equals(table[5:6])
    with pytest.raises(CorruptFileError, match=r"stripe 0: column 'x': DATA .* fails its checksum"):
        read_from(reader, rows=np.arange(100_000) == 59_999)
    (damage,) = reader.verify(Workers(1)).damage
    assert damage.startswith("stripe 0: column 'x': DATA")


@pytest.mark.parametrize("version", ["0.11", "0.12"])
def test_damage_without_checksums_gives_an_error_or_a_valid_table(version):
    data = write_with_pyarrow(
        MIXED, file_version=version, row_index_stride=16, dictionary_key_size_threshold=0.5
    )
    outcomes = set()
    for bit in np.random.default_rng(0).integers(0, 8 * len(data), 700).tolist():
        try:
            reader = open_orc(flipped(data, bit))
            read_from(reader).validate(full=True)
            read_from(reader, rows=np.arange(reader.num_rows) > 20).validate(full=True)
            outcomes.add(reader.describe().format if bit % 8 == 0 else "orc")
        except ColstoreError:
            outcomes.add("refused")
    assert outcomes == {"orc", "refused"}


def test_verify_says_what_it_could_not_check():
    foreign = open_orc(write_with_pyarrow(SMALL)).verify(Workers(1))
    assert "writes none" in foreign.unchecked[0]
    merged = open_orc(edited(write(SMALL), lambda *_: None)).verify(Workers(1))
    assert merged.checked[0] == "checksums of some streams"
    assert "footers" in merged.unchecked[0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda e, _: setattr(e.statistics.int_statistics, "minimum", 11), "too high a minimum"),
        (lambda e, _: setattr(e.statistics.int_statistics, "maximum", 18), "too low a maximum"),
        (lambda _, f: setattr(f, "utf8bitset", bytes(16)), "lacks a value"),
        (lambda e, _: e.positions.__setitem__(0, 0), "astray"),
    ],
)
def test_verify_catches_a_faulty_writer(fault, message):
    def edit(streams, _):
        index = proto.parse("RowIndex", streams[1, StreamKind.ROW_INDEX])
        filters = proto.parse("BloomFilterIndex", streams[1, StreamKind.BLOOM_FILTER_UTF8])
        fault(index.entry[1], filters.bloom_filter[1])
        streams[1, StreamKind.ROW_INDEX] = index.SerializeToString()
        streams[1, StreamKind.BLOOM_FILTER_UTF8] = filters.SerializeToString()

    table = pa.table({"n": range(30)})
    data = write(table, "none", {"orc.row.index.stride": 10}, bloom_filters=("n",))
    assert message in open_orc(with_stripe_edited(data, edit)).verify(Workers(1)).damage[0]


def test_a_tiny_file_that_claims_a_trillion_rows():
    def edit(footer, _):
        footer.number_of_rows = footer.stripes[0].number_of_rows = 10**12

    reader = open_orc(edited(write(SMALL), edit))
    counted = reader.read(reader.splits()[0], ReadRequest(pa.schema([])), Workers(1))
    assert limits.BATCH_ROWS // 2 < next(counted).num_rows <= limits.BATCH_ROWS
    with pytest.raises(CorruptFileError, match="ends before its values do"):
        read_from(reader)


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda f, _: f.encryption.variants.append(b""), UnsupportedError, "encrypted"),
        (lambda _, p: p.version.append(1), UnsupportedError, "format 0.12.1"),
        (lambda _, p: setattr(p, "compression", 9), UnsupportedError, "unknown ORC codec"),
        (lambda _, p: setattr(p, "compression_block_size", 2**40), LimitError, "block size"),
        (lambda _, p: setattr(p, "compression_block_size", 20), CorruptFileError, "20"),
        (lambda f, _: setattr(f.types[1], "kind", 99), UnsupportedError, "unknown ORC type"),
        (lambda f, _: f.types[0].subtypes.__setitem__(1, 0), CorruptFileError, "form a tree"),
        (lambda f, _: setattr(f, "number_of_rows", 1), CorruptFileError, "counts 1 rows"),
        (lambda f, _: f.stripes.append(f.stripes[0]), CorruptFileError, "out of place"),
        (lambda f, _: setattr(f, "software_version", b"colstore 9"), CorruptFileError, "lost its"),
    ],
)
def test_footers_that_are_refused(edit, error, message):
    with pytest.raises(error, match=message):
        read(edited(write(SMALL), edit))


def test_a_small_footer_that_expands_past_the_memory_is_refused(monkeypatch):
    data = edited(write(SMALL), lambda f, _: f.metadata.add(key=b"k", value=bytes(4 << 20)))
    assert len(data) < 2000 and read(data).equals(SMALL)
    monkeypatch.setattr(limits, "usable_memory", lambda: 64 << 20)
    with pytest.raises(LimitError, match="the size of the footer"):
        open_orc(data)


def test_what_old_writers_leave_out():
    def edit(footer, postscript):
        for name in ("statistics", "content_length", "row_index_stride"):
            footer.ClearField(name)
        postscript.ClearField("magic")

    data = edited(write(SMALL), edit)
    assert FORMAT.sniff(Source(io.BytesIO(data)))
    assert read(data).equals(SMALL)
    assert not FORMAT.sniff(Source(io.BytesIO(b"ORCL,12.5\nMSFT,13\n")))


def test_acid_files_are_refused():
    names = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "ROW"]
    with pytest.raises(UnsupportedError, match="ACID"):
        read(write_with_pyarrow(pa.table([[1]] * 6, names)))


@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: {"f": v}], ids=["list", "struct"])
def test_deep_nesting(wrap):
    value = 1
    for _ in range(50):
        value = wrap(value)
    table = pa.table({"a": [value, None]})
    data = write(table, threads=2)
    assert read_from(open_orc(data), threads=2).equals(table)
    assert read_with_pyarrow(data).equals(table)
    for _ in range(limits.NESTING - 49):
        value = wrap(value)
    with pytest.raises(LimitError, match="nesting"):
        read(write_with_pyarrow(pa.table({"a": [value]})))


def test_maps_fifty_deep():
    column = pa.array([1])
    for _ in range(50):
        column = pa.MapArray.from_arrays([0, 1], ["k"], column)
    assert read(write(pa.table({"a": column})))["a"].chunk(0).equals(column)


@pytest.mark.slow
def test_twenty_thousand_columns():
    table = pa.table([SMALL.column(n % 2) for n in range(20_000)], [f"c{n}" for n in range(20_000)])
    assert read(write(table)).equals(table)


@pytest.mark.slow
@pytest.mark.parametrize("is_ours", [True, False])
def test_over_two_gibibytes_of_strings_in_a_stripe(is_ours):
    chunk = pa.array([f"{n % 3}".ljust(1 << 20, "x") for n in range(100)])
    table = pa.table({"s": pa.chunked_array([chunk] * 21)})
    if is_ours:
        data = write(table, properties={"orc.stripe.size": 1 << 32})
    else:
        data = write_with_pyarrow(table, compression="zstd", batch_size=100, stripe_size=1 << 32)
    reader, start = open_orc(data), 0
    assert is_ours or len(reader.splits()) == 1
    for split in reader.splits():
        for batch in reader.read(split, ReadRequest(table.schema), Workers(1)):
            assert batch.equals(table.slice(start, len(batch)))
            start += len(batch)
    assert start == len(table)


def test_checksums_must_cover_their_stream():
    data = edited(write(SMALL, "none"), lambda *_: None)
    (stripe,) = open_orc(data).tail.footer.stripes
    start = stripe.offset + stripe.index_length + stripe.data_length
    footer = proto.parse("StripeFooter", data[start : start + stripe.footer_length])
    last = footer.streams[-1]
    last.checksums = (last.length - 1).to_bytes(4, "little") + last.checksums[4:]
    stored = footer.SerializeToString()
    with pytest.raises(CorruptFileError, match="checksums that do not cover it"):
        read(data[:start] + stored + data[start + len(stored) :])
