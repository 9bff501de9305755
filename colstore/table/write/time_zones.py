"""Which of a write's timestamps are stored as instants, and which as a zone's wall clocks.

Only the types are chosen here. The values follow as rows are conformed to them.
"""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.formats import instants
from colstore.formats.protocols import Format
from colstore.formats.registry import get_format
from colstore.table.metadata.definition import Definition
from colstore.table.schema.names import Names
from colstore.table.write.spec import FileWriteOptions, WriteSpec
from colstore.types.schemas import columns_where
from colstore.types.storage import plain_type
from colstore.types.timestamps import timestamp_types
from colstore.types.zones import check_zone, is_utc


def plan_zones(
    rows: pa.Schema,
    spec: WriteSpec,
    format_name: str,
    table: pa.Schema | None = None,
    is_rewrite: bool = False,
    replaces_table: bool = False,
) -> tuple[pa.Schema, str | None]:
    """The types to store the rows in, and the zone for `WriteOptions.time_zone`.

    `table` is the schema of the files that the rows join. A rewrite in place keeps its types.
    Wall clocks stay in a zone that an earlier write was given, or that a table's readers expect.
    """
    if (time_zone := spec.time_zone) is not None:
        check_zone(time_zone)
    holds_instants = get_format(format_name).holds_instants
    metadata = dict(rows.metadata or {})
    is_sparks = metadata.pop(instants.SPARK_VERSION_KEY, None) is not None
    fields: dict[int, pa.Field] = {}
    zones: set[str | None] = set()
    zoned = columns_where(rows, instants.has_instants)
    for at in range(len(rows)) if spec.wall_clock_columns else zoned:
        field = rows.field(at)
        if field.name in spec.wall_clock_columns:
            fields[at] = field = instants.with_zone(field, None)
        if spec.wall_clock_columns and not instants.has_instants(field):
            continue
        zone = time_zone or instants.zone_of(field)
        if table is not None and (index := Names(table).index(field.name)) is not None:
            fields[at] = _joining(field, table.field(index), zone)
            zones.add(None)
            continue
        if zone and is_sparks and not (time_zone or is_rewrite or replaces_table):
            zone = "UTC"
        if not holds_instants:
            fields[at] = instants.as_wall_clocks(field, zone) if zone else field
        else:
            keeps_type = is_rewrite and time_zone is None and zone is not None
            fields[at] = field if keeps_type else instants.as_instants(field)
            zones.add(None if time_zone is None and is_utc(zone or "UTC") else zone)
    kept = (field.equals(rows.field(at), check_metadata=True) for at, field in fields.items())
    if is_sparks or not all(kept):
        rows = pa.schema([fields.get(at, each) for at, each in enumerate(rows)], metadata or None)
    return rows, zones.pop() if len(zones) == 1 else None


def _joining(field: pa.Field, stored: pa.Field, zone: str | None) -> pa.Field:
    if instants.is_zoned(stored):
        return instants.as_instants(field)
    if zone := instants.zone_of(stored) or zone:
        return instants.as_wall_clocks(field, zone)
    if pa.types.is_null(stored.type) or not instants.is_zoned(field):
        return field
    raise SchemaError(
        f"column {field.name!r} is {stored.type} in the table but {field.type} in the new rows; "
        "pass time_zone= to say whose wall clock the table holds"
    )


def with_zones_of(rows: pa.Schema, table: pa.Schema) -> pa.Schema:
    """The table's schema, with the zone that `plan_zones` chose for columns that name none."""
    zones = {field.name.lower(): zone for field in rows if (zone := instants.zone_of(field))}
    fields = [
        instants.with_zone(field, zones[name])
        if (name := field.name.lower()) in zones and not instants.has_instants(field)
        else field
        for field in table
    ]
    return pa.schema(fields, table.metadata) if zones else table


def for_new_table(field: pa.Field, zone: str | None, format: Format) -> pa.Field:
    """How a statement stores a column that shows instants as the wall clocks of `zone`, if any."""
    if zone is None or not instants.has_only_wall_clocks(field):
        return field
    if not format.holds_instants:
        return instants.with_zone(field, zone)
    in_utc = instants.with_zone(field, "UTC")
    # Hive reads that form too, where it may not read a timestamp with a zone.
    return in_utc if is_stored_in_utc(field, format) else instants.as_instants(in_utc)


