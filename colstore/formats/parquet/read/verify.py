"""Checking a whole Parquet file: checksums, structure, and statistics against the data."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import as_list
from colstore.errors import CorruptFileError, located
from colstore.expr.zones import Zones
from colstore.formats.description import Region, Verification
from colstore.formats.parquet import bloom, structs, thrift
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.read import bounds
from colstore.formats.parquet.read.describe import data_regions
from colstore.formats.parquet.read.page_index import column_indexes, index_pages, offset_indexes
from colstore.formats.parquet.schema import Leaf, Node
from colstore.formats.protocols import Reader, ReadRequest, Split
from colstore.formats.verify import check_zone, noting, overlaps
from colstore.kernels.parquet.bloom import may_hold
from colstore.threads import SERIAL, Workers

_MOST_FINDINGS = 100
_DATA_PAGES = (structs.PageType.DATA_PAGE, structs.PageType.DATA_PAGE_V2)


def verify(file: Reader, footer: Footer, workers: Workers) -> Verification:
    """`footer` is the reader's, which checks every CRC and reads INT96 as microseconds."""
    damage: list[str] = []
    if footer.file.source.read(0, 4).tobytes() != structs.MAGIC:
        damage.append("the file does not begin with PAR1")
    if footer.file.has_checksums:
        with noting(damage):
            damage += _failed_checksums(footer)
        if damage:
            return Verification(["checksums over every byte"], ["structure and statistics"], damage)
    checks: list[_ChunkCheck] = []
    for split in file.splits():
        nodes = footer.columns.nodes if split.rows else []
        for done, found in workers.map(partial(_check_column, file, footer, split), nodes):
            checks += done
            damage += found
    return Verification(*_coverage(footer, checks), damage[:_MOST_FINDINGS])


def _coverage(footer: Footer, checks: Sequence["_ChunkCheck"]) -> tuple[list[str], list[str]]:
    """What was checked, and what could not be."""
    checked, unchecked = ["structure: every page decodes"], []
    bare = sum(check.pages_without_crc for check in checks)
    if footer.file.is_footer_checked:
        checked.insert(0, "checksums over every byte")
    elif footer.file.has_checksums:
        checked.insert(0, "checksums over every byte before the footer")
        unchecked.append("the bytes of the footer: another writer has replaced it")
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


def _check_column(
    file: Reader, footer: Footer, split: Split, node: Node
) -> tuple[list["_ChunkCheck"], list[str]]:
    """Read a top-level column of one row group. Returns its chunks' checks, and any damage."""
    checks = [_ChunkCheck(footer, split.number, node, leaf) for leaf in node.leaves]
    damage: list[str] = []
    with noting(damage):
        for check in checks:
            with check.place:
                check.read_claims()
        start = 0
        request = ReadRequest(pa.schema([node.stored]), is_streamed=True)
        for table in file.read(split, request, SERIAL):
            for check in checks:
                with check.place:
                    check.check_rows(start, table.column(0).chunk(0))
            start += table.num_rows
        for check in checks:
            with check.place:
                check.check_counts()
    return checks, damage


def _leaf_values(node: Node, leaf: Leaf, array: pa.Array) -> pa.Array:
    """A leaf's values in some rows of a column, with a NULL where it or a struct above is."""
    while node.shape != "leaf":
        number = sum(child.leaves[-1].number < leaf.number for child in node.children)
        if node.shape == "map":
            array = as_list(array).flatten()
        array = array.flatten() if node.shape == "list" else array.flatten()[number]
        node = node.children[number]
    return array


class _Claims(NamedTuple):
    """A chunk's own statistics, or its page index's. A count that is missing is negative."""

    level: str
    zones: Zones
    nulls: Sequence[int]
    nans: Sequence[int]
    found: Vector
    """Each zone's NULLs and NaNs so far."""


def _claims(
    level: str, edges: Vector, claimed: bounds.Bounds, nulls: Sequence[int], nans: Sequence[int]
) -> _Claims:
    anything = np.ones(len(edges) - 1, np.bool_)  # Exact counts are compared instead.
    zones = Zones(edges, *claimed, anything, anything, anything)
    return _Claims(level, zones, nulls, nans, np.zeros((len(anything), 2), np.int64))


