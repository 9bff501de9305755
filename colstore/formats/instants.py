"""Instants that a file stores as wall clocks, and the conversion between the two.

Spark's timestamps are instants, but it stores them in types that have no zone: INT96 in UTC, and
ORC's TIMESTAMP in the writer's zone. They read as those wall clocks, as in every other library, in
a column whose metadata names the zone. A write can so make instants of them again.
"""

from collections.abc import Callable, Iterator
from datetime import datetime

import pyarrow as pa

from colstore.arrow.vectors import array_of, as_list, validity, with_values
from colstore.errors import SchemaError
from colstore.types import zones
from colstore.types.conversion import convert_column
from colstore.types.storage import children, map_leaves, member_of, plain_type, with_children
from colstore.types.timestamps import timestamp_types
from colstore.types.units import PER_SECOND

ZONE_KEY = b"colstore.instant.zone"
"""On a top-level field: the zone of the timestamps in it that have none. It is empty where a
table's files disagree. Instants that were read from such wall clocks may keep it."""
SPARK_VERSION_KEY = b"org.apache.spark.version"
"""On a schema: the zones that it names are Spark's, and not ones that a user asked for."""
SPARK_TYPE_KEY = b"spark.sql.catalyst.type"
WALL_CLOCK = b"timestamp_ntz"
"""The Spark type of a true wall clock, to which a column's zone does not apply."""


def with_metadata(field: pa.Field, key: bytes, value: bytes | None) -> pa.Field:
    """The field with one key set, or removed."""
    metadata = {**(field.metadata or {}), key: value}
    kept = {k: v for k, v in metadata.items() if v is not None}
    return field.with_metadata(kept) if kept else field.remove_metadata()


def with_zone(field: pa.Field, zone: str | None) -> pa.Field:
    return with_metadata(field, ZONE_KEY, None if zone is None else zone.encode())


def zone_of(field: pa.Field) -> str | None:
    zone: bytes | None = (field.metadata or {}).get(ZONE_KEY)
    return zone.decode(errors="replace") if zone else None


def is_wall_clock(field: pa.Field) -> bool:
    return bool((field.metadata or {}).get(SPARK_TYPE_KEY) == WALL_CLOCK)


def is_zoned(field: pa.Field) -> bool:
    kind = field.type
    has_parameters = type(kind) is not pa.DataType
    return has_parameters and any(leaf.tz for leaf in timestamp_types(plain_type(kind)))


def has_instants(field: pa.Field) -> bool:
    return zone_of(field) is not None or is_zoned(field)


def has_only_wall_clocks(field: pa.Field) -> bool:
    return bool(timestamp_types(plain_type(field.type))) and not has_instants(field)


def in_zone(field: pa.Field, zone: str) -> pa.Field:
    """The field, naming the zone if it has wall clocks. Instants conformed to it move there."""
    return with_zone(field, zone) if has_only_wall_clocks(field) else field


def as_instants(field: pa.Field) -> pa.Field:
    """The field with the wall clocks that its zone applies to as instants."""
    if zone_of(field) is None:
        return field
    return with_zone(_with_timestamps(field, _instant_field), None)


def as_wall_clocks(field: pa.Field, zone: str) -> pa.Field:
    """The field with its instants as that zone's wall clocks."""

    def change(leaf: pa.Field) -> pa.Field:
        if leaf.type.tz:
            return leaf.with_type(pa.timestamp(leaf.type.unit))
        return with_metadata(leaf, SPARK_TYPE_KEY, WALL_CLOCK)

    return with_zone(_with_timestamps(as_instants(field), change), zone)


def _instant_field(leaf: pa.Field) -> pa.Field:
    is_settled = leaf.type.tz or is_wall_clock(leaf)
    return leaf if is_settled else leaf.with_type(pa.timestamp(leaf.type.unit, "UTC"))


def _with_timestamps(field: pa.Field, change: Callable[[pa.Field], pa.Field]) -> pa.Field:
    kind = plain_type(field.type)
    if pa.types.is_timestamp(kind):
        return change(field.with_type(kind))
    if not timestamp_types(kind):
        return field
    members = [_with_timestamps(member, change) for member in children(kind)]
    return field.with_type(with_children(kind, members))