def is_stored_in_utc(field: pa.Field, format: Format) -> bool:
    """Whether the column is stored in Hive's and Spark's own type, and that counts from UTC."""
    units = {kind.unit for kind in timestamp_types(plain_type(field.type))}
    return units == {"ns"} and format.is_columnar and format.legacy_holds_instants


def in_zones(rows: pa.Table, zones: Mapping[str, str]) -> pa.Table:
    """The rows, with each of these columns naming the zone of its wall clocks."""
    fields = [instants.in_zone(f, zones[f.name]) if f.name in zones else f for f in rows.schema]
    return pa.Table.from_arrays(rows.columns, schema=pa.schema(fields, rows.schema.metadata))


def check_no_repeated_hour(rows: pa.Table, stored: pa.Schema) -> None:
    """Refuse to make an instant of a wall clock that two instants have."""
    for place in columns_where(rows.schema, instants.has_instants):
        field = rows.schema.field(place)
        zone = instants.zone_of(field)
        at = Names(stored).index(field.name) if zone else None
        if zone is None or at is None or not instants.moves(field, stored.field(at)):
            continue
        if (wall := instants.first_repeated(rows.column(place), field, zone)) is not None:
            raise SchemaError(
                f"{wall} in column {field.name!r} came twice in {zone}, so its instant is not "
                "known; use convert, SET hive.local.time.zone in SQL, or read the source with the "
                "column declared `timestamp with local time zone`"
            )


def counted_in_zone(
    table: Definition, options: FileWriteOptions
) -> tuple[Definition, FileWriteOptions]:
    """Have columns that name a zone take instants, and not the wall clocks that they show.

    ORC then counts from that zone, as Spark does, which keeps both passes of a repeated hour. A
    stripe has one zone, so all of its timestamps must share it. Buckets hash the wall clock.
    """
    timed = [field for field in options.schema if timestamp_types(plain_type(field.type))]
    zones, names = set(map(instants.zone_of, timed)), {field.name for field in timed}
    zone = zones.pop() if len(zones) == 1 else None
    if zone is None or is_utc(zone) or names & {*table.bucket_by, *table.partition_by}:
        return table, options

    def change(schema: pa.Schema) -> pa.Schema:
        fields = [
            instants.with_zone(instants.as_instants(f), zone) if f.name in names else f
            for f in schema
        ]
        return pa.schema(fields, schema.metadata)

    return (
        replace(table, schema=change(table.schema)),
        replace(options, schema=change(options.schema), time_zone=zone),
    )


def check_no_second_pass(rows: pa.Table, stored: pa.Schema) -> None:
    """Refuse to store an instant as a wall clock that would read back as an earlier one."""
    for place in columns_where(rows.schema, instants.has_instants):
        given, column = rows.schema.field(place), rows.column(place)
        if (at := Names(stored).index(given.name)) is None or instants.is_zoned(stored.field(at)):
            continue
        zone = instants.zone_of(stored.field(at))
        if zone is None or is_utc(zone) or not instants.moves(given, stored.field(at)):
            continue
        shown, exact = instants.as_wall_clocks(given, zone), instants.as_instants(given)
        walls = instants.moved(column, given, shown)
        if instants.first_repeated(walls, shown, zone) is None:
            continue
        if instants.moved(walls, shown, exact) != instants.moved(column, given, exact):
            raise SchemaError(
                f"a time in column {given.name!r} came twice in {zone}, and this table's files "
                "would hold its second pass as the first; convert the table to Parquet first"
            )


def wall_clock_zone(schema: pa.Schema, options: FileWriteOptions) -> str | None:
    """The zone in which the files show instants that they cannot hold; None if there are none."""
    format = get_format(options.format)
    holds = format.legacy_holds_instants if options.compat == "legacy" else True
    zones = {
        instants.zone_of(field) or options.time_zone or "UTC"
        for field in map(schema.field, columns_where(schema, instants.has_instants))
        if not (holds and format.holds_instants) or instants.zone_of(field) not in (None, "UTC")
    }
    return ", ".join(sorted(zones)) or None
