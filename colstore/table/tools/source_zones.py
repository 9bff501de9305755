"""Reading a conversion's source so that its instants reach the target as instants."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import ColstoreError
from colstore.expr.functions import call
from colstore.expr.tree import Column, Expr, literal
from colstore.expr.walk import columns_of, substitute
from colstore.formats import instants
from colstore.formats.registry import is_columnar, is_self_describing
from colstore.table.read.dataset import Dataset
from colstore.table.read.opener import Opener
from colstore.table.schema.names import Names
from colstore.table.write.time_zones import with_zones_of
from colstore.types.variants import ANNOTATION_KEY
from colstore.types.zones import is_utc


def with_stored_notes(dataset: Dataset) -> pa.Schema:
    """The dataset's schema, with the zones and annotations that declared types leave unsaid."""
    _, stored = _first_file(dataset)
    fields, names = [], Names(stored)
    for field in dataset.schema:
        if (at := names.index(field.name)) is not None:
            own = stored.field(at)
            if zone := "UTC" if instants.is_zoned(own) else instants.zone_of(own):
                field = instants.in_zone(field, zone)
            if annotation := (own.metadata or {}).get(ANNOTATION_KEY):
                field = instants.with_metadata(field, ANNOTATION_KEY, annotation)
        fields.append(field)
    return pa.schema(fields)


def _first_file(dataset: Dataset) -> tuple[str | None, pa.Schema]:
    """The format and, where a declaration hides them, a file's own columns."""
    format, stored = dataset.definition.format, pa.schema([])
    is_declared = dataset.opener.settings.is_declared or dataset.definition.is_declared
    if is_declared and dataset.files:
        with suppress(ColstoreError), dataset.opener.open(dataset.files[0]) as opened:
            if is_self_describing(format := opened.format):
                stored = opened.reader.schema
        if any(map(instants.has_only_wall_clocks, stored)):
            # Spark's first ORC file may be empty, and so name no zone.
            with suppress(ColstoreError), dataset.opener.open(dataset.files[-1]) as opened:
                stored = with_zones_of(opened.reader.schema, stored)
    return format, stored


class Source(NamedTuple):
    dataset: Dataset
    filter: Expr | None
    cast: frozenset[str]
    """The columns whose zones `schema=` casts away in `time_zone`."""
    has_both_passes: bool
    """Whether the files can tell apart the passes of the hour that autumn repeats."""


def with_instants(dataset: Dataset, filter: Expr | None, time_zone: str | None) -> Source:
    """Read instants as instants, since a wall clock cannot tell the passes of a repeated hour.

    The filter still sees wall clocks, so that it means what it would in a read.
    """
    format, stored = _first_file(dataset)
    tested = columns_of(filter) if filter else frozenset()
    wall_clocks: dict[str, Expr] = {}
    fields, cast, names = [], set(), Names(stored)
    for field in dataset.schema:
        at = names.index(field.name)
        if at is not None and instants.has_only_wall_clocks(field):
            if zone := instants.zone_of(stored.field(at)):  # Spark's `timestamp` is an instant.
                field = instants.with_zone(field, zone)
            elif time_zone and instants.is_zoned(stored.field(at)):
                field = instants.with_zone(field, time_zone)
                cast.add(field.name)
            elif instants.is_zoned(stored.field(at)) and dataset.definition.is_declared:
                field = instants.with_zone(field, "UTC")
        zone = instants.zone_of(field) or "UTC"
        is_tested = field.name in tested
        is_kept = (is_tested and not pa.types.is_timestamp(field.type)) or field.name in cast
        if is_columnar(format) and not is_kept and not is_utc(zone):
            field = instants.with_zone(instants.as_instants(field), zone)
            if is_tested:
                column = Column(field.name, field.type)
                wall_clocks[field.name] = call("from_utc_timestamp", column, literal(zone))
        fields.append(field)
    metadata = dataset.schema.metadata
    if spark := (stored.metadata or {}).get(instants.SPARK_VERSION_KEY):
        metadata = {**(metadata or {}), instants.SPARK_VERSION_KEY: spark}
    return Source(
        _read_as(dataset, pa.schema(fields, metadata)),
        filter and substitute(filter, wall_clocks),
        frozenset(cast),
        is_columnar(format),
    )


def with_instant_columns(dataset: Dataset) -> Dataset:
    """The dataset with its instants read as such, for a session that has a zone."""

    def choose(field: pa.Field) -> pa.Field:
        zone = instants.zone_of(field)
        # The binder makes instants of a plain column in UTC, which keeps its zone maps in use.
        is_kept = zone is None or (is_utc(zone) and pa.types.is_timestamp(field.type))
        return field if is_kept else instants.with_zone(instants.as_instants(field), zone)

    if not is_columnar(dataset.definition.format):
        return dataset
    fields = map(choose, with_stored_notes(dataset))
    return _read_as(dataset, pa.schema(fields, dataset.schema.metadata))


def _read_as(dataset: Dataset, schema: pa.Schema) -> Dataset:
    if schema.equals(dataset.schema, check_metadata=True):
        return dataset
    other = dataset.with_schema(schema)
    other.opener = Opener(replace(dataset.opener.settings, schema=other.definition.data_schema))
    dataset.close()
    return other
