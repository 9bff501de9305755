"""The `convert` command and Hive DDL that produce a candidate layout."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from colstore.advise.layouts.candidates import TableLayout
from colstore.advise.naming import table_name
from colstore.codecs import parse_compression
from colstore.errors import ColstoreError
from colstore.formats.protocols import Compat
from colstore.formats.registry import HIVE_TEXT, get_format, infers_types, is_delimited, is_text
from colstore.io import Location, locate
from colstore.render.shell import name_list, path_word
from colstore.sql.ddl import create_table_statement
from colstore.sql.origin import Origin
from colstore.table.read.dataset import Dataset
from colstore.table.tools.convert import conversion_spec
from colstore.table.write.spec import WriteSpec, define
from colstore.table.write.time_zones import plan_zones
from colstore.types.hive import column_list, quote_name, quote_string


def is_splittable(layout: TableLayout) -> bool:
    """Whether Hive or Spark can give parts of one file to different tasks."""
    codec = layout.compression.partition(":")[0]
    return not is_text(layout.format) or codec in ("none", "bzip2")


def file_name(stem: str, layout: TableLayout, dataset: Dataset) -> str:
    """A folder's name for a table of several files, so that it keeps its partitions."""
    if dataset.is_table:
        return f"{stem}_{layout.format}"
    return stem + get_format(layout.format).file_suffix(parse_compression(layout.compression).name)


def spec_of(layout: TableLayout, dataset: Dataset, target: Location, compat: Compat) -> WriteSpec:
    """What `command` comes to."""
    spec = WriteSpec(
        layout.format,
        layout.compression,
        compat,
        sort_by=layout.sort_by or None,
        bloom_filters=layout.bloom_filters,
        properties=dict(layout.properties),
    )
    return conversion_spec(dataset, None, target, spec)


def target_of(layout: TableLayout, dataset: Dataset) -> str:
    """A name that nothing has yet: in the current folder, unless that is part of the source."""
    stem, folder = table_name(dataset.name), _outside(dataset)
    stems = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    names = (os.path.join(folder, file_name(each, layout, dataset)) for each in stems)
    return next(name for name in names if not os.path.lexists(name))


def _outside(dataset: Dataset) -> str:
    """The way up to a folder where a new file would not become more of the source's rows."""
    here = Path.cwd()
    if dataset.is_table and os.path.isdir(dataset.name):
        source = Path(dataset.name).resolve()
        if here.is_relative_to(source):
            return os.path.relpath(source.parent)
    return ""


def command(
    layout: TableLayout, origin: Origin, dataset: Dataset, target: str, compat: Compat
) -> list[tuple[str, ...]]:
    """The words of the `convert` that writes the layout, with each flag beside its value."""
    schema = origin.schema
    flags = {
        "--format": layout.format,
        "--compression": layout.compression,
        "--sort-by": name_list(layout.sort_by),
        "--bloom-filters": name_list(layout.bloom_filters),
        "--compat": compat if compat != "standard" else None,
        "--schema": schema if isinstance(schema, str | None) else column_list(schema),
        "--source-format": origin.format,
        "--timestamp-unit": origin.timestamps.unit,
    }
    read_with = dict(origin.properties or {})
    source_format = dataset.definition.format or HIVE_TEXT
    are_hive_rows = all(
        is_delimited(name) and not infers_types(name) for name in (layout.format, source_format)
    )
    if not read_with and layout.properties and are_hive_rows:
        read_with["comment"] = ""  # With no --source-property, the source would be unescaped too.
    return [
        ("colstore", "convert"),
        *((path_word(path),) for path in _paths(origin, dataset)),
        (target,),
        *((flag, value) for flag, value in flags.items() if value),
        *(("--property", f"{key}={value}") for key, value in layout.properties),
        *(("--source-property", f"{key}={value}") for key, value in read_with.items()),
        ("--verify",),
    ]


def _paths(origin: Origin, dataset: Dataset) -> Iterator[str]:
    """The source as it was named, less any secret in a URI."""
    for each in origin.source if isinstance(origin.source, list | tuple) else [origin.source]:
        is_path = isinstance(each, str | os.PathLike | Location)
        yield str(locate(each, origin.filesystem)) if is_path else dataset.name


def ddl(layout: TableLayout, dataset: Dataset, target: str, compat: Compat) -> str:
    """The statements that give the Hive of `compat` the table that `command` writes."""
    name, location = table_name(dataset.name), locate(target)
    schema, _ = plan_zones(dataset.schema, WriteSpec(), layout.format)
    definition = define(schema, spec_of(layout, dataset, location, compat), layout.format)
    properties = dict(layout.properties)
    format = get_format(layout.format)
    properties.pop(format.search_property or "", None)  # It means nothing to Hive.
    # Where instants have a type of their own, Hive reads them only under that type's name.
    zoned = compat != "legacy" and not format.legacy_holds_instants
    if format.compression_settings:
        codec = parse_compression(layout.compression).name
        spelling = format.codec_spellings.get(codec, codec)
        properties[format.compression_settings[0]] = spelling.upper()
    if layout.bloom_filters and format.bloom_filter_property:
        properties[format.bloom_filter_property] = ",".join(layout.bloom_filters)
    definition = replace(definition, properties=properties)
    try:
        if dataset.is_table:
            create = create_table_statement(name, definition, location.path, zoned)
            repair = f"\nMSCK REPAIR TABLE {quote_name(name)};" * bool(definition.partition_by)
            return f"{create};{repair}"
        load = f"LOAD DATA LOCAL INPATH {quote_string(target)} INTO TABLE {quote_name(name)}"
        return f"{create_table_statement(name, definition, zoned=zoned)};\n{load};"
    except ColstoreError as error:
        return f"-- No DDL: {' '.join(str(error).split())}"
