from libc.stdint cimport int64_t

from colstore.kernels.common.arrow_c cimport ArrowArray
from colstore.kernels.common.batches cimport Field
from colstore.kernels.common.growing cimport Buffer
from colstore.kernels.common.views cimport Values


# The values of some slots of one leaf, with the nulls squeezed out. Zeroed memory is an empty one.
cdef struct Gathered:
    # Fixed-width values as Arrow has them, booleans as bytes, strings as views, and a dictionary
    # array's as uint32 positions in the `entries` that were gathered with it.
    Values values
    int64_t slots
    Buffer valid  # a byte for each slot, if `values.count < slots`
    Buffer copies  # where the values are, unless they are still in their array
    Buffer positions  # of each entry of `dictionary`; -1 for a null one
    const ArrowArray *dictionary


cdef void restart(Gathered *gathered, const Field *field) noexcept nogil
cdef int gather(
    Gathered *gathered, const Field *field, const ArrowArray *array, int64_t start, int64_t stop
) except? -1 nogil
cdef int gather_indices(
    Gathered *gathered, Gathered *entries,
    const Field *field, const ArrowArray *array, int64_t start, int64_t stop,
) except? -1 nogil
