"""One pass over a footer, which flattens every row group's column chunks into records.

What is left of the FileMetaData is the same in many files of a table. It is copied out as two
small Thrift structs, the schema and the other fields, by which Python finds what it made of them
before.
"""

import cython
import numpy as np
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, release
from cython.cimports.colstore.kernels.common.machine import Source, unzigzag
from cython.cimports.colstore.kernels.common.varints import Cursor, read_varint
from cython.cimports.colstore.kernels.parquet.reading import ChunkMetaData, chunk_start
from cython.cimports.colstore.kernels.parquet.row_groups import FileMetaData, RowGroup
from cython.cimports.colstore.kernels.parquet.thrift import (
    I16,
    I64,
    LIST,
    STOP,
    FieldPlan,
    count_structs,
    flatten_struct,
    next_field,
    skip_field,
)
from cython.cimports.libc.stdint import INT64_MIN, int32_t, int64_t, uint8_t, uint64_t

from colstore.errors import CorruptFileError, LimitError

At = cython.typedef(cython.pointer[Cursor])
File = cython.typedef(cython.pointer[FileMetaData])
Group = cython.typedef(cython.pointer[RowGroup])
Chunks = cython.typedef(cython.pointer[cython.const[ChunkMetaData]])

# The ids of FileMetaData's fields, and of RowGroup's.
SCHEMA = cython.declare(cython.const[int64_t], 2)
FILE_ROWS = cython.declare(cython.const[int64_t], 3)
ROW_GROUPS = cython.declare(cython.const[int64_t], 4)
LAST_SHORT_ID = cython.declare(cython.const[int64_t], 63)
COLUMNS = cython.declare(cython.const[int64_t], 1)
GROUP_ROWS = cython.declare(cython.const[int64_t], 3)
# Below this, parsing takes less time than handing over the GIL.
LARGE_FOOTER = cython.declare(cython.const[int64_t], 32 << 10)


@cython.cfunc
@cython.nogil
def _require(is_sound: cython.bint) -> cython.int:
    if not is_sound:
        raise CorruptFileError("a FileMetaData is not valid Thrift: a field is missing or damaged")
    return 0


@cython.cfunc
@cython.nogil
def _read_integer(cursor: At, out: cython.pointer[int64_t]) -> cython.int:
    number: uint64_t = 0
    _require(read_varint(cursor, cython.address(number)))
    out[0] = unzigzag(number)
    return 0


@cython.cfunc
@cython.nogil
def _read_chunks(file: File, cursor: At, base: Source, plan: FieldPlan, group: Group) -> cython.int:
    size: int64_t = cython.sizeof(ChunkMetaData)
    group.first_chunk, group.columns = file.chunks.size // size, count_structs(cursor)
    _require(group.columns >= 0)
    if group.first_chunk + group.columns > file.most_chunks:
        raise LimitError("it lists more column chunks than there is memory for")
    for _ in range(group.columns):
        record = cython.cast(cython.pointer[int64_t], extend(cython.address(file.chunks), size))
        _require(flatten_struct(cursor, base, plan, record, size >> 3))
    return 0


@cython.cfunc
@cython.nogil
def _read_group(file: File, cursor: At, base: Source, plan: FieldPlan) -> cython.int:
    group: RowGroup = RowGroup(cursor.at - base, INT64_MIN, 0, -1)
    field: int64_t = 0
    kind: cython.int = next_field(cursor, cython.address(field))
    while kind > STOP:
        if field == COLUMNS and kind == LIST:
            _read_chunks(file, cursor, base, plan, cython.address(group))
        elif field == GROUP_ROWS and I16 <= kind <= I64:
            _read_integer(cursor, cython.address(group.rows))
        else:
            _require(skip_field(cursor, kind, 0))
        kind = next_field(cursor, cython.address(field))
    _require(kind == STOP and group.rows != INT64_MIN and group.columns >= 0)
    return append(cython.address(file.groups), cython.address(group), cython.sizeof(RowGroup))


@cython.cfunc
@cython.nogil
def _copy_field(
    out: cython.pointer[Buffer], cursor: At, field: int64_t, kind: uint8_t
) -> cython.int:
    """Its header gives the id in full, since the field before it may have been left out."""
    value: Source = cursor.at
    _require(skip_field(cursor, kind, 0))
    if 0 < field <= LAST_SHORT_ID:
        header: cython.pointer[uint8_t] = extend(out, 2)
        header[0], header[1] = kind, field << 1
        append(out, value, cursor.at - value)
    return 0


