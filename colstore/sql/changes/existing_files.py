"""What a new definition means for the files that a table already has.

A table has one definition for all of its files, and its old rows must read as they did. Where they
would not, a managed table is rewritten in one commit, and an external one's change is refused.
"""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import ColstoreError, QueryError, SchemaError
from colstore.formats.protocols import Inference
from colstore.formats.registry import (
    get_format,
    infers_types,
    is_columnar,
    is_delimited,
    is_self_describing,
    is_text,
)
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog, StoredTable
from colstore.sql.output import reading_properties
from colstore.table.metadata.buckets import hashing
from colstore.table.metadata.definition import Definition
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.read.scan import Scan
from colstore.table.schema.conform import left_out
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names
from colstore.table.tools.rewrite import check_nothing_is_lost
from colstore.table.write.conventions import conventions_of
from colstore.threads import Workers
from colstore.types.hive import type_name
from colstore.types.storage import children
from colstore.types.timestamps import Timestamps

_ANY_DATE = Timestamps("us")
_NOT_OURS = "its files are not colstore's to rewrite; INSERT the rows into a new table"
_MALFORMED = "colstore.text.malformed"
_DELIMITERS = {"field.delim", "collection.delim", "mapkey.delim"}


class Altered(NamedTuple):
    definition: Definition
    sources: dict[str, str]
    """For each column that has old values, the column that holds them."""


def must_rewrite(
    table: StoredTable,
    old: Definition,
    altered: Altered,
    external: bool,
    catalog: Catalog,
    settings: Settings,
) -> bool:
    """Whether the change needs new files. It is refused if either way would lose something."""
    with closing(catalog.open_stored(table, timestamps=_ANY_DATE)) as dataset:
        if not dataset.files:
            return False
        if external or any(catalog.recorded(table).values()):
            _check_needs_no_rewrite(dataset, old, altered)
        elif _needs_rewrite(old, altered) or _has_short_rows(
            table, old, altered, catalog, settings
        ):
            table.check_is_ours("rewrite")
            check_nothing_is_lost(dataset)
            _check_no_key_is_lost(dataset, old, settings)
            _check_no_value_is_lost(table, old, altered, catalog, settings)
            return True
    _check_reads(table, old, altered, catalog, settings)
    return False


def _retyped(old: Definition, altered: Altered) -> list[str]:
    def kind(table: Definition, name: str) -> str:
        return type_name(table.schema.field(name))

    pairs = altered.sources.items()
    return [name for name, source in pairs if kind(altered.definition, name) != kind(old, source)]


def _holds(new: pa.Field, old: pa.Field, by_place: bool) -> bool:
    """Whether a column's type differs at most by having more fields in its structs."""
    kind, before = new.type, old.type
    if pa.types.is_struct(kind) and pa.types.is_struct(before):
        places = [Names(kind).index(field.name) for field in before]
        return all(
            at is not None and (at == n or not by_place) and _holds(kind[at], before[n], by_place)
            for n, at in enumerate(places)
        )
    if kind.id == before.id and (pa.types.is_list(kind) or pa.types.is_map(kind)):
        pairs = zip(children(kind), children(before), strict=True)
        return all(_holds(*pair, by_place) for pair in pairs)
    return type_name(new) == type_name(old)


def _converted(old: Definition, altered: Altered) -> list[str]:
    """The retyped columns, less those whose structs only gain fields, which old files lack."""
    new, sources = altered
    by_place = is_delimited(new.format)
    return [
        name
        for name in _retyped(old, altered)
        if not _holds(new.schema.field(name), old.schema.field(sources[name]), by_place)
    ]


def _renamed(altered: Altered) -> list[str]:
    """The old names."""
    return [source for name, source in altered.sources.items() if name.lower() != source.lower()]


def _may_name_columns(format: str | None) -> bool:
    """Only Hive's text never does. CSV has a header, and so have our SequenceFiles."""
    return not is_text(format) or infers_types(format)


def _needs_every_field(format: str | None) -> bool:
    """CSV refuses a short row, where Hive's text gives NULLs."""
    return is_delimited(format) and infers_types(format)


def _added(altered: Altered) -> list[str]:
    return [name for name in altered.definition.data_schema.names if name not in altered.sources]


def _respelled(old: Definition, new: Definition) -> set[str]:
    """The changed properties that say how a file without a footer is read."""
    if new.format is None or is_columnar(new.format):
        return set()
    known = get_format(new.format).properties
    return {key for key in known if old.properties.get(key) != new.properties.get(key)}


def _moves_rows(old: Definition, altered: Altered) -> bool:
    """Whether the files' buckets or order are not what the new definition says."""
    new, sources = altered
    keys = [sources.get(key) for key in new.bucket_by]
    order = tuple((sources.get(key), descending) for key, descending in new.sort_by)
    is_alike = keys == list(old.bucket_by) and hashing(new)[1:] == hashing(old)[1:]
    is_retyped = bool(set(new.bucket_by) & set(_retyped(old, altered)))
    return not is_alike or is_retyped or order != old.sort_by[: len(order)]


def _keeps_places(old: Definition, altered: Altered) -> bool:
    """Whether the old columns still come first, in their order."""
    in_order = [altered.sources.get(name) for name in altered.definition.data_schema.names]
    return bool(in_order[: len(old.data_schema)] == old.data_schema.names)


