"""Parquet's decoders against encoders in plain Python, and the specification's worked bytes."""

import zlib
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.codecs.libraries import crc32_address
from colstore.errors import CorruptFileError
from colstore.formats.parquet.structs import LOCATION, Converted, Encoding, Type
from colstore.kernels.parquet import offset_index
from colstore.kernels.parquet.regions import Regions
from tests.formats.parquet import files
from tests.formats.parquet.files import element, handmade, page, runs, varint, vector


def read(column, pages, count, rows=None):
    """The values of a required column, or of some ranges of its rows."""
    return files.read(handmade([column], pages, count), rows=rows).column(0).to_pylist()


def fixed(width):
    return element("c", Type.FIXED_LEN_BYTE_ARRAY, 0, type_length=width)


def packed(values, width):
    bits = sum(int(value) << n * width for n, value in enumerate(values))
    return bits.to_bytes(-(-len(values) * width // 8), "little")


def signed(number):
    return varint((number << 1 ^ number >> 63) % 2**64)


def random_runs(random, width, top):
    """Indices below `top`, and their bytes in runs of both kinds."""
    indices, data = [], bytes([width])
    for _ in range(12):
        if random.random() < 0.5:
            run = random.integers(0, top, 8 * random.choice([1, 2, 70])).tolist()
            data += varint(len(run) // 8 << 1 | 1) + packed(run, width)
        else:
            run = [int(random.integers(top))] * random.choice([1, 7, 8, 21])
            data += varint(len(run) << 1) + packed(run[:1], width)
        indices += run
    return indices, data


def deltas(values, bits):
    """DELTA_BINARY_PACKED, in blocks of four miniblocks of 32."""
    half = 2 ** (bits - 1)
    steps = [(b - a + half) % (2 * half) - half for a, b in pairwise(values)]
    data = varint(128) + varint(4) + varint(len(values)) + signed(values[0])
    for start in range(0, len(steps), 128):
        block = steps[start : start + 128]
        least = min(block)
        minis = [[step - least for step in block[n : n + 32]] for n in range(0, 128, 32)]
        widths = [max(mini, default=0).bit_length() for mini in minis]
        data += signed(least) + bytes(widths)
        for mini, width in zip(minis, widths, strict=True):
            data += packed(mini + [0] * (32 - len(mini)), width)
    return data


def test_the_specifications_bit_packed_run():
    entries = page(bytes(range(8)), 8, dictionary=True)
    indices = page(bytes([3, 0b11, 0b10001000, 0b11000110, 0b11111010]), 8, Encoding.RLE_DICTIONARY)
    assert read(fixed(1), [entries, indices], 8) == [bytes([n]) for n in range(8)]


@pytest.mark.parametrize("size", [1, 2, 4, 5, 8, 16])
def test_entries_are_looked_up_at_every_width(size):
    random = np.random.default_rng(size)
    stored = random.bytes(70_000 * size)
    for width in range(33):
        indices, data = random_runs(random, width, min(2**width, 70_000))
        count, body = len(indices), page(data, len(indices), Encoding.RLE_DICTIONARY)
        for rows in [(0, count)], [(3, count - 1)], [(1, 2), (5, 9), (count - 2, count)]:
            wanted = [index for start, stop in rows for index in indices[start:stop]]
            enough, too_few = (
                page(stored[: entries * size], entries, dictionary=True)
                for entries in (max(wanted) + 1, max(wanted))
            )
            expected = [stored[index * size : (index + 1) * size] for index in wanted]
            assert read(fixed(size), [enough, body], count, rows) == expected
            with pytest.raises(CorruptFileError, match="DICTIONARY values"):
                read(fixed(size), [too_few, body], count, rows)


def test_deltas_of_every_width():
    random = np.random.default_rng(0)
    for size, width in [(n, bits) for n in (4, 8) for bits in range(8 * n + 1)]:
        steps = random.integers(0, 2**width, 200 + width, np.uint64)
        values = steps.cumsum().astype(f"i{size}").tolist()
        column = element("c", Type.INT32 if size == 4 else Type.INT64, 0)
        pages = [page(deltas(values, 8 * size), len(values), Encoding.DELTA_BINARY_PACKED)]
        skip = width * 17 % 150
        assert read(column, pages, len(values), [skip, skip + 40]) == values[skip : skip + 40]


def test_unused_miniblock_widths_and_padding_are_arbitrary():
    data = b"\x80\x01\x04\x03\x0e" + b"\x03" + b"\x02\xff\xff\xff" + b"\xf7" + b"\xff" * 7
    pages = [page(data, 3, Encoding.DELTA_BINARY_PACKED)]
    assert read(element("c", Type.INT32, 0), pages, 3) == [7, 8, 7]


def alp_vector(random, width, size, exponent):
    """Any scaled integers, and a few exceptions."""
    bits, reference = int(random.integers(8 * width + 1)), random.bytes(width)
    positions = np.sort(random.permutation(size)[: random.integers(3)]).astype("<u2")
    numbers = [int.from_bytes(random.bytes(8)) % 2**bits for _ in range(size)]
    head = bytes([exponent, random.integers(exponent + 1), len(positions), 0])
    exceptions = (
        positions.tobytes() + random.normal(size=len(positions)).astype(f"f{width}").tobytes()
    )
    return head + reference + bytes([bits]) + packed(numbers, bits) + exceptions


def alp_page(vectors, count, log_size):
    offsets = np.cumsum([4 * len(vectors), *map(len, vectors[:-1])]).astype("<u4")
    return (
        bytes([0, 0, log_size])
        + count.to_bytes(4, "little")
        + offsets.tobytes()
        + b"".join(vectors)
    )


def test_the_specifications_alp_vector():
    nan = np.float64("nan").tobytes()
    vector = bytes([4, 3, 1, 0]) + (3335).to_bytes(8, "little") + bytes([15])
    vector += packed([11665, 11665, 21665, 0], 15) + bytes([1, 0]) + nan
    body, column = alp_page([vector], 4, 10), element("c", Type.DOUBLE, 0)
    assert str(read(column, [page(body, 4, Encoding.ALP)], 4)) == "[1500.0, nan, 2500.0, 333.5]"
    for length in range(len(body)):
        with pytest.raises(CorruptFileError, match="ALP values"):
            read(column, [page(body[:length], 4, Encoding.ALP)], 4)


@pytest.mark.parametrize(("kind", "width", "most"), [(Type.FLOAT, 4, 10), (Type.DOUBLE, 8, 18)])
def test_alp_of_every_exponent_as_pyarrow_reads_it(kind, width, most):
    random = np.random.default_rng(width)
    vectors = [alp_vector(random, width, 16, n % (most + 1)) for n in range(120)]
    count = 16 * len(vectors) + 5
    body = alp_page([*vectors, alp_vector(random, width, 5, 2)], count, 4)

    def complete(fields):
        fields.update(version=1)
        fields["row_groups"][0].update(total_byte_size=0)
        fields["row_groups"][0]["columns"][0].update(file_offset=0)
        files.first_chunk(fields).update(encodings=[Encoding.ALP], path_in_schema=[b"c"])

    data = handmade([element("c", kind, 0)], [page(body, count, Encoding.ALP)], count)
    expected = files.arrow_read(files.with_footer(data, complete))
    assert files.read(data).equals(expected)
    assert files.read(data, rows=[9, 40, 77, 78]).equals(expected.take([*range(9, 40), 77]))


def depth_of(value):
    return 0 if value is None else 1 + (depth_of(value["c"]) if isinstance(value, dict) else 0)


def definition_levels(top, body, count, encoding):
    """Read back from `top` optional fields, one inside another."""
    nested = [element("c", num_children=1)] * (top - 1) + [element("c", Type.INT32)]
    data = handmade(nested, [page(body + bytes(4 * count), count, levels=encoding)], count)
    return list(map(depth_of, files.read(data).column(0).to_pylist()))


def test_the_specifications_deprecated_bit_packing():
    body = bytes([0b00000101, 0b00111001, 0b01110111])
    assert definition_levels(7, body, 8, Encoding.BIT_PACKED) == list(range(8))


@pytest.mark.parametrize("top", [1, 2, 3, 5, 9, 17, 40])
def test_levels_of_every_width(top):
    levels, data = random_runs(np.random.default_rng(top), top.bit_length(), top + 1)
    body = (len(data) - 1).to_bytes(4, "little") + data[1:]
    assert definition_levels(top, body, len(levels), Encoding.RLE) == levels


def shared_bytes(a, b):
    return max(n for n in range(min(len(a), len(b)) + 1) if a[:n] == b[:n])


@given(st.lists(st.text("ab\0", max_size=60).map(str.encode), min_size=1).map(sorted), st.data())
def test_prefixed_strings(values, draw):
    prefixes = list(map(shared_bytes, [b"", *values], values))
    suffixes = [value[prefix:] for value, prefix in zip(values, prefixes, strict=True)]
    data = deltas(prefixes, 32) + deltas(list(map(len, suffixes)), 32) + b"".join(suffixes)
    pages = [page(data, len(values), Encoding.DELTA_BYTE_ARRAY)]
    rows = sorted(draw.draw(st.sets(st.integers(0, len(values) - 1), min_size=1)))
    found = read(element("c", Type.BYTE_ARRAY, 0), pages, len(values), [(n, n + 1) for n in rows])
    assert found == [values[n] for n in rows]


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize("precision", [1, 2, 9, 18, 19, 20, 38, 39, 58, 76])
def test_big_endian_decimals_at_the_edges_of_their_precision(precision, is_fixed):
    def decoded(number, width):
        stored = number.to_bytes(width, signed=True)
        column = fixed(width) if is_fixed else element("c", Type.BYTE_ARRAY, 0)
        column |= {"converted_type": Converted.DECIMAL, "precision": precision}
        body = stored if is_fixed else width.to_bytes(4, "little") + stored
        return read(column, [page(body, 1)], 1)[0]

    bound = 10**precision
    least = bound.bit_length() // 8 + 1
    for width in {least, least + 1, max(least, 16), 40}:
        for number in 0, -1, bound - 1, 1 - bound:
            assert decoded(number, width) == number
        for number in bound, -bound, -(256**width) // 2:
            with pytest.raises(CorruptFileError, match="its type"):
                decoded(number, width)


@given(st.lists(st.none() | st.integers(0, 40), min_size=1, max_size=40))
def test_list_levels(lengths):
    pairs = [
        pair
        for n in lengths
        for pair in ([(0, 2)] + [(1, 2)] * (n - 1) if n else [(0, int(n is not None))])
    ]
    levels = b"".join(runs(*[(1, level) for level in kind]) for kind in zip(*pairs, strict=True))
    body = levels + bytes(4 * sum(filter(None, lengths)))
    elements = [element("c", num_children=1, converted_type=Converted.LIST)]
    elements.append(element("item", Type.INT32, 2))
    data = handmade(elements, [page(body, len(pairs))], len(lengths), len(pairs))
    assert pc.list_value_length(files.read(data)["c"]).to_pylist() == lengths


@given(st.lists(st.integers(1, 5), min_size=1, max_size=9))
def test_an_offset_index_must_cover_its_rows_within_its_chunk(counts):
    edges = np.cumsum([0, *counts]).tolist()
    locations = np.zeros(len(counts), LOCATION.dtype)
    locations["offset"], locations["length"] = 100 + 10 * np.arange(len(counts)), 10
    locations["first_row"] = edges[:-1]
    words = locations.view(np.int64)
    assert offset_index.is_sound(words, edges[-1], 90, 10 + 10 * len(counts))
    assert not offset_index.is_sound(words, edges[-1], 90, 9 + 10 * len(counts))
    assert not offset_index.is_sound(words, edges[-1], 101, 1000)
    assert not offset_index.is_sound(words, edges[-2], 0, 1000)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.data())
def test_any_bytes_widen_to_whole_regions(lengths, draw):
    edges = np.cumsum([0, *lengths]).tolist()
    content = draw.draw(st.binary(min_size=edges[-1], max_size=edges[-1]))
    crcs = [zlib.crc32(content[:edge]) for edge in edges]
    regions = Regions(vector(np.array([lengths, crcs[1:]], "<u4").T.tobytes()), crc32_address())
    assert regions.end == edges[-1]
    assert regions.each() == list(zip(edges, edges[1:], crcs, crcs[1:], strict=False))
    start = draw.draw(st.integers(0, edges[-1] - 1))
    stop = draw.draw(st.integers(start + 1, edges[-1]))
    first, last = max(e for e in edges if e <= start), min(e for e in edges if e >= stop)
    widened = regions.widen([(start, stop - start)])
    assert widened == [(first, last - first)]

    data, places = vector(content), [(first, last)]
    assert regions.first_failure(widened, data, places) is None
    data[draw.draw(st.integers(first, last - 1))] ^= 1
    assert regions.first_failure(widened, data, places) == widened[0]
