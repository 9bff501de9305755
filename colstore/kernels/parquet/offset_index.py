"""A column chunk's offset index: whether it is sound, and which bytes hold some rows.

`locations` is the int64 view of an array of Location records, and `rows` counts the row group's.
"""

import cython
from cython.cimports.libc.stdint import int64_t

# The same record as formats.parquet.structs.LOCATION.
Location = cython.struct(
    start=int64_t, end=int64_t, offset=int64_t, length=int64_t, first_row=int64_t
)
Locations = cython.typedef(cython.pointer[Location])


@cython.cfunc
@cython.exceptval(check=False)
def _count(words: int64_t) -> int64_t:
    return words * 8 // cython.sizeof(Location)


def is_sound(
    locations: cython.const[int64_t][::1], rows: int64_t, start: int64_t, length: int64_t
) -> bool:
    """Whether it lists pages in order, within these bytes, that cover every row."""
    page = cython.cast(Locations, cython.address(locations[0]))
    count: int64_t = _count(locations.shape[0])
    stop: int64_t = start + length
    i: int64_t
    if count == 0 or page[0].first_row != 0 or not 0 <= start <= stop:
        return False
    for i in range(count):
        if not (start <= page[i].offset <= stop and 0 < page[i].length <= stop - page[i].offset):
            return False
        if page[i].first_row >= (page[i + 1].first_row if i + 1 < count else rows):
            return False
        start = page[i].offset + page[i].length
    return True


def find_pages(
    locations: cython.const[int64_t][::1],
    rows: int64_t,
    ranges: cython.const[int64_t][:, :],
    chunk_start: int64_t,
) -> tuple:
    """The pages of a sound index that hold any of the rows in `ranges`.

    Returns the (offset, length) of each run of them, and the (first row, rows) of each one. The
    runs also cover what lies between `chunk_start` and the first page, unless that is negative.
    """
    page = cython.cast(Locations, cython.address(locations[0]))
    count: int64_t = _count(locations.shape[0])
    runs: list = []
    spans: list = []
    run_start: int64_t = 0
    run_stop: int64_t = 0
    first: int64_t = 0
    i: int64_t
    if count and 0 <= chunk_start < page.offset:
        run_start, run_stop = chunk_start, page.offset
        runs.append((run_start, run_stop - run_start))
    for i in range(count):
        while first < ranges.shape[0] and ranges[first, 1] <= page[i].first_row:
            first += 1
        stop: int64_t = page[i + 1].first_row if i + 1 < count else rows
        if first == ranges.shape[0] or ranges[first, 0] >= stop:
            continue
        spans.append((page[i].first_row, stop - page[i].first_row))
        if runs and page[i].offset == run_stop:
            runs.pop()
        else:
            run_start = page[i].offset
        run_stop = page[i].offset + page[i].length
        runs.append((run_start, run_stop - run_start))
    return runs, spans