class _ChunkCheck:
    """Compares one column chunk's pages and values with what the footer and indexes claim."""

    def __init__(self, footer: Footer, group: int, node: Node, leaf: Leaf) -> None:
        self.place = located(f"row group {group}, column {leaf.name!r}")
        self.parts: set[str] = set()
        self.pages = self.pages_without_crc = 0
        self._footer, self._group, self._node, self._leaf = footer, group, node, leaf
        self._claims: list[_Claims] = []
        self._bitset: Vector | None = None

    def read_claims(self) -> None:
        footer, leaf = self._footer, self._leaf
        [chunk] = footer.chunks(self._group, [leaf.number])
        whole = np.array([0, footer.group_rows[self._group]])
        claimed = bounds.of_chunks(leaf, [(footer, [chunk])])
        nulls, nans = [chunk["null_count"]], [chunk["nan_count"]]
        self._claims = [_claims("chunk", whole, claimed, nulls, nans)]
        if bloom.has_keys(leaf) and not footer.columns.rules.rebases(leaf):
            [self._bitset] = bloom.read_filters(footer.file, [chunk])
        headers = _page_headers(footer.file.fetch([chunk_range(chunk)])[0])
        self.pages = len(headers)
        self.pages_without_crc = int((headers["crc"] == thrift.MISSING).sum())
        if chunk["offset_index_offset"] <= 0:
            return
        if (edges := self._check_offset_index(chunk, headers)) is None:
            return
        if (pages := column_indexes(footer, [chunk])[0]) is not None:
            if index_pages(pages) != len(edges) - 1:
                raise CorruptFileError("its column index does not have one entry for each page")
            nulls, nans = pages.get("null_counts", []), pages.get("nan_counts", [])
            claimed = bounds.of_pages(footer, leaf, pages)
            self._claims.append(_claims("page index", edges, claimed, nulls, nans))

    def _check_offset_index(self, chunk: thrift.Record, pages: Vector) -> Vector | None:
        """Compare it with the pages' headers, and give the rows at which it has them start.

        None if no read uses it, because it lists empty pages, as pyarrow's may.
        """
        [index] = offset_indexes(self._footer, self._group, [chunk])
        pages = pages[np.isin(pages["type"], _DATA_PAGES)]
        if index is None and not pages["num_values"].all():
            return None
        pages = pages[pages["num_values"] > 0]
        offsets = pages["start"] + chunk_range(chunk)[0]
        lengths = pages["end"] - pages["start"] + pages["compressed_size"]
        if (
            index is None
            or not np.array_equal(index.locations["offset"], offsets)
            or not np.array_equal(index.locations["length"], lengths)
            or not (self._leaf.levels.depth or (np.diff(index.edges) == pages["num_values"]).all())
        ):
            raise CorruptFileError("its offset index does not match its pages")
        # A read stops at the end of the page locations.
        place = chunk["offset_index_offset"], chunk["offset_index_length"]
        thrift.decode(structs.OFFSET_INDEX, self._footer.file.fetch([place])[0])
        return index.edges

    def check_rows(self, start: int, rows: pa.Array) -> None:
        """`rows` are those of the top-level column from row `start` on."""
        for claims in self._claims:
            for zone, held in overlaps(claims.zones.edges, start, rows):
                values = _leaf_values(self._node, self._leaf, held)
                check_zone(claims.level, claims.zones, zone, values)
                nans = pc.is_nan(values).true_count if types.is_floating(values.type) else 0
                claims.found[zone] += values.null_count, nans
        if self._bitset is not None:
            self.parts.add("bloom filters")
            values = _leaf_values(self._node, self._leaf, rows)
            keys = bloom.keys_of(self._leaf, values)
            if may_hold(self._bitset, keys) < len(keys):
                raise CorruptFileError("its bloom filter lacks a value that it holds")

    def check_counts(self) -> None:
        for level, zones, nulls, nans, found in self._claims:
            # Writers disagree about whether an empty or null list counts as a null.
            counts = {"nulls": () if self._leaf.levels.depth else nulls, "NaNs": nans}
            has_claims = zones.lower.null_count + zones.upper.null_count < 2 * len(found)
            for (what, claimed), actual in zip(counts.items(), found.T.tolist(), strict=True):
                for claim, count in zip(claimed, actual, strict=False):
                    has_claims |= claim >= 0
                    if 0 <= claim != count:
                        raise CorruptFileError(
                            f"it has {count:,} {what} where the {level} statistics count {claim:,}"
                        )
            if has_claims:
                self.parts.add("statistics" if level == "chunk" else level)


def _page_headers(chunk: Vector) -> Vector:
    """The `structs.PAGE` records of the whole pages at the start of a chunk's bytes."""
    most = 4 + len(chunk) // 16_384
    while True:
        found = structs.PAGE.records(structs.PAGE.read_words(chunk, 0, most, "compressed_size"))
        if len(found) < most:
            return found
        most *= 8
