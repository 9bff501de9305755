"""Reading a conversion's source so that its instants reach the target as instants."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from colstore.errors import ColstoreError
from colstore.formats import instants
from colstore.formats.registry import is_columnar, is_self_describing
from colstore.table.read.dataset import Dataset
from colstore.table.read.opener import Opener
from colstore.table.schema.names import Names
from colstore.types.zones import is_utc


def with_instants(
    dataset: Dataset, tested: Collection[str], time_zone: str | None
) -> tuple[Dataset, frozenset[str]]:
    """The dataset to read, and the columns whose zones `schema=` casts away in `time_zone`.

    `tested` are the filter's columns. They keep their types, so that it means what it would in a
    read. Others are read as instants, since a wall clock cannot tell the passes of a repeated hour.
    """
    format, stored = dataset.definition.format, pa.schema([])
    if dataset.opener.settings.is_declared and dataset.files:
        with suppress(ColstoreError), dataset.opener.open(dataset.files[0]) as opened:
            if is_self_describing(format := opened.format):
                stored = opened.reader.schema
    fields, cast, names = [], set(), Names(stored)
    for field in dataset.schema:
        at = names.index(field.name)
        if at is not None and instants.has_only_wall_clocks(field):
            if zone := instants.zone_of(stored.field(at)):  # Spark's `timestamp` is an instant.
                field = instants.with_zone(field, zone)
            elif time_zone and instants.is_zoned(stored.field(at)):
                field = instants.with_zone(field, time_zone)
                cast.add(field.name)
        zone = instants.zone_of(field) or "UTC"
        is_kept = field.name in tested or field.name in cast or is_utc(zone)
        if is_columnar(format) and not is_kept:
            field = instants.with_zone(instants.as_instants(field), zone)
        fields.append(field)
    metadata = dataset.schema.metadata
    if spark := (stored.metadata or {}).get(instants.SPARK_VERSION_KEY):
        metadata = {**(metadata or {}), instants.SPARK_VERSION_KEY: spark}
    return _read_as(dataset, pa.schema(fields, metadata)), frozenset(cast)


def _read_as(dataset: Dataset, schema: pa.Schema) -> Dataset:
    if schema.equals(dataset.schema, check_metadata=True):
        return dataset
    other = dataset.subset(dataset.files)
    other.schema, other.definition = schema, replace(dataset.definition, schema=schema)
    other.opener = Opener(replace(dataset.opener.settings, schema=other.definition.data_schema))
    dataset.close()
    return other
