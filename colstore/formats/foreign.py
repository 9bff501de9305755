"""Helpers for a format that another library reads: a file object, projection and summaries."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyarrow import types

from colstore.arrow.sizes import plain_size
from colstore.arrow.vectors import from_buffers, offsets_of, validity
from colstore.errors import ColstoreError, CorruptFileError, UnsupportedError
from colstore.formats.description import ColumnSummary, Verification, shared_out
from colstore.formats.protocols import Reader, ReadRequest
from colstore.io import Source
from colstore.threads import SERIAL, Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import member_of, plain_type


class SourceFile(io.RawIOBase):
    """A Source with a position of its own. Closing it leaves the Source open."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._source.size)[whence]
        return self._position

    def read_buffer(self, size: int) -> pa.Buffer:
        """pyarrow calls this in place of `read`, which saves a copy."""
        start = min(self._position, self._source.size)
        self._position = min(start + size, self._source.size)
        return pa.py_buffer(self._source.read(start, self._position - start))

    def readinto(self, out: Any, /) -> int:
        data = memoryview(self.read_buffer(len(out))).cast("B")
        out[: len(data)] = data
        return len(data)


@contextmanager
def as_damage(format_name: str) -> Iterator[None]:
    """A library and the codecs under it raise nearly any kind of error for bad bytes."""
    try:
        yield
    except pa.ArrowNotImplementedError as error:
        raise UnsupportedError(str(error)) from None
    except Exception as error:
        if isinstance(error, ColstoreError) or (isinstance(error, OSError) and error.errno):
            raise
        cause = str(error)[:200] or type(error).__name__
        raise CorruptFileError(f"the {format_name} file is truncated or damaged: {cause}") from None


def project(table: pa.Table, fields: pa.Schema) -> pa.Table:
    """The columns, and the struct fields in them, that a request names."""
    columns = [
        column
        if column.type == field.type
        else pa.chunked_array([_pruned(chunk, field.type) for chunk in column.chunks], field.type)
        for field, column in zip(fields, table.select(fields.names).columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=fields)


def _pruned(array: pa.Array, kind: pa.DataType) -> pa.Array:
    plain = plain_type(kind)
    array = convert_column(array, plain_type(array.type))
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if array.type != plain:
        if types.is_struct(plain):
            members = [
                _pruned(member_of(array, array.type.get_field_index(f.name)), f.type) for f in plain
            ]
            array = from_buffers(plain, len(array), validity(array), children=members)
        else:
            items = [_pruned(array.values, plain.field(0).type)]
            array = from_buffers(
                plain, len(array), validity(array), offsets_of(array), children=items
            )
    return convert_column(array, kind)


def summarize(reader: Reader, stored_bytes: int) -> tuple[int, list[ColumnSummary]]:
    """The rows, and each column's size and NULLs. `stored_bytes` is shared out by raw size."""
    rows, sizes, nulls = 0, [0] * len(reader.schema), [0] * len(reader.schema)
    for split in reader.splits():
        for table in reader.read(split, ReadRequest(reader.schema), SERIAL):
            rows += len(table)
            for index, column in enumerate(table.columns):
                sizes[index] += plain_size(table.select([index]))
                nulls[index] += column.null_count
    return rows, shared_out(reader.schema, [], sizes, nulls, stored_bytes)


def verify_by_reading(reader: Reader, workers: Workers, checked: str) -> Verification:
    damage = []
    try:
        for split in reader.splits():
            for _ in reader.read(split, ReadRequest(reader.schema), workers):
                pass
    except ColstoreError as error:
        damage.append(str(error))
    return Verification(
        [checked],
        ["changed bytes that leave valid rows, as the format promises no checksum"],
        damage,
    )
