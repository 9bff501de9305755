"""One column chunk, encoded batch by batch and held in memory until its row group is full."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from pyarrow import types

from colstore import limits
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs import crc32
from colstore.errors import SchemaError
from colstore.formats.parquet import compression, physical, structs, thrift
from colstore.formats.parquet.bloom import BloomBuilder
from colstore.formats.parquet.checksums import CheckedSink
from colstore.formats.parquet.nesting import Shredded
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.physical import Values
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Encoding, PageType, Type
from colstore.formats.parquet.thrift import Fields
from colstore.formats.parquet.write import encoding, statistics
from colstore.formats.parquet.write.choice import Choice
from colstore.formats.parquet.write.encoding import Encoder
from colstore.kernels.common import utf8
from colstore.kernels.parquet import levels as parquet_levels
from colstore.threads import SERIAL, Workers

# A batch this large has its pages shared among the threads.
_PARALLEL_BYTES = 4 << 20


class _Page(NamedTuple):
    stored: bytes
    """The header and the compressed body."""
    raw_size: int
    encoding: Encoding
    rows: int


class WrittenChunk(NamedTuple):
    """A chunk's metadata, and what is still to be written for it."""

    meta_data: Fields
    bloom_filter: bytes | None
    column_index: bytes | None
    offset_index: bytes


