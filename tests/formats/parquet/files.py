"""Writing and reading Parquet through the format's protocols, and making odd files by hand."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from colstore.codecs import parse_compression
from colstore.formats.parquet import FORMAT, structs, thrift
from colstore.formats.protocols import Part, ReadOptions, ReadRequest, WriteOptions
from colstore.io import Source
from colstore.kernels.parquet.thrift_objects import put_varint
from colstore.threads import Workers
from colstore.types.timestamps import has_nanoseconds, nanosecond_columns


def write(table, compression="zstd", *, batch=None, threads=1, settings=None, **options):
    """The file's bytes. With `batch`, the writer sees so many rows at a time."""
    properties = {f"parquet.{key}": str(value) for key, value in (settings or {}).items()}
    options = WriteOptions(
        parse_compression(compression),
        properties=properties,
        has_nanoseconds={
            name: has_nanoseconds(table[name]) for name in nanosecond_columns(table.schema)
        },
        **options,
    )
    sink = io.BytesIO()
    writer = FORMAT.create(sink, table.schema, options, Workers(threads))
    step = batch or table.num_rows or 1
    for start in range(0, table.num_rows, step):
        writer.write(table.slice(start, step))
    writer.close()
    return sink.getvalue()


def arrow_write(table, **options):
    sink = io.BytesIO()
    pq.write_table(table, sink, **options)
    return sink.getvalue()


def arrow_read(data, **options):
    return pq.ParquetFile(io.BytesIO(data), page_checksum_verification=True).read(**options)


def metadata(data):
    return pq.read_metadata(io.BytesIO(data))


def opened(data, **options):
    return FORMAT.open(Source(io.BytesIO(data)), ReadOptions(**options))


def read_pieces(reader, fields=None, rows=None, encoded=(), threads=1, is_streamed=False):
    """`rows` are ranges within each row group."""
    rows = None if rows is None else np.array(rows, np.int64).reshape(-1, 2)
    fields = reader.schema if fields is None else fields
    request = ReadRequest(fields, frozenset(encoded), is_streamed)
    for split in reader.splits():
        for piece in reader.read_parts([Part(reader, split, rows)], request, Workers(threads)):
            piece.validate(full=True)
            yield piece


def read(data, fields=None, rows=None, threads=1, **options):
    reader = opened(data, **options)
    pieces = list(read_pieces(reader, fields, rows, threads=threads))
    empty = pa.Table.from_batches([], reader.schema if fields is None else fields)
    return pa.concat_tables(pieces) if pieces else empty


def vector(data):
    """Padded bytes, as kernels take them."""
    return np.frombuffer(bytearray(data) + bytes(64), np.uint8)[: len(data)]


def with_footer(data, change):
    """Another writer's file, after `change` has altered its decoded footer."""
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    fields, _ = thrift.decode(structs.FILE_META_DATA, np.frombuffer(data, np.uint8), start)
    change(fields)
    return finished(data[:start], fields)


def finished(body, fields):
    footer = thrift.encode(structs.FILE_META_DATA, fields)
    return body + footer + len(footer).to_bytes(4, "little") + b"PAR1"


def first_chunk(fields):
    return fields["row_groups"][0]["columns"][0]["meta_data"]


def varint(value):
    out = bytearray()
    put_varint(out, value)
    return bytes(out)


def runs(*pairs):
    """V1 levels from (count, level) pairs."""
    data = b"".join(varint(count << 1) + bytes([level]) for count, level in pairs)
    return len(data).to_bytes(4, "little") + data


def page(body, count, encoding=0, *, levels=3, size=None, dictionary=False):
    details = {"num_values": count, "encoding": encoding}
    header = {
        "type": 2 * dictionary,
        "uncompressed_page_size": len(body) if size is None else size,
        "compressed_page_size": len(body),
    }
    if dictionary:
        header["dictionary_page_header"] = details
    else:
        details |= {"definition_level_encoding": levels, "repetition_level_encoding": levels}
        header["data_page_header"] = details
    return thrift.encode(structs.PAGE_HEADER, header) + body


def element(name, kind=None, repetition=1, **more):
    return {"type": kind, "repetition_type": repetition, "name": name.encode(), **more}


def handmade(elements, pages, rows, values=None, codec=0, **footer):
    """A file of one column, whose only leaf is the last of `elements`."""
    body = b"".join(pages)
    chunk = {
        "type": elements[-1]["type"],
        "codec": codec,
        "num_values": values or rows,
        "total_uncompressed_size": len(body),
        "total_compressed_size": len(body),
        "data_page_offset": 4,
    }
    fields = {
        "schema": [{"name": b"root", "num_children": 1}, *elements],
        "num_rows": rows,
        "row_groups": [{"columns": [{"meta_data": chunk}], "num_rows": rows}],
        "created_by": b"handmade version 1.0.0",
    }
    return finished(b"PAR1" + body, fields | footer)
