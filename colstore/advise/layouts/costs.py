"""A cost model: what writing and scanning a layout takes, from counts of bytes alone.

Timings differ from run to run, so these costs plan the search and rank the layouts; a timing only
rules out what proves far slower. They are seconds on the two cores where the rates were measured.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from colstore.advise.layouts.candidates import TableLayout
from colstore.codecs import parse_compression
from colstore.formats.registry import get_format

NANOSECOND = 1e-9


class _Codec(NamedTuple):
    """Nanoseconds for each byte that it is given."""

    compress: float
    decompress: float
    level: int = 0
    """The level of `compress`."""
    doubling: float = math.inf
    """So many levels more take twice as long."""


_CODECS = {
    "none": _Codec(0, 0),
    "lz4": _Codec(1, 0.3, 0, 2.2),
    "snappy": _Codec(1.5, 0.35),
    "lzo": _Codec(3, 0.5),
    "zstd": _Codec(3, 0.75, 3, 2.8),
    "zlib": _Codec(10, 1.6, 6, 2.6),
    "gzip": _Codec(10, 1.6, 6, 2.6),
    "brotli": _Codec(15, 4, 5, 1),
    "bzip2": _Codec(30, 30),
}
# Slow to try, so that the budget holds; but quick to scan, until a timing shows otherwise.
_PLUG_IN = _Codec(100, _CODECS["lz4"].decompress)
# The usual share of the bytes in memory that is left for the codec, once they are encoded.
_COLUMNAR_SHARE, _ROW_SHARE = 0.2, 0.6
# Nanoseconds for each byte: in memory to sort it, and stored to fetch and check it.
_SORTING, _FETCHING = 1.2, 0.1
_SEARCHING = 3.5
"""How many times as long a write takes that tries every encoding."""
_FIXED_SECONDS, _FILE_SECONDS, _COLUMN_SECONDS = 1e-3, 1e-4, 2e-5
_WRITES_PER_OPENING = 4


class Volume(NamedTuple):
    """Some rows of a table."""

    raw_bytes: float
    """As plain values in memory."""
    stored_bytes: float
    columns: int
    files: int = 1
    encoded_share: float | None = None
    """The share of the raw bytes that a file with no codec takes, if one has been written."""

    def times(self, share: float) -> "Volume":
        return self._replace(
            raw_bytes=self.raw_bytes * share, stored_bytes=self.stored_bytes * share
        )


def has_known_cost(layout: TableLayout) -> bool:
    return layout.compression.partition(":")[0] in _CODECS


def write_cost(layout: TableLayout, volume: Volume) -> float:
    format, compression = get_format(layout.format), parse_compression(layout.compression)
    codec = _CODECS.get(compression.name, _PLUG_IN)
    levels = 0 if compression.level is None else compression.level - codec.level
    work = volume.raw_bytes * format.nanoseconds_to_write
    work += _encoded(layout, volume) * codec.compress * 2 ** (levels / codec.doubling)
    if format.search_property in dict(layout.properties):
        work *= _SEARCHING
    work += volume.raw_bytes * _SORTING * bool(layout.sort_by)
    return work * NANOSECOND + _WRITES_PER_OPENING * _opening(volume)


def scan_cost_of(layout: TableLayout, volume: Volume) -> float:
    """`volume` is what the scan decodes."""
    codec = _CODECS.get(layout.compression.partition(":")[0], _PLUG_IN)
    work = volume.raw_bytes * get_format(layout.format).nanoseconds_to_read
    work += _encoded(layout, volume) * codec.decompress + volume.stored_bytes * _FETCHING
    return work * NANOSECOND + _opening(volume)


class Demand(NamedTuple):
    """What a workload takes of a table, in any layout."""

    returned: float
    """The share of the raw bytes that it gives back, where that is known, and else 0."""
    is_selective: bool
    """Whether it may decode more than that, to find its rows."""


def workload_cost(
    layout: TableLayout, table: Volume, demands: Sequence[Demand], bytes_read: Sequence[int]
) -> float:
    """The share of a file that a selective scan reads stands for the share that it decodes."""
    total = 0.0
    for (returned, is_selective), read in zip(demands, bytes_read, strict=True):
        decoded = read / max(table.stored_bytes, 1)
        if get_format(layout.format).is_columnar:
            decoded = max(decoded * is_selective, returned)
        total += scan_cost_of(layout, table.times(decoded)._replace(stored_bytes=read))
    return total


def _encoded(layout: TableLayout, volume: Volume) -> float:
    share = _COLUMNAR_SHARE if get_format(layout.format).is_columnar else _ROW_SHARE
    return max(volume.raw_bytes * (volume.encoded_share or share), volume.stored_bytes)


def _opening(volume: Volume) -> float:
    return _FIXED_SECONDS + volume.files * (_FILE_SECONDS + volume.columns * _COLUMN_SECONDS)
