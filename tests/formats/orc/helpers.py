"""Writes and reads ORC in memory, through the format's own interface."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.orc

from colstore.codecs import parse_compression
from colstore.formats.orc import FORMAT, proto
from colstore.formats.orc.footer import Tail
from colstore.formats.protocols import Part, ReadOptions, ReadRequest, WriteOptions
from colstore.io import Source
from colstore.kernels.orc.integer_encoder import encode_alone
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
    batches, start = [], 0
    for split in reader.splits():
        ranges = None
        if rows is not None:
            steps = np.diff(rows[start : start + split.rows].astype(int), prepend=0, append=0)
            ranges = np.flatnonzero(steps).reshape(-1, 2)
        request = ReadRequest(fields, frozenset(encoded))
        batches += reader.read_parts([Part(reader, split, ranges)], request, Workers(threads))
        start += split.rows
    return pa.concat_tables(batches) if batches else pa.Table.from_batches([], fields)


def read(data, **options):
    return read_from(open_orc(data, **options))


def stored_as_is(message, tail):
    """Framed as the file frames its streams."""
    if tail.compression.name == "none":
        return message
    chunks = []
    for start in range(0, len(message), tail.block_size):
        raw = message[start : start + tail.block_size]
        body = min(raw, bytes(tail.compression.compress(raw)), key=len)
        chunks += [(len(body) << 1 | (body is raw)).to_bytes(3, "little"), body]
    return b"".join(chunks)


def edited(data, edit):
    """The file after `edit(footer, postscript)`, as if Java's latest version had written it."""
    tail = Tail(Source(io.BytesIO(data)))
    footer, postscript = tail.footer, tail.postscript
    if tail.is_sealed:
        footer.writer, footer.software_version, postscript.writer_version = 0, b"2.3.0", 9
        postscript.ClearField("checksum")
    edit(footer, postscript)
    stored = stored_as_is(footer.SerializeToString(), tail)
    postscript.footer_length = len(stored)
    ending = postscript.SerializeToString()
    return data[: tail.footer_offset] + stored + ending + bytes([len(ending)])


STYLES = [
    {"is_aligned": True, "is_patched": False, "least_repeat": 64},
    {"is_aligned": True, "is_patched": True, "least_repeat": 64},
    SHORTEST := {"is_aligned": False, "is_patched": True, "least_repeat": 3},
]


def encode(values, signed, style):
    """Integer RLE v2, in a style of the test's choosing."""
    return encode_alone(np.array(values, np.int64), {**style, "is_signed": signed})


def file_of(types, streams, rows, version=2):
    """An uncompressed file whose one column is `types[0]`, with these bytes as its streams."""
    types = [{"kind": proto.Kind.STRUCT, "subtypes": [1], "field_names": [b"a"]}, *types]
    listed = [{"column": 1, "kind": kind, "length": len(data)} for kind, data in streams.items()]
    encodings = [{"kind": 0}, *[{"kind": 2 * (version - 1)}] * (len(types) - 1)]
    data = b"".join(streams.values())
    footer = proto.new("StripeFooter", streams=listed, columns=encodings).SerializeToString()
    stripe = {"offset": 3, "data_length": len(data), "footer_length": len(footer)}
    stripes = [{**stripe, "number_of_rows": rows}]
    tail = proto.new("Footer", types=types, stripes=stripes, number_of_rows=rows, writer=1)
    tail = tail.SerializeToString()
    end = proto.new("PostScript", footer_length=len(tail), compression=0, magic=b"ORC")
    end = end.SerializeToString()
    return b"ORC" + data + footer + tail + end + bytes([len(end)])


def with_stripe_edited(data, edit):
    """An uncompressed file of one stripe after `edit(streams, stripe footer)`, with no checksums.

    `streams` has the bytes of each (column, kind).
    """
    tail = Tail(Source(io.BytesIO(data)))
    (info,) = tail.footer.stripes
    at, end = info.offset, info.offset + info.index_length + info.data_length
    footer, streams = proto.parse("StripeFooter", data[end : end + info.footer_length]), {}
    for stream in footer.streams:
        streams[stream.column, stream.kind] = data[at : (at := at + stream.length)]
    edit(streams, footer)
    footer.ClearField("streams")
    for (column, kind), stored in streams.items():
        footer.streams.add(column=column, kind=kind, length=len(stored))
    body, stored_footer = b"".join(streams.values()), footer.SerializeToString()
    index_length = sum(s.length for s in footer.streams if s.kind >= proto.StreamKind.ROW_INDEX)

    def move(file_footer, postscript):
        (stripe,) = file_footer.stripes
        stripe.index_length, stripe.data_length = index_length, len(body) - index_length
        stripe.footer_length, postscript.metadata_length = len(stored_footer), 0

    return b"ORC" + body + stored_footer + edited(data, move)[tail.footer_offset :]


def write_with_pyarrow(table, **options):
    sink = io.BytesIO()
    pyarrow.orc.write_table(table, sink, **options)
    return sink.getvalue()


def read_with_pyarrow(data):
    return pyarrow.orc.read_table(pa.BufferReader(data))
