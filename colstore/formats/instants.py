"""Instants that a file stores as wall clocks, and the conversion between the two.

Spark's timestamps are instants, but it stores them in types that have no zone: INT96 in UTC, and
ORC's TIMESTAMP in the writer's zone. They read as those wall clocks, as in every other library, in
a column whose metadata names the zone. A write can so make instants of them again.
"""

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.errors import SchemaError
from colstore.formats import calendars
from colstore.types.storage import map_leaves, plain_type
from colstore.types.units import PER_SECOND

ZONE_KEY = b"colstore.instant.zone"
"""On a top-level field: the zone of the timestamps in it that have none. A file with no rows may
not know it, and leaves it empty."""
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
    return None if zone is None else zone.decode(errors="replace")


def is_wall_clock(field: pa.Field) -> bool:
    return bool((field.metadata or {}).get(SPARK_TYPE_KEY) == WALL_CLOCK)


def without_zones(kind: pa.DataType) -> pa.DataType:
    """The plain type, with every timestamp a wall clock."""
    return map_leaves(
        plain_type(kind),
        lambda leaf: pa.timestamp(leaf.unit) if pa.types.is_timestamp(leaf) else leaf,
    )


def shifted(array: pa.Array, kind: pa.TimestampType, zone: str) -> pa.Array:
    """Instants as the zone's wall clocks or, if `kind` has a zone, the reverse. The unit stays."""
    if calendars.is_utc(zone) or array.null_count == len(array):
        return array.cast(kind)
    per_second = PER_SECOND[kind.unit]
    ticks = array.view(pa.int64()).fill_null(0).to_numpy()
    seconds = ticks // per_second
    if kind.tz:
        offsets = calendars.to_instants(zone, seconds) - seconds
    else:
        offsets = calendars.utc_offsets(zone, seconds)
    moved = np.add(ticks, offsets * per_second, buffers.empty(len(ticks), np.int64))
    if ((moved < ticks) != (offsets < 0)).any():
        raise SchemaError(f'in {zone}, a value does not fit {kind}; pass timestamp_unit="us"')
    validity = array.is_valid().buffers()[1] if array.null_count else None
    return pa.Array.from_buffers(kind, len(array), [validity, pa.py_buffer(moved)])
