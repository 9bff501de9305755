"""How Parquet stores timestamps, and rebasing those that Spark or Hive wrote in another calendar.

An INT96 is 8 bytes of nanoseconds within the day, and then 4 of the Julian day number.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.errors import UnsupportedError
from colstore.formats import calendars, instants
from colstore.formats.parquet.schema import Leaf, Node
from colstore.formats.parquet.structs import Type
from colstore.formats.protocols import WriteOptions
from colstore.types import storage
from colstore.types.timestamps import (
    NANOSECONDS_FIRST,
    Timestamps,
    timestamp_types,
)
from colstore.types.units import PER_SECOND, SECONDS_PER_DAY
from colstore.types.zones import JAVA_FIRST_RULES, is_utc, to_instants, utc_offsets

CALENDAR_PROPERTY = "colstore.parquet.calendar"
ZONE_PROPERTY = "colstore.parquet.writer.time.zone"
NAME_FOR_INSTANTS = "parquet-mr-colstore"

_INT96 = np.dtype([("nanos", "<i8"), ("day", "<i4")])
_JULIAN_EPOCH = 2_440_588
_BILLION = 10**9


@dataclass(frozen=True)
class TimeRules:
    """What must be undone to get a file's dates and times."""

    hybrid_dates: bool = False
    """Those before 1582 are in the Julian calendar."""
    hybrid_int64: bool = False
    hybrid_int96: bool = False
    calendar_zone: str = "UTC"
    """The zone in which Spark changed the calendar."""
    wall_zone: str = "UTC"
    """The zone from whose wall clock Hive shifted INT96 values to UTC."""
    is_java_util: bool = False
    """Whether Hive shifted them by java.util.TimeZone's rules, as it did before 3.1."""
    has_instants: bool = False
    """Whether INT96 values are instants that stay in UTC."""
    timestamps: Timestamps = NANOSECONDS_FIRST

    def rebases(self, leaf: Leaf) -> bool:
        """Whether a date or INT64 column may hold other numbers than those that it means."""
        if types.is_timestamp(leaf.type):
            return self.hybrid_int64 and leaf.type.tz is not None
        return self.hybrid_dates and bool(types.is_date32(leaf.type))

    def with_zones(self, schema: pa.Schema, nodes: Sequence[Node]) -> pa.Schema:
        """The schema, with the zone noted on each column that holds instants as INT96."""
        if not self.has_instants:
            return schema
        fields = [
            instants.with_zone(_sparing_wall_clocks(node, field), "UTC")
            if any(map(_is_bare_int96, node.leaves))
            else field
            for node, field in zip(nodes, schema, strict=True)
        ]
        return pa.schema(fields, schema.metadata)


def _is_bare_int96(leaf: Leaf) -> bool:
    return leaf.physical == Type.INT96 and types.is_timestamp(leaf.type) and not leaf.type.tz


def _sparing_wall_clocks(node: Node, field: pa.Field) -> pa.Field:
    """The field, with Spark's mark on any INT64 wall clock that it has beside its instants."""
    if node.children and field.type.num_fields:
        members = list(map(_sparing_wall_clocks, node.children, storage.children(field.type)))
        return field.with_type(storage.with_children(field.type, members))
    if types.is_timestamp(field.type) and not field.type.tz and not _is_bare_int96(node.leaves[0]):
        return instants.with_metadata(field, instants.SPARK_TYPE_KEY, instants.WALL_CLOCK)
    return field


def time_rules(
    pairs: Mapping[bytes, bytes],
    root_name: bytes,
    properties: Mapping[str, str],
    timestamps: Timestamps,
) -> TimeRules:
    if b"org.apache.spark.version" in pairs:
        rules = _sparks_rules(pairs)
    else:
        rules = _hives_rules(pairs, root_name)
    if (calendar := properties.get(CALENDAR_PROPERTY)) is not None:
        if calendar not in ("hybrid", "proleptic"):
            raise UnsupportedError(f"{CALENDAR_PROPERTY} is hybrid or proleptic, not {calendar!r}")
        hybrid = calendar == "hybrid"
        rules = replace(rules, hybrid_dates=hybrid, hybrid_int64=hybrid, hybrid_int96=hybrid)
    if (zone := properties.get(ZONE_PROPERTY)) is not None:
        rules = replace(rules, wall_zone=zone, has_instants=False)
    return replace(rules, timestamps=timestamps)


def _zone(pairs: Mapping[bytes, bytes], key: bytes) -> str:
    return pairs.get(key, b"").decode(errors="replace") or "UTC"


def _sparks_rules(pairs: Mapping[bytes, bytes]) -> TimeRules:
    version = [part.zfill(4) for part in pairs[b"org.apache.spark.version"].split(b".")[:2]]
    hybrid = version < [b"0003"] or b"org.apache.spark.legacyDateTime" in pairs
    return TimeRules(
        hybrid_dates=hybrid,
        hybrid_int64=hybrid,
        hybrid_int96=version < [b"0003", b"0001"] or b"org.apache.spark.legacyINT96" in pairs,
        calendar_zone=_zone(pairs, b"org.apache.spark.timeZone"),
        has_instants=True,
    )


