"""Reading one request's columns from one row group, a leaf to a thread."""

from itertools import islice
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import types

from colstore.buffers import Vector
from colstore.errors import CorruptFileError, SchemaError, located
from colstore.expr import ranges
from colstore.expr.zones import RowRanges
from colstore.formats.parquet import nesting
from colstore.formats.parquet.chunk_reader import estimated_bytes
from colstore.formats.parquet.pieces import piece_rows
from colstore.formats.parquet.schema import Node
from colstore.formats.protocols import ReadRequest
from colstore.threads import Workers
from colstore.types import storage

if TYPE_CHECKING:
    from colstore.formats.parquet.reader import ParquetReader

# Below this much work, a second thread costs more than it saves.
_PARALLEL_BYTES = 1 << 20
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
        self._fields = list(request.fields)
        self._nodes = [_node_for(file, field) for field in self._fields]
        self._encoded = {
            node.leaves[0].number
            for node, field in zip(self._nodes, self._fields, strict=True)
            if node.shape == "leaf"
            and (node.name in request.encoded or types.is_dictionary(field.type))
        }
        leaves = list({leaf.number: leaf for node in self._nodes for leaf in node.leaves}.values())
        chunks = file.footer.chunks(group, [leaf.number for leaf in leaves])
        self._total, self._last_row = file.footer.group_rows[group], int(rows[-1, 1])
        sizes = [estimated_bytes(leaf, chunk) for leaf, chunk in zip(leaves, chunks, strict=True)]
        self._decoded_bytes = sum(sizes)
        self.piece_rows = piece_rows(self._total, self._decoded_bytes)
        is_large = self.piece_rows < self._total and chunks["compressed_size"].sum() > _HELD_BYTES
        indexed = bool(is_large) or ranges.count(rows) < self._total
        readers = file.chunk_readers(group, leaves, chunks, indexed)
        costs = [size + 8 * reader.length for size, reader in zip(sizes, readers, strict=True)]
        self._readers = [readers[at] for at in sorted(range(len(costs)), key=lambda at: -costs[at])]

    def read(self, rows: RowRanges) -> pa.Table:
        count = ranges.count(rows)
        wanted = [reader.byte_ranges(rows, self._last_row) for reader in self._readers]
        every = [place for places in wanted for place in places]
        stored = sum(length for _, length in every)
        fetched: list[list[Vector] | None] = [None] * len(wanted)
        if self._source.source.is_remote or stored < _ONE_FETCH_BYTES:
            parts = iter(self._source.fetch(every))
            fetched = [list(islice(parts, len(places))) for places in wanted]

        def read_leaf(at: int) -> tuple[int, nesting.Shredded]:
            reader, parts = self._readers[at], fetched[at]
            with located(f"column {reader.leaf.name!r}"):
                parts = self._source.fetch(wanted[at]) if parts is None else parts
                number = reader.leaf.number
                return number, reader.read(rows, parts, number in self._encoded)

        work = 8 * stored + self._decoded_bytes * count // self._total
        workers = self._workers if work > _PARALLEL_BYTES else Workers(1)
        leaves = dict(workers.map(read_leaf, range(len(wanted))))

        def column(at: int) -> pa.Array | pa.ChunkedArray:
            with located(f"column {self._fields[at].name!r}"):
                array = nesting.assemble(self._nodes[at], leaves)
                if len(array) != count:
                    raise CorruptFileError(f"it has {len(array):,} rows where {count:,} should be")
                return _as_field(array, self._fields[at].type)

        is_flat = all(node.shape == "leaf" for node in self._nodes)
        columns = (Workers(1) if is_flat else workers).map(column, range(len(self._nodes)))
        schema = self._request.fields
        if self._request.encoded:
            fields = [f.with_type(c.type) for f, c in zip(self._fields, columns, strict=True)]
            schema = pa.schema(fields, schema.metadata)
        return pa.Table.from_arrays(columns, schema=schema)


def _node_for(file: "ParquetReader", field: pa.Field) -> Node:
    if (node := file.nodes.get(field.name)) is None:
        raise SchemaError(f"the file has no column {field.name!r}")
    return node if node.shape == "leaf" else node.narrowed(storage.plain_type(field.type))


def _as_field(array: pa.Array, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """The decoded array in the type that the schema promised, but for any dictionary it has."""
    if not types.is_dictionary(array.type):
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
