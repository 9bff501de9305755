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
    POOLED_CONTEXTS,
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


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _take_context(library: LibraryPointer, has_level: cython.bint) -> State:
    slot: cython.int
    for slot in range(POOLED_CONTEXTS):
        context: State = exchange_pointer(cython.address(library.idle[slot]), cython.NULL)
        if context:
            return context
    if has_level:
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
def _zstd_compress(
    state: State, data: Source, size: int64_t, out: Target, room: int64_t
) -> int64_t:
    library: LibraryPointer = cython.cast(LibraryPointer, state)
    context: State = _take_context(library, False)
    if not context:
        return CODEC_FAILED
    length: int64_t = cython.cast(ZstdCompress, library.function)(
        context, out, room, data, size, library.level
    )
    _return_context(library, context)
    return max(length, CODEC_FAILED)  # zstd's errors are small negative numbers.


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _zstd_expand(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    library: LibraryPointer = cython.cast(LibraryPointer, state)
    context: State = _take_context(library, False)
    if not context:
        return CODEC_FAILED
    length: int64_t = cython.cast(ZstdDecompress, library.function)(context, out, room, data, size)
    _return_context(library, context)
    return max(length, CODEC_FAILED)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _deflate(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    library: LibraryPointer = cython.cast(LibraryPointer, state)
    context: State = _take_context(library, True)
    if not context:
        return CODEC_FAILED
    length: int64_t = cython.cast(Deflate, library.function)(context, data, size, out, room)
    _return_context(library, context)
    return length if length else CODEC_FAILED


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _inflate_some(
    state: State, data: Source, size: int64_t, out: Target, room: int64_t, has_members: cython.bint
) -> int64_t:
    library: LibraryPointer = cython.cast(LibraryPointer, state)
    context: State = _take_context(library, False)
    if not context:
        return CODEC_FAILED
    total: int64_t = 0
    used: cython.size_t = 0
    filled: cython.size_t = 0
    while True:
        if cython.cast(Inflate, library.function)(
            context, data, size, out + total, room - total,
            cython.address(used), cython.address(filled),
        ):  # fmt: skip
            total = CODEC_FAILED
            break
        data, size, total = data + used, size - used, total + filled
        if not size or not has_members:
            break
    _return_context(library, context)
    return total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _inflate(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    return _inflate_some(state, data, size, out, room, False)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _inflate_all(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    return _inflate_some(state, data, size, out, room, True)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _lz4(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    """LZ4's functions count in 32 bits. Only its high-compression one has a level."""
    library: LibraryPointer = cython.cast(LibraryPointer, state)
    if size > INT32_MAX:
        return CODEC_FAILED
    room = min(room, INT32_MAX)
    if library.level:
        return cython.cast(Lz4AtLevel, library.function)(data, out, size, room, library.level)
    return max(cython.cast(Lz4, library.function)(data, out, size, room), CODEC_FAILED)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _lz4_compress(state: State, data: Source, size: int64_t, out: Target, room: int64_t) -> int64_t:
    length: int64_t = _lz4(state, data, size, out, room)
    return length if length else CODEC_FAILED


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
    if calling == "zstd_compress":
        made.function = _zstd_compress
    elif calling == "zstd_decompress":
        made.function = _zstd_expand
    elif calling == "deflate":
        made.function = _deflate
    elif calling == "inflate":
        made.function = _inflate
    elif calling == "inflate_members":
        made.function = _inflate_all
    elif calling == "lz4_compress":
        made.function = _lz4_compress
    elif calling == "lz4_decompress":
        made.function = _lz4
    else:
        raise ValueError(calling)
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
