"""Damaged, lying and unusual files: the right rows or a clear error."""

import random
from contextlib import suppress
from itertools import islice

import cramjam
import lz4.block
import lz4.frame
import numpy as np
import pyarrow as pa
import pytest

from colstore import limits
from colstore.codecs import registry
from colstore.errors import ColstoreError, CorruptFileError, UnsupportedError
from colstore.formats import batching
from colstore.formats.parquet import structs, thrift
from colstore.formats.parquet.structs import Codec, Converted, Encoding, Type
from colstore.threads import Workers
from tests.formats.parquet import files
from tests.formats.parquet.files import element, handmade, page, runs, varint
from tests.formats.parquet.test_round_trip import varied
from tests.test_golden import GOLDEN

TABLE = pa.table({"n": [1, None, 1, 1], "s": [["a"], [], None, ["b", None]]})
INT32 = element("n", Type.INT32)


def ints(*values):
    return np.int32(values).tobytes()


def values(data, **options):
    return files.read(data, **options).column(0).to_pylist()


def small_file(codec):
    return files.write(TABLE, codec, bloom_filters=("n",), settings={"page.row.count.limit": 2})


@pytest.mark.parametrize(
    "codec",
    ["zstd"]
    + [
        pytest.param(name, marks=pytest.mark.slow)
        for name in ("none", "snappy", "gzip", "lz4", "brotli", "lzo")
    ],
)
def test_every_flipped_bit_and_truncation(codec):
    data = small_file(codec)
    for position in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[position >> 3] ^= 1 << (position & 7)
        with suppress(ColstoreError):
            assert files.read(flipped).equals(TABLE), position
    for length in range(1, len(data)):
        with pytest.raises(ColstoreError):
            files.read(data[:length])


def test_partial_reads_and_verify_catch_a_flip_in_every_byte():
    data = small_file("none")
    for position in range(files.opened(data).footer.file.data_end + 100):
        flipped = bytearray(data)
        flipped[position] ^= 1
        with suppress(ColstoreError):
            assert files.read(flipped, rows=[3, 4]).equals(TABLE[3:])
        with suppress(CorruptFileError):
            assert files.opened(flipped).verify(Workers(1)).damage


def test_verify_names_the_damage():
    data = bytearray(small_file("zstd"))
    assert files.opened(data).verify(Workers(1)).unchecked == []
    data[files.metadata(data).row_group(0).column(1).data_page_offset + 3] ^= 4
    [finding] = files.opened(data).verify(Workers(1)).damage
    assert finding.startswith("row group 0, column s.list.element")


def test_other_writers_page_crcs_are_checked():
    table = pa.table({"s": ["needle"]})
    options = {"compression": "none", "write_statistics": False}
    data = files.arrow_write(table, write_page_checksum=True, **options)
    with pytest.raises(CorruptFileError, match="row group 0: column 's': a page fails its CRC"):
        files.read(data.replace(b"needle", b"noodle"))
    report = files.opened(files.arrow_write(table, **options)).verify(Workers(1))
    assert "the bytes of 2 pages: they have no CRC" in report.unchecked


@pytest.mark.parametrize(
    ("claim", "finding"),
    [
        ({"null_count": 2}, "1 nulls where"),
        ({"min_value": bytes(8), "max_value": bytes(8)}, "too low a maximum"),
    ],
)
def test_verify_compares_statistics_with_the_data(claim, finding):
    data = files.with_footer(
        files.arrow_write(TABLE), lambda f: files.first_chunk(f).update(statistics=claim)
    )
    assert finding in files.opened(data).verify(Workers(1)).damage[0]


def exercise(data):
    reader = files.opened(data)
    paths = [(name,) for name in reader.schema.names]
    for action in (
        lambda: list(islice(files.read_pieces(reader), 3)),
        lambda: list(files.read_pieces(reader, rows=[3, 9, 20, 31], encoded=["few"])),
        lambda: [reader.index_zones(split, paths) for split in reader.splits()],
        reader.describe,
    ):
        with suppress(ColstoreError):
            action()


