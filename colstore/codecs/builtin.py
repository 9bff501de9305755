"""The built-in codecs. `bench/codecs.py` measures each library beside the others."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes
from colstore.codecs import libraries
from colstore.codecs.callbacks import called_back, copy_into, take_failure
from colstore.codecs.protocol import Codec
from colstore.kernels.common.native_codecs import COPY, Transformer, from_kernel

# Below this, python-snappy's copies cost over a tenth, so cramjam is called beneath it.
_SMALL_SNAPPY_BYTES = 8 << 10


@dataclass(eq=False)
class BuiltinCodec:
    """A codec that is made of two Transformers, which kernels can call directly."""

    name: str
    levels: range
    compressor: Callable[[int | None], Transformer]
    decompressor: Callable[[], Transformer]

    def __post_init__(self) -> None:
        # A Transformer is made on first use and kept, with its pool of contexts.
        self.compressor = functools.cache(self.compressor)
        self.decompressor = functools.cache(self.decompressor)

    def __reduce__(self) -> tuple[Callable[[str], Codec], tuple[str]]:
        """By name, since a plug-in that holds this codec may be sent to a cluster's workers."""
        return _named, (self.name,)

    def compress(self, data: Bytes, level: int | None) -> Bytes:
        out = buffers.scratch("codec", len(data) + len(data) // 5 + 1024)
        if (length := self.compressor(level)(data, out)) < 0:
            raise MemoryError(f"{self.name} cannot compress {len(data):,} bytes")
        return out[:length].tobytes()

    def decompress_into(self, data: Bytes, out: memoryview) -> int:
        if (length := self.decompressor()(data, out)) < 0:
            raise ValueError(take_failure() or "it is malformed, or expands to more")
        return length


def _named(name: str) -> Codec:
    return next(codec for codec in CODECS if codec.name == name)


def _kernel(module: str, function: str) -> Transformer:
    """One of our own, imported only when it is first used."""
    return from_kernel(getattr(import_module(f"colstore.kernels.common.{module}"), function))


def _snappy_compressor(level: int | None) -> Transformer:
    import cramjam
    import snappy

    def compress(data: memoryview, out: memoryview) -> int:
        if len(data) < _SMALL_SNAPPY_BYTES:
            return int(cramjam.snappy.compress_raw_into(data, out))
        return copy_into(snappy.compress(data), out)

    return called_back(compress)


def _cramjam_codec(name: str, levels: range, default: int) -> BuiltinCodec:
    def library() -> Any:
        import cramjam

        return getattr(cramjam, name)

    def compressor(level: int | None) -> Transformer:
        compress, level = library().compress, default if level is None else level
        return called_back(lambda data, out: copy_into(compress(data, level), out))

    return BuiltinCodec(name, levels, compressor, lambda: called_back(library().decompress_into))


_NO_LEVELS = range(0)
ZSTD = BuiltinCodec(
    "zstd",
    range(-7, 23),
    lambda level: libraries.zstd_compressor(level or 3),
    libraries.zstd_decompressor,
)
CODECS: tuple[Codec, ...] = (
    BuiltinCodec("none", _NO_LEVELS, lambda _: COPY, lambda: COPY),
    BuiltinCodec("snappy", _NO_LEVELS, _snappy_compressor, lambda: _kernel("snappy", "DECOMPRESS")),
    # Raw deflate, as in ORC: no header and no checksum.
    BuiltinCodec(
        "zlib",
        range(1, 13),
        lambda level: libraries.deflater("deflate", level or 6),
        lambda: libraries.inflater("deflate"),
    ),
    BuiltinCodec(
        "gzip",
        range(1, 13),
        lambda level: libraries.deflater("gzip", level or 6),
        lambda: libraries.inflater("gzip"),
    ),
    # A bare block. A level selects the slower, high-compression mode.
    BuiltinCodec("lz4", range(1, 13), libraries.lz4_compressor, libraries.lz4_decompressor),
    ZSTD,
    _cramjam_codec("brotli", range(12), 5),
    _cramjam_codec("bzip2", range(1, 10), 9),
    BuiltinCodec(
        "lzo",
        _NO_LEVELS,
        lambda _: _kernel("lzo", "COMPRESS"),
        lambda: _kernel("lzo", "DECOMPRESS"),
    ),
)
