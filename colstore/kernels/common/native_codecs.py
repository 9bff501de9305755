"""Compression codecs as C function pointers (codec.pxd), so that kernels need no GIL to call them.

zstd, libdeflate and LZ4 are called where their Python packages loaded them. Any other codec is
called back through Python.
"""

import cython
from cython.cimports.colstore.kernels.common.codec import (
    CODEC_FAILED,
    Checksum,
    Codec,
    Transform,
)
from cython.cimports.colstore.kernels.common.libraries import (
    DEFLATE,
    INFLATE_MEMBERS,
    LZ4_COMPRESS,
    POOLED_CONTEXTS,
    ZSTD_COMPRESS,
    ZSTD_DECOMPRESS,
    Create,
    CreateAtLevel,
    Deflate,
    Destroy,
    Inflate,
    Library,
    Lz4,
    Lz4AtLevel,
    ZstdCompress,
    ZstdDecompress,
    exchange_pointer,
)
from cython.cimports.colstore.kernels.common.machine import Source, Target
from cython.cimports.cpython.buffer import PyBUF_READ, PyBUF_WRITE
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.libc.stdint import INT32_MAX, int64_t, uint8_t, uintptr_t
from cython.cimports.libc.string import memcpy

State = cython.typedef(cython.p_void)
LibraryPointer = cython.typedef(cython.pointer[Library])
# In the order of libraries.pxd.
_CALLINGS = (
    *("zstd_compress", "zstd_decompress", "deflate", "inflate", "inflate_members"),
    *("lz4_compress", "lz4_decompress"),
)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _take_context(library: LibraryPointer) -> State:
    slot: cython.int
    for slot in range(POOLED_CONTEXTS):
        context: State = exchange_pointer(cython.address(library.idle[slot]), cython.NULL)
        if context:
            return context
    if library.calling == DEFLATE:
        return cython.cast(CreateAtLevel, library.create)(library.level)
    return cython.cast(Create, library.create)()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _return_context(library: LibraryPointer, context: State) -> cython.void:
    slot: cython.int
    for slot in range(POOLED_CONTEXTS):
        context = exchange_pointer(cython.address(library.idle[slot]), context)
        if not context:
            return
    cython.cast(Destroy, library.destroy)(context)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    if size > room:
        return CODEC_FAILED
    if size:
        memcpy(out, data, size)
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _inflate(
    library: LibraryPointer, context: State, data: Source, size: int64_t, out: Target, room: int64_t
) -> int64_t:
    total: int64_t = 0
    used: cython.size_t = 0
    filled: cython.size_t = 0
    while True:
        if cython.cast(Inflate, library.function)(
            context, data, size, out + total, room - total,
            cython.address(used), cython.address(filled),
        ):  # fmt: skip
            return CODEC_FAILED
        data, size, total = data + used, size - used, total + filled
        if not size or library.calling != INFLATE_MEMBERS:
            return total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _with_context(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    """Call zstd or libdeflate."""
    library: LibraryPointer = cython.cast(LibraryPointer, state)
    function: State = library.function
    context: State = _take_context(library)
    length: int64_t
    if not context:
        return CODEC_FAILED
    if library.calling == ZSTD_COMPRESS:
        length = cython.cast(ZstdCompress, function)(context, out, room, data, size, library.level)
    elif library.calling == ZSTD_DECOMPRESS:
        length = cython.cast(ZstdDecompress, function)(context, out, room, data, size)
    elif library.calling == DEFLATE:
        length = cython.cast(Deflate, function)(context, data, size, out, room)
        length = length if length else CODEC_FAILED
    else:
        length = _inflate(library, context, data, size, out, room)
    _return_context(library, context)
    return max(length, CODEC_FAILED)  # zstd's errors are small negative numbers.


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _lz4(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    """LZ4's functions count in 32 bits. Only its high-compression one has a level."""
    library: LibraryPointer = cython.cast(LibraryPointer, state)
    if size > INT32_MAX:
        return CODEC_FAILED
    room = min(room, INT32_MAX)
    length: int64_t
    if library.level:
        length = cython.cast(Lz4AtLevel, library.function)(data, out, size, room, library.level)
    else:
        length = cython.cast(Lz4, library.function)(data, out, size, room)
    return (
        CODEC_FAILED if length < 0 or (not length and library.calling == LZ4_COMPRESS) else length
    )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _call_back(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    """The function catches its own exceptions, and returns CODEC_FAILED for them."""
    with cython.gil:
        return cython.cast(object, state)(
            PyMemoryView_FromMemory(cython.cast(cython.p_char, data), size, PyBUF_READ),
            PyMemoryView_FromMemory(cython.cast(cython.p_char, out), room, PyBUF_WRITE),
        )


@cython.cclass
class Transformer:
    """One direction of a codec. Calling it fills the start of `out`, or returns a negative."""

    function: Transform
    state: State
    library: Library
    callback: object

    def __call__(self, data: cython.const[uint8_t][::1], out: uint8_t[::1]) -> int:
        length: int64_t
        with cython.nogil:
            length = self.function(
                self.state,
                cython.address(data[0]), data.shape[0], cython.address(out[0]), out.shape[0],
            )  # fmt: skip
        return length


def from_library(
    calling: str, function: uintptr_t, create: uintptr_t = 0, destroy: uintptr_t = 0, level: int = 0
) -> Transformer:
    """`calling` names the C function's signature, and the others are addresses."""
    made: Transformer = Transformer()
    made.library.calling = _CALLINGS.index(calling)
    made.function = _with_context
    if made.library.calling >= LZ4_COMPRESS:
        made.function = _lz4
    made.library.function = cython.cast(State, function)
    made.library.create = cython.cast(State, create)
    made.library.destroy = cython.cast(State, destroy)
    made.library.level = level
    made.state = cython.address(made.library)
    return made


def from_kernel(function: uintptr_t) -> Transformer:
    """The address of a `Transform` that needs no state."""
    made: Transformer = Transformer()
    made.function = cython.cast(Transform, function)
    return made


def from_python(callback: object) -> Transformer:
    made: Transformer = Transformer()
    made.function, made.state, made.callback = _call_back, cython.cast(State, callback), callback
    return made


COPY = from_kernel(cython.cast(uintptr_t, cython.cast(State, _copy)))


@cython.cclass
class NativeCodec:
    """Owns a `Codec` struct."""

    codec: Codec
    compress = cython.declare(Transformer, visibility="readonly")
    decompress = cython.declare(Transformer, visibility="readonly")

    def __init__(self, compress: Transformer, decompress: Transformer, crc32: uintptr_t) -> None:
        self.compress, self.decompress = compress, decompress
        self.codec.compress, self.codec.compress_state = compress.function, compress.state
        self.codec.decompress, self.codec.decompress_state = decompress.function, decompress.state
        self.codec.crc32 = cython.cast(Checksum, crc32)

    @property
    def address(self) -> int:
        return cython.cast(uintptr_t, cython.address(self.codec))