class ChunkWriter:
    def __init__(self, leaf: Leaf, settings: Settings, has_bloom: bool) -> None:
        self.leaf = leaf
        self.stored_size = 0
        self.choice = Choice(leaf, settings)
        self._settings = settings
        self._bloom = BloomBuilder(settings.bloom_fpp, settings.bloom_size) if has_bloom else None
        self._pages: list[_Page] = []
        self._statistics: list[statistics.PageStatistics] = []
        self._num_values = self._string_bytes = 0
        self._bloom_filter: bytes | None = None
        self._column_index: bytes | None = None

    def add(self, shredded: Shredded, rows: int, workers: Workers) -> None:
        values = physical.to_physical(self.leaf, shredded.values)
        row_edges, level_edges, value_edges = self._cut(shredded, values, rows)
        numbered = self.choice.number(values)
        distinct = values if numbered is None else numbered.entries
        is_text = types.is_string(self.leaf.type)
        if is_text and utf8.first_invalid(distinct.data, distinct.string_offsets()) >= 0:
            raise SchemaError("a string is not valid UTF-8; cast the column to binary")
        nulls = np.diff(level_edges - value_edges)
        self._statistics += statistics.summarise(self.leaf, values, numbered, value_edges, nulls)
        if self._bloom is not None:
            self._bloom.add(distinct)
        if values.offsets is not None:
            self._string_bytes += int(values.offsets[-1] - values.offsets[0])
        self._num_values += shredded.entries
        encoder, written = self.choice.for_batch(values, numbered)
        edges = zip(row_edges.tolist(), level_edges.tolist(), value_edges.tolist(), strict=True)
        is_large = len(row_edges) > 2 and written.size > _PARALLEL_BYTES
        pages = (workers if is_large else SERIAL).map(
            lambda span: self._data_page(encoder, shredded, written, *span), pairwise(edges)
        )
        self._pages += pages
        self.stored_size += sum(len(page.stored) for page in pages)

    def _cut(self, shredded: Shredded, values: Values, rows: int) -> tuple[Vector, Vector, Vector]:
        """Where the pages begin and the last ends: in rows, in levels, and in values."""
        row_edges = np.append(np.arange(0, rows, self._settings.page_rows), rows)
        while True:
            level_edges = value_edges = row_edges
            if shredded.repetition is not None:
                level_edges = value_edges = np.empty_like(row_edges)
                parquet_levels.find_rows(shredded.repetition, row_edges, level_edges)
            if shredded.definition is not None:
                value_edges = np.empty_like(row_edges)
                top = self.leaf.levels.present
                parquet_levels.count_from(shredded.definition, top, level_edges, value_edges)
            counts = np.diff(row_edges)
            sizes = np.diff(values.plain_size(value_edges))
            parts = np.minimum(-(-sizes // self._settings.page_size), counts)
            if parts.max() <= 1:
                return row_edges, level_edges, value_edges
            added = [
                row_edges[page] + np.arange(1, parts[page]) * counts[page] // parts[page]
                for page in np.flatnonzero(parts > 1)
            ]
            row_edges = np.sort(np.concatenate([row_edges, *added]))

    def _data_page(
        self,
        encoder: Encoder,
        shredded: Shredded,
        values: Values,
        start: tuple[int, int, int],
        stop: tuple[int, int, int],
    ) -> _Page:
        depth, _, present = self.leaf.levels
        levels = encoding.encode_levels(shredded.repetition, start[1], stop[1], depth)
        levels += encoding.encode_levels(shredded.definition, start[1], stop[1], present)
        header = {
            "num_values": stop[1] - start[1],
            "encoding": encoder.encoding,
            "definition_level_encoding": Encoding.RLE,
            "repetition_level_encoding": Encoding.RLE,
        }
        body = encoder.body(values, start[2], stop[2], levels)
        compress = self.choice.compressor(encoder)
        stored, raw_size = _framed(PageType.DATA_PAGE, body, compress, data_page_header=header)
        return _Page(stored, raw_size, encoder.encoding, stop[0] - start[0])

    def _dictionary_page(self, entries: Values) -> _Page:
        is_legacy = self._settings.compat == "legacy"
        used = Encoding.PLAIN_DICTIONARY if is_legacy else Encoding.PLAIN
        header = {"num_values": entries.count, "encoding": used}
        body, kind = encoding.PLAIN.body(entries, 0, entries.count), PageType.DICTIONARY_PAGE
        stored, size = _framed(kind, body, self.choice.compress, dictionary_page_header=header)
        return _Page(stored, size, used, 0)

    def seal(self) -> Self:
        """Do what is left to do before writing, which threads can share."""
        if self.choice.entries is not None:
            self._pages.insert(0, self._dictionary_page(self.choice.entries))
        if self._bloom is not None:
            self._bloom_filter = self._bloom.finish()
        if (index := statistics.column_index(self.leaf, self._statistics)) is not None:
            self._column_index = thrift.encode(structs.COLUMN_INDEX, index)
        return self

    def write(self, sink: CheckedSink) -> WrittenChunk:
        start, first_row = sink.position, 0
        locations = []
        for page in self._pages:
            offset = sink.write(page.stored)
            if page.rows:
                size = len(page.stored)
                locations.append(
                    {"offset": offset, "compressed_page_size": size, "first_row_index": first_row}
                )
                first_row += page.rows
        return WrittenChunk(
            self._meta_data(start, locations[0]["offset"], sink.position),
            self._bloom_filter,
            self._column_index,
            thrift.encode(structs.OFFSET_INDEX, {"page_locations": locations}),
        )

    def _meta_data(self, start: int, data_start: int, stop: int) -> Fields:
        leaf = self.leaf
        counts = Counter(
            (PageType.DATA_PAGE if page.rows else PageType.DICTIONARY_PAGE, page.encoding)
            for page in self._pages
        )
        is_legacy = self._settings.compat == "legacy"
        sizes = {"unencoded_byte_array_data_bytes": self._string_bytes}
        return {
            "type": leaf.physical,
            "encodings": sorted({Encoding.RLE, *(used for _, used in counts)}),
            "path_in_schema": [name.encode() for name in leaf.path],
            "codec": compression.WRITTEN[self._settings.compression.name],
            "num_values": self._num_values,
            "total_uncompressed_size": sum(page.raw_size for page in self._pages),
            "total_compressed_size": stop - start,
            "data_page_offset": data_start,
            "dictionary_page_offset": start if start < data_start else None,
            "statistics": statistics.of_chunk(leaf, self._statistics, is_legacy),
            "encoding_stats": [
                {"page_type": kind, "encoding": used, "count": count}
                for (kind, used), count in counts.items()
            ],
            "bloom_filter_offset": None,
            "bloom_filter_length": None,
            "size_statistics": sizes if leaf.physical == Type.BYTE_ARRAY else None,
        }


def _framed(
    kind: PageType, body: Vector, compress: Callable[[Bytes], Bytes], **details: Fields
) -> tuple[bytes, int]:
    """A page's stored bytes, and its size before compression."""
    limits.check("the size of one row's page, in bytes,", len(body), limits.VALUE_BYTES)
    packed = compress(body)
    limits.check("the size of one row's page, in bytes,", len(packed), limits.VALUE_BYTES)
    fields = {
        "type": kind,
        "uncompressed_page_size": len(body),
        "compressed_page_size": len(packed),
        "crc": (crc32(packed) ^ 2**31) - 2**31,
        **details,
    }
    header = thrift.encode(structs.PAGE_HEADER, fields)
    return header + memoryview(packed), len(header) + len(body)
