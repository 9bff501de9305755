"""Small, valid inputs, from our writers and from others, that between them use every encoding."""

import decimal
import io
import random
from datetime import datetime
from itertools import accumulate, cycle, islice
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyorc
from pyarrow import orc, parquet

import colstore as cs
from colstore.formats.orc.proto import Calendar, Kind, StreamKind
from colstore.formats.parquet.structs import Converted, Encoding, Type
from colstore.formats.sequencefile.header import read_header
from colstore.io import Source
from colstore.types.hive import parse_schema
from tests.formats.orc import helpers as orc_files_by_hand
from tests.formats.parquet import files
from tests.kernels.test_parquet import alp_page, alp_vector

ROWS = 48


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
        "instant": column(lambda n: (n - 40) * 10**15, pa.timestamp("us", "UTC")),
        "cost": column(money(15), pa.decimal128(18, 2)),
        "short": column(lambda n: 300 - n * 7, pa.int16(), 0),
        "label": column(lambda n: word(n) * (n // 20), pa.large_string(), 0),
        "sparse": column(lambda n: n, pa.int64(), 0.95),
        "truth": column(lambda n: n > 30, pa.bool_(), 0),
        "grid": column(few(few(lambda n: n % 3 or None)), pa.list_(pa.list_(pa.int64()))),
        "nothing": pa.nulls(ROWS),
    }


COLUMNS = _columns()
_ARROW_ONLY = ("unsigned", "category", "fixed", "clock", "nothing")
FILTERS = {
    "steps": "steps in (4, 1600)",
    "outliers": "outliers > 9",
    "double": "double < 1e9",
    "word": f"word in ('a', '{'long ' * 9}')",
    "text": "text >= 'row 40'",
    "day": "day = date '1970-04-08'",
    "moment": "moment > timestamp '2000-01-01 00:00:00'",
    "price": "price < -9000 or price = 1.5",
    "pair": "pair.a = 100",
}
_SEVERAL = pa.table({name: COLUMNS[name] for name in ("steps", "word", "pair")})
_SOME = {"columns": ["word", "pair.b"], "filters": FILTERS["steps"]}


def _ours(format_name, table, **options):
    out = io.BytesIO()
    cs.write_table(table, out, format=format_name, threads=1, **options)
    return out.getvalue()


def _theirs(write, table, **options):
    out = io.BytesIO()
    write(table, out, **options)
    return out.getvalue()


def _blooms(name):
    return [name] if name in FILTERS and name != "pair" else None


def orc_files():
    """(bytes, read options) pairs, like the functions below."""
    small = {"orc.row.index.stride": 16, "orc.compress.size": 64, "orc.bloom.filter.fpp": 0.5}
    codecs = cycle(["zstd", "zlib", "snappy", "lz4", "lzo"])
    for name, column in COLUMNS.items():
        table, options = pa.table({name: column}), {"filters": FILTERS.get(name)}
        for codec in "none", next(codecs):
            settings = {"compression": codec, "bloom_filters": _blooms(name), "properties": small}
            yield _ours("orc", table, **settings), options
        for version, threshold in (("0.11", 0.5), ("0.12", 1)) if name not in _ARROW_ONLY else ():
            settings = {"row_index_stride": 16, "dictionary_key_size_threshold": threshold}
            yield _theirs(orc.write_table, table, file_version=version, **settings), options
    for kind, values, zone in [
        ("uniontype<int,string>", [1, "x", None], "UTC"),
        ("char(4)", ["ab", None, "été"], "UTC"),
        ("timestamp", [datetime(1500, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 5)], "Asia/Tokyo"),
    ]:
        out, settings = io.BytesIO(), {"row_index_stride": 8, "timezone": ZoneInfo(zone)}
        with pyorc.Writer(out, f"struct<a:{kind}>", compression=0, **settings) as writer:
            writer.writerows([(value,) for value in values * 9])
        yield out.getvalue(), {}
    for column in _unusual_columns():
        yield _theirs(orc.write_table, pa.table({"a": column}), row_index_stride=300), {}
    old = pa.table({"a": pa.array([-200_000, 0], pa.date32())})
    for table in old, pa.table({"a": COLUMNS["instant"]}):
        yield orc_files_by_hand.edited(_theirs(orc.write_table, table), _as_old_java), {}
    plain = {"kind": Kind.DECIMAL, "precision": 9, "scale": 2}
    data = orc_files_by_hand.file_of([plain], {StreamKind.DATA: b"\xc0\x2f\2\2"}, ROWS)
    yield orc_files_by_hand.edited(data, lambda _, end: end.version.extend([1, 9999])), {}
    words = pa.table({"a": ["long " * 9, "b"] * 24})
    yield _theirs(orc.write_table, words, dictionary_key_size_threshold=1), {}
    data = _theirs(orc.write_table, pa.table({"a": COLUMNS["steps"]}), row_index_stride=16)
    null_rows = {(0, StreamKind.PRESENT): b"\3\xef"}
    yield orc_files_by_hand.with_stripe_edited(data, lambda found, _: found.update(null_rows)), {}
    several = {"orc.stripe.row.count": 20, "orc.row.index.stride": 10}
    yield _ours("orc", _SEVERAL, compression="none", properties=several), _SOME
    for name in "word", "text":
        views = pa.table({name: COLUMNS[name].cast(pa.string_view())})
        yield _ours("orc", views, compression="none", properties=small), {}
    # With a PRESENT stream for the keys, which one changed bit makes NULL.
    data = _theirs(orc.write_table, pa.table({"a": COLUMNS["tags"]}))
    present = {(2, StreamKind.PRESENT): b"\3\xff"}
    yield orc_files_by_hand.with_stripe_edited(data, lambda found, _: found.update(present)), {}


def _as_old_java(footer, _):
    footer.writer, footer.calendar = 0, Calendar.JULIAN_GREGORIAN


def _unusual_columns():
    """Long enough for the decoders' bulk paths, or deep enough for a path of their own."""
    rng = random.Random(0)
    yield pa.array([n // 70 if n % 97 else None for n in range(1300)], pa.int32())
    yield pa.array([rng.randrange(-128, 128) for _ in range(90)], pa.int64())
    yield pa.array([rng.randrange(-30_000, 30_000) for _ in range(70)], pa.int32())
    yield pa.array([decimal.Decimal(n % 50) for n in range(140)], pa.decimal128(5, 0))
    yield pa.array([[7] * 33_000, None, [], [1]], pa.list_(pa.int8()))
    deep = [1, None]
    for _ in range(32):
        deep = pa.MapArray.from_arrays([0, 2, 2], [1, 2], deep)
    yield deep


def parquet_files():
    small = {"parquet.page.row.count.limit": 20, "parquet.bloom.filter.max.bytes": 64}
    theirs = {"compression": "none", "store_schema": False, "max_rows_per_page": 20}
    integers = ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]
    strings = ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
    encodings = {
        "flag": ["RLE"], "steps": integers, "wide": integers, "double": integers[1:],
        "text": strings, "label": strings, "fortune": [integers[1], strings[1]],
        "fixed": [integers[1], strings[1]], "tiny": integers,
    }  # fmt: skip
    codecs = cycle(["zstd", "gzip", "snappy", "lz4"])
    for name, column in COLUMNS.items():
        table, options = pa.table({name: column}), {"filters": FILTERS.get(name)}
        settings = {"bloom_filters": _blooms(name), "properties": small}
        yield _ours("parquet", table, compression=next(codecs), **settings), options
        variants = [
            {"write_page_index": True},
            {"data_page_version": "2.0", "use_dictionary": False},
        ]
        variants += [
            {"use_dictionary": False, "column_encoding": encoding, "write_page_index": True}
            for encoding in encodings.get(name, ())
        ]
        variants += {
            "moment": [{"use_deprecated_int96_timestamps": True}],
            "price": [{"store_decimal_as_integer": True}],
            "cost": [{"store_decimal_as_integer": True, "use_dictionary": False}],
            "numbers": [{"data_page_version": "2.0", "compression": "snappy"}],
            "word": [{"row_group_size": 20}],
            "category": [{"row_group_size": 20, "store_schema": True}],
            "text": [{"dictionary_pagesize_limit": 50, "write_batch_size": 10}],
            "label": [{"store_schema": True}],
        }.get(name, [])
        for variant in variants:
            yield _theirs(parquet.write_table, table, **theirs | variant), options
    plain = {"compression": "none", "store_schema": False, "write_statistics": False}
    entries = [pa.array([*range(count)] * 2, pa.int16()) for count in (3, 9, 130)]
    wide = pa.array([decimal.Decimal(10**n) for n in range(0, 60, 9)], pa.decimal256(60, 0))
    for column in *list(_unusual_columns())[::4], *entries, wide:
        yield _theirs(parquet.write_table, pa.table({"a": column}), **plain), {}
    for kind in pa.string_view(), pa.large_string(), pa.dictionary(pa.int32(), pa.string()):
        table = pa.table({"a": pa.array(["a", None, "long " * 9, "été"] * 12).cast(kind)})
        for setting in {}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}:
            yield (
                _theirs(parquet.write_table, table, **plain | setting | {"store_schema": True}),
                {},
            )
    number = (12345).to_bytes(8, "little")
    for kind, more, value in [
        (Type.BYTE_ARRAY, {"converted_type": Converted.DECIMAL, "precision": 9}, b"\2\0\0\0\xff\1"),
        (Type.INT32, {"converted_type": Converted.UINT_16}, number[:4]),
        (Type.INT64, {"converted_type": Converted.TIME_MICROS}, number),
    ]:
        page = files.page(b"\xb7" + value * 6, 8, levels=Encoding.BIT_PACKED)
        yield files.handmade([files.element("a", kind, **more)], [page], 8), {}
    for coding in "PLAIN", "DELTA_BINARY_PACKED":
        table = pa.table({"a": pa.array([n * n % 1000 for n in range(150)], pa.uint32())})
        setting = {"use_dictionary": False, "column_encoding": coding, "version": "1.0"}
        yield _theirs(parquet.write_table, table, **plain | setting), {}
    several = {"row_group_size": 24, "max_rows_per_page": 10, "write_page_index": True}
    yield (
        _theirs(parquet.write_table, _SEVERAL, **plain | several | {"write_statistics": True}),
        _SOME,
    )
    # The widest indices, whose mask needs more than an int.
    entries = files.page(number, 2, dictionary=True)
    indices = files.page(b"\x20\x20\1\0\0\0", 16, Encoding.RLE_DICTIONARY)
    yield files.handmade([files.element("a", Type.INT32, 0)], [entries, indices], 16), {}


def alp_files():
    rng = np.random.default_rng(0)
    for kind, width in (Type.FLOAT, 4), (Type.DOUBLE, 8):
        for levels in b"", files.runs((3, 0), (21, 1)):
            body = alp_page([alp_vector(rng, width, size, 5) for size in (8, 8, 5)], 21, 3)
            rows, column = 24 if levels else 21, files.element("c", kind, int(bool(levels)))
            yield (
                files.handmade([column], [files.page(levels + body, rows, Encoding.ALP)], rows),
                {},
            )


_NAMES = b"\x11\3\0\1\2\3abc"
_PRIMITIVE_BYTES = [0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 5, 5, 8, 8, 8, 16]


def _container(header, ids, values):
    offsets = accumulate(map(len, values), initial=0)
    return bytes([header, len(values), *ids, *offsets]) + b"".join(values)


def variant_values():
    """The metadata's length, the metadata, and a value."""
    values = [
        bytes([n << 2]) + b"\1".ljust(17, b"\0")[:size] for n, size in enumerate(_PRIMITIVE_BYTES)
    ]
    values.append(b'\x1da"\n\xe2\x80\xae\\')
    values.append(_container(3, [], values[:6]))
    values.append(_container(2, [0, 2], values[-2:]))
    values.append(b"\x13\1\0\0\0\0\1\0")
    return [(bytes([len(_NAMES)]) + _NAMES + value, None) for value in values]


def shredded_files():
    def shredded(kind, **more):
        return pa.struct({**more, "value": pa.binary(), "typed_value": kind})

    rest, other = _container(2, [1], [b"\x0c\7"]), {"value": b"\5x"}
    objects = [
        {"value": rest, "typed_value": {"a": {"typed_value": 1}, "c": other}},
        {"typed_value": {"a": {}, "c": {"typed_value": [{"typed_value": "é" * 40}, other, {}]}}},
    ]
    strings = pa.list_(shredded(pa.string()))
    cases = [(pa.struct({"c": shredded(strings), "a": shredded(pa.int64())}), objects)]
    for name in "flag", "tiny", "double", "blob", "price", "fortune", "instant", "word":
        values = COLUMNS[name].drop_null()[:3]
        cases.append((values.type, [{"typed_value": value} for value in values.to_pylist()]))
    for kind, rows in cases:
        rows = [{"metadata": _NAMES, **row} for row in [*rows, other, {}]]
        column = pa.array([*rows, None], shredded(kind, metadata=pa.binary()))
        settings = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        data = files.arrow_write(pa.table({"v": column}), store_schema=False, **settings)
        variant = {"VARIANT": {"specification_version": 1}}
        yield files.with_footer(data, lambda f, v=variant: f["schema"][1].update(logicalType=v)), {}


def _text_tables():
    for name, column in COLUMNS.items():
        # A row of one empty field, or a list of one, would not read back.
        column = column.cast(pa.string()) if name == "category" else column
        if name not in ("pair", "grid", "nothing"):
            yield pa.table({"n": range(6), name: column[:6]})


_LENIENT = {"colstore.text.malformed": "null"}


def text_files():
    escaped = {"field.delim": ",", "escape.delim": "\\", "serialization.escape.crlf": "true"}
    for table in _text_tables():
        for properties in {}, escaped:
            data = _ours("textfile", table, properties=properties)
            for malformed in {}, _LENIENT:
                yield data, {"schema": table.schema, "properties": properties | malformed}
    nested = parse_schema("s struct<a:int,m:map<string,array<date>>>, u uniontype<int,string>")
    yield b"1\2k\0042020-01-01\5\\N\3l\0010\0027\r\n\\N\0011\2x\r", {"schema": nested}
    for properties in [
        {"skip.header.line.count": "1", "skip.footer.line.count": "1"},
        {"serialization.last.column.takes.rest": "true", "serialization.null.format": ""},
        {
            "serialization.encoding": "ISO-8859-1",
            "hive.lazysimple.extended_boolean_literal": "true",
        },
    ]:
        options = {"schema": parse_schema("a boolean, b varchar(3)"), "properties": properties}
        yield b"true\1x\nfalse\1\xc3\xa9\ntrue\1\n", options


def sequence_files():
    codecs = cycle(["snappy", "zlib", "lz4", "gzip", "zstd"])
    for table in *islice(_text_tables(), 0, None, 4), pa.table({"a": ["long " * 60]}):
        for codec, kind in ("none", "NONE"), (next(codecs), "RECORD"), (next(codecs), "BLOCK"):
            properties = {"mapreduce.output.fileoutputformat.compress.type": kind}
            data = _ours("sequencefile", table, compression=codec, properties=properties)
            # The writer draws its sync marker at random.
            sync = read_header(Source(io.BytesIO(data)))[0].sync[4:]
            yield data.replace(sync, b"a fixed sentinel"), {}


def csv_files():
    yield b'Title\n\na;b;c\n"x\n""y";1.234,5;31.01.2024\r\n;;\nz;NA;1.2.2024 1:05 PM\n', {}
    yield b'a, b\n1e5, "x, y"\n-0.5, true\n', {"properties": _LENIENT}
    yield b'a\tb\n"x\\"y\\\\"\t2024-01-31T10:00:00.5+01:00\n""\t2024-01-31 10:00 UTC\n', {}
    yield b"a,b\n0.10000000000000001,-9223372036854775808\nNaN,<NA>\n", {}
    formats = {"timestamp.formats": "dd/MMM/yy h:mm a Z,millis"}
    options = {"schema": parse_schema("t timestamp"), "properties": formats}
    yield b"t\n31/Dec/20 1:30 PM +01\n86400000\n", options
    for name in "double", "fortune", "moment", "flag", "clock", "word":
        table = pa.table({"n": range(4), name: COLUMNS[name][:4]})
        yield _ours("csv", table), {"schema": table.schema}


def _small_tables():
    for name in "double", "blob", "moment", "fortune", "numbers", "tags", "pair":
        yield pa.table({"n": range(4), name: COLUMNS[name][:4]})


def json_files():
    rows = b'{"a":-1.5e3,"b":[{"c":"\\ud83d\\ude00\\n"},null]},\n{"a":2,"d":"2024-01-31","e":true}'
    yield b"[" + rows + b"]", {}
    yield rows.replace(b",\n", b"\n"), {"properties": _LENIENT}
    yield b'{\n"a":{"1":2}\n}\n{"A":{"3":4}}', {"schema": parse_schema("a map<int,int>")}
    for table in _small_tables():
        yield _ours("json", table), {}
        yield _ours("json", table), {"schema": table.schema}
    yield b'{"a":false,"a":"\\u00e9 and a longer text"}\n', {"properties": _LENIENT}
    yield b'{"a":' + b"[" * 55 + b"]" * 55 + b"}", {}


def avro_files():
    for table in _small_tables():
        data = _ours("avro", table, compression="none")
        yield data.replace(data[-16:], b"a fixed sentinel"), {}


def arrow_files():
    for table in _small_tables():
        yield _ours("arrow", table, compression="none"), {}
