"""Parsers that are called directly, since a whole file around them would cost more than they do."""

import json
import math
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.codecs import Compression
from colstore.codecs.hadoop import compress_block, decompress_stream
from colstore.codecs.registry import native_codec
from colstore.formats.csv.records import Column, Syntax
from colstore.formats.parquet import structs, thrift
from colstore.formats.text import primitives
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.fields import Fields
from colstore.formats.text.plain import null_words, parse_plain
from colstore.kernels.common import variant_json
from colstore.kernels.parquet.row_groups import RowGroups
from colstore.kernels.text import csv_records, json_columns, json_tape
from colstore.kernels.text.verdicts import Verdict
from colstore.render.variants import _spell
from colstore.sql.parse.script import split_statements
from colstore.sql.parse.statements import read_command
from colstore.types.hive import column_list, parse_schema
from tests.fuzz import seeds
from tests.fuzz.reading import padded


def footers():
    for data, _ in list(seeds.parquet_files())[::4]:
        yield data[-8 - int.from_bytes(data[-8:-4], "little") : -8], None


def decode_footer(data, _, mode):
    fetched = padded(data)
    if mode & 1:
        thrift.decode(structs.FILE_META_DATA, fetched)
        return
    groups = RowGroups()
    groups.parse(fetched, structs.CHUNK_PAGES.plan, 1 << 26)
    structs.CHUNK.read_each(fetched, groups.chunk_starts(1).ravel())


def spell_variant(data, _, mode):
    cut = 1 + sum(data[:1])
    parts = [
        (np.frombuffer(part, np.uint8).copy(), np.array([0, len(part)], np.int32))
        for part in (data[1:cut], data[cut:])
    ]
    offsets = np.empty(2, np.int64)
    json.loads(
        variant_json.to_json(*parts[0], *parts[1], np.ones(1, np.uint8), _spell, offsets).decode()
    )


def streams():
    texts = b"to be or not to be " * 9, bytes(range(70)) + bytes(300) + bytes(range(70))
    for name in "snappy", "lzo", "lz4", "gzip", "zstd":
        for text in texts:
            yield bytes(compress_block(text, Compression(name))) * 2, Compression(name)


def decompress_blocks(data, compression, mode):
    for _ in decompress_stream([data[:mode], data[mode:]], compression):
        pass


def blocks():
    far = bytes(range(40))
    for name in "snappy", "lzo":
        for text in b"to be or not to be " * 9, far * 2 + b"ab" * 40, far + bytes(20_000) + far:
            yield bytes(Compression(name).compress(text)), (Compression(name), len(text))


def decompress_block(data, context, mode):
    """The codecs that are our own kernels, into a buffer with no byte to spare."""
    compression, size = context
    out = np.empty(size + mode % 4 - 1, np.uint8)
    native_codec(compression.codec).decompress(np.frombuffer(data, np.uint8).copy(), out)


_VALUES = {
    pa.bool_(): [b"TRUE", b"f"],
    pa.int8(): [b"-128", b" +1.5"],
    pa.int64(): [b"9223372036854775807", b"1,000"],
    pa.float32(): [b"1.17549435e-38", b"-Infinity", b"16777217.000000001"],
    pa.float64(): [b"2.2250738585072011e-308", b"NaN", b"0x1.8p1", b"9007199254740993.0000000001"],
    pa.decimal128(9, 2): [b"-1234567.895", b"1e3"],
    pa.decimal128(38, 10): [b"1" * 28 + b".5", b"-.5E-9"],
    pa.date32(): [b"2024-02-29", b"1-1-1"],
    pa.timestamp("ns"): [b"2262-04-11 23:47:16.854775807", b"1969-12-31T23:59"],
    pa.timestamp("us", "UTC"): [b"2024-01-31T10:00:00.5+01:00", b"0001-01-01 00:00:00Z"],
    pa.string(): [b"a\\nb\\\\\\N", "é€😀".encode()],
    pa.binary(): [b"aGk=", b"a-_b"],
}
_DIALECT = Dialect.of({"escape.delim": "\\", "hive.lazysimple.extended_boolean_literal": "true"})
_NULLS = null_words(["NA", "null"])
_NUMBER = re.compile(rb"-?[0-9]+(\.[0-9]+)?(e-?[0-9]{1,3})?")


