"""Finding, checking and decompressing the pages of a column chunk."""

from contextlib import suppress

import numpy as np

from colstore import buffers
from colstore.buffers import Vector
from colstore.codecs import crc32
from colstore.errors import CorruptFileError
from colstore.formats.parquet import compression, structs, thrift
from colstore.formats.parquet.structs import PAGE, Codec
from colstore.kernels import parquet_pages

_SMALL_PAGE_BYTES = 256 << 10
_BODY = ["end", "compressed_size", "repetition_length", "definition_length", "at", "stop"]


def walk(data: Vector) -> Vector:
    """The records of the whole pages at the start of `data`."""
    most = 64 + len(data) // 4096
    while len(pages := PAGE.read_run(data, 0, most, "compressed_size")) == most:
        most *= 8
    return pages


def words(pages: Vector) -> Vector:
    """Page records as the kernels take them."""
    return np.ndarray(len(pages) * PAGE.slots, np.int64, pages)


def check_crcs(data: Vector, pages: Vector) -> None:
    if pages["crc"].max(initial=thrift.MISSING) == thrift.MISSING:
        return
    for start, size, crc in pages[["end", "compressed_size", "crc"]].tolist():
        if crc != thrift.MISSING and crc32(data.data[start : start + size]) != crc & 0xFFFFFFFF:
            raise CorruptFileError("a page fails its CRC; the file is damaged")


def decompress(data: Vector, pages: Vector, codec: int) -> Vector:
    """The pages' bodies in scratch memory, at the places that this notes in their records."""
    records = words(pages)
    packed, expanded, size = parquet_pages.lay_out(records, codec != Codec.UNCOMPRESSED)
    if size < 0 or expanded > packed * compression.greatest_ratio(codec):
        raise CorruptFileError("pages claim to expand to more than their stored bytes can")
    out = buffers.scratch("parquet.pages", size)
    # Frames in a row are one zstd stream. For small pages, one call costs far less than one each.
    at_once = codec == Codec.ZSTD and expanded < len(pages) * _SMALL_PAGE_BYTES and len(pages) > 1
    frames = buffers.scratch("parquet.frames", packed if at_once else 0)
    if size > expanded or at_once:
        parquet_pages.gather(data, records, out, frames)
    if not expanded:
        return out
    expand, stored, room = compression.decompressor(codec), data.data, out.data
    with suppress(CorruptFileError):
        if at_once and expand(frames.data, room[:expanded]) == expanded:
            return out
    for start, length, repetition, definition, at, stop in pages[_BODY].tolist():
        body = stored[start + repetition + definition : start + length]
        if at < expanded and (found := expand(body, room[at:stop])) != stop - at:
            raise CorruptFileError(f"a page gives {found:,} bytes where it claims {stop - at:,}")
    return out


def joined(parts: list[Vector]) -> Vector:
    """Fetched runs of pages as one padded buffer."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts, out=buffers.empty(sum(map(len, parts))))


class OffsetIndex:
    """Where a chunk's data pages are, and the rows that each holds."""

    def __init__(self, data: Vector, rows: int) -> None:
        fields, _ = thrift.decode(structs.OFFSET_INDEX, data, page_locations=structs.LOCATION)
        locations = fields["page_locations"]
        self.starts: Vector = locations["offset"]
        self.stops: Vector = self.starts + locations["length"]
        self.edges: Vector = np.append(locations["first_row"], rows)

    def is_usable(self, start: int, stop: int) -> bool:
        """Whether it lists pages in order, within these bytes, that cover every row."""
        return bool(
            len(self.starts)
            and self.edges[0] == 0
            and start <= self.starts[0]
            and self.stops[-1] <= stop
            and ((self.edges[1:] > self.edges[:-1]) & (self.stops > self.starts)).all()
            and (self.starts[1:] >= self.stops[:-1]).all()
        )

    def byte_ranges(self, pages: Vector) -> list[tuple[int, int]]:
        """The (offset, length) of each run of the numbered pages."""
        runs: list[tuple[int, int]] = []
        for start, stop in zip(
            self.starts[pages].tolist(), self.stops[pages].tolist(), strict=True
        ):
            if runs and sum(runs[-1]) == start:
                start = runs.pop()[0]
            runs.append((start, stop - start))
        return runs
