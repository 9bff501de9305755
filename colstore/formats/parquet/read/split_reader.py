"""Reading one request's columns from one row group, a leaf to a thread."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import types

from colstore.errors import ColstoreError, CorruptFileError, SchemaError, add_place
from colstore.expr import ranges
from colstore.expr.zones import RowRanges
from colstore.formats.parquet import nesting, structs
from colstore.formats.parquet.read.chunk_reader import estimated_bytes
from colstore.formats.parquet.read.pieces import piece_rows
from colstore.formats.parquet.schema import Node
from colstore.formats.protocols import ReadRequest
from colstore.threads import SERIAL, Workers
from colstore.types import storage

if TYPE_CHECKING:
    from colstore.formats.parquet.read.reader import ParquetReader

# Where the average leaf costs less, threads mostly hand the GIL back and forth.
_PARALLEL_LEAF_COST = 1 << 19
# Above this, each thread fetches its own chunks of a local file.
_ONE_FETCH_BYTES = 1 << 20
# Above this, a row group is fetched piece by piece, if it has an offset index.
_HELD_BYTES = 32 << 20


class GroupReader:
    """Give `read` the rows in order, in pieces that span at most `piece_rows`."""

    def __init__(
        self,
        file: "ParquetReader",
        group: int,
        request: ReadRequest,
        rows: RowRanges,
        workers: Workers,
    ) -> None:
        self._source = file.footer.file
        self._request, self._workers = request, workers
        self._types: list[pa.DataType] = request.fields.types
        self._nodes = list(map(partial(_node_for, file), request.fields.names, self._types))
        self._flat = {
            n.leaves[0].number: at for at, n in enumerate(self._nodes) if n.shape == "leaf"
        }
        self._encoded = {
            number
            for number, at in self._flat.items()
            if self._nodes[at].name in request.encoded
            or isinstance(self._types[at], pa.DictionaryType)
        }
        leaves = {leaf.number: leaf for node in self._nodes for leaf in node.leaves}
        chunks = file.footer.chunks(group, list(leaves), structs.CHUNK_PAGES)
        self._total, self._last_row = file.footer.group_rows[group], rows.item(-1)
        sizes = list(map(estimated_bytes, leaves.values(), chunks))
        stored = [chunk["compressed_size"] for chunk in chunks]
        self._decoded_bytes = sum(sizes)
        self.piece_rows = piece_rows(self._total, self._decoded_bytes)
        is_large = self.piece_rows < self._total and sum(stored) > _HELD_BYTES
        indexed = is_large or ranges.count(rows) < self._total
        readers = file.chunk_readers(group, list(leaves.values()), chunks, indexed)
        costs = list(map(_cost, stored, sizes))
        order = sorted(range(len(costs)), key=costs.__getitem__, reverse=True)
        self._readers = [readers[at] for at in order]

    def read(self, rows: RowRanges) -> pa.Table:
        count = ranges.count(rows)
        wanted = [reader.byte_ranges(rows, self._last_row) for reader in self._readers]
        stored = sum([length for places in wanted for _, length in places])
        fetched = None
        if self._source.source.is_remote or stored < _ONE_FETCH_BYTES:
            fetched = self._source.fetch_joined(wanted)

        leaves: dict[int, nesting.Shredded] = {}
        columns: list[Any] = [None] * len(self._nodes)

        def read_leaf(at: int) -> None:
            reader, data = self._readers[at], None
            number = reader.leaf.number
            try:
                if wanted[at]:
                    data = fetched[at] if fetched else self._source.fetch_joined([wanted[at]])[0]
                leaves[number] = reader.read(rows, data, number in self._encoded)
            except ColstoreError as error:
                add_place(error, f"column {reader.leaf.name!r}")
                raise
            if number in self._flat:
                assemble(self._flat[number])

        def assemble(at: int) -> None:
            try:
                array = nesting.assemble(self._nodes[at], leaves)
                if len(array) != count:
                    raise CorruptFileError(f"it has {len(array):,} rows where {count:,} should be")
                columns[at] = _as_field(array, self._types[at])
            except ColstoreError as error:
                add_place(error, f"column {self._nodes[at].name!r}")
                raise

        work = _cost(stored, self._decoded_bytes * count // self._total)
        workers = self._workers if work > len(wanted) * _PARALLEL_LEAF_COST else SERIAL
        workers.map(read_leaf, range(len(wanted)))
        if len(self._flat) < len(columns):
            workers.map(assemble, [at for at, column in enumerate(columns) if column is None])
        schema = self._request.fields
        if self._request.encoded:
            fields = [f.with_type(c.type) for f, c in zip(schema, columns, strict=True)]
            schema = pa.schema(fields, schema.metadata)
        return pa.Table.from_arrays(columns, schema=schema)


def _cost(stored_bytes: int, decoded_bytes: int) -> int:
    """A measure of the time that reading takes in kernels."""
    return 8 * stored_bytes + decoded_bytes


def _node_for(file: "ParquetReader", name: str, kind: pa.DataType) -> Node:
    if (node := file.nodes.get(name)) is None:
        raise SchemaError(f"the file has no column {name!r}")
    return node if node.shape == "leaf" else node.narrowed(storage.plain_type(kind))


def _as_field(array: pa.Array, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """The decoded array in the type that the schema promised, but for any dictionary it has."""
    if not isinstance(array, pa.DictionaryArray):
        return storage.convert_column(array, kind)
    if not types.is_dictionary(kind):
        return array if array.type.value_type == kind else storage.convert_column(array, kind)
    is_signed = types.is_signed_integer(kind.index_type)
    if len(array.dictionary) > 1 << kind.index_type.bit_width - is_signed:
        return storage.convert_column(array.dictionary_decode(), kind)
    # Keep the entries and their order, which are a pandas column's categories.
    indices = storage.convert_column(array.indices, kind.index_type)
    entries = storage.convert_column(array.dictionary, kind.value_type)
    return pa.DictionaryArray.from_arrays(indices, entries, ordered=kind.ordered, safe=False)