@cython.cfunc
@cython.nogil
def _read_file(file: File, base: Source, size: int64_t, plan: FieldPlan) -> cython.int:
    whole: Cursor = Cursor(base, base + size)
    cursor: At = cython.address(whole)
    field: int64_t = 0
    groups: int64_t = -1
    file.rows = INT64_MIN
    kind: cython.int = next_field(cursor, cython.address(field))
    while kind > STOP:
        if field == ROW_GROUPS and kind == LIST:
            groups, file.groups.size, file.chunks.size = count_structs(cursor), 0, 0
            _require(groups >= 0)
            for _ in range(groups):
                _read_group(file, cursor, base, plan)
        elif field == FILE_ROWS and I16 <= kind <= I64:
            _read_integer(cursor, cython.address(file.rows))
        elif field == SCHEMA:
            _copy_field(cython.address(file.schema), cursor, field, kind)
        else:
            _copy_field(cython.address(file.others), cursor, field, kind)
        kind = next_field(cursor, cython.address(field))
    return _require(kind == STOP and groups >= 0 and file.rows != INT64_MIN)


@cython.cfunc
def _take_struct(fields: cython.pointer[Buffer]) -> bytes:
    extend(fields, 1)[0] = STOP
    struct: bytes = cython.cast(cython.p_char, fields.data)[: fields.size]
    release(fields)
    return struct


@cython.final
@cython.cclass
class RowGroups:
    """A file's row groups, and how to get at their bytes. Call `parse`, and then `attach`."""

    def __dealloc__(self):
        release(cython.address(self.file.groups))
        release(cython.address(self.file.chunks))
        release(cython.address(self.file.schema))
        release(cython.address(self.file.others))

    def parse(
        self, footer: cython.const[uint8_t][::1], plan: cython.const[int32_t][::1], memory: int64_t
    ) -> tuple:
        """Returns the two structs, the rows that the file claims, and those of each row group."""
        file: File = cython.address(self.file)
        base: Source = cython.address(footer[0])
        file.most_chunks = memory // (4 * cython.sizeof(ChunkMetaData))
        if footer.shape[0] < LARGE_FOOTER:
            _read_file(file, base, footer.shape[0], cython.address(plan[0]))
        else:
            with cython.nogil:
                _read_file(file, base, footer.shape[0], cython.address(plan[0]))
        i: int64_t
        rows: list = [self.group(i).rows for i in range(len(self))]
        schema: bytes = _take_struct(cython.address(file.schema))
        return schema, _take_struct(cython.address(file.others)), file.rows, rows

    def attach(
        self,
        leaves: int64_t,
        fetch,
        data_end: int64_t,
        is_remote: cython.bint,
        checks_crcs: cython.bint,
        carries_prefixes: cython.bint,
        miscounts_chunks: cython.bint,
    ) -> None:
        """`fetch` takes (offset, length) pairs, and gives a buffer and each one's (start, stop).

        It may give more bytes than it is asked for.
        """
        i: int64_t
        for i in range(len(self)):
            if self.group(i).columns != leaves:
                raise CorruptFileError(
                    f"row group {i} has {self.group(i).columns:,} columns, "
                    f"but the schema has {leaves:,}"
                )
        self.fetch, self.data_end, self.is_remote = fetch, data_end, is_remote
        self.checks_crcs, self.carries_prefixes = checks_crcs, carries_prefixes
        self.miscounts_chunks = miscounts_chunks

    def __len__(self) -> int:
        return self.file.groups.size // cython.sizeof(RowGroup)

    @cython.cfunc
    def group(self, number: int64_t) -> Group:
        if not 0 <= number < len(self):
            raise IndexError(number)
        return cython.cast(Group, self.file.groups.data) + number

    @cython.cfunc
    @cython.exceptval(check=False)
    def chunks_of(self, group: Group) -> Chunks:
        return cython.cast(Chunks, self.file.chunks.data) + group.first_chunk

    def start_of(self, number: int64_t) -> int:
        """Where a RowGroup struct lies in the footer."""
        return self.group(number).start

    def chunk_starts(self, leaves: int64_t):
        """Where each ColumnChunk struct lies in the footer, by row group and leaf."""
        found = np.zeros((len(self), leaves), np.int64)
        starts: int64_t[:, ::1] = found
        i: int64_t
        j: int64_t
        for i in range(len(self)):
            group: Group = self.group(i)
            for j in range(min(leaves, group.columns)):
                starts[i, j] = self.chunks_of(group)[j].start
        return found

    def extent_of(self, number: int64_t) -> tuple:
        """The offset of a row group's first chunk, and the bytes of all; each within the data."""
        group: Group = self.group(number)
        end: int64_t = max(self.data_end, 0)
        offset: int64_t = end
        length: int64_t = 0
        i: int64_t
        for i in range(group.columns):
            chunk: Chunks = self.chunks_of(group) + i
            offset = min(offset, max(chunk_start(chunk), 0))
            length += min(max(chunk.compressed_size, 0), end - length)
        return offset, length