def moves(source: pa.Field, target: pa.Field) -> bool:
    """Whether the same instants are other numbers in the target than in the source."""
    ours, theirs = zone_of(source), zone_of(target)
    if theirs is None:
        return ours is not None and is_zoned(target)
    return ours not in (None, theirs) or is_zoned(source) != is_zoned(target)


def moved(column: pa.ChunkedArray, source: pa.Field, target: pa.Field) -> pa.ChunkedArray:
    """A column of `source` as instants or, if `target` has wall clocks, as those of its zone."""
    column = convert_column(column, plain_type(column.type))
    field = source.with_type(column.type)
    if not has_instants(field):  # Another writer's wall clocks are in their table's zone.
        field = with_zone(field, zone_of(target))
    steps = [(as_instants(field), zone_of(field))]
    if not is_zoned(target):
        steps.append((as_wall_clocks(field, "UTC"), zone_of(target)))
    for step, zone in steps:
        chunks = [_shifted_within(chunk, step.type, zone or "UTC") for chunk in column.chunks]
        column = pa.chunked_array(chunks, step.type)
    return column


def _shifted_within(array: pa.Array, kind: pa.DataType, zone: str) -> pa.Array:
    if array.type == kind:
        return array
    if pa.types.is_timestamp(kind):
        return shifted(array, kind, zone)
    if pa.types.is_struct(kind):
        members = [_shifted_within(member_of(array, n), m.type, zone) for n, m in enumerate(kind)]
        return pa.Array.from_buffers(kind, len(array), [validity(array)], children=members)
    if pa.types.is_union(kind):
        raise SchemaError("the timestamps in a union cannot be moved to another time zone")
    return with_values(array, kind, _shifted_within(array.values, kind.field(0).type, zone))


def first_repeated(column: pa.ChunkedArray, field: pa.Field, zone: str) -> datetime | None:
    """A wall clock in the column that the zone's clocks showed twice, if it has one."""
    if zones.is_utc(zone):
        return None
    plain = convert_column(column, plain_type(column.type))
    for chunk in plain.chunks:
        for walls in _wall_clocks(chunk, field):
            seconds = walls.drop_null().view(pa.int64()).to_numpy() // PER_SECOND[walls.type.unit]
            if len(repeated := seconds[zones.is_repeated(zone, seconds)]):
                found: datetime = repeated[0].astype("datetime64[s]").item()
                return found
    return None


def _wall_clocks(array: pa.Array, field: pa.Field) -> Iterator[pa.Array]:
    """The timestamps, at any depth, that a column's zone applies to."""
    kind = array.type
    if pa.types.is_timestamp(kind):
        if not (kind.tz or is_wall_clock(field)):
            yield array
    elif pa.types.is_struct(kind):
        for values, member in zip(array.flatten(), kind, strict=True):
            yield from _wall_clocks(values, member)
    elif timestamp_types(kind) and not pa.types.is_union(kind):
        # Arrow cannot flatten a map, but it can the list of its entries.
        yield from _wall_clocks(as_list(array).flatten(), kind.field(0))


def without_zones(kind: pa.DataType) -> pa.DataType:
    """The plain type, with every timestamp a wall clock."""
    return map_leaves(
        plain_type(kind),
        lambda leaf: pa.timestamp(leaf.unit) if pa.types.is_timestamp(leaf) else leaf,
    )


def shifted(array: pa.Array, kind: pa.TimestampType, zone: str) -> pa.Array:
    """Instants as the zone's wall clocks or, if `kind` has a zone, the reverse. The unit stays."""
    if zones.is_utc(zone) or array.null_count == len(array):
        return array.cast(kind)
    ticks = zones.shifted(
        array.view(pa.int64()).fill_null(0).to_numpy(), PER_SECOND[kind.unit], zone, bool(kind.tz)
    )
    if ticks is None:
        raise SchemaError(f'in {zone}, a value does not fit {kind}; pass timestamp_unit="us"')
    return array_of(ticks, kind, array)
