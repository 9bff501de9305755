"""A leaf column as the kernels that encode values take it."""

from collections.abc import Sequence
from typing import TypedDict

from pyarrow import types

from colstore.formats.parquet import thrift
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.types.units import PER_SECOND, SECONDS_PER_DAY

_WIDEST_DECIMAL_BYTES = 32


class Path(TypedDict):
    path: bytes
    """`path_in_schema`, encoded."""
    path_size: int


class LeafPlan(Path):
    """The fields of the struct `Leaf` in kernels/parquet_writer/records.pxd."""

    physical: int
    width: int
    """The bytes of a PLAIN value: 1 for a boolean, and 0 for a byte array."""
    max_repetition: int
    max_definition: int
    is_ordered: bool
    is_signed: bool
    is_float: bool
    is_text: bool
    is_narrow: bool
    """Whether it is an integer of 8 or 16 bits."""
    is_category: bool
    """Whether ARROW:schema calls it a dictionary. pyarrow and Polars read no deltas into one."""
    has_bloom: bool
    is_decimal: bool
    decimal_limit: bytes
    """The least magnitude with too many digits, little-endian."""
    units_per_day: int
    """For a time of day, or a timestamp that is stored as INT96; otherwise 0."""


def path_of(names: Sequence[str]) -> Path:
    encoded = thrift.encode(thrift.ListOf(thrift.BINARY), [name.encode() for name in names])
    return {"path": encoded, "path_size": len(encoded)}


def plan_of(leaf: Leaf, is_category: bool = False, has_bloom: bool = False) -> LeafPlan:
    kind = leaf.type
    is_decimal, is_boolean = types.is_decimal(kind), leaf.physical == Type.BOOLEAN
    counts_days = types.is_time(kind) or leaf.physical == Type.INT96
    limit = 10**kind.precision if is_decimal else 0
    return {
        **path_of(leaf.path),
        "physical": leaf.physical,
        "width": 1 if is_boolean else leaf.width,
        "max_repetition": leaf.levels.depth,
        "max_definition": leaf.levels.present,
        "is_ordered": leaf.is_ordered,
        "is_signed": not (is_boolean or types.is_unsigned_integer(kind)),
        "is_float": types.is_floating(kind),
        "is_text": types.is_string(kind),
        "is_narrow": types.is_integer(kind) and kind.bit_width < 32,
        "is_category": is_category,
        "has_bloom": has_bloom,
        "is_decimal": is_decimal,
        "decimal_limit": limit.to_bytes(_WIDEST_DECIMAL_BYTES, "little"),
        "units_per_day": SECONDS_PER_DAY * PER_SECOND[kind.unit] if counts_days else 0,
    }
