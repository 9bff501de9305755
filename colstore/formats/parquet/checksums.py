"""CRC-32s over every byte of a file that colstore writes, in a block that no offset points to.

    PAR1 | regions ... | table | trailer | footer | footer length | PAR1

A region is the leading magic, a page, a bloom filter, an index or, last, a copy of the footer's
length. The table has, for each, its length and the CRC of the file from the start to the region's
end. So one pass over any run of regions checks them all, starting from the entry before the run.
"""

import re
import struct
import threading
from collections.abc import Iterator, Sequence

from colstore.arrow.buffers import Vector
from colstore.codecs import crc32
from colstore.codecs.libraries import crc32_address
from colstore.errors import CHECKSUM_ADVICE, CorruptFileError
from colstore.formats.parquet.structs import MAGIC
from colstore.formats.protocols import Seal
from colstore.io import Source
from colstore.kernels.common import byte_ranges
from colstore.kernels.parquet.regions import Regions

# The table's entries, its CRC, the CRC of everything after the trailer, and a magic.
TRAILER = struct.Struct("<III8s")
_TRAILER_MAGIC = b"\x89CSCRC\x00\x01"
_ENTRY = struct.Struct("<II")
_LENGTH = struct.Struct("<I")


def entry(length: int, crc: int) -> bytes:
    return _ENTRY.pack(length, crc)


def ending(table: bytes, footer: bytes) -> bytes:
    """All that follows the regions of `table`."""
    length = _LENGTH.pack(len(footer))
    _, crc = _ENTRY.unpack(table[-_ENTRY.size :])
    table += entry(len(length), crc32(length, crc))
    tail = footer + length + MAGIC
    trailer = TRAILER.pack(len(table) // _ENTRY.size, crc32(table), crc32(tail), _TRAILER_MAGIC)
    return length + table + trailer + tail


def seals(tail: bytearray) -> list[Seal]:
    """Of the trailer's magic, the footer and the table."""
    footer = len(tail) - 8 - int.from_bytes(tail[-8:-4], "little")
    if (trailer := footer - TRAILER.size) < 0:
        return []
    entries, table_crc, footer_crc, _ = TRAILER.unpack_from(tail, trailer)
    magic = Seal(footer - len(_TRAILER_MAGIC), footer, crc32(_TRAILER_MAGIC))
    table = Seal(max(trailer - entries * _ENTRY.size, 0), trailer, table_crc)
    return [magic, Seal(footer, len(tail), footer_crc), table]


class CheckedSource:
    """Fetches a file's bytes, and checks them if it has a checksum block."""

    def __init__(self, source: Source, tail_length: int) -> None:
        """`tail_length` counts the footer and the eight bytes after it."""
        self.source = source
        self._loaded: Regions | None = None
        self._loading = threading.Lock()
        self.data_end = source.size - tail_length
        tail = source.tail(tail_length + TRAILER.size)
        self.footer = tail[-tail_length:-8]
        trailer = tail[:-tail_length].tobytes()
        self.has_checksums = len(trailer) == TRAILER.size and trailer.endswith(_TRAILER_MAGIC)
        self.is_footer_checked = self.has_checksums
        if self.has_checksums:
            self._entries, self._table_crc, footer_crc, _ = TRAILER.unpack(trailer)
            self.data_end -= TRAILER.size + self._entries * _ENTRY.size
            self.is_footer_checked = crc32(tail[TRAILER.size :]) == footer_crc
            if not (self.is_footer_checked or self._has_another_footer()):
                raise CorruptFileError(f"the footer fails its checksum; {CHECKSUM_ADVICE}")

    def _has_another_footer(self) -> bool:
        """Whether another writer put its footer over ours. Damage would not change its length."""
        # After a shorter one, fastparquet leaves the end of ours in place.
        for magic in re.finditer(MAGIC, footer := self.footer.tobytes()):
            length = magic.start() - _LENGTH.size
            if length > 0 and _LENGTH.unpack_from(footer, length) == (length,):
                return True
        if (place := self.length_copy()) is None:
            return False
        return _LENGTH.unpack(self.fetch([place])[0].tobytes()) != (len(footer),)

    def length_copy(self) -> tuple[int, int] | None:
        """The (offset, length) of the copy of the footer's length, which older files lack."""
        if not self.has_checksums or self._entries < 2 or self.data_end < _LENGTH.size:
            return None
        last = self.source.read(self.data_end + (self._entries - 1) * _ENTRY.size, _ENTRY.size)
        length, _ = _ENTRY.unpack(last.tobytes())
        return (self.data_end - length, length) if length == _LENGTH.size else None

    def follows_checksums(self, offset: int) -> bool:
        """Whether a checksum block, left from an earlier footer, ends at `offset`."""
        size = len(_TRAILER_MAGIC)
        is_inside = size <= offset <= self.data_end
        return is_inside and self.source.read(offset - size, size).tobytes() == _TRAILER_MAGIC

    def _regions(self) -> Regions:
        with self._loading:
            if self._loaded is None:
                stored = self.source.read(self.data_end, self._entries * _ENTRY.size)
                regions = Regions(stored, crc32_address())
                if crc32(stored) != self._table_crc or regions.end != self.data_end:
                    raise CorruptFileError(f"the table of checksums is damaged; {CHECKSUM_ADVICE}")
                self._loaded = regions
            return self._loaded

    def fetch(self, ranges: Sequence[tuple[int, int]]) -> list[Vector]:
        """The bytes of each (offset, length), which must lie before the footer."""
        if outside := byte_ranges.first_outside(ranges, self.data_end):
            raise CorruptFileError(
                f"the metadata points to {outside[1]:,} bytes at offset {outside[0]:,}, "
                f"but the data ends at {self.data_end:,}"
            )
        data, places = self.fetch_regions(ranges)
        starts = (start for start, _ in places)
        return [data[at : at + length] for at, (_, length) in zip(starts, ranges, strict=True)]

    def fetch_regions(
        self, ranges: Sequence[tuple[int, int]]
    ) -> tuple[Vector, list[tuple[int, int]]]:
        """As `Source.fetch_packed`, but a range may run on to the end of its last region."""
        if not self.has_checksums or not ranges:
            return self.source.fetch_packed(ranges)
        regions = self._regions()
        widened = regions.widen(ranges)
        data, places = self.source.fetch_packed(widened)
        if failed := regions.first_failure(widened, data, places):
            raise CorruptFileError(
                f"bytes {failed[0]:,} to {sum(failed):,} fail their checksum; {CHECKSUM_ADVICE}"
            )
        return data, [
            (at + offset - start, stop)
            for (at, stop), (start, _), (offset, _) in zip(places, widened, ranges, strict=True)
        ]

    def region_ends(self) -> list[int]:
        return [stop for _, stop, _, _ in self._regions().each()] if self.has_checksums else []

    def damaged_regions(self) -> Iterator[tuple[int, int]]:
        """The (offset, length) of each region that fails its checksum."""
        block, block_start = self.source.read(0, 0), 0
        for start, stop, before, after in self._regions().each():
            if stop > block_start + len(block):
                length = min(max(stop - start, 8 << 20), self.data_end - start)
                block, block_start = self.source.read(start, length), start
            if crc32(block[start - block_start : stop - block_start], before) != after:
                yield start, stop - start
