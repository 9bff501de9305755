"""The unit in which expressions compute timestamps.

Hive's timestamps have nanoseconds and reach the year 9999; 64 bits hold only one or the other. So
expressions are bound in nanoseconds, and bound again in microseconds if a value turns out too far.
"""

from contextvars import ContextVar

import pyarrow as pa

from colstore.errors import QueryError

FINEST_UNIT = ContextVar("finest_unit", default="ns")
"""Expressions that are bound while it is set compute timestamps in no finer a unit."""


class NanosecondRangeError(QueryError):
    """A computed timestamp or duration does not fit nanoseconds; microseconds may hold it."""


def out_of_range(what: str, type: pa.DataType) -> QueryError:
    """The error for a value that a date, timestamp or duration type cannot hold."""
    if getattr(type, "unit", None) != "ns":
        return QueryError(f"overflow: {what} does not fit {type}")
    return NanosecondRangeError(
        f"overflow: {what} does not fit {type}, which spans the years 1677 to 2262"
    )


def too_fine(what: str, type: pa.DataType) -> QueryError:
    """The error for a value whose last digits `type` would lose."""
    return QueryError(
        f"{what} has more digits than {type} holds (nanoseconds reach only from 1677 to 2262); "
        "drop them first, as in substr(string(x), 1, n)"
    )


def computed_type(type: pa.DataType) -> pa.DataType:
    """The type for an expression that would have `type`, were nanoseconds' range enough."""
    if pa.types.is_timestamp(type) and type.unit == "ns":
        return pa.timestamp(FINEST_UNIT.get(), type.tz)
    return type
