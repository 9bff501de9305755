"""Writes and reads Hive text and SequenceFiles in memory, through the format protocols."""

import io
from itertools import pairwise

import pyarrow as pa

from colstore.codecs import parse_compression
from colstore.codecs.hadoop import suffix_of
from colstore.formats.protocols import ReadOptions, ReadRequest, Split, WriteOptions
from colstore.formats.registry import get_format
from colstore.io import Source
from colstore.threads import Workers
from colstore.types.hive import parse_schema

LENIENT = {"colstore.text.malformed": "null"}
ESCAPED = {"escape.delim": "\\", "serialization.escape.crlf": "true"}


def write(table, properties=None, *, codec="none", form="textfile", threads=1):
    sink = io.BytesIO()
    options = WriteOptions(parse_compression(codec), properties=properties or {})
    writer = get_format(form).create(sink, table.schema, options, Workers(threads))
    writer.write(table)
    writer.close()
    return sink.getvalue()


def source_of(data, codec="none"):
    file = io.BytesIO(data)
    file.name = "rows" + suffix_of(codec)
    return Source(file)


def open_reader(data, schema=None, properties=None, *, codec="none", form="textfile", **options):
    source = data if isinstance(data, Source) else source_of(data, codec)
    schema = parse_schema(schema) if isinstance(schema, str) else schema
    return get_format(form).open(source, ReadOptions(schema, properties or {}, **options))


def read(data, *args, cuts=None, fields=None, threads=1, **options):
    """All the rows. `cuts` are the byte offsets at which to split the file."""
    reader = open_reader(data, *args, **options)
    splits = reader.splits()
    if cuts is not None:
        edges = sorted({0, *cuts, len(data)})
        splits = [Split(n, a, b - a) for n, (a, b) in enumerate(pairwise(edges))]
    request = ReadRequest(reader.schema if fields is None else fields)
    tables = [t for split in splits for t in reader.read(split, request, Workers(threads))]
    table = pa.concat_tables(tables) if tables else pa.Table.from_batches([], request.fields)
    table.validate(full=True)
    return table


def rows(table):
    return [tuple(row.values()) for row in table.to_pylist()]
