"""The table properties that ORC understands, under Hive's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from colstore import limits
from colstore.errors import UnsupportedError
from colstore.formats.orc.footer import DEFAULT_BLOCK_SIZE

Number = TypeVar("Number", int, float)

DEFAULT_ZONE = "colstore.orc.timezone"
STRINGS_AS_BINARY = "colstore.orc.strings.as.binary"
PROLEPTIC_BY_DEFAULT = "orc.proleptic.gregorian.default"
NAMES = frozenset(
    {
        DEFAULT_ZONE,
        STRINGS_AS_BINARY,
        PROLEPTIC_BY_DEFAULT,
        "orc.bloom.filter.columns",
        "orc.bloom.filter.fpp",
        "orc.compress",
        "orc.compress.size",
        "orc.create.index",
        "orc.dictionary.key.threshold",
        "orc.proleptic.gregorian",
        "orc.row.index.stride",
        "orc.stripe.row.count",
        "orc.stripe.size",
        "orc.write.format",
    }
)
_STRIPE_BYTES = 128 << 20
# A wide table needs larger stripes, or its streams are too short to compress.
_STRIPE_BYTES_PER_COLUMN, _WIDE_STRIPE_BYTES = 32 << 10, 256 << 20
# Trino needs every stream to be shorter than 2 GiB.
_LARGEST_STRIPE_BYTES = 1 << 30


@dataclass(frozen=True)
class Layout:
    """How a writer lays out its file."""

    stripe_bytes: int
    """Of Arrow memory, not of the file."""
    stripe_rows: int
    stride: int
    block_size: int
    dictionary_threshold: float
    bloom_columns: tuple[str, ...]
    bloom_fpp: float


def flag(properties: Mapping[str, str], name: str) -> bool | None:
    if name not in properties:
        return None
    if (text := str(properties[name]).strip().lower()) not in ("true", "false"):
        raise UnsupportedError(f"{name} must be true or false, not {properties[name]!r}")
    return text == "true"


def _number(
    properties: Mapping[str, str], name: str, default: Number, least: Number, most: Number
) -> Number:
    try:
        if least <= (value := type(default)(properties.get(name, default))) <= most:
            return value
    except ValueError:
        pass
    raise UnsupportedError(
        f"{name} must be a number from {least:,} to {most:,}, not {properties[name]!r}"
    )


def read_layout(properties: Mapping[str, str], columns: int) -> Layout:
    if properties.get("orc.write.format", "0.12") != "0.12":
        raise UnsupportedError("orc.write.format can only be 0.12, which Hive has read since 2013")
    default_bytes = min(max(_STRIPE_BYTES, columns * _STRIPE_BYTES_PER_COLUMN), _WIDE_STRIPE_BYTES)
    stripe_bytes = _number(properties, "orc.stripe.size", default_bytes, 1, 1 << 62)
    stride = _number(properties, "orc.row.index.stride", 10_000, 0, 1 << 30)
    bloom_columns = map(str.strip, properties.get("orc.bloom.filter.columns", "").split(","))
    return Layout(
        stripe_bytes=min(stripe_bytes, _LARGEST_STRIPE_BYTES),
        stripe_rows=_number(properties, "orc.stripe.row.count", limits.PIECE_ROWS, 1, 2**31 - 1),
        stride=0 if flag(properties, "orc.create.index") is False else stride,
        # A chunk's header has 23 bits for its length.
        block_size=_number(properties, "orc.compress.size", DEFAULT_BLOCK_SIZE, 16, 2**23 - 1),
        dictionary_threshold=_number(properties, "orc.dictionary.key.threshold", 0.5, 0.0, 1.0),
        bloom_columns=tuple(filter(None, bloom_columns)),
        bloom_fpp=_number(properties, "orc.bloom.filter.fpp", 0.01, 1e-9, 0.99),
    )
