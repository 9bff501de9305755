"""hive.local.time.zone: whose wall clock an instant shows, and a wall clock means.

An instant is a timestamp with a zone, a count of Unix seconds, or the present. A timestamp with no
zone is a wall clock, and never moves. With no zone set, nothing here applies, and all is in UTC.
"""

import pyarrow as pa

from colstore.errors import QueryError
from colstore.expr.compute.date_patterns import parse_pattern
from colstore.expr.functions import call
from colstore.expr.tree import Expr, Literal, literal
from colstore.expr.typing import cast, is_moment
from colstore.formats import instants
from colstore.types.timestamps import timestamp_types
from colstore.types.zones import is_utc

_TO_SECONDS = ("unix_timestamp", "to_unix_timestamp")
_SAME_IN_ANY_ZONE = ("isnull", "isnotnull", "hash", "murmur_hash", "from_utc_timestamp")


def is_instant(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) and kind.tz)


def wall_clock(value: Expr, zone: str | None) -> Expr:
    """An instant as the zone's clocks show it. Other values, and all with no zone, stay."""
    moves = zone and is_instant(value.type)
    return call("from_utc_timestamp", value, literal(zone)) if moves else value


def _instant(value: Expr, zone: str) -> Expr:
    in_utc = call("to_utc_timestamp", value, literal(zone))
    return cast(in_utc, pa.timestamp(in_utc.type.unit, "UTC"))


def read_column(column: Expr, field: pa.Field) -> Expr:
    """Spark's and Hive 2's files hold instants as the wall clocks of a zone that they name."""
    own = instants.zone_of(field)
    is_hidden_instant = own and pa.types.is_timestamp(field.type) and not field.type.tz
    return _instant(column, own) if own and is_hidden_instant else column


def converted(value: Expr, target: pa.Field, zone: str) -> Expr:
    """The value as it should be just before CAST or INSERT makes it one of the target's."""
    own = instants.zone_of(target) if pa.types.is_timestamp(target.type) else None
    if pa.types.is_nested(target.type) and not is_utc(zone):
        given = pa.field("", value.type)
        if instants.is_zoned(given) and instants.has_only_wall_clocks(target):
            raise QueryError(
                f"the instants inside a {value.type} cannot be moved to {zone}; "
                "use convert with time_zone=, or unset hive.local.time.zone for UTC"
            )
    if not own and not is_instant(target.type):
        shows_clock = is_moment(target.type) or pa.types.is_string(target.type)
        return wall_clock(value, zone) if shows_clock else value
    if not is_instant(value.type) and (is_moment(value.type) or pa.types.is_string(value.type)):
        value = _instant(value, zone)
    return value if not own or is_instant(target.type) else wall_clock(value, own)


def zone_given(value: Expr, target: pa.Field, zone: str) -> str | None:
    """Whose wall clocks a value is handed over as, for a `timestamp` column that holds instants.

    `converted` moves a plain value to UTC. The write moves nested ones, if they are of one kind.
    """
    given = pa.field("", value.type)
    if instants.is_zoned(target) or not timestamp_types(target.type):
        return None
    if pa.types.is_timestamp(target.type):
        return "UTC"
    if not instants.is_zoned(given):
        return zone
    return (
        "UTC" if instants.as_instants(instants.with_zone(given, zone)).type == given.type else None
    )


def local_call(name: str, args: list[Expr], zone: str) -> Expr:
    """`call`, for a session in this zone."""
    bound, key = call(name, *args), name.lower()
    if key == "from_unixtime":
        if _names_zone(args[1:]):
            raise QueryError(
                "a pattern's z, Z and X show only UTC, so need hive.local.time.zone unset"
            )
        return call(key, _moved_seconds("from_utc_timestamp", args[0], zone), *args[1:])
    if key in _TO_SECONDS:
        is_absolute = is_instant(args[0].type) or _names_zone(args[1:])
        return bound if is_absolute else _moved_seconds("to_utc_timestamp", bound, zone)
    keeps_instants = any(kind.tz for kind in timestamp_types(bound.type))
    compares_instants = len(args) > 1 and all(is_instant(arg.type) for arg in args)
    if keeps_instants or compares_instants or key in _SAME_IN_ANY_ZONE:
        return bound
    return call(name, *(wall_clock(arg, zone) for arg in args))


def _names_zone(pattern: list[Expr]) -> bool:
    texts = (each.value.as_py() for each in pattern if isinstance(each, Literal))
    fields = (part for text in texts if text for part in parse_pattern(text))
    return any(not isinstance(part, str) and part[0] in "zZX" for part in fields)


def _moved_seconds(function: str, seconds: Expr, zone: str) -> Expr:
    moment = cast(call("from_unixtime", seconds), pa.timestamp("us"))
    return call("unix_timestamp", call(function, moment, literal(zone)))
