"""Writes and reads ORC in memory, through the format's own interface."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.orc

from colstore.codecs import parse_compression
from colstore.formats.orc import FORMAT
from colstore.formats.orc.chunks import frame
from colstore.formats.orc.footer import Tail
from colstore.formats.protocols import ReadOptions, ReadRequest, WriteOptions
from colstore.io import Source
from colstore.threads import Workers


def write(table, compression="zstd", properties=None, threads=1, **options):
    sink = io.BytesIO()
    properties = {name: str(value) for name, value in (properties or {}).items()}
    options.setdefault("compat", "latest")  # As standard, but for the last second of 1969.
    options = WriteOptions(parse_compression(compression), properties=properties, **options)
    writer = FORMAT.create(sink, table.schema, options, Workers(threads))
    writer.write(table)
    writer.close()
    return sink.getvalue()


def open_orc(data, **options):
    data = data if isinstance(data, bytes) else data.read_bytes()
    return FORMAT.open(Source(io.BytesIO(data)), ReadOptions(**options))


def read_from(reader, fields=None, rows=None, encoded=(), threads=1):
    """`rows` is a mask over the whole file."""
    fields = reader.schema if fields is None else fields
    pieces, start = [], 0
    for split in reader.splits():
        ranges = None
        if rows is not None:
            steps = np.diff(rows[start : start + split.rows].astype(int), prepend=0, append=0)
            ranges = np.flatnonzero(steps).reshape(-1, 2)
        request = ReadRequest(fields, ranges, frozenset(encoded))
        pieces += reader.read(split, request, Workers(threads))
        start += split.rows
    return pa.concat_tables(pieces) if pieces else pa.Table.from_batches([], fields)


def read(data, **options):
    return read_from(open_orc(data, **options))


def edited(data, edit):
    """The file after `edit(footer, postscript)`, as if Java's latest version had written it."""
    tail = Tail(Source(io.BytesIO(data)))
    footer, postscript = tail.footer, tail.postscript
    if tail.is_sealed:
        footer.writer, footer.software_version, postscript.writer_version = 0, b"2.3.0", 9
        postscript.ClearField("checksum")
    edit(footer, postscript)
    stored = b"".join(frame(footer.SerializeToString(), [], tail.framing, Workers(1)).parts)
    postscript.footer_length = len(stored)
    ending = postscript.SerializeToString()
    return data[: tail.footer_offset] + stored + ending + bytes([len(ending)])


def write_with_pyarrow(table, **options):
    sink = io.BytesIO()
    pyarrow.orc.write_table(table, sink, **options)
    return sink.getvalue()


def read_with_pyarrow(data):
    return pyarrow.orc.read_table(pa.BufferReader(data))
