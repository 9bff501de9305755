"""A Parquet file as a Reader: row groups are its splits, and are read in pieces."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.buffers import Vector
from colstore.errors import CorruptFileError, SchemaError, UnsupportedError, located
from colstore.expr import ranges
from colstore.expr.zones import ColumnPath, RowRanges, Zones
from colstore.formats.description import Description, Verification
from colstore.formats.parquet import arrow_schema, nesting, pages, times
from colstore.formats.parquet.chunk_reader import ChunkReader, estimated_bytes
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.pieces import piece_rows, pieces, read_in_halves
from colstore.formats.parquet.schema import Leaf, Node
from colstore.formats.protocols import ReadOptions, ReadRequest, Split, rows_only
from colstore.io import Source
from colstore.threads import Workers
from colstore.types import storage

if TYPE_CHECKING:
    from colstore.formats.parquet.zones import FileZones

# Below this much work, a second thread costs more than it saves.
_PARALLEL_BYTES = 1 << 20
# Above this, each thread fetches its own chunks of a local file.
_ONE_FETCH_BYTES = 1 << 20


class ParquetReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        if options.timestamp_unit not in (None, "s", "ms", "us", "ns"):
            raise UnsupportedError(f"there is no timestamp unit {options.timestamp_unit!r}")

        def int96_unit(leaf: Leaf) -> str:
            is_far = leaf.path[0] in options.microsecond_columns
            return options.timestamp_unit or ("us" if is_far else "ns")

        self.options = options
        self.footer = footer = Footer(source)
        self.schema = arrow_schema.restore(
            footer.nodes, footer.key_values, footer.file.has_checksums, int96_unit
        )
        if options.plain_types:
            self.schema = pa.schema(map(storage.plain_field, self.schema), self.schema.metadata)
        self.num_rows = footer.num_rows
        self.nodes = {node.name: node for node in footer.nodes}
        if len(self.nodes) < len(footer.nodes) or any(node.children for node in footer.nodes):
            storage.check_schema(self.schema)
        floors = options.timestamp_unit is not None
        self.rules = times.time_rules(
            footer.key_values, footer.root_name, options.properties, floors
        )

    def splits(self) -> Sequence[Split]:
        return self._splits

    @cached_property
    def _splits(self) -> list[Split]:
        found = []
        for number, group in enumerate(self.footer.groups):
            rows = group["num_rows"]
            offset, length = group.get("file_offset", -1), group.get("total_compressed_size", -1)
            if min(offset, length) < 0:
                spans = [chunk_range(chunk) for chunk in self.footer.chunks(number)]
                offset = min((start for start, _ in spans), default=0)
                length = sum(size for _, size in spans)
            size = self.footer.file.data_end
            found.append(Split(number, min(max(offset, 0), size), min(max(length, 0), size), rows))
        return found

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        total = self.footer.group_rows[split.number]
        rows = ranges.everything(total)
        if request.rows is not None:
            rows = ranges.window(request.rows, 0, total)
        if not len(request.fields):
            for piece in pieces(ranges.everything(ranges.count(rows)), limits.PIECE_ROWS):
                yield rows_only(ranges.count(piece))
        elif len(rows):
            with located(f"row group {split.number}"):
                group = _GroupReader(self, split.number, request, rows, workers)
                for piece in pieces(rows, group.piece_rows):
                    yield from read_in_halves(group.read, piece)

    def chunk_readers(
        self, group: int, leaves: Sequence[Leaf], chunks: Vector, indexed: bool
    ) -> list[ChunkReader]:
        """With `indexed`, those that have an offset index will use it."""
        rows = self.footer.group_rows[group]
        readers = []
        for leaf, chunk in zip(leaves, chunks, strict=True):
            with located(f"column {leaf.name!r}"):
                readers.append(ChunkReader(self.footer, leaf, chunk, rows, self.rules))
        if indexed and not ChunkReader.carries_prefixes(self.footer):
            for reader, index in zip(readers, self.offset_indexes(group, chunks), strict=True):
                reader.index = index
        return readers

    def offset_indexes(self, group: int, chunks: Vector) -> list[pages.OffsetIndex | None]:
        places = chunks[["offset_index_offset", "offset_index_length"]].tolist()
        found: list[pages.OffsetIndex | None] = []
        with located("offset index"):
            fetched = iter(self.footer.file.fetch([place for place in places if min(place) > 0]))
            for place, chunk in zip(places, chunks, strict=True):
                found.append(None)
                if min(place) > 0:
                    index = pages.OffsetIndex(next(fetched), self.footer.group_rows[group])
                    start, length = chunk_range(chunk)
                    found[-1] = index if index.is_usable(start, start + length) else None
        return found

    @cached_property
    def _zones(self) -> "FileZones":
        from colstore.formats.parquet.zones import FileZones

        return FileZones(self)

    def file_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self._zones.of_file(columns)

    def split_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self._zones.of_groups(columns)

    def index_zones(
        self, split: Split, columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones]:
        with located(f"row group {split.number}"):
            return self._zones.of_pages(split.number, columns)

    def decoded_bytes(self, column: str) -> int:
        return sum(
            estimated_bytes(leaf, chunk)
            for leaf in self.nodes[column].leaves
            for chunk in self.footer.column_chunks(leaf.number)
        )

    def describe(self) -> Description:
        from colstore.formats.parquet.describe import describe

        return describe(self)

    def verify(self, workers: Workers) -> Verification:
        from colstore.formats.parquet.verify import verify

        return verify(self, workers)


class _GroupReader:
    """One request's columns of one row group."""

    def __init__(
        self,
        file: ParquetReader,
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
        readers = file.chunk_readers(group, leaves, chunks, ranges.count(rows) < self._total)
        sizes = [estimated_bytes(leaf, chunk) for leaf, chunk in zip(leaves, chunks, strict=True)]
        self._decoded_bytes = sum(sizes)
        self.piece_rows = piece_rows(self._total, self._decoded_bytes)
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


def _node_for(file: ParquetReader, field: pa.Field) -> Node:
    if (node := file.nodes.get(field.name)) is None:
        raise SchemaError(f"the file has no column {field.name!r}")
    return node if node.shape == "leaf" else node.narrowed(storage.plain_type(field.type))


def _as_field(array: pa.Array, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """The decoded array in the type that the schema promised, but for any dictionary it has."""
    if not types.is_dictionary(array.type):
        return storage.convert_column(array, kind)
    if not types.is_dictionary(kind):
        return array if array.type.value_type == kind else storage.convert_column(array, kind)
    # Keep the entries and their order, which are a pandas column's categories.
    indices = storage.convert_column(array.indices, kind.index_type)
    entries = storage.convert_column(array.dictionary, kind.value_type)
    return pa.DictionaryArray.from_arrays(indices, entries, ordered=kind.ordered, safe=False)
