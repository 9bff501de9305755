"""Planning the requests for many (offset, length) ranges of one file, and making local ones."""

import os

import cython
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Malloc
from cython.cimports.libc import errno
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.posix.unistd import pread

Request = cython.struct(offset=int64_t, start=int64_t, stop=int64_t)
Requests = cython.typedef(cython.pointer[Request])

# macOS refuses a longer read, where Linux makes it a short one.
LONGEST_READ = cython.declare(cython.const[int64_t], 1 << 30)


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


@cython.cfunc
@cython.nogil
def _read_all(descriptor: cython.int, request: Request, out: cython.pointer[uint8_t]) -> int64_t:
    """How many of the request's bytes there were before the file's end."""
    done: int64_t = 0
    while request.start + done < request.stop:
        size: int64_t = min(request.stop - request.start - done, LONGEST_READ)
        count: int64_t = pread(descriptor, out + request.start + done, size, request.offset + done)
        failure: cython.int = errno.errno if count < 0 else 0
        if count == 0:
            break
        if failure and failure != errno.EINTR:
            with cython.gil:
                raise OSError(failure, os.strerror(failure))
        done += max(count, 0)
    return done


def read_local(descriptor: cython.int, requests: list, out: uint8_t[::1]) -> int:
    """Make requests like those of `pack` with one release of the GIL, and count the bytes."""
    count: int64_t = len(requests)
    own: Requests = cython.cast(Requests, PyMem_Malloc(count * cython.sizeof(Request)))
    if not own:
        raise MemoryError
    done: int64_t = 0
    i: int64_t
    try:
        for i in range(count):
            own[i].offset, own[i].start, own[i].stop = requests[i]
            if not 0 <= own[i].start <= own[i].stop <= out.shape[0]:
                raise IndexError("a request lies outside its buffer")
        with cython.nogil:
            for i in range(count):
                done += _read_all(descriptor, own[i], cython.address(out[0]))
    finally:
        PyMem_Free(own)
    return done
