"""Parquet's kernels against a few lines of plain Python, and the specification's worked bytes."""

import zlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.arrow import buffers
from colstore.formats.parquet.structs import LOCATION, PAGE, Encoding
from colstore.kernels.parquet import decimals, encoders, level_runs, levels, offset_index
from colstore.kernels.parquet import regions as parquet_regions
from colstore.kernels.parquet import strings as parquet_strings
from colstore.kernels.parquet import values as parquet_values
from tests.formats.parquet.files import vector
from tests.strategies import ranges_of


def one_page(data, encoding, skip, take):
    page = np.zeros(1, PAGE.dtype)
    page["encoding"], page["stop"], page["skip"], page["take"] = encoding, len(data), skip, take
    return vector(data), page.view(np.int64)


def encoded(encode, *arguments):
    out = buffers.empty(40_000)
    return out[: encode(*arguments, out)].tobytes()


def take_varint(stream):
    value = shift = 0
    while (byte := next(stream)) > 127:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift


def take_signed(stream):
    number = take_varint(stream)
    return number >> 1 ^ -(number & 1)


def take_packed(stream, count, width):
    bits = int.from_bytes(bytes(next(stream) for _ in range(-(-count * width // 8))), "little")
    return [bits >> n * width & (1 << width) - 1 for n in range(count)]


def plain_runs(data, width, count):
    stream, values = iter(data), []
    while len(values) < count:
        size, is_packed = divmod(take_varint(stream), 2)
        if is_packed:
            values += take_packed(stream, 8 * size, width)
        else:
            values += take_packed(stream, 1, width) * size
    return values[:count]


def plain_deltas(data, bits):
    stream = iter(data)
    block, miniblocks, count = (take_varint(stream) for _ in range(3))
    values = [take_signed(stream)]
    while len(values) < count:
        least = take_signed(stream)
        for width in [next(stream) for _ in range(miniblocks)]:
            assert width <= bits
            for delta in take_packed(stream, block // miniblocks, width):
                values.append(values[-1] + least + delta)
    return [(value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1) for value in values[:count]]


def test_the_specifications_bit_packed_run():
    assert encoded(encoders.encode_runs, np.arange(8, dtype=np.int32), 3, 8) == bytes(
        [0b11, 0b10001000, 0b11000110, 0b11111010]
    )


def test_runs_of_every_width():
    random = np.random.default_rng(0)
    for width in range(33):
        values = random.integers(0, 2**width, 300).repeat(random.choice([1, 1, 1, 7, 20], 300))
        data = encoded(encoders.encode_runs, values.astype(np.int32), width, 8)
        assert plain_runs(data, width, len(values)) == values.tolist()
        for skip in (0, 3, 290):
            page = one_page(
                bytes([width]) + data, Encoding.RLE_DICTIONARY, skip, len(values) - skip
            )
            out = buffers.empty(4 * (len(values) - skip))
            assert parquet_values.read_indices(*page, 2**width, out) == -1
            assert out.view(np.uint32).tolist() == values[skip:].tolist()
            assert parquet_values.read_indices(*page, int(values[skip:].max()), out) == 0


@pytest.mark.parametrize("size", [1, 2, 4, 5, 8, 16])
def test_entries_are_looked_up_at_every_width(size):
    random = np.random.default_rng(size)
    entries = vector(random.bytes(70_000 * size))
    for width in range(1, 19):
        lengths = random.choice([1, 1, 1, 1, 1, 1, 1, 1, 21], 200)
        indices = np.repeat(random.integers(0, min(2**width, 70_000), 200, np.int32), lengths)
        data = bytes([width]) + encoded(encoders.encode_runs, indices, width, 16)
        for skip, take in [(0, len(indices)), (3, 2), (13, 187)]:
            wanted, out = indices[skip : skip + take], buffers.empty(take * size)
            page = one_page(data, Encoding.RLE_DICTIONARY, skip, take)
            top = int(wanted.max())
            assert parquet_values.look_up(*page, entries[: (top + 1) * size], size, out) == -1
            assert out.tobytes() == entries.reshape(-1, size)[wanted].tobytes()
            assert parquet_values.look_up(*page, entries[: top * size], size, out) == 0


def test_deltas_of_every_width():
    random = np.random.default_rng(0)
    for size, width in [(n, bits) for n in (4, 8) for bits in range(8 * n + 1)]:
        steps = random.integers(0, 2**width, 1100 + width, np.uint64)
        values = steps.cumsum().astype(f"i{size}")
        data = encoded(encoders.encode_deltas, values.view(np.uint8), size, width % 3 == 0)
        assert plain_deltas(data, 8 * size) == values.tolist()
        skip = width * 17 % 1050
        out = buffers.empty(size * 40)
        page = one_page(data, Encoding.DELTA_BINARY_PACKED, skip, 40)
        assert parquet_values.read_fixed(*page, size, out) == -1
        assert out.view(f"i{size}").tolist() == values[skip : skip + 40].tolist()


def test_unused_miniblock_widths_and_padding_are_arbitrary():
    data = b"\x80\x01\x04\x03\x0e" + b"\x03" + b"\x02\xff\xff\xff" + b"\xf7" + b"\xff" * 7
    out = buffers.empty(12)
    assert (
        parquet_values.read_fixed(*one_page(data, Encoding.DELTA_BINARY_PACKED, 0, 3), 4, out) == -1
    )
    assert out.view(np.int32).tolist() == [7, 8, 7]


def test_the_specifications_deprecated_bit_packing():
    data, words = one_page(bytes([0b00000101, 0b00111001, 0b01110111]), 0, 0, 8)
    page, out = words.view(PAGE.dtype), buffers.empty(8)
    page["definition_encoding"], page["num_values"] = Encoding.BIT_PACKED, 8
    assert level_runs.read_levels(data, words, True, 7, out) == 1
    assert out.tolist() == list(range(8))


def packed(values):
    return vector(b"".join(values)), np.cumsum([0, *map(len, values)]).astype(np.int32)


strings = st.lists(st.text("ab\0", max_size=60).map(str.encode), min_size=1, max_size=30)


@given(strings.map(sorted), st.integers(0, 30))
def test_prefixed_strings(values, skip):
    skip %= len(values)
    prefixes, lengths = np.empty((2, len(values)), np.int32)
    suffixes = encoded(encoders.split_prefixes, *packed(values), prefixes, lengths)
    parts = [
        encoded(encoders.encode_deltas, n.view(np.uint8), 4, False) for n in (prefixes, lengths)
    ]
    page = one_page(b"".join(parts) + suffixes, Encoding.DELTA_BYTE_ARRAY, skip, len(values) - skip)
    offsets = buffers.empty(len(values) - skip + 1, np.int32)
    arguments = *page, *packed([]), buffers.empty(8 * len(values)), offsets
    text = buffers.empty(parquet_strings.measure(*arguments))
    assert parquet_strings.copy(*arguments, text) == len(text)
    assert text.tobytes() == b"".join(values[skip:])
    assert np.diff(offsets).tolist() == list(map(len, values[skip:]))


@given(
    st.integers(1, 16).flatmap(lambda n: st.lists(st.binary(min_size=n, max_size=n), min_size=1)),
    st.integers(1, 38),
)
def test_big_endian_decimals(values, precision):
    numbers = [int.from_bytes(value, signed=True) for value in values]
    expected = b"".join(number.to_bytes(16, "little", signed=True) for number in numbers)
    data, offsets = packed(values)
    out, aligned = buffers.empty(len(expected)), buffers.empty(len(expected))
    fits = decimals.from_big_endian(data, len(values[0]), precision, out)
    assert fits == all(abs(number) < 10**precision for number in numbers)
    assert decimals.align(data, offsets, 16, aligned)
    assert out.tobytes() == aligned.tobytes() == expected
    fits = decimals.narrow(out, 8, 2**63 - 1, narrow := buffers.empty(8 * len(values)))
    assert fits == all(abs(number) < 2**63 for number in numbers)
    assert decimals.widen(narrow, 8, 2**63 - 1, out) or not fits
    assert (out.tobytes() == expected) or not fits


@given(st.lists(st.none() | st.integers(0, 40), min_size=1, max_size=40))
def test_list_levels(lengths):
    pairs = [
        pair
        for n in lengths
        for pair in ([(0, 2)] + [(1, 2)] * (n - 1) if n else [(0, int(n is not None))])
    ]
    repetition, definition = buffers.empty(len(pairs)), buffers.empty(len(pairs))
    is_valid = np.array([n is not None for n in lengths])
    zeros, raised = np.zeros((2, len(lengths)), np.uint8)
    levels.add_validity(zeros, 0, np.packbits(is_valid, bitorder="little"), 0, raised)
    sizes = np.int32([n for n in lengths if n is not None])
    levels.add_list(zeros, raised, 0, 1, sizes, repetition, definition)
    assert list(zip(repetition, definition, strict=True)) == pairs
    valid, offsets = buffers.empty(len(pairs)), buffers.empty(len(lengths) + 1, np.int32)
    assert levels.undo_list(repetition, definition, 0, 0, 1, valid, offsets) == len(lengths)
    assert valid[: len(lengths)].tolist() == is_valid.tolist()
    assert np.diff(offsets).tolist() == [n or 0 for n in lengths]
    starts = np.empty(1, np.int64)
    assert levels.find_rows(repetition, np.array([len(lengths) - 1]), starts) == len(lengths)
    assert starts[0] == len(pairs) - (lengths[-1] or 1)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=9), st.data())
def test_an_offset_index_gives_the_pages_of_any_rows(counts, draw):
    edges = np.cumsum([0, *counts]).tolist()
    total = edges[-1]
    locations = np.zeros(len(counts), LOCATION.dtype)
    locations["offset"], locations["length"] = 100 + 10 * np.arange(len(counts)), 10
    locations["first_row"] = edges[:-1]
    words = locations.view(np.int64)
    assert offset_index.is_sound(words, total, 90, 10 + 10 * len(counts))
    assert not offset_index.is_sound(words, total, 90, 9 + 10 * len(counts))
    assert not offset_index.is_sound(words, total, 101, 1000)
    assert not offset_index.is_sound(words, edges[-2], 0, 1000)

    mask = np.array(draw.draw(st.lists(st.booleans(), min_size=total, max_size=total)))
    wanted = np.array([mask[start:stop].any() for start, stop in pairwise(edges)])
    runs, spans = offset_index.find_pages(words, total, ranges_of(mask), -1)
    assert spans == [(edges[page], counts[page]) for page in np.flatnonzero(wanted)]
    assert runs == [(100 + 10 * a, 10 * (b - a)) for a, b in ranges_of(wanted).tolist()]
    with_dictionary, _ = offset_index.find_pages(words, total, ranges_of(mask), 90)
    pages = ranges_of(np.append(True, wanted)).tolist()
    assert with_dictionary == [(90 + 10 * a, 10 * (b - a)) for a, b in pages]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.data())
def test_any_bytes_widen_to_whole_regions(lengths, draw):
    edges = np.cumsum([0, *lengths]).tolist()
    content = draw.draw(st.binary(min_size=edges[-1], max_size=edges[-1]))
    crcs = [zlib.crc32(content[:edge]) for edge in edges]
    regions = parquet_regions.Regions(vector(np.array([lengths, crcs[1:]], "<u4").T.tobytes()))
    assert regions.end == edges[-1]
    assert regions.each() == list(zip(edges, edges[1:], crcs, crcs[1:], strict=False))
    start = draw.draw(st.integers(0, edges[-1] - 1))
    stop = draw.draw(st.integers(start + 1, edges[-1]))
    first, last = max(e for e in edges if e <= start), min(e for e in edges if e >= stop)
    widened = regions.widen([(start, stop - start)])
    assert widened == [(first, last - first)]

    data, places = vector(content), [(first, last)]
    assert regions.first_failure(widened, data, places, zlib.crc32) is None
    data[draw.draw(st.integers(first, last - 1))] ^= 1
    assert regions.first_failure(widened, data, places, zlib.crc32) == widened[0]
