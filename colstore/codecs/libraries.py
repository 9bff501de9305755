"""The C functions of zstd, libdeflate and LZ4, found in the Python packages that ship them."""

import ctypes
import functools
import importlib
import sys

from colstore.kernels.common.native_codecs import Transformer, from_library


@functools.cache
def _library(module: str) -> ctypes.CDLL:
    return ctypes.CDLL(importlib.import_module(module).__file__)


def _addresses(module: str, *names: str) -> list[int]:
    functions = (getattr(_library(module), name) for name in names)
    return [ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions]


def _libdeflate(*names: str) -> list[int]:
    return _addresses("deflate._deflate", *(f"libdeflate_{name}" for name in names))


def _zstd(*names: str) -> list[int]:
    from zstandard._cffi import ffi, lib

    return [int(ffi.cast("uintptr_t", ffi.addressof(lib, f"ZSTD_{name}"))) for name in names]


def crc32_address() -> int:
    return _libdeflate("crc32")[0]


def zstd_compressor(level: int) -> Transformer:
    function, create, destroy = _zstd("compressCCtx", "createCCtx", "freeCCtx")
    return from_library("zstd_compress", function, create, destroy, level)


def zstd_decompressor() -> Transformer:
    names = "decompressDCtx", "createDCtx", "freeDCtx"
    if sys.version_info >= (3, 14):  # The backport is not made for it.
        return from_library("zstd_decompress", *_zstd(*names))
    # The same library, but this package's build of it decompresses a third faster.
    addresses = _addresses("backports.zstd._zstd", *(f"ZSTD_{name}" for name in names))
    return from_library("zstd_decompress", *addresses)


def deflater(wrapper: str, level: int) -> Transformer:
    """`wrapper` is "gzip", "zlib", or "deflate" for none."""
    names = f"{wrapper}_compress", "alloc_compressor", "free_compressor"
    function, create, destroy = _libdeflate(*names)
    return from_library("deflate", function, create, destroy, level)


def inflater(wrapper: str) -> Transformer:
    """Streams that have a wrapper may be joined end to end."""
    names = f"{wrapper}_decompress_ex", "alloc_decompressor", "free_decompressor"
    calling = "inflate" if wrapper == "deflate" else "inflate_members"
    return from_library(calling, *_libdeflate(*names))


def lz4_compressor(level: int | None) -> Transformer:
    name = "LZ4_compress_default" if level is None else "LZ4_compress_HC"
    return from_library("lz4_compress", _addresses("lz4.block._block", name)[0], level=level or 0)


def lz4_decompressor() -> Transformer:
    return from_library("lz4_decompress", *_addresses("lz4.block._block", "LZ4_decompress_safe"))
