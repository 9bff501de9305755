"""Finding, checking and decompressing the pages of a column chunk."""

from contextlib import suppress

import numpy as np

from colstore import buffers
from colstore.buffers import Vector
from colstore.codecs import crc32
from colstore.errors import CorruptFileError
from colstore.expr.zones import RowRanges
from colstore.formats.parquet import compression, structs, thrift
from colstore.formats.parquet.structs import PAGE, Codec
from colstore.kernels import parquet_index, parquet_pages

_SMALL_PAGE_BYTES = 48 << 10


def walk(data: Vector) -> Vector:
    """The records of the whole pages at the start of `data`."""
    most = 64 + len(data) // 4096
    while len(pages := PAGE.read_run(data, 0, most, "compressed_size")) == most:
        most *= 8
    return pages


def words(records: Vector) -> Vector:
    """Records as the kernels take them."""
    return np.ndarray(records.nbytes >> 3, np.int64, records)


def check_crcs(data: Vector, pages: Vector) -> None:
    for start, stop, crc in parquet_pages.checksummed_bodies(words(pages)):
        if crc32(data.data[start:stop]) != crc:
            raise CorruptFileError("a page fails its CRC; the file is damaged")


def decompress(data: Vector, pages: Vector, codec: int) -> Vector:
    """The pages' bodies in scratch memory, at the places that this notes in their records."""
    records = words(pages)
    packed, expanded, size = parquet_pages.lay_out(records, codec != Codec.UNCOMPRESSED)
    if size < 0 or expanded > packed * compression.greatest_ratio(codec):
        raise CorruptFileError("pages claim to expand to more than their stored bytes can")
    out = buffers.scratch("parquet.pages", size)
    # Frames in a row are one zstd stream. For small pages, one call costs far less than one each.
    at_once = codec == Codec.ZSTD and len(pages) > 1 and packed < len(pages) * _SMALL_PAGE_BYTES
    frames = buffers.scratch("parquet.frames", packed) if at_once else out[:0]
    if size > expanded or at_once:
        parquet_pages.gather(data, records, out, frames)
    if not expanded:
        return out
    expand, stored, room = compression.decompressor(codec), data.data, out.data
    if at_once:
        with suppress(CorruptFileError):
            if expand(frames.data, room[:expanded]) == expanded:
                return out
    for start, end, at, stop in parquet_pages.packed_bodies(records):
        if (found := expand(stored[start:end], room[at:stop])) != stop - at:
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
        self.locations: Vector = fields["page_locations"]
        self._words, self._rows = words(self.locations), rows

    @property
    def edges(self) -> Vector:
        """The row at which each page starts, and that at which the last ends."""
        return np.append(self.locations["first_row"], self._rows)

    def is_usable(self, start: int, length: int) -> bool:
        """Whether it lists pages in order, within these bytes, that cover every row."""
        return parquet_index.is_sound(self._words, self._rows, start, length)

    def find_pages(self, rows: RowRanges) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
        """The (offset, length) of each run of pages with any of the rows; and (first row, rows)."""
        return parquet_index.find_pages(self._words, self._rows, rows.ravel())
