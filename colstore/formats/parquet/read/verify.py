"""Checking a whole Parquet file: checksums, structure, and statistics against the data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, located
from colstore.expr import ranges
from colstore.formats.description import Region, Verification
from colstore.formats.parquet import bloom, structs, thrift
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.nesting import Shredded
from colstore.formats.parquet.read import bounds, page_index, pages
from colstore.formats.parquet.read.chunk_reader import ChunkReader, estimated_bytes
from colstore.formats.parquet.read.describe import data_regions
from colstore.formats.parquet.read.pieces import piece_rows, pieces, read_in_halves
from colstore.formats.parquet.schema import Leaf
from colstore.formats.protocols import ReadRequest
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps

if TYPE_CHECKING:
    from colstore.formats.parquet.read.reader import ParquetReader

_MOST_FINDINGS = 100
_DATA_PAGES = (structs.PageType.DATA_PAGE, structs.PageType.DATA_PAGE_V2)


def verify(file: "ParquetReader", workers: Workers) -> Verification:
    # Whether INT96 values fit in nanoseconds is no concern of the file's.
    file = type(file)(file.footer.file.source, replace(file.options, timestamps=Timestamps("us")))
    footer = file.footer
    damage: list[str] = []
    if footer.file.source.read(0, 4).tobytes() != structs.MAGIC:
        damage.append("the file does not begin with PAR1")
    if footer.file.has_checksums:
        with _noting(damage):
            damage += _failed_checksums(footer)
        if damage:
            return Verification(["checksums over every byte"], ["structure and statistics"], damage)
    checks: list[_ChunkCheck] = []
    for split in file.splits():
        with _noting(damage), located(f"row group {split.number}"):
            leaves = footer.leaves if split.rows else []
            done = workers.map(partial(_check_chunk, file, split.number), leaves)
            checks += done
            damage += [finding for check in done for finding in check.damage]
        nested = [f for f, node in zip(file.schema, footer.nodes, strict=True) if node.children]
        with _noting(damage):
            if nested and not damage:
                for _ in file.read(split, ReadRequest(pa.schema(nested)), workers):
                    pass
    return Verification(*_coverage(footer, checks), damage[:_MOST_FINDINGS])


@contextmanager
def _noting(damage: list[str]) -> Iterator[None]:
    try:
        yield
    except CorruptFileError as error:
        damage.append(str(error))


def _coverage(footer: Footer, checks: Sequence["_ChunkCheck"]) -> tuple[list[str], list[str]]:
    """What was checked, and what could not be."""
    checked, unchecked = ["structure: every page decodes"], []
    bare = sum(check.pages_without_crc for check in checks)
    if footer.file.has_checksums:
        checked.insert(0, "checksums over every byte")
    else:
        unchecked.append(
            "the bytes of the footer, page headers and indexes: they have no checksums"
        )
    if bare < sum(check.pages for check in checks):
        checked.append("page CRCs")
    if bare:
        unchecked.append(f"the bytes of {bare:,} pages: they have no CRC")
    checked += sorted({f"{part} against the data" for check in checks for part in check.parts})
    return checked, unchecked


def _failed_checksums(footer: Footer) -> list[str]:
    failed = list(footer.file.damaged_regions())
    regions = list(data_regions(footer, with_pages=False)) if failed else []
    return [
        f"{_place(regions, offset) or 'data'}: bytes {offset:,} to {offset + length:,} "
        "fail their checksum"
        for offset, length in failed[:_MOST_FINDINGS]
    ]


def _place(regions: Sequence[Region], offset: int) -> str:
    for region in regions:
        if region.offset <= offset < region.offset + region.length:
            inner = _place(region.children, offset)
            return f"{region.name}, {inner}" if inner else region.name
    return ""


def _check_chunk(file: "ParquetReader", group: int, leaf: Leaf) -> "_ChunkCheck":
    check = _ChunkCheck(file, group, leaf)
    with _noting(check.damage), located(f"row group {group}, column {leaf.name!r}"):
        check.run()
    return check


class _ChunkCheck:
    """Reads a chunk page by page if it has an index, and compares what it finds with the claims."""

    def __init__(self, file: "ParquetReader", group: int, leaf: Leaf) -> None:
        self.damage: list[str] = []
        self.parts: set[str] = set()
        self.pages = self.pages_without_crc = 0
        self._file, self._group, self._leaf = file, group, leaf
        self._chunks = file.footer.chunks(group, [leaf.number])
        self._rows = file.footer.group_rows[group]

    def run(self) -> None:
        footer, leaf, chunk, rules = (
            self._file.footer,
            self._leaf,
            self._chunks[0],
            self._file.rules,
        )
        [reader] = self._file.chunk_readers(self._group, [leaf], self._chunks, False)
        reader.check_crcs = True
        [fetched] = footer.file.fetch(reader.byte_ranges(ranges.everything(1), self._rows))
        reader.read(ranges.everything(1), fetched)  # From here on, it holds the whole chunk.
        edges = self._check_pages(fetched)
        index = self._column_index(len(edges) - 1)
        page_bounds = bounds.of_pages(footer, leaf, index, rules) if index else None
        chunk_bounds = bounds.of_chunks(footer, leaf, self._chunks, rules)
        [bitset] = bloom.read_filters(footer.file, self._chunks)
        counts = np.zeros((len(edges) - 1, 2), np.int64)  # Each page's nulls and NaNs.
        for page, found in self._read_pages(reader, edges):
            values = found.values.drop_null()
            counts[page] += found.entries - len(values), _nans(values)
            self._check_bounds(values, chunk_bounds, 0, "statistics")
            if page_bounds is not None:
                self._check_bounds(values, page_bounds, page, "page index")
            if bitset is not None:
                self._check_bloom(values, bitset)
        totals = counts.sum(axis=0, keepdims=True)
        self._check_counts([chunk["null_count"]], [chunk["nan_count"]], totals, "statistics")
        self._check_counts(index.get("null_counts"), index.get("nan_counts"), counts, "page index")

    def _read_pages(self, reader: ChunkReader, edges: Vector) -> Iterator[tuple[int, Shredded]]:
        span = piece_rows(self._rows, estimated_bytes(self._leaf, self._chunks[0]))
        for page, rows in enumerate(pairwise(edges.tolist())):
            for piece in pieces(np.array([rows]), span):
                for found in read_in_halves(partial(reader.read, fetched=None), piece):
                    yield page, found

    def _column_index(self, page_count: int) -> thrift.Fields:
        """Empty if there is none, or no offset index to say which rows its entries are for."""
        [index] = self._file.page_index.column_indexes(self._chunks)
        if index is None or self._chunks[0]["offset_index_offset"] <= 0:
            return {}
        if page_index.index_pages(index) != page_count:
            raise CorruptFileError("its column index does not have one entry for each page")
        return index

    def _check_pages(self, data: Vector) -> Vector:
        """Compare the pages with any offset index, and give the rows at which it has them start."""
        found, chunk = pages.records(pages.walk(data)), self._chunks[0]
        self.pages = len(found)
        self.pages_without_crc = int((found["crc"] == thrift.MISSING).sum())
        if chunk["offset_index_offset"] <= 0:
            return np.array([0, self._rows])
        [index] = self._file.page_index.offset_indexes(self._group, self._chunks)
        found = found[np.isin(found["type"], _DATA_PAGES) & (found["num_values"] > 0)]
        offsets = found["start"] + chunk_range(chunk)[0]
        lengths = found["end"] - found["start"] + found["compressed_size"]
        if (
            index is None
            or not np.array_equal(index.locations["offset"], offsets)
            or not np.array_equal(index.locations["length"], lengths)
            or not (self._leaf.levels.depth or (np.diff(index.edges) == found["num_values"]).all())
        ):
            raise CorruptFileError("its offset index does not match its pages")
        # A read stops at the end of the page locations.
        place = chunk["offset_index_offset"], chunk["offset_index_length"]
        thrift.decode(structs.OFFSET_INDEX, self._file.footer.file.fetch([place])[0])
        return index.edges

    def _check_bounds(self, values: pa.Array, claims: bounds.Bounds, zone: int, part: str) -> None:
        for bound, beyond in zip(claims, (pc.less, pc.greater), strict=True):
            if bound[zone].is_valid:
                self.parts.add(part)
                if beyond(bounds.comparable(values), bounds.comparable(bound)[zone]).true_count:
                    raise CorruptFileError(f"a value lies outside the bounds in its {part}")

    def _check_bloom(self, values: pa.Array, bitset: Vector) -> None:
        if bloom.has_keys(self._leaf) and not self._file.rules.rebases(self._leaf):
            self.parts.add("bloom filters")
            hashes = bloom.keys_of(self._leaf, values)
            if bloom.count_held(bitset, hashes) < len(hashes):
                raise CorruptFileError("its bloom filter lacks a value that it holds")

    def _check_counts(
        self, nulls: Sequence[int] | None, nans: Sequence[int] | None, counts: Vector, part: str
    ) -> None:
        # Writers disagree about whether an empty or null list counts as a null.
        nulls = None if self._leaf.levels.depth else nulls
        for what, claims, found in (("nulls", nulls, counts[:, 0]), ("NaNs", nans, counts[:, 1])):
            for claimed, actual in zip(claims or (), found.tolist(), strict=False):
                if claimed >= 0:
                    self.parts.add(part)
                    if claimed != actual:
                        raise CorruptFileError(
                            f"it has {actual:,} {what} where its {part} count {claimed:,}"
                        )


def _nans(values: pa.Array) -> int:
    return int(pc.is_nan(values).true_count) if types.is_floating(values.type) else 0