def _needs_rewrite(old: Definition, altered: Altered) -> bool:
    """Whether a managed table's files would be misread.

    Hive keeps each partition's own types and properties, but reads the text of a table with no
    partitions under the new ones, which is how a mistaken declaration is put right.
    """
    new = altered.definition
    if new.format != old.format or _moves_rows(old, altered):
        return True
    if _renamed(altered) and _may_name_columns(new.format):
        return True
    if _converted(old, altered) and (new.partition_by or not is_text(new.format)):
        return True
    if not _keeps_places(old, altered) and not is_columnar(new.format):
        return True
    respelled = _respelled(old, new)
    return bool(respelled if new.partition_by else respelled & _DELIMITERS)


def _has_short_rows(
    table: StoredTable, old: Definition, altered: Altered, catalog: Catalog, settings: Settings
) -> bool:
    """Whether CSV lacks a field for a new column. Under a header, the column is just NULL."""
    if _added(altered) and _needs_every_field(old.format):
        try:
            _check_reads(table, old, altered, catalog, settings, strictly=True)
        except SchemaError:
            return True
    return False


def _check_no_key_is_lost(dataset: Dataset, old: Definition, settings: Settings) -> None:
    """Before JSON or CSV is rewritten. Under a schema, their readers pass over other names."""
    has_header = is_delimited(old.format)
    inference = Inference(rows=1 if has_header else None, threads=settings.threads)
    properties = {**old.properties, **reading_properties(settings)}
    options = {"format": old.format, "properties": properties, "timestamps": _ANY_DATE}
    for file in dataset.files if infers_types(old.format) else ():
        try:
            with closing(open_dataset(file.location, inference=inference, **options)) as alone:
                own = alone.definition.data_schema
        except SchemaError:
            if has_header:  # Its first row is not one, so its fields go by their places.
                continue
            raise
        is_named = not has_header or any(Names(old.schema).index(n) is not None for n in own.names)
        if is_named and not is_positional(own) and (name := left_out(own, old.schema)):
            raise SchemaError(
                f"{file}: the table lacks its column {name!r}, which would be lost in rewriting "
                "it; declare it first"
            )


def _check_no_value_is_lost(
    table: StoredTable, old: Definition, altered: Altered, catalog: Catalog, settings: Settings
) -> None:
    """Malformed text may read as NULL, but is still in the file until that is rewritten."""
    properties = reading_properties(settings)
    is_lenient = {**old.properties, **properties}.get(_MALFORMED, "").lower() == "null"
    if not is_lenient or is_self_describing(old.format):
        return
    dataset = catalog.open_stored(table, properties=properties, timestamps=_ANY_DATE)
    with Scan(dataset, list(altered.sources.values()), workers=Workers(settings.threads)) as scan:
        for _ in scan.tables():
            pass
        if count := scan.stats.malformed_values:
            raise QueryError(
                f"rewriting its files would lose malformed values ({count:,}); mend them, or "
                "discard them first with an INSERT OVERWRITE of the table's own rows"
            )


def _check_needs_no_rewrite(dataset: Dataset, old: Definition, altered: Altered) -> None:
    """For files that are not ours to rewrite, whose declaration can only be put right."""
    if altered.definition.bucket_by and _moves_rows(old, altered):
        raise QueryError(f"the rows would be in the wrong buckets or order, and {_NOT_OURS}")
    found, format = conventions_of(dataset.files), altered.definition.format
    is_either_text = is_text(found.format) and is_text(format)
    if format != old.format and found.format not in (None, format) and not is_either_text:
        raise QueryError(f"it holds {found.format} files, and {_NOT_OURS}")
    held = {name.lower() for name in found.schema.names}
    if lost := [name for name in _renamed(altered) if name.lower() in held]:
        raise _lost_by_renaming(lost[0])


def _lost_by_renaming(name: str) -> QueryError:
    return QueryError(f"the files call the column {name!r}, so it would read as NULL; {_NOT_OURS}")


def _check_reads(
    table: StoredTable,
    old: Definition,
    altered: Altered,
    catalog: Catalog,
    settings: Settings,
    strictly: bool = False,
) -> None:
    """Read the columns that the change bears on, under the new definition."""
    new, sources = altered
    properties = reading_properties(settings) | ({_MALFORMED: "error"} if strictly else {})
    options = {"properties": properties, "timestamps": _ANY_DATE}

    def count_values(definition: Definition, names: list[str]) -> Counter[str]:
        counts: Counter[str] = Counter()
        dataset = catalog.open_stored(table, definition=definition, **options)
        with Scan(dataset, names, workers=Workers(settings.threads)) as scan:
            for rows in scan.tables():
                counts.update({name: len(rows) - rows[name].null_count for name in names})
        return counts

    # Only reading shows whether some file, or some row of JSON, goes by a column's old name.
    renamed = _renamed(altered) if _may_name_columns(new.format) else []
    new_names = {source: name for name, source in sources.items() if source in renamed}
    as_before = {
        source: new.schema.field(name).with_name(source) for source, name in new_names.items()
    }
    names = new.data_schema.names
    is_found_alike = _keeps_places(old, altered) or is_columnar(new.format)
    if new.format == old.format and not _respelled(old, new) and is_found_alike:
        changed = {*_retyped(old, altered), *new_names.values()}
        # A file may hold a column of that name and another type, or lack a field that it needs.
        if is_columnar(new.format) or _needs_every_field(new.format):
            changed.update(_added(altered))
        names = [name for name in names if name in changed]
    try:
        after = count_values(new, names) if names else Counter()
        probe = replace(old, schema=pa.schema(as_before.get(f.name, f) for f in old.schema))
        before = count_values(probe, renamed) if renamed else Counter()
    except ColstoreError as error:
        raise SchemaError(
            f"the table's files would not read, so nothing was changed: {error}"
        ) from None
    for source, name in new_names.items():
        if after[name] < before[source]:
            raise _lost_by_renaming(source)