@pytest.mark.parametrize("rounds", [25, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_random_damage_to_files_with_no_checksums(version, rounds):
    table, chance = varied(100)[:40], random.Random(version)
    delta = {
        "wild": "DELTA_BINARY_PACKED",
        "sorted": "DELTA_BYTE_ARRAY",
        "text": "DELTA_LENGTH_BYTE_ARRAY",
    }
    data = files.arrow_write(
        table,
        compression="none",
        data_page_version=version,
        use_dictionary=["few", "runs", "price"],
        column_encoding=delta,
        write_page_index=True,
        max_rows_per_page=15,
    )
    for _ in range(rounds):
        damaged = bytearray(data)
        for _ in range(chance.choice([1, 3, 10])):
            damaged[chance.randrange(len(data))] = chance.choice(
                [0, 1, 127, 255, chance.randrange(256)]
            )
        with suppress(ColstoreError):
            exercise(bytes(damaged))


def test_a_tiny_file_of_a_trillion_rows_streams():
    pages = [page(runs((2 * 10**9, 0)), 2 * 10**9)] * 500
    reader = files.opened(handmade([INT32], pages, 10**12))
    for piece in islice(files.read_pieces(reader), 2):
        assert limits.BATCH_ROWS // 2 < piece["n"].null_count <= limits.BATCH_ROWS
    assert next(files.read_pieces(reader, pa.schema([]))).num_rows == piece.num_rows
    assert next(files.read_pieces(reader, rows=[10**12 - 2, 10**12]))["n"].null_count == 2


MANY = 2 * 10**9
LONG = (5000).to_bytes(4, "little") + b"x" * 5000


@pytest.mark.parametrize(
    ("column", "first", "repeated", "value"),
    [
        (element("n", Type.INT32, 2), [], page(2 * runs((MANY, 0)), MANY), []),
        (
            element("n", Type.FIXED_LEN_BYTE_ARRAY, type_length=5000),
            [],
            page(runs((MANY, 0)), MANY),
            None,
        ),
        (
            element("n", Type.BYTE_ARRAY, 0),
            [page(LONG, 1, dictionary=True)],
            page(b"\0" + varint(MANY << 1), MANY, Encoding.RLE_DICTIONARY),
            LONG[4:],
        ),
    ],
    ids=["lists", "wide", "long entries"],
)
def test_a_trillion_rows_of_any_shape_stream_in_bounded_pieces(column, first, repeated, value):
    reader = files.opened(handmade([column], first + [repeated] * 500, 10**12))
    piece = next(files.read_pieces(reader, is_streamed=True))
    assert piece["n"][-1].as_py() == value
    assert piece.nbytes < 300 << 20


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_batch_that_proves_too_large_is_halved(indexed, version, monkeypatch):
    monkeypatch.setattr(batching, "BUFFER_BYTES", 3000)
    table = varied(500).take([*range(500), *[0] * 99]).select(["lists", "few"])
    table = table.append_column("long", pa.array([[[n] * (n % 40), []] for n in range(599)]))
    data = files.arrow_write(
        table, max_rows_per_page=70, write_page_index=indexed, data_page_version=version
    )
    assert len(list(files.read_pieces(files.opened(data)))) > 8
    for start, stop in [(0, 599), (69, 71), (140, 210), (333, 598)]:
        assert files.read(data, rows=[start, stop]).equals(table[start:stop])


@pytest.mark.parametrize("indexed", [False, True])
def test_a_large_row_group_comes_in_pieces(indexed, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_BYTES", 50_000)
    table = varied()
    data = files.arrow_write(table, max_rows_per_page=170, write_page_index=indexed)
    found = list(files.read_pieces(files.opened(data), rows=[5, 3000]))
    assert len(found) > 5
    assert pa.concat_tables(found).equals(table[5:])


@pytest.mark.parametrize(
    ("pages", "message"),
    [
        ([page(runs((2, 1)) + ints(1, 2), 2)], "after 2 values of 3"),
        ([page(runs((3, 1)) + ints(1, 2), 3)], "PLAIN values are damaged"),
        ([page(runs((3, 2)), 3)], "definition levels"),
        ([page(runs((3, 1)), 3, size=2**31 - 1)], "claim to expand"),
        ([page(ints(5), 2**30, dictionary=True)], "cannot hold"),
        ([page(runs((3, 1)) + b"\x01\x06\x00", 3, Encoding.RLE_DICTIONARY)], "DICTIONARY values"),
    ],
)
def test_claims_are_checked(pages, message):
    with pytest.raises(CorruptFileError, match=message):
        files.read(handmade([INT32], pages, 3))


@pytest.mark.parametrize(
    ("annotated", "body"),
    [
        (element("s", Type.BYTE_ARRAY, 0, converted_type=Converted.UTF8), ints(1) + b"\xff"),
        (element("n", Type.INT32, 0, converted_type=Converted.INT_8), ints(300)),
        (element("t", Type.INT32, 0, converted_type=Converted.TIME_MILLIS), ints(-1)),
        (element("d", Type.INT32, 0, converted_type=Converted.DECIMAL, precision=2), ints(100)),
    ],
)
def test_values_outside_their_type(annotated, body):
    with pytest.raises(CorruptFileError, match=r"UTF-8|its type"):
        files.read(handmade([annotated], [page(body, 1)], 1))


def test_what_is_unsupported_is_named():
    with pytest.raises(UnsupportedError, match="encoding ALP"):
        files.read(handmade([element("x", Type.INT32, 0)], [page(b"x", 1, Encoding.ALP)], 1))
    data = files.arrow_write(TABLE)
    plain_footer = files.with_footer(data, lambda f: f.update(encryption_algorithm={}))
    for encrypted in (b"PARE" + data[4:-4] + b"PARE", plain_footer):
        with pytest.raises(UnsupportedError, match="encrypted"):
            files.opened(encrypted)


def test_a_file_that_names_colstore_needs_its_checksums():
    data = files.with_footer(
        files.arrow_write(TABLE), lambda f: f.update(created_by=b"colstore version 0.1.0")
    )
    with pytest.raises(CorruptFileError, match="checksum block"):
        files.opened(data)


@pytest.mark.filterwarnings("ignore")
def test_a_file_of_ours_that_fastparquet_appended_to(tmp_path):
    fastparquet = pytest.importorskip("fastparquet")
    path = tmp_path / "t.parquet"
    path.write_bytes(files.write(pa.table({"x": [1.5, 2.5]})))
    for value in 3.5, 4.5:
        fastparquet.write(str(path), pa.table({"x": [value]}).to_pandas(), append=True)
    assert values(path.read_bytes()) == [1.5, 2.5, 3.5, 4.5]
    assert files.opened(path.read_bytes()).verify(Workers(1)).damage == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("change", [{"new": "w" * 99}, {"k": "v" * 199}, {"k": None}], ids=str)
def test_a_file_of_ours_whose_footer_fastparquet_rewrote(tmp_path, change):
    fastparquet = pytest.importorskip("fastparquet")
    path = tmp_path / "t.parquet"
    table = pa.table({"x": [1.5, 2.5], "s": ["a", None], "n": pa.array([1, 200], pa.uint8())})
    path.write_bytes(files.write(table.replace_schema_metadata({"k": "v" * 30})))
    fastparquet.update_file_custom_metadata(str(path), change)
    data = path.read_bytes()
    assert files.read(data).to_pydict() == table.to_pydict()
    [(key, value)] = change.items()
    assert files.opened(data).footer.metadata.key_values.get(key.encode(), b"").decode() == (
        value or ""
    )
    report = files.opened(data).verify(Workers(1))
    assert not report.damage
    assert "another writer has replaced it" in report.unchecked[0]
    with pytest.raises(CorruptFileError, match="checksum"):
        files.read(data[:30] + bytes([data[30] ^ 1]) + data[31:])


def test_bit_packed_levels_and_indices_of_width_zero():
    pages = [
        page(ints(42), 1, dictionary=True),
        page(
            b"\xa0\x00" + varint(2 << 1), 3, Encoding.PLAIN_DICTIONARY, levels=Encoding.BIT_PACKED
        ),
    ]
    assert values(handmade([INT32], pages, 3)) == [42, None, 42]


def test_lz4_in_three_framings():
    body = ints(*range(50))
    halves = [lz4.block.compress(half, store_size=False) for half in (body[:100], body[100:])]
    hadoop = len(body).to_bytes(4) + b"".join(len(half).to_bytes(4) + half for half in halves)
    for stored in (hadoop, lz4.frame.compress(body), lz4.block.compress(body, store_size=False)):
        pages = [page(stored, 50, size=len(body))]
        data = handmade([element("n", Type.INT32, 0)], pages, 50, codec=Codec.LZ4)
        assert values(data) == list(range(50))


def test_a_row_may_span_pages():
    def part(repetition, *numbers):
        return page(runs(*repetition) + runs((len(numbers), 1)) + ints(*numbers), len(numbers))

    pages = [part([(2, 0)], 1, 2), part([(2, 1)], 3, 4), part([(1, 1), (1, 0)], 5, 6)]
    data = handmade([element("n", Type.INT32, 2)], pages, 3, 6)
    expected = [[1], [2, 3, 4, 5], [6]]
    assert values(data) == expected
    assert [values(data, rows=[n, n + 1])[0] for n in range(3)] == expected


def test_an_index_of_pages_that_split_rows_is_refused():
    pages = [page(runs((1, n), (1, 1 - n)) + runs((2, 1)) + ints(1, 2), 2) for n in (0, 1, 0)]
    size = len(pages[0])
    places = [
        {"offset": 4 + n * size, "compressed_page_size": size, "first_row_index": n}
        for n in range(3)
    ]
    index = thrift.encode(structs.OFFSET_INDEX, {"page_locations": places})

    def add_index(fields):
        [chunk] = fields["row_groups"][0]["columns"]
        chunk.update(offset_index_offset=4 + 3 * size, offset_index_length=len(index))

    data = files.with_footer(
        handmade([element("n", Type.INT32, 2)], [*pages, index], 3, 6), add_index
    )
    with pytest.raises(CorruptFileError, match="offset index"):
        values(data, rows=[1, 2])


def test_an_old_writers_prefixes_carry_across_pages():
    def single(number):
        return b"\x80\x01\x04\x01" + varint(2 * number)

    parts = [single(0) + single(3) + b"abc", single(2) + single(1) + b"x"]
    pages = [page(part, 1, Encoding.DELTA_BYTE_ARRAY) for part in parts]
    data = handmade(
        [element("s", Type.BYTE_ARRAY, 0)], pages, 2, created_by=b"parquet-mr version 1.7.0"
    )
    assert (values(data), values(data, rows=[1, 2])) == ([b"abc", b"abx"], [b"abx"])
    pages.insert(0, page(single(0) + single(3) + b"xyz", 1, Encoding.DELTA_BYTE_ARRAY))
    data = handmade(
        [element("s", Type.BYTE_ARRAY, 0)], pages, 3, created_by=b"parquet-mr version 1.7.0"
    )
    assert values(data, rows=[0, 1, 2, 3]) == [b"xyz", b"abx"]


@pytest.mark.parametrize(
    ("name", "inner", "expected"),
    [
        ("array", 0, [{"n": 7}]),
        ("l_tuple", 0, [{"n": 7}]),
        ("bag", 0, [7]),
        ("bag", 2, [{"n": [7]}]),
    ],
)
def test_old_list_layouts(name, inner, expected):
    elements = [
        element("l", None, 0, num_children=1, converted_type=Converted.LIST),
        element(name, None, 2, num_children=1),
        element("n", Type.INT32, inner),
    ]
    body = runs((1, 0)) + runs((1, 1 + bool(inner))) + ints(7)
    assert values(handmade(elements, [page(body, 1)], 1)) == [expected]


def test_a_note_that_does_not_fit_is_ignored():
    note = files.metadata(files.arrow_write(pa.table({"n": ["text"]}))).metadata[b"ARROW:schema"]
    for value in (note, b"junk", None):
        pairs = [{"key": b"ARROW:schema", "value": value}]
        data = handmade([INT32], [page(runs((1, 1)) + ints(7), 1)], 1, key_value_metadata=pairs)
        assert values(data) == [7]


def test_a_giant_page_is_decompressed_once(monkeypatch):
    calls = []

    class Counting:
        name = "snappy"
        compress = None

        def decompress_into(self, data, out):
            calls.append(len(out))
            return cramjam.snappy.decompress_raw_into(data, out)

    monkeypatch.setattr(batching, "BATCH_BYTES", 4000)
    monkeypatch.setitem(registry._registered, "snappy", Counting())
    table = varied().select(["wild", "text"])
    data = files.arrow_write(table, use_dictionary=False, data_page_version="1.0")
    found = list(files.read_pieces(files.opened(data)))
    assert len(found) > 5
    assert pa.concat_tables(found).equals(table)
    assert len(calls) == 2


def test_verify_compares_indexes_and_bloom_filters_with_the_data():
    def findings(part, change):
        """Of one of our files, with its checksums cut away and some of its bytes changed."""
        ours = files.write(
            pa.table({"n": range(5, 9)}), bloom_filters=("n",), settings={"page.row.count.limit": 2}
        )
        data = bytearray(files.with_footer(ours, lambda fields: fields.update(created_by=b"other")))
        data[data.index(b"CSCRC")] = 0
        chunk = files.opened(data).footer.chunks(0)[0]
        start, stop = chunk[f"{part}_offset"], chunk[f"{part}_offset"] + chunk[f"{part}_length"]
        data[start:stop] = change(data[start:stop])
        return " ".join(files.opened(data).verify(Workers(1)).damage)

    assert findings("bloom", bytes) == ""
    assert "bloom filter lacks" in findings("bloom", lambda old: old[:-32] + bytes(32))
    assert "page index statistics" in findings(
        "column_index", lambda old: old.replace(b"\5\0", b"\6\0")
    )
    assert "not valid Thrift" in findings("offset_index", lambda old: old[:-1] + b"\x08")
    assert "offset index" in findings(
        "offset_index", lambda old: old.replace(b"\x16\x08", b"\x16\x0a")
    )


def test_countless_empty_page_headers_take_no_memory(monkeypatch):
    table = pa.table({"n": range(50_000)})
    data = bytearray(files.arrow_write(table, compression="none", use_dictionary=False))
    data[4:300_004] = b"\x35\x00\x00" * 100_000
    monkeypatch.setattr(limits, "usable_memory", lambda: 4 << 20)
    with pytest.raises(CorruptFileError, match="after 0 values"):
        files.read(bytes(data))


@pytest.mark.parametrize("is_version_1", [False, True])
def test_a_damaged_footer_is_not_taken_for_another_writers(is_version_1):
    data = files.write(TABLE.replace_schema_metadata({"note": "PAR1"}))
    if is_version_1:  # It has no copy of its footer's length.
        data = (GOLDEN / "1/flat.parquet").read_bytes()
    with pytest.raises(CorruptFileError, match="the footer fails its checksum"):
        files.opened(data.replace(b"colstore version", b"colstore versiom"))


def test_bytes_that_no_checksum_covers_are_damage():
    data = small_file("none")
    end = files.opened(data).footer.file.data_end
    with pytest.raises(CorruptFileError, match="table of checksums"):
        files.read(data[:end] + b"more" + data[end:])


def test_a_second_row_group_is_no_sign_of_an_append():
    data = bytearray(files.write(TABLE, settings={"block.row.count.limit": 2}))
    data[data.rindex(b"CSCRC")] ^= 1
    with pytest.raises(CorruptFileError, match="checksum block"):
        files.opened(data)


def test_verify_checks_a_page_that_spans_two_of_its_reads():
    noise = pa.table({"x": np.random.default_rng(0).random(1_300_000)})
    file = files.opened(files.write(noise, "none")).footer.file
    assert file.data_end > 8 << 20
    assert not list(file.damaged_regions())


def test_a_flip_in_a_large_read():
    data = bytearray(files.write(pa.table({"x": np.random.default_rng(0).random(50_000)}), "none"))
    data[200_000] ^= 1
    with pytest.raises(CorruptFileError, match="fail their checksum"):
        files.read(data)


def test_part_of_a_region_is_checked_with_the_rest_of_it():
    data = bytearray(small_file("none"))
    assert files.opened(data).footer.file.fetch([(6, 2)])[0].tobytes() == data[6:8]
    data[5] ^= 1
    with pytest.raises(CorruptFileError, match="fail their checksum"):
        files.opened(data).footer.file.fetch([(6, 2)])


def test_a_damaged_checksum_is_not_blamed_on_the_rows():
    data = bytearray(small_file("none"))
    data[files.opened(data).footer.file.data_end + 12] ^= 1
    with pytest.raises(CorruptFileError, match="table of checksums"):
        files.read(data)


def test_the_footer_is_not_fetched_as_data():
    file = files.opened(files.arrow_write(TABLE)).footer.file
    with pytest.raises(CorruptFileError, match="the data ends at"):
        file.fetch([(file.data_end, 1)])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_page_crcs_of_either_sign_in_either_kind_of_data_page(version):
    options = {"compression": "none", "write_statistics": False, "use_dictionary": False}
    for n in range(8):
        table = pa.table({"s": [f"needle {n}"]})
        data = files.arrow_write(
            table, write_page_checksum=True, data_page_version=version, **options
        )
        with pytest.raises(CorruptFileError, match="a page fails its CRC"):
            files.read(data.replace(b"needle", b"noodle"))
