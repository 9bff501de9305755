# A compression codec that kernels call without the GIL. `Compression.address` points to one.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uintptr_t

cdef enum:
    CODEC_FAILED = -1

# Fills the start of `out` and returns that length, or CODEC_FAILED. It needs no spare bytes.
ctypedef int64_t (*Transform)(
    void *state, const uint8_t *data, int64_t size, uint8_t *out, int64_t room
) noexcept nogil
ctypedef uint32_t (*Checksum)(uint32_t before, const void *data, size_t size) noexcept nogil

cdef struct Codec:
    Transform compress
    Transform decompress
    void *compress_state
    void *decompress_state
    Checksum crc32


cdef inline const Codec *codec_at(uintptr_t address) noexcept nogil:
    return <const Codec *>address


cdef inline int64_t compress_bound(int64_t size) noexcept nogil:
    """Room that suffices for every codec."""
    return size + size // 5 + 1024


cdef inline int64_t compress(
    const Codec *codec, const uint8_t *data, int64_t size, uint8_t *out, int64_t room
) noexcept nogil:
    return codec.compress(codec.compress_state, data, size, out, room)


cdef inline int64_t decompress(
    const Codec *codec, const uint8_t *data, int64_t size, uint8_t *out, int64_t room
) noexcept nogil:
    return codec.decompress(codec.decompress_state, data, size, out, room)


cdef inline uint32_t crc32(
    const Codec *codec, uint32_t before, const uint8_t *data, int64_t size
) noexcept nogil:
    """zlib's CRC-32, continued from `before`, which is 0 at the start."""
    return codec.crc32(before, data, size) if size else before
