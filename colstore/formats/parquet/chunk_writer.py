"""One column chunk, encoded batch by batch and held in memory until its row group is full."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from colstore import limits
from colstore.buffers import Vector
from colstore.codecs import crc32
from colstore.formats.parquet import (
    compression,
    dictionary,
    encoding,
    physical,
    statistics,
    structs,
    thrift,
)
from colstore.formats.parquet.bloom import BloomBuilder
from colstore.formats.parquet.checksums import CheckedSink
from colstore.formats.parquet.encoding import Encoder
from colstore.formats.parquet.nesting import Shredded
from colstore.formats.parquet.physical import Values
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.settings import Settings
from colstore.formats.parquet.structs import Encoding, PageType, Type
from colstore.formats.parquet.thrift import Fields
from colstore.kernels import parquet_levels
from colstore.threads import Workers

# With fewer values, a trial says more about the codec's framing than about the encodings.
_LEAST_TRIED = 128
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
        self._settings = settings
        self._compress = compression.compressor(settings.compression)
        self._bloom = BloomBuilder(settings.bloom_fpp, settings.bloom_size) if has_bloom else None
        self._pages: list[_Page] = []
        self._statistics: list[statistics.PageStatistics] = []
        self._num_values = self._string_bytes = 0
        self._entries: Values | None = None
        self._wants_dictionary = settings.use_dictionary and leaf.physical != Type.BOOLEAN
        self._encoder: Encoder | None = None

    def seed(self, entries: Values) -> None:
        """Put an Arrow dictionary's entries in this one, so that they read back in their order."""
        if self._wants_dictionary and entries.count and (self._entries or not self._pages):
            known = self._entries or Values(entries.array[:0])
            merged, _ = dictionary.merge(known, entries)
            if dictionary.size_of(merged) <= self._settings.dictionary_size:
                self._entries = merged

    def add(self, shredded: Shredded, rows: int, workers: Workers) -> None:
        values = physical.to_physical(self.leaf, shredded.values)
        row_edges, level_edges, value_edges = self._cut(shredded, values, rows)
        numbered = None
        if self._wants_dictionary and values.count:
            numbered = dictionary.number(values, self._settings.dictionary_size)
        nulls = np.diff(level_edges - value_edges)
        self._statistics += statistics.summarise(self.leaf, values, numbered, value_edges, nulls)
        if self._bloom is not None:
            self._bloom.add(values if numbered is None else numbered.entries)
        if values.offsets is not None:
            self._string_bytes += int(values.offsets[-1] - values.offsets[0])
        self._num_values += shredded.entries
        encoder, written = self._choose(values, numbered)
        edges = zip(row_edges.tolist(), level_edges.tolist(), value_edges.tolist(), strict=True)
        is_large = len(row_edges) > 2 and dictionary.size_of(written) > _PARALLEL_BYTES
        pages = (workers if is_large else Workers(1)).map(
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

    def _choose(
        self, values: Values, numbered: dictionary.Numbered | None
    ) -> tuple[Encoder, Values]:
        """The batch's encoder, and what it is to encode: the values, or their indices."""
        if not values.count:
            if self._entries is None or not self._wants_dictionary:
                return encoding.PLAIN, values
            nothing = dictionary.as_indices(np.empty(0, np.int32), None, self._entries.count)
            return encoding.index_encoders(nothing.index_bits, self._settings)[0], nothing
        if numbered is not None:
            entries, places = dictionary.merge(self._entries, numbered.entries)
            if dictionary.size_of(entries) <= self._settings.dictionary_size:
                indices = dictionary.as_indices(numbered.indices, places, entries.count)
                if self._encoder is None:
                    self._encoder = self._first_encoder(values, entries, indices)
                if self._wants_dictionary:
                    self._entries = entries
                    return self._encoder, indices
        if self._encoder is None or self._wants_dictionary:
            self._wants_dictionary = False
            self._encoder = self._best_direct(values)[1]
        return self._encoder, values

    def _first_encoder(self, values: Values, entries: Values, indices: Values) -> Encoder:
        """Choose an encoder of indices, or give up the dictionary for one that does better."""
        encoders = encoding.index_encoders(indices.index_bits, self._settings)
        if values.count < _LEAST_TRIED:
            self._wants_dictionary = self._entries is not None or 2 * entries.count <= values.count
            return encoders[0] if self._wants_dictionary else self._best_direct(values)[1]
        sample = encoding.sample_of(indices)
        size, encoder = encoding.smallest(encoders, indices, sample, self._compress)
        # Strings that repeat this much are worth keeping encoded, whatever a trial might say.
        if self._entries is not None or (
            values.numbers is None and 16 * entries.count < values.count
        ):
            return encoder
        size += encoding.smallest(
            [encoding.PLAIN], entries, encoding.sample_of(entries), self._compress
        )[0]
        direct_size, direct = self._best_direct(values)
        self._wants_dictionary = size <= direct_size
        return encoder if self._wants_dictionary else direct

    def _best_direct(self, values: Values) -> tuple[float, Encoder]:
        encoders = encoding.direct_encoders(self.leaf, self._settings)
        if values.count < _LEAST_TRIED:
            return dictionary.size_of(values), encoders[0]
        return encoding.smallest(encoders, values, encoding.sample_of(values), self._compress)

    def _data_page(
        self,
        encoder: Encoder,
        shredded: Shredded,
        values: Values,
        start: tuple[int, int, int],
        stop: tuple[int, int, int],
    ) -> _Page:
        count = stop[1] - start[1]
        depth, _, present = self.leaf.levels
        levels = b"".join(
            encoding.encode_levels(None if some is None else some[start[1] : stop[1]], count, top)
            for some, top in ((shredded.repetition, depth), (shredded.definition, present))
        )
        header = {
            "num_values": count,
            "encoding": encoder.encoding,
            "definition_level_encoding": Encoding.RLE,
            "repetition_level_encoding": Encoding.RLE,
        }
        body = encoding.encoded(encoder, values, start[2], stop[2], levels)
        stored, raw_size = self._framed(PageType.DATA_PAGE, body, data_page_header=header)
        return _Page(stored, raw_size, encoder.encoding, stop[0] - start[0])

    def _dictionary_page(self, entries: Values) -> _Page:
        is_legacy = self._settings.compat == "legacy"
        used = Encoding.PLAIN_DICTIONARY if is_legacy else Encoding.PLAIN
        header = {"num_values": entries.count, "encoding": used}
        body = encoding.encoded(encoding.PLAIN, entries, 0, entries.count)
        stored, size = self._framed(PageType.DICTIONARY_PAGE, body, dictionary_page_header=header)
        return _Page(stored, size, used, 0)

    def _framed(self, kind: PageType, body: Vector, **details: Fields) -> tuple[bytes, int]:
        """A page's stored bytes, and its size before compression."""
        limits.check("the size of one row's page, in bytes,", len(body), limits.VALUE_BYTES)
        packed = self._compress(body)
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

    def seal(self) -> None:
        """Do what is left to do before writing, which threads can share."""
        if self._entries is not None:
            self._pages.insert(0, self._dictionary_page(self._entries))
        self._bloom_filter = None if self._bloom is None else self._bloom.finish()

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
        column_index = statistics.column_index(self.leaf, self._statistics)
        return WrittenChunk(
            self._meta_data(start, locations[0]["offset"], sink.position),
            self._bloom_filter,
            (column_index and thrift.encode(structs.COLUMN_INDEX, column_index)) or None,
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
