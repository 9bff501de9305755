from libc.stdint cimport int64_t, uint8_t, uint32_t

from colstore.kernels.parquet.reading cimport Selection, State
from colstore.kernels.parquet.shared cimport Runs


cdef struct Indices:
    Runs runs
    Selection wanted  # What is left of it, if it has picks.
    int64_t position  # Of the next value in `runs`.
    uint32_t entries


cdef bint open_indices(Indices *indices, State state) noexcept nogil
cdef bint read_indices(Indices *indices, uint32_t *out, int64_t count) noexcept nogil
cdef bint look_up(State state, uint8_t *out) noexcept nogil
