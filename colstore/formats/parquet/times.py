"""INT96 timestamps, and undoing the calendar and time zone that Spark or Hive wrote them in.

An INT96 is 8 bytes of nanoseconds within the day, and then 4 of the Julian day number.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.errors import SchemaError, UnsupportedError
from colstore.formats import calendars
from colstore.formats.parquet.schema import Leaf
from colstore.types.timestamps import NANOSECONDS_FIRST, Timestamps
from colstore.types.units import PER_SECOND

CALENDAR_PROPERTY = "colstore.parquet.calendar"
ZONE_PROPERTY = "colstore.parquet.writer.time.zone"

_INT96 = np.dtype([("nanos", "<i8"), ("day", "<i4")])
_JULIAN_EPOCH = 2_440_588
_DAY = 86_400
_BILLION = 10**9
_YEAR_1900 = -2_208_988_800


@dataclass(frozen=True)
class TimeRules:
    """What must be undone to get a file's dates and times."""

    hybrid: bool = False
    """Dates and INT64 instants before 1582 are in the Julian calendar."""
    hybrid_int96: bool = False
    calendar_zone: str = "UTC"
    """The zone in which Spark changed the calendar."""
    wall_zone: str = "UTC"
    """The zone from whose wall clock Hive shifted INT96 values to UTC."""
    timestamps: Timestamps = NANOSECONDS_FIRST

    def rebases(self, leaf: Leaf) -> bool:
        """Whether a date or INT64 column may hold other numbers than those that it means."""
        if not self.hybrid:
            return False
        is_instant = types.is_timestamp(leaf.type) and leaf.type.tz is not None
        return bool(is_instant or types.is_date32(leaf.type))


def time_rules(
    pairs: Mapping[bytes, bytes],
    root_name: bytes,
    properties: Mapping[str, str],
    timestamps: Timestamps,
) -> TimeRules:
    def text(key: bytes) -> str:
        return pairs.get(key, b"").decode(errors="replace") or "UTC"

    calendar_zone = wall_zone = "UTC"
    if (spark := pairs.get(b"org.apache.spark.version")) is not None:
        major_minor = [part.zfill(4) for part in spark.split(b".")[:2]]
        hybrid = major_minor < [b"0003"] or b"org.apache.spark.legacyDateTime" in pairs
        hybrid_int96 = major_minor < [b"0003", b"0001"] or b"org.apache.spark.legacyINT96" in pairs
        calendar_zone = text(b"org.apache.spark.timeZone")
    else:
        # Hive, and Spark before it recorded its version, knew only the hybrid calendar.
        default = b"false" if root_name in (b"hive_schema", b"spark_schema") else b"true"
        hybrid = hybrid_int96 = pairs.get(b"writer.date.proleptic", default).lower() == b"false"
        wall_zone = text(b"writer.time.zone")
    if (calendar := properties.get(CALENDAR_PROPERTY)) is not None:
        if calendar not in ("hybrid", "proleptic"):
            raise UnsupportedError(f"{CALENDAR_PROPERTY} is hybrid or proleptic, not {calendar!r}")
        hybrid = hybrid_int96 = calendar == "hybrid"
    wall_zone = properties.get(ZONE_PROPERTY, wall_zone)
    return TimeRules(hybrid, hybrid_int96, calendar_zone, wall_zone, timestamps)


def first_unmoved(leaf: Leaf) -> int:
    """The date or instant from which `rebase` changes nothing."""
    is_date = types.is_date32(leaf.type)
    return _YEAR_1900 // _DAY if is_date else _YEAR_1900 * PER_SECOND[leaf.type.unit]


def rebase(leaf: Leaf, values: Vector, rules: TimeRules) -> None:
    """Move hybrid dates or instants to the proleptic calendar, in place."""
    if types.is_date32(leaf.type):
        values[:] = calendars.rebase_days(values)
        return
    per_second = PER_SECOND[leaf.type.unit]
    if len(values) and values.min() < first_unmoved(leaf):
        seconds = values // per_second
        values += (_rebase_instants(seconds, rules.calendar_zone) - seconds) * per_second


def _rebase_instants(seconds: Vector, zone: str) -> Vector:
    """Keep the wall clock. Before 1900, the two calendars' libraries also differ on the offset."""
    if calendars.is_utc(zone):
        return calendars.rebase_seconds(seconds)
    early = seconds < _YEAR_1900
    old = seconds[early]
    wall = calendars.rebase_seconds(old + calendars.utc_offsets(zone, old, java_util=True))
    rebased = seconds.copy()
    rebased[early] = wall - calendars.utc_offsets(zone, wall - calendars.utc_offsets(zone, wall))
    return rebased


def from_int96(leaf: Leaf, stored: Vector, rules: TimeRules) -> Vector:
    """The values as int64, in the leaf's unit."""
    pairs = stored.view(_INT96)
    nanos = pairs["nanos"].copy()
    seconds: Vector = nanos // _BILLION
    nanos -= seconds * _BILLION
    seconds += (pairs["day"].astype(np.int64) - _JULIAN_EPOCH) * _DAY
    if not len(seconds):
        return seconds
    if leaf.type.unit == "us" and seconds.min() < -(2**63) // 10**6:
        _unwrap_spark(seconds, nanos, pairs["day"])
    if rules.hybrid_int96:
        seconds = _rebase_instants(seconds, rules.calendar_zone)
    if not calendars.is_utc(rules.wall_zone):
        seconds = seconds + calendars.utc_offsets(rules.wall_zone, seconds)
    rules.timestamps.join(seconds, nanos, leaf.type.unit, leaf.path[0])
    return seconds


def _unwrap_spark(seconds: Vector, nanos: Vector, days: Vector) -> None:
    """Spark counts Julian microseconds in 64 bits, which wrap for its last 6,700 years."""
    wrapped = (seconds < -(2**63) // 10**6) & (days >= -(2**63) // (_DAY * 10**6))
    carry, nanos[wrapped] = np.divmod(nanos[wrapped] + 2**64 % 10**6 * 1000, _BILLION)
    seconds[wrapped] += 2**64 // 10**6 + carry


def to_int96(values: Vector, unit: str) -> Vector:
    per_day = _DAY * PER_SECOND[unit]
    days = values // per_day
    if (
        len(days)
        and not -(2**31) <= days.min() + _JULIAN_EPOCH <= days.max() + _JULIAN_EPOCH < 2**31
    ):
        raise SchemaError("a timestamp is over five million years away, which INT96 cannot hold")
    pairs = np.empty(len(values), _INT96)
    pairs["nanos"] = (values - days * per_day) * (_BILLION // PER_SECOND[unit])
    pairs["day"] = days + _JULIAN_EPOCH
    return pairs.view(np.uint8)