def _hives_rules(pairs: Mapping[bytes, bytes], root_name: bytes) -> TimeRules:
    """Hive's, and Spark's from before it recorded its version. Both knew only the hybrid calendar.

    Other programs copy their schemas' root names, but name an object model, such as "avro". Hive's
    model has no name, or Hive's version.
    """
    is_other_model = pairs.get(b"writer.model.name", b"")[:1].isalpha()
    is_theirs = root_name in (b"hive_schema", b"spark_schema") and not is_other_model
    proleptic = pairs.get(b"writer.date.proleptic", b"false" if is_theirs else b"true")
    hybrid, names_zone = proleptic.lower() == b"false", b"writer.time.zone" in pairs
    # Hive began to name its zone soon after it left java.util, and later could choose either.
    legacy = pairs.get(b"writer.zone.conversion.legacy", b"false" if names_zone else b"true")
    return TimeRules(
        hybrid_dates=hybrid,
        hybrid_int64=hybrid and root_name != b"hive_schema",  # Hive's INT64 came after its switch.
        hybrid_int96=hybrid,
        wall_zone=_zone(pairs, b"writer.time.zone"),
        is_java_util=legacy.lower() == b"true",
        has_instants=is_theirs and not names_zone,
    )


def nanosecond_form(field: pa.Field, kind: pa.TimestampType, options: WriteOptions) -> str:
    """How a timestamp[ns] in the top-level `field` is stored: as "us", "ns" or "INT96".

    Spark refuses TIMESTAMP(NANOS), and pyarrow and DuckDB take INT96 for a wall clock. So where
    no values have been seen, a wall clock is INT96, and an instant is hoped to fit microseconds.
    """
    if options.compat == "latest":
        return "ns"
    if not options.has_nanoseconds.get(field.name, not kind.tz):
        return "us"
    return "ns" if kind.tz else "INT96"


def unchecked_columns(schema: pa.Schema, nodes: Sequence[Node], options: WriteOptions) -> list[str]:
    """The columns that store nanoseconds as microseconds, with no promise that they will fit."""

    def coarser(kinds: Iterable[pa.DataType]) -> int:
        return sum(types.is_timestamp(kind) and kind.unit != "ns" for kind in kinds)

    return [
        field.name
        for field, node in zip(schema, nodes, strict=True)
        if options.has_nanoseconds.get(field.name) is not False
        and coarser(leaf.type for leaf in node.leaves)
        > coarser(timestamp_types(storage.plain_type(field.type)))
    ]


def writer_name(schema: pa.Schema, nodes: Sequence[Node]) -> str:
    """Hive shifts INT96 from UTC to its own zone only if the name begins with "parquet-mr"."""
    are_instants = [
        bool(leaf.type.tz or instants.zone_of(field))
        for field, node in zip(schema, nodes, strict=True)
        for leaf in node.leaves
        if leaf.physical == Type.INT96 and types.is_timestamp(leaf.type)
    ]
    return NAME_FOR_INSTANTS if are_instants and all(are_instants) else "colstore"


def first_unmoved(leaf: Leaf) -> int:
    """The date or instant from which `rebase` changes nothing."""
    if types.is_date32(leaf.type):
        return JAVA_FIRST_RULES // SECONDS_PER_DAY
    return JAVA_FIRST_RULES * PER_SECOND[leaf.type.unit]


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
    if is_utc(zone):
        return calendars.rebase_seconds(seconds)
    early = seconds < JAVA_FIRST_RULES
    old = seconds[early]
    wall = calendars.rebase_seconds(old + utc_offsets(zone, old, java_util=True))
    rebased = seconds.copy()
    rebased[early] = to_instants(zone, wall)
    return rebased


def from_int96(leaf: Leaf, stored: Vector, rules: TimeRules) -> Vector:
    """The values as int64, in the leaf's unit."""
    pairs = stored.view(_INT96)
    nanos = pairs["nanos"].copy()
    seconds: Vector = nanos // _BILLION
    nanos -= seconds * _BILLION
    seconds += (pairs["day"].astype(np.int64) - _JULIAN_EPOCH) * SECONDS_PER_DAY
    if not len(seconds):
        return seconds
    if leaf.type.unit == "us" and seconds.min() < -(2**63) // 10**6:
        _unwrap_spark(seconds, nanos, pairs["day"])
    # java.util shifts within the hybrid calendar, and java.time within the proleptic one.
    is_shifted = not is_utc(rules.wall_zone)
    if is_shifted and rules.is_java_util:
        seconds += utc_offsets(rules.wall_zone, seconds, java_util=True)
    if rules.hybrid_int96:
        seconds = _rebase_instants(seconds, rules.calendar_zone)
    if is_shifted and not rules.is_java_util:
        seconds += utc_offsets(rules.wall_zone, seconds)
    rules.timestamps.join(seconds, nanos, leaf.type.unit, leaf.path[0])
    return seconds


def _unwrap_spark(seconds: Vector, nanos: Vector, days: Vector) -> None:
    """Spark counts Julian microseconds in 64 bits, which wrap for its last 6,700 years."""
    wrapped = (seconds < -(2**63) // 10**6) & (days >= -(2**63) // (SECONDS_PER_DAY * 10**6))
    carry, nanos[wrapped] = np.divmod(nanos[wrapped] + 2**64 % 10**6 * 1000, _BILLION)
    seconds[wrapped] += 2**64 // 10**6 + carry
