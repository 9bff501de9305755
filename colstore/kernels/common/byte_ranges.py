"""Planning the requests for many (offset, length) ranges of one file."""

from cython.cimports.libc.stdint import int64_t


def first_outside(ranges, size):
    """The first range that does not lie within `size` bytes, if any."""
    for offset, length in ranges:
        if offset < 0 or length < 0 or offset + length > size:
            return offset, length
    return None


def pack(ranges, gap: int64_t) -> tuple:
    """Place ranges in one buffer, in the file's order, with any `gap` bytes or fewer between two.

    Returns the requests that fill it, as (offset, start, stop); the (start, stop) of each range;
    and its size.
    """
    requests: list = []
    places: list = [(0, 0)] * len(ranges)
    request_offset: int64_t = 0
    request_start: int64_t = 0
    size: int64_t = 0
    offset: int64_t
    length: int64_t
    for index in sorted(range(len(ranges)), key=ranges.__getitem__):
        offset, length = ranges[index]
        if length == 0:
            continue
        if size and offset - request_offset - (size - request_start) > gap:
            requests.append((request_offset, request_start, size))
            request_start = size
        if size == request_start:
            request_offset = offset
        start: int64_t = request_start + offset - request_offset
        places[index] = start, start + length
        size = max(size, start + length)
    if size:
        requests.append((request_offset, request_start, size))
    return requests, places, size
