"""Reading many small local files whole, in one call without the GIL.

From Python each system call would hand the GIL to another thread and wait to get it back.
"""

import cython
from cython.cimports.colstore.kernels.common.file_status import is_as_listed
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import strlen
from cython.cimports.posix import fcntl, unistd


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_file(
    path: cython.p_const_char, size: int64_t, modified: int64_t, out: cython.pointer[uint8_t]
) -> cython.bint:
    descriptor: cython.int = fcntl.open(path, fcntl.O_RDONLY | fcntl.O_NONBLOCK | fcntl.O_CLOEXEC)
    if descriptor < 0:
        return False
    # Asked after the read, the status also shows a write that came during it.
    is_whole: cython.bint = unistd.pread(descriptor, out, size, 0) == size
    is_read: cython.bint = is_whole and is_as_listed(descriptor, size, modified)
    unistd.close(descriptor)
    return is_read


def read_files(
    paths: bytes,
    sizes: cython.const[int64_t][::1],
    modified: cython.const[int64_t][::1],
    out: uint8_t[::1],
    is_read: uint8_t[::1],
) -> None:
    """Put the files one after another in `out`. `paths` has a NUL after each path.

    `is_read` says which were read, and still had their listed size and time in nanoseconds.
    """
    path: cython.p_const_char = paths
    end: cython.p_const_char = path + len(paths)
    count: int64_t = min(sizes.shape[0], modified.shape[0], is_read.shape[0])
    start: int64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(count):
            is_read[i] = False
            if path < end and 0 <= sizes[i] <= out.shape[0] - start:
                is_read[i] = _read_file(path, sizes[i], modified[i], cython.address(out[start]))
                path += strlen(path) + 1
                start += sizes[i]