def values():
    return [(text, kind) for kind, texts in _VALUES.items() for text in texts] + [
        (b"9007199254740993." + b"0" * 800 + b"1", pa.float64()),
        (b"1.7976931348623159e308", pa.float64()),
    ]


def parse_value(data, kind, mode):
    """One field, as Hive text or as CSV. A plain number must be the one that Python reads."""
    fields = Fields(padded(data), np.zeros(1, np.int32), np.full(1, len(data) + 1, np.int32))
    if mode & 1:
        [parsed] = primitives.parse([(fields, kind)], _DIALECT)
        if parsed.verdicts[0] != Verdict.EXACT:
            return
        array = pa.Array.from_buffers(kind, 1, [None, *map(pa.py_buffer, parsed.parts)])
    elif parsed := parse_plain(fields, kind, ord('"'), _NULLS, ",."[mode & 6 > 0], mode & 8 > 0):
        array = parsed.array
    else:
        return
    if kind != pa.string():
        array.validate(full=True)
    if mode & 14 == 2 and _NUMBER.fullmatch(data):
        if kind == pa.float64():
            assert array[0].as_py() == float(data) or math.isinf(float(data))
        elif pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            assert array[0].as_py() == Decimal(data.decode())


def csv_blocks():
    yield b'a,"b ""c""\n",\r\n\n "d" ,e\\,f,"\\""\r1,2,3', None
    yield b"one,two,three\n" * 6 + b'"' + b"long " * 15 + b'",,\n', None


def split_csv(data, _, mode):
    syntax = Syntax(
        ord(","), -1 if mode & 7 == 7 else ord('"'), ord("\\") if mode & 8 else -1, mode & 16 > 0
    )
    text = padded(data + b"\n")
    assert 0 <= csv_records.last_record_end(text, *syntax) <= len(text)
    bounds, lines = buffers.empty(4 * 5, np.int32).reshape(4, 5), buffers.empty(5, np.int32)
    read, _, rows, *_ = csv_records.split_records(
        text, *syntax, mode & 32, mode & 64, bounds, lines
    )
    assert 0 <= read <= len(text)
    column = mode % 3
    fields = Fields(text, bounds[column, :rows], bounds[column + 1, :rows])
    Column(fields, syntax, mode & 128 > 0).strings().view(pa.binary()).validate(full=True)


def json_blocks():
    return [(data, None) for data, _ in seeds.json_files()]


def scan_json(data, _, mode):
    text, most = padded(data + b"\n"), len(data) // 2 + 64
    json_tape.last_object_end(text)
    tape, rows, keys = (buffers.empty(count, np.int32) for count in (4 * most, most, 16))
    framing = mode % 3 == 0, mode % 3 == 1, mode % 6 == 3
    count, _, _, fault, _ = json_tape.scan(text, *framing, tape, rows, np.zeros(16, np.int32), keys)
    if not fault and count:
        offsets = buffers.empty(count + 1, np.int32)
        json_columns.count_items(tape, rows[:count], offsets)
        items, keys, starts, stops = buffers.empty(4 * int(offsets[-1]), np.int32).reshape(4, -1)
        json_columns.list_items(tape, rows[:count], items, keys)
        json_columns.gather(tape, items, starts, stops, buffers.empty(len(items)))
        out, offsets = buffers.empty(len(data)), buffers.empty(len(items) + 1, np.int32)
        json_columns.copy_strings(text, starts, stops, True, out, offsets)


def statements():
    for script in sorted(Path("tests/sql/scripts").glob("*.sql")):
        for statement in split_statements(script.read_text()):
            if len(statement.text) < 200:
                yield statement.text.encode(), None


def parse_sql(data, *_):
    for statement in split_statements(data.decode(errors="replace")):
        read_command(statement)


def type_strings():
    yield b"id int, `a``b` array<char(3)>, t timestamp with local time zone, d decimal(9,2)", None
    yield b"struct<m:map<string,struct<x:varchar(9)>>,u:uniontype<int,double>>", None


def parse_types(data, *_):
    schema = parse_schema(data.decode(errors="replace"))
    assert parse_schema(column_list(schema)) == schema
