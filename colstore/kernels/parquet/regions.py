"""Finding bytes in the table of checksums, which formats.parquet.checksums describes."""

import cython
import numpy as np
from cython.cimports.colstore.kernels.common.codec import Checksum
from cython.cimports.colstore.kernels.common.machine import load32
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uintptr_t

# Below this, a CRC takes less time than handing over the GIL.
LARGE_RANGE = cython.declare(cython.const[int64_t], 64 << 10)


@cython.final
@cython.cclass
class Regions:
    """From the stored table: a 4-byte length and a 4-byte CRC for each region."""

    table: cython.const[uint8_t][::1]
    # Where each region starts, and then where the last one ends.
    edges: int64_t[::1]
    crc32: Checksum

    def __init__(self, table, crc32: uintptr_t):
        """`crc32` is the address of a C function."""
        self.table, self.crc32 = table, cython.cast(Checksum, crc32)
        self.edges = np.empty(len(table) // 8 + 1, np.int64)
        end: int64_t = 0
        i: int64_t
        self.edges[0] = 0
        for i in range(self.edges.shape[0] - 1):
            end += load32(cython.address(self.table[8 * i]))
            self.edges[i + 1] = end

    @property
    def end(self) -> int:
        return self.edges[self.edges.shape[0] - 1]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _crc(self, edge: int64_t) -> uint32_t:
        return load32(cython.address(self.table[8 * edge - 4])) if edge else 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _first_edge_from(self, offset: int64_t) -> int64_t:
        """The first edge at or after `offset`, or else the last."""
        low: int64_t = 0
        high: int64_t = self.edges.shape[0] - 1
        while low < high:
            middle: int64_t = (low + high) >> 1
            if self.edges[middle] < offset:
                low = middle + 1
            else:
                high = middle
        return low

    def widen(self, ranges) -> list:
        """Each (offset, length), grown to whole regions."""
        widened: list = []
        offset: int64_t
        length: int64_t
        for offset, length in ranges:
            first: int64_t = self._first_edge_from(offset)
            if first and self.edges[first] > offset:
                first -= 1
            last: int64_t = self._first_edge_from(offset + length)
            widened.append((self.edges[first], self.edges[last] - self.edges[first]))
        return widened

    def first_failure(self, widened: list, data: cython.const[uint8_t][::1], places: list):
        """The first of the ranges whose bytes, at its place in `data`, lack the table's CRC."""
        offset: int64_t
        length: int64_t
        start: int64_t
        for (offset, length), (start, _) in zip(widened, places, strict=True):
            crc: uint32_t = self._crc(self._first_edge_from(offset))
            if length >= LARGE_RANGE:
                with cython.nogil:
                    crc = self.crc32(crc, cython.address(data[start]), length)
            elif length:
                crc = self.crc32(crc, cython.address(data[start]), length)
            if crc != self._crc(self._first_edge_from(offset + length)):
                return offset, length
        return None

    def each(self) -> list:
        """Each region's start and stop, and the CRCs up to those."""
        i: int64_t
        return [
            (self.edges[i], self.edges[i + 1], self._crc(i), self._crc(i + 1))
            for i in range(self.edges.shape[0] - 1)
        ]
