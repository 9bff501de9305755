"""Table discovery: from a source and the caller's options to its files and its definition."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from colstore.errors import UnsupportedError, located
from colstore.formats.registry import get_format
from colstore.io import Location, locate
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import Listing, Sources, as_part_of, list_source
from colstore.table.metadata.located import check_folders_are_partitions, with_partitions
from colstore.table.metadata.properties import check_not_transactional, check_properties
from colstore.table.read.file_index import PartitionKeys, partition_keys
from colstore.table.read.footer_definition import check_no_emptied_bucket, read_notes
from colstore.table.read.identify import ReadSettings
from colstore.table.read.opener import Opener
from colstore.table.read.schema_merge import merge_files
from colstore.types.storage import plain_field


def find_files(
    source: Sources,
    *,
    filesystem: Any = None,
    partitions: Mapping[str, Location | None] | None = None,
    target: Location | None = None,
    **options: Any,
) -> tuple[Listing, ReadSettings, PartitionKeys]:
    """The files, how to open them, and the partition columns. No rows are read.

    `options` are the fields of `ReadSettings`, and `partitions` those of `with_partitions`;
    an empty mapping takes the folders as they are.
    `target` is the table that the rows are bound for, of which the source may be a part.
    """
    asked = ReadSettings(**options)
    stated = asked.definition
    listing = _list(source, filesystem, is_defined=stated is not None)
    if target is not None:
        listing = as_part_of(target, listing)
    if partitions:
        listing = with_partitions(listing, partitions)
    elif partitions is None and stated is None:
        check_folders_are_partitions(listing)
    if stated and listing.definition and listing.definition.bucket_by:
        stated = replace(stated, bucketing_version=listing.definition.bucketing_version)
    defined = stated or listing.definition
    if defined and listing.folder and not (stated or listing.files):
        defined.check_is_in(listing.folder)
    with located(listing.name):
        asked.timestamps.check()
        if defined is not None:
            check_not_transactional(defined.properties)
        declared = defined.schema if asked.schema is None and defined else asked.schema
        keys = partition_keys(listing, defined, declared and asked.timestamps.apply(declared))
        options.update(
            format=asked.format and get_format(asked.format).name,
            schema=declared and keys.removed_from(declared),
            properties=check_properties(asked.properties),
            definition=defined,
            moves_rows=asked.moves_rows or len(listing.files) > 1,
            is_declared=asked.schema is not None or stated is not None,
        )
    settings = ReadSettings(**options)
    check_no_emptied_bucket(listing, settings)
    return listing, settings, keys


def _list(source: Sources, filesystem: Any, is_defined: bool) -> Listing:
    try:
        return list_source(source, filesystem)
    except FileNotFoundError:
        # A store has no empty folders, so a defined table with no rows is not there at all.
        if is_defined and isinstance(source, str | Location):
            location = locate(source, filesystem)
            if not location.is_local:
                return Listing(str(location))
        raise


def describe_table(
    listing: Listing, keys: PartitionKeys, opener: Opener
) -> tuple[Listing, Definition, Definition | None]:
    """The listing, the table as it is to be read, and what its files were written to, if known.

    Table notes in the footers stand in for a definition file, in the listing too.
    """
    settings = opener.settings
    notes, stored = read_notes(listing, opener), settings.definition
    found = _describe_files(replace(listing, files=notes.sample) if notes else listing, opener)
    if notes and stored is None:
        found, keys = notes.laid_out(found), notes.typed(keys, listing, settings.timestamps)
        stored = notes.trusted(listing.state.is_owned)
        listing = replace(listing, definition=stored)
    elif notes and stored and notes.is_complete:
        noted = notes.definition.bucketing_version
        found, stored = (replace(each, bucketing_version=noted) for each in (found, stored))
        listing = replace(listing, definition=notes.definition)
    found = keys.added_to(found)
    if settings.plain_types:
        found = replace(found, schema=pa.schema(map(plain_field, found.schema)))
    return listing, found, stored


def _describe_files(listing: Listing, opener: Opener) -> Definition:
    """The table's definition without its partition columns, from the files if need be."""
    settings = opener.settings
    if settings.schema is not None:
        base = settings.definition or Definition(settings.schema)
        return replace(
            base,
            schema=settings.timestamps.apply(settings.schema),
            format=settings.format or base.format or _first_format(listing, opener),
            properties={**base.properties, **settings.properties},
            partition_by=(),
        )
    if not listing.files:
        raise UnsupportedError(
            f"{listing.name}: it holds no data files and no definition; to read it as an empty "
            "table, pass schema="
        )
    return merge_files(listing, opener)


def _first_format(listing: Listing, opener: Opener) -> str | None:
    if listing.is_table:  # No file of a table is opened before its partitions are pruned.
        return None
    with opener.open(listing.files[0]) as opened:
        return opened.format
