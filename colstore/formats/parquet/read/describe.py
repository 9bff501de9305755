"""A Parquet file as a tree of regions, from the back: footer, checksums, row groups, pages."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from colstore.formats.description import ColumnSummary, Description, Region, bound_of, metadata_text
from colstore.formats.parquet import bloom, checksums, compression, structs, thrift
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.read.zone_maps import ZoneMapReader
from colstore.formats.parquet.schema import Leaf, Node
from colstore.formats.parquet.structs import Codec, Encoding, PageType, name_of
from colstore.formats.parquet.thrift import Record
from colstore.io import Source
from colstore.types.hive import type_name

_LOCAL_WINDOW, _REMOTE_WINDOW = 1 << 10, 8 << 20


def describe(footer: Footer, zones: ZoneMapReader) -> Description:
    metadata = footer.metadata
    columns = zip(footer.columns.nodes, metadata.schema, strict=True)
    groups = range(len(footer.group_rows))
    codecs = {chunk["codec"] for group in groups for chunk in footer.chunks(group)}
    names = sorted({compression.NAMES.get(codec) or name_of(Codec, codec) for codec in codecs})
    details = {
        "created_by": metadata.writer.created_by,
        "version": metadata.version,
        "row_groups": len(groups),
        "checksums": footer.file.has_checksums,
        "sorted_by": _sort_keys(footer, 0) if groups else [],
        "metadata": metadata_text(metadata.key_values),
    }
    return Description(
        "parquet",
        ", ".join(names) or "none",
        footer.num_rows,
        footer.file.source.size,
        details,
        [_summary(footer, zones, *column) for column in columns],
        [*_tail_regions(footer), *_tiled(list(data_regions(footer)), 0, footer.file.data_end)],
    )


def _summary(footer: Footer, file: ZoneMapReader, node: Node, field: pa.Field) -> ColumnSummary:
    chunks = [chunk for leaf in node.leaves for chunk in footer.column_chunks(leaf.number)]
    encodings = {name for chunk in chunks for name in _encodings(footer, chunk)}
    nulls = minimum = maximum = None
    if node.shape == "leaf" and all(chunk["null_count"] >= 0 for chunk in chunks):
        nulls = sum(chunk["null_count"] for chunk in chunks)
    if zones := file.of_file([(node.name,)]).get((node.name,)):
        minimum, maximum = bound_of(zones.lower), bound_of(zones.upper)
    kind = type_name(field)
    stored, raw = (
        sum(c[size] for c in chunks) for size in ("compressed_size", "uncompressed_size")
    )
    return ColumnSummary(node.name, kind, sorted(encodings), stored, raw, nulls, minimum, maximum)


def _encodings(footer: Footer, chunk: Record) -> list[str]:
    return [name_of(Encoding, number) for number in footer.encodings(chunk)]


def _sort_keys(footer: Footer, group: int) -> list[str]:
    return [
        footer.columns.leaves[key["column_idx"]].name + " desc" * key["descending"]
        for key in footer.sorting_columns(group)
        if 0 <= key["column_idx"] < len(footer.columns.leaves)
    ]


def _tail_regions(footer: Footer) -> Iterator[Region]:
    file, size, length = footer.file, footer.file.source.size, len(footer.data)
    yield Region("footer length and magic", size - 8, 8, {"footer_length": length})
    counts = {"rows": footer.num_rows, "row_groups": len(footer.group_rows)}
    yield Region(
        "footer", size - 8 - length, length, counts | {"leaves": len(footer.columns.leaves)}
    )
    if file.has_checksums:
        trailer = size - 8 - length - checksums.TRAILER.size
        yield Region("checksum trailer", trailer, checksums.TRAILER.size)
        yield Region("checksum table", file.data_end, trailer - file.data_end)


def data_regions(footer: Footer, with_pages: bool = True) -> Iterator[Region]:
    """What the footer points to. In a damaged file, they may overlap or lie outside it."""
    yield Region("magic", 0, len(structs.MAGIC))
    if copy := footer.file.length_copy():
        yield Region("copy of the footer length", *copy)
    indexes: dict[str, list[Region]] = {"column": [], "offset": []}
    for group, rows in enumerate(footer.group_rows):
        columns = list(zip(footer.columns.leaves, footer.chunks(group), strict=True))
        details = {"rows": rows, "sorted_by": _sort_keys(footer, group)}
        chunks = [_chunk_region(footer, *column, with_pages) for column in columns]
        yield from _enclosing(f"row group {group}", details, chunks, footer.file.data_end)
        for leaf, chunk in columns:
            owner = f"of row group {group}, column {leaf.name}"
            if (offset := chunk["bloom_offset"]) > 0:
                length = bloom.stored_length(footer.file, offset, chunk["bloom_length"])
                yield Region(f"bloom filter {owner}", offset, length)
            for kind, found in indexes.items():
                place = chunk[f"{kind}_index_offset"], chunk[f"{kind}_index_length"]
                if min(place) > 0:
                    found.append(Region(f"{kind} index {owner}", *place))
    for kind, found in indexes.items():
        if found and _span(found) == sum(region.length for region in found):
            yield from _enclosing(f"{kind} indexes", {}, found, footer.file.data_end)
        else:
            yield from found


def _span(regions: Sequence[Region]) -> int:
    return max(r.offset + r.length for r in regions) - min(r.offset for r in regions)


def _enclosing(
    name: str, details: dict[str, object], regions: Sequence[Region], end: int
) -> Iterator[Region]:
    if inside := [r for r in regions if r.length > 0 and 0 < r.offset <= end - r.length]:
        start, length = min(region.offset for region in inside), _span(inside)
        yield Region(name, start, length, details, _tiled(inside, start, start + length))


def _tiled(regions: Sequence[Region], start: int, stop: int) -> list[Region]:
    """The regions that fit one after another from `start` to `stop`, and the gaps between."""
    found = []
    for region in sorted(regions, key=lambda region: region.offset):
        if region.length > 0 and start <= region.offset <= stop - region.length:
            if region.offset > start:
                found.append(Region("unused", start, region.offset - start))
            found.append(region)
            start = region.offset + region.length
    return [*found, Region("unused", start, stop - start)] if start < stop else found


def _chunk_region(footer: Footer, leaf: Leaf, chunk: Record, with_pages: bool) -> Region:
    start, length = chunk_range(chunk)
    details = {
        "type": leaf.physical.name,
        "codec": name_of(Codec, chunk["codec"]),
        "encodings": _encodings(footer, chunk),
        "values": chunk["num_values"],
        "nulls": chunk["null_count"] if chunk["null_count"] >= 0 else None,
        "raw_bytes": chunk["uncompressed_size"],
    }
    pages = []
    if with_pages and 0 < start <= footer.file.data_end - length:
        found = list(_page_regions(footer.file.source, start, start + length))
        pages = _tiled(found, start, start + length)
    return Region(f"column {leaf.name}", start, length, details, pages)


def _page_regions(source: Source, at: int, stop: int) -> Iterator[Region]:
    """Read only the headers, unchecked, so that a damaged file can be looked at too."""
    window = _REMOTE_WINDOW if source.is_remote else _LOCAL_WINDOW
    data, data_start, number = source.read(0, 0), at, 0
    while at < stop:
        found = structs.PAGE.records(structs.PAGE.read_words(data, at - data_start, 1))
        if not len(found):
            if data_start + len(data) >= stop:
                return
            length = max(window, 4 * len(data) if data_start == at else 0)
            data, data_start = source.read(at, min(length, stop - at)), at
            continue
        page = found[0]
        if page["compressed_size"] < 0:
            return
        length = int(page["end"] - page["start"]) + int(page["compressed_size"])
        details = {
            "type": name_of(PageType, page["type"]),
            "encoding": name_of(Encoding, page["encoding"]),
            "values": max(int(page["num_values"]), 0),
            "raw_bytes": int(page["uncompressed_size"]),
            "has_crc": bool(page["crc"] != thrift.MISSING),
        }
        is_dictionary = page["type"] == PageType.DICTIONARY_PAGE
        yield Region("dictionary page" if is_dictionary else f"page {number}", at, length, details)
        at, number = at + length, number + (not is_dictionary)
