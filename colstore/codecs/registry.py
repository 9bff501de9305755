"""Codecs by name: those registered in this process, then entry points, then the built-in ones."""

import functools
import re
from dataclasses import dataclass

from colstore.arrow.buffers import Bytes
from colstore.codecs.builtin import CODECS, BuiltinCodec
from colstore.codecs.callbacks import called_back, copy_into, take_failure
from colstore.codecs.libraries import crc32_address
from colstore.codecs.protocol import Codec
from colstore.errors import CorruptFileError, UnsupportedError, suggestion
from colstore.kernels.common.native_codecs import NativeCodec
from colstore.plugins import load_plugins

ENTRY_POINT_GROUP = "colstore.codecs"

_BUILTIN = {codec.name: codec for codec in CODECS}
_ALIASES = {"uncompressed": "none", "deflate": "zlib", "bz2": "bzip2", "lz4_raw": "lz4"}
_registered: dict[str, Codec] = {}
_native: dict[tuple[int, int | None], NativeCodec] = {}


def register_codec(codec: Codec) -> None:
    """Add a codec, or replace the implementation of the one that has its name."""
    _registered[_checked(codec).name] = codec


def registered_codecs() -> list[Codec]:
    """What `register_codec` was given, for another process to register too."""
    return list(_registered.values())


def codec_names() -> list[str]:
    return list(_BUILTIN | _installed() | _registered)


def _checked(codec: object) -> Codec:
    if not isinstance(codec, Codec) or isinstance(codec, type):
        raise UnsupportedError(
            f"{codec!r} is not a codec: give an instance with `name`, "
            "`compress(data, level)` and `decompress_into(data, out)`"
        )
    # The name becomes a file suffix.
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", codec.name) or codec.name in _ALIASES:
        raise UnsupportedError(
            f"{codec.name!r} cannot name a codec: use lower-case letters, digits, '-' and '_', "
            f"and none of {', '.join(_ALIASES)}"
        )
    return codec


@functools.cache
def _installed() -> dict[str, Codec]:
    return {codec.name: codec for codec in map(_checked, load_plugins(ENTRY_POINT_GROUP))}


@dataclass(frozen=True)
class Compression:
    """A codec's name and level: plain data, which finds its codec when used."""

    name: str
    level: int | None = None

    def __str__(self) -> str:
        return self.name if self.level is None else f"{self.name}:{self.level}"

    @property
    def codec(self) -> Codec:
        codec = _registered.get(self.name) or _installed().get(self.name) or _BUILTIN.get(self.name)
        if codec is None:
            raise UnsupportedError(
                f"unknown codec {self.name!r}; {suggestion(self.name, codec_names())}"
            )
        return codec

    @property
    def address(self) -> int:
        """Of a `Codec` struct (kernels/common/codec.pxd), which lasts as long as the process."""
        return native_codec(self.codec, self.level).address

    def failure(self) -> str:
        """Why a kernel's call of the codec failed, on this thread."""
        return take_failure() or f"the {self.name} data is malformed, or has another length"

    def compress(self, data: Bytes) -> Bytes:
        if self.name == "none":
            return data
        return self.codec.compress(memoryview(data).cast("B") if len(data) else b"", self.level)

    def decompress_into(self, data: Bytes, out: Bytes) -> int:
        """Fill the start of `out`, a writable buffer of bytes, and return that length."""
        codec, room = self.codec, memoryview(out)
        try:
            length = codec.decompress_into(memoryview(data), room)
        except Exception as error:  # Each library has its own error classes.
            raise CorruptFileError(
                f"{self.name} data does not decompress into {len(room):,} bytes ({error})"
            ) from error
        if not 0 <= length <= len(room):
            raise CorruptFileError(f"{self.name} gave {length:,} bytes where {len(room):,} fit")
        return length


def native_codec(codec: Codec, level: int | None = None) -> NativeCodec:
    """Any codec in the form that kernels call."""
    if (found := _native.get((id(codec), level))) is None:
        if isinstance(codec, BuiltinCodec):
            pair = codec.compressor(level), codec.decompressor()
        else:
            compress = called_back(lambda data, out: copy_into(codec.compress(data, level), out))
            pair = compress, called_back(codec.decompress_into)
        # The callbacks keep a plug-in alive, so no other object can come to have its id.
        found = _native.setdefault((id(codec), level), NativeCodec(*pair, crc32_address()))
    return found


def parse_compression(text: str) -> Compression:
    """Read "zstd" or "zstd:9", in any letter case."""
    name, has_level, level = text.strip().lower().partition(":")
    name = _ALIASES.get(name, name)
    levels: range | None = getattr(Compression(name).codec, "levels", None)
    if not has_level:
        return Compression(name)
    if levels is not None and not levels:
        raise UnsupportedError(f"{name} has no levels; use {name!r} alone")
    if not re.fullmatch(r"-?[0-9]{1,9}", level) or (levels and int(level) not in levels):
        allowed = f" from {levels[0]} to {levels[-1]}" if levels else ""
        raise UnsupportedError(f"the level in {text!r} must be a whole number{allowed}")
    return Compression(name, int(level))
