"""Small, valid inputs, from our writers and from others, that between them use every encoding."""

import decimal
import io
import random

import pyarrow as pa
import pyorc
from pyarrow import orc, parquet

import colstore as cs

ROWS = 120


def _columns():
    rng = random.Random(0)

    def column(make, kind, nulls=0.1):
        return pa.array([None if rng.random() < nulls else make(n) for n in range(ROWS)], kind)

    def word(n):
        return rng.choice(["a", "été", "", "longer value"])

    def money(digits):
        return lambda n: decimal.Decimal(f"{rng.randrange(-(10**digits), 10**digits)}e-2")

    def few(make):
        return lambda n: [make(n) for _ in range(rng.randrange(3))]

    return {
        "flag": column(lambda n: n % 3 == 0, pa.bool_()),
        "tiny": column(lambda n: n // 9, pa.int8()),
        "steps": column(lambda n: n * n, pa.int32(), 0),
        "outliers": column(lambda n: 2**50 if n % 50 == 7 else rng.randrange(9), pa.int64()),
        "wide": column(lambda n: rng.getrandbits(63), pa.int64()),
        "single": column(lambda n: n / 4, pa.float32()),
        "double": column(lambda n: rng.random() * 10**n, pa.float64()),
        "word": column(word, pa.string()),
        "text": column(lambda n: f"row {n}", pa.string()),
        "blob": column(lambda n: rng.randbytes(n % 5), pa.binary()),
        "day": column(lambda n: n * 97, pa.date32()),
        "moment": column(lambda n: (n - 9) * 10**16 + n, pa.timestamp("ns")),
        "price": column(money(6), pa.decimal128(9, 2)),
        "fortune": column(money(30), pa.decimal128(38, 2)),
        "numbers": column(few(lambda n: n % 7 or None), pa.list_(pa.int32())),
        "tags": column(
            lambda n: [(word(n), [n / 2])], pa.map_(pa.string(), pa.list_(pa.float64()))
        ),
        "pair": column(
            lambda n: {"a": n, "b": few(word)(n)},
            pa.struct({"a": pa.int16(), "b": pa.list_(pa.string())}),
        ),
        "unsigned": column(lambda n: 2**64 - 1 - n, pa.uint64()),
        "category": column(word, pa.dictionary(pa.int8(), pa.string())),
        "fixed": column(lambda n: rng.randbytes(3), pa.binary(3)),
        "clock": column(lambda n: n * 1000, pa.time32("ms")),
    }


COLUMNS = _columns()
_ARROW_ONLY = ("unsigned", "category", "fixed", "clock")
FILTERS = {
    "steps": "steps in (4, 10000)",
    "outliers": "outliers > 9",
    "double": "double < 1e9",
    "word": "word = 'a'",
    "text": "text >= 'row 90'",
    "day": "day = date '1970-04-08'",
    "moment": "moment > timestamp '2000-01-01 00:00:00'",
    "price": "price < -9000",
    "pair": "pair.a = 100",
}


def _ours(folder, suffix, table, **options):
    cs.write_table(table, folder / f"seed{suffix}", **options)
    return (folder / f"seed{suffix}").read_bytes()


def _theirs(write, table, **options):
    out = io.BytesIO()
    write(table, out, **options)
    return out.getvalue()


def _blooms(name):
    return [name] if name in FILTERS and name != "pair" else None


def orc_files(folder):
    """(bytes, read options) pairs, like the functions below."""
    small = {"orc.row.index.stride": 40, "orc.compress.size": 128, "orc.bloom.filter.fpp": 0.5}
    for name, column in COLUMNS.items():
        table, options = pa.table({name: column}), {"filters": FILTERS.get(name)}
        for codec in ("none", random.Random(name).choice(["zstd", "zlib", "snappy", "lz4", "lzo"])):
            settings = {"compression": codec, "bloom_filters": _blooms(name), "properties": small}
            yield _ours(folder, ".orc", table, **settings), options
        for version in ("0.11", "0.12") if name not in _ARROW_ONLY else ():
            settings = {"row_index_stride": 40, "dictionary_key_size_threshold": 0.5}
            yield _theirs(orc.write_table, table, file_version=version, **settings), options
    out = io.BytesIO()
    with pyorc.Writer(out, "struct<u:uniontype<int,string>,c:char(4)>", compression=0) as writer:
        writer.writerows([(value, "ab") for value in [1, "x", None] * 9])
    yield out.getvalue(), {}


def parquet_files(folder):
    small = {"parquet.page.row.count.limit": 40, "parquet.bloom.filter.max.bytes": 64}
    theirs = {
        "compression": "none",
        "store_schema": False,
        "data_page_size": 64,
        "write_batch_size": 40,
    }
    integers, strings = (
        ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
        ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    )
    encodings = {
        "flag": ["RLE"], "steps": integers, "wide": integers, "double": integers[1:],
        "text": strings, "fortune": [integers[1], strings[1]],
    }  # fmt: skip
    for name, column in COLUMNS.items():
        table, options = pa.table({name: column}), {"filters": FILTERS.get(name)}
        for codec in ("none", random.Random(name).choice(["zstd", "gzip", "snappy", "lz4"])):
            settings = {"compression": codec, "bloom_filters": _blooms(name), "properties": small}
            yield _ours(folder, ".parquet", table, **settings), options
        variants = [
            {"write_page_index": True},
            {"data_page_version": "2.0", "use_dictionary": False},
        ]
        variants += [
            {"use_dictionary": False, "column_encoding": encoding, "write_page_index": True}
            for encoding in encodings.get(name, ())
        ]
        for variant in variants:
            yield _theirs(parquet.write_table, table, **theirs, **variant), options


def _text_tables():
    for name, column in COLUMNS.items():
        # A row of one empty field, or a list of one, would not read back.
        column = column.cast(pa.string()) if name == "category" else column
        if name != "pair":
            yield pa.table({"n": range(12), name: column[:12]})


def text_files(folder):
    escaped = {"field.delim": ",", "escape.delim": "\\", "serialization.escape.crlf": "true"}
    for table in _text_tables():
        for properties in ({}, escaped):
            data = _ours(folder, ".txt", table, properties=properties)
            for malformed in ("error", "null"):
                lenient = {**properties, "colstore.text.malformed": malformed}
                yield data, {"schema": table.schema, "properties": lenient}


def sequence_files(folder):
    for table in _text_tables():
        for codec, kind in (("none", "NONE"), ("snappy", "RECORD"), ("lz4", "BLOCK")):
            properties = {"mapreduce.output.fileoutputformat.compress.type": kind}
            yield _ours(folder, ".seq", table, compression=codec, properties=properties), {}


def csv_files(folder):
    yield b'Title\n\na;b;c\n"x\n""y";1.234,5;31.01.2024\r\n;;\nz;NA;1.2.2024 1:05 PM\n', {}
    yield b'a, b\n1e5, "x, y"\n-0.5, true\n', {"properties": {"colstore.text.malformed": "null"}}
    yield b'a\tb\n"x\\"y\\\\"\t2024-01-31T10:00:00.5+01:00\n""\t2024-01-31 10:00 UTC\n', {}
    yield b"a,b\n0.10000000000000001,-9223372036854775808\nNaN,<NA>\n", {}
    formats = {"timestamp.formats": "dd/MMM/yy h:mm a Z,millis"}
    yield b"t\n31/Dec/20 1:30 PM +01\n86400000\n", {"schema": "t timestamp", "properties": formats}
    for name in ("double", "fortune", "moment", "flag", "clock"):
        table = pa.table({"n": range(6), name: COLUMNS[name][:6]})
        yield _ours(folder, ".csv", table), {"schema": table.schema}


def _small_tables():
    for name in ("double", "blob", "moment", "fortune", "numbers", "tags", "pair"):
        yield pa.table({"n": range(6), name: COLUMNS[name][:6]})


def json_files(folder):
    rows = b'{"a":-1.5e3,"b":[{"c":"\\ud83d\\ude00\\n"},null]},\n{"a":2,"d":"2024-01-31","e":true}'
    yield b"[" + rows + b"]", {}
    yield rows.replace(b",\n", b"\n"), {"properties": {"colstore.text.malformed": "null"}}
    yield b'{\n"a":[[1,2]]\n}\n{"A":{"3":4}}', {"schema": "a map<int,int>"}
    for table in _small_tables():
        yield _ours(folder, ".jsonl", table), {}
        yield _ours(folder, ".jsonl", table), {"schema": table.schema}


def avro_files(folder):
    for table in _small_tables():
        yield _ours(folder, ".avro", table, compression="none"), {}


def arrow_files(folder):
    for table in _small_tables():
        yield _ours(folder, ".arrow", table, compression="none"), {}
