"""Finding, checking and decompressing the pages of a column chunk."""

import numpy as np

from colstore import buffers
from colstore.buffers import Vector
from colstore.codecs import crc32
from colstore.errors import CorruptFileError
from colstore.formats.parquet import compression, structs, thrift
from colstore.formats.parquet.structs import PAGE

_BODY = ["end", "compressed_size", "crc", "at", "stop"]
_BODY += ["repetition_length", "definition_length", "is_compressed"]


def walk(data: Vector) -> Vector:
    """The records of the whole pages at the start of `data`."""
    most = 64 + len(data) // 4096
    while len(pages := PAGE.read_run(data, 0, most, "compressed_size")) == most:
        most *= 8
    return pages


def decompress(data: Vector, pages: Vector, codec: int, check_crcs: bool, out: Vector) -> None:
    """Put each page's body in `out`, from its `at` to its `stop`."""
    expand = compression.decompressor(codec)
    stored, room = data.data, out.data
    for start, size, crc, at, stop, repetition, definition, is_packed in pages[_BODY].tolist():
        body = stored[start : start + size]
        if check_crcs and crc != thrift.MISSING and crc32(body) != crc & 0xFFFFFFFF:
            raise CorruptFileError("a page fails its CRC; the file is damaged")
        # The levels of a V2 page are never compressed.
        if plain := (repetition + definition if is_packed else min(size, stop - at)):
            room[at : at + plain] = body[:plain]
            body, at = body[plain:], at + plain
        if at < stop and (length := expand(body, room[at:stop]) if body else 0) != stop - at:
            raise CorruptFileError(f"a page gives {length:,} bytes where it claims {stop - at:,}")


def check_size(data: Vector, codec: int, size: int) -> None:
    """Refuse, before allocating, a size that the stored bytes cannot expand to."""
    if size > len(data) * compression.greatest_ratio(codec):
        raise CorruptFileError(f"pages claim to expand from {len(data):,} bytes to {size:,}")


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
