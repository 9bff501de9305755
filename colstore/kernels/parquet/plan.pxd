from libc.stdint cimport int32_t, int64_t

from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.parquet.reading cimport Field


# How a physical value becomes an Arrow one. conversions.py does them.
cpdef enum Conversion:
    AS_STORED
    INTEGER  # Checked against `least` and `most`, and narrowed or widened.
    BIG_ENDIAN  # A decimal in a byte array.


cdef class Plan:
    cdef Buffer field_records, leaf_places
    cdef Field *fields
    cdef int64_t *leaves  # Each one's place among the fields.
    cdef readonly int64_t leaf_count
    cdef int64_t field_count, unfilled
    cdef const int32_t[::1] header_plan, location_plan

    cdef Field *add(self, int layout, tuple levels, bint is_nullable, bint is_map_key) except *
