"""The table properties that ORC understands, under Hive's names."""

from collections.abc import Mapping
from dataclasses import dataclass

from colstore import limits
from colstore.errors import UnsupportedError
from colstore.formats.orc.footer import DEFAULT_BLOCK_SIZE
from colstore.options import boolean, fraction, integer, option, size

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
        "orc.force.positional.evolution",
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
class Settings:
    """How a writer lays out its file."""

    stripe_bytes: int
    """Of Arrow memory, not of the file."""
    stripe_rows: int
    stride: int
    always_indexes: bool
    """Whether the index was asked for, so that even a tiny file gets one."""
    block_size: int
    dictionary_threshold: float
    bloom_columns: tuple[str, ...]
    bloom_fpp: float


def read_settings(properties: Mapping[str, str], columns: int) -> Settings:
    if properties.get("orc.write.format", "0.12") != "0.12":
        raise UnsupportedError("orc.write.format can only be 0.12, which Hive has read since 2013")
    default_bytes = min(max(_STRIPE_BYTES, columns * _STRIPE_BYTES_PER_COLUMN), _WIDE_STRIPE_BYTES)
    stripe_bytes = option(properties, "orc.stripe.size", size(1, 1 << 62), default_bytes)
    stride = option(properties, "orc.row.index.stride", integer(0, 1 << 30), 10_000)
    bloom_columns = map(str.strip, properties.get("orc.bloom.filter.columns", "").split(","))
    return Settings(
        stripe_bytes=min(stripe_bytes, _LARGEST_STRIPE_BYTES),
        stripe_rows=option(
            properties, "orc.stripe.row.count", integer(1, 2**31 - 1), limits.BATCH_ROWS
        ),
        stride=0 if not option(properties, "orc.create.index", boolean, True) else stride,
        always_indexes="orc.create.index" in properties or "orc.row.index.stride" in properties,
        # A chunk's header has 23 bits for its length.
        block_size=option(properties, "orc.compress.size", size(16, 2**23 - 1), DEFAULT_BLOCK_SIZE),
        dictionary_threshold=option(
            properties, "orc.dictionary.key.threshold", fraction(0.0, 1.0), 0.5
        ),
        bloom_columns=tuple(filter(None, bloom_columns)),
        bloom_fpp=option(properties, "orc.bloom.filter.fpp", fraction(1e-9, 0.99), 0.01),
    )
