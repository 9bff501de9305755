"""The table properties that shape a Parquet file, under parquet-java's names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from colstore.codecs import Compression
from colstore.errors import UnsupportedError
from colstore.formats.parquet import compression
from colstore.formats.protocols import Compat, WriteOptions
from colstore.options import boolean, fraction, integer, parsed, size

_SETTINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "parquet.block.size": ("block_size", size(1, 2**40)),
    "parquet.block.row.count.limit": ("block_rows", integer(1, 2**31 - 1)),
    "parquet.page.size": ("page_size", size(1, 2**30)),
    "parquet.page.row.count.limit": ("page_rows", integer(1, 2**31 - 1)),
    "parquet.dictionary.page.size": ("dictionary_size", size(1, 2**30)),
    "parquet.enable.dictionary": ("use_dictionary", boolean),
    "parquet.bloom.filter.fpp": ("bloom_fpp", fraction(1e-9, 0.99)),
    "parquet.bloom.filter.max.bytes": ("bloom_size", size(1, 2**27)),
    "colstore.parquet.search": ("searches", boolean),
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
    searches: bool = False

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
        chosen = {
            name: parsed(key, options.properties[key], parse)
            for key, (name, parse) in _SETTINGS.items()
            if key in options.properties
        }
        return cls(codec, options.compat, **chosen)
