"""The table properties that shape a Parquet file, under parquet-java's names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from colstore.codecs import Compression
from colstore.errors import UnsupportedError
from colstore.formats.parquet import compression
from colstore.formats.protocols import Compat, WriteOptions


def _whole_number(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isascii() and text.isdigit() and 0 < int(text[:30]) <= most):
            raise ValueError(f"a whole number from 1 to {most:,}")
        return int(text)

    return parse


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("true or false")
    return text.lower() == "true"


def _share(text: str) -> float:
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise ValueError("a number between 0 and 1")


_SETTINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "parquet.block.size": ("block_size", _whole_number(2**40)),
    "parquet.block.row.count.limit": ("block_rows", _whole_number(2**31 - 1)),
    "parquet.page.size": ("page_size", _whole_number(2**30)),
    "parquet.page.row.count.limit": ("page_rows", _whole_number(2**31 - 1)),
    "parquet.dictionary.page.size": ("dictionary_size", _whole_number(2**30)),
    "parquet.enable.dictionary": ("use_dictionary", _flag),
    "parquet.bloom.filter.fpp": ("bloom_fpp", _share),
    "parquet.bloom.filter.max.bytes": ("bloom_size", _whole_number(2**27)),
}
# The table layer turns parquet.compression into WriteOptions.compression.
PROPERTIES = (*_SETTINGS, "parquet.compression")


@dataclass(frozen=True)
class Settings:
    compression: Compression
    compat: Compat
    block_size: int = 128 << 20
    block_rows: int = 2**31 - 1
    page_size: int = 1 << 20
    page_rows: int = 20_000
    dictionary_size: int = 1 << 20
    use_dictionary: bool = True
    bloom_fpp: float = 0.01
    bloom_size: int = 32 << 20

    @classmethod
    def of(cls, options: WriteOptions) -> Self:
        codec = options.compression
        if codec.name == "zlib":
            codec = replace(codec, name="gzip")
        allowed = compression.writable(options.compat == "legacy")
        if codec.name not in allowed:
            which = "legacy Parquet" if options.compat == "legacy" else "Parquet"
            raise UnsupportedError(
                f"{which} cannot use the codec {codec.name!r}; choose from {', '.join(allowed)}"
            )
        chosen = {}
        for key, (name, parse) in _SETTINGS.items():
            if (text := options.properties.get(key)) is not None:
                try:
                    chosen[name] = parse(str(text).strip())
                except ValueError as error:
                    raise UnsupportedError(f"{key} must be {error}, not {text!r}") from None
        return cls(codec, options.compat, **chosen)
