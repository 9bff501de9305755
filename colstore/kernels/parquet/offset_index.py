"""Whether a column chunk's offset index can be relied on to find pages."""

import cython
from cython.cimports.colstore.kernels.parquet.reading import PageLocation
from cython.cimports.libc.stdint import int64_t

Locations = cython.typedef(cython.pointer[cython.const[PageLocation]])


def are_sound(
    pages: Locations, count: int64_t, rows: int64_t, start: int64_t, stop: int64_t
) -> cython.bint:
    """Whether the pages are in order, lie from `start` up to `stop`, and cover every row."""
    i: int64_t
    if count == 0 or pages[0].first_row != 0 or not 0 <= start <= stop:
        return False
    for i in range(count):
        if not (start <= pages[i].offset <= stop and 0 < pages[i].length <= stop - pages[i].offset):
            return False
        if pages[i].first_row >= (pages[i + 1].first_row if i + 1 < count else rows):
            return False
        start = pages[i].offset + pages[i].length
    return True


def is_sound(
    locations: cython.const[int64_t][::1], rows: int64_t, start: int64_t, length: int64_t
) -> bool:
    """As `are_sound`, for the int64 view of PageLocation records."""
    pages = cython.cast(Locations, cython.address(locations[0]))
    count: int64_t = locations.shape[0] * 8 // cython.sizeof(PageLocation)
    return are_sound(pages, count, rows, start, start + length)
