"""from_utc_timestamp and to_utc_timestamp."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.arrow.vectors import array_of
from colstore.errors import QueryError, UnsupportedError
from colstore.expr.parameters import moment_or_string, string
from colstore.expr.precision import computed_type
from colstore.expr.signatures import check_count
from colstore.expr.tree import Call, Expr
from colstore.expr.typing import cast, is_number
from colstore.types import zones
from colstore.types.storage import plain_type
from colstore.types.units import PER_SECOND


def bind(name: str, args: Sequence[Expr]) -> Expr:
    """The result has no zone, and its argument's unit."""
    check_count(args, 2, 2)
    value = args[0]
    if is_number(kind := plain_type(value.type)):  # Milliseconds or seconds, as for CAST.
        value = cast(value, pa.timestamp("ms" if pa.types.is_integer(kind) else "us"))
    value = moment_or_string(value)
    if pa.types.is_string(value.type):
        kind = computed_type(pa.timestamp("ns"))
    else:
        kind = pa.timestamp(getattr(value.type, "unit", "us"))
    return Call(name, (cast(value, kind), string(args[1])), kind)


def shift(to_utc: bool, moments: pa.Array, zone: str) -> pa.Array:
    ticks = moments.view(pa.int64()).fill_null(0).to_numpy()
    try:
        moved = zones.shifted(ticks, PER_SECOND[moments.type.unit], zone, to_utc)
    except UnsupportedError as error:  # Hive would take an unknown zone for UTC.
        raise QueryError(str(error)) from None
    if moved is None:
        raise QueryError(f"in {zone}, a value does not fit {moments.type}")
    return array_of(moved, moments.type, moments)
