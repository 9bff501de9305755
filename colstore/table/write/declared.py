"""What a statement's files must store that its table's declared types cannot say.

`timestamp` is a wall clock to Hive and an instant to Spark, and `binary` may be a GEOMETRY. The
table's files decide which, or, where it has none, the rows.
"""

import pyarrow as pa

from colstore.formats import instants
from colstore.formats.registry import get_format
from colstore.table.metadata.definition import Definition
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names
from colstore.table.write.spec import WriteSpec
from colstore.table.write.time_zones import for_new_table, is_stored_in_utc
from colstore.types.variants import ANNOTATION_KEY


def as_files_store(
    declared: pa.Schema, table: Definition, stored: pa.Schema, spec: WriteSpec
) -> pa.Schema:
    """`declared` has some of the table's columns, and `stored` those of one of its files."""
    assert table.format is not None
    format, names, by_position = get_format(table.format), Names(stored), is_positional(stored)

    def choose(place: int, field: pa.Field) -> pa.Field:
        at = place if by_position and place < len(stored) else names.index(field.name)
        old, zone = None if at is None else stored.field(at), spec.row_zones.get(field.name)
        annotation = old is not None and (old.metadata or {}).get(ANNOTATION_KEY)
        if annotation := annotation or spec.row_annotations.get(field.name):
            field = instants.with_metadata(field, ANNOTATION_KEY, annotation)
        if field.name in table.partition_by or not instants.has_only_wall_clocks(field):
            return field
        if old is None:
            return for_new_table(field, zone, format)
        if instants.is_zoned(old) and (zone or spec.time_zone is None):
            return instants.as_instants(instants.with_zone(field, "UTC"))
        own = instants.zone_of(old)
        if zone and not own and is_stored_in_utc(old, format):
            own = "UTC"  # Spark takes these for instants, whoever wrote them.
        return instants.with_zone(field, own) if own == "UTC" or (own and spec.row_zones) else field

    return pa.schema([choose(*each) for each in enumerate(declared)], declared.metadata)
