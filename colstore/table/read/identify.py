"""How to read one file: what the caller, the definitions and its own bytes say, in that order."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from colstore.formats import detection
from colstore.formats.protocols import EVERY_ROW, Inference, ReadOptions
from colstore.formats.registry import is_self_describing, is_text
from colstore.io import Location, Source
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile
from colstore.table.metadata.sidecar import read_sidecar, report_stale
from colstore.table.read.restart import FileChangedError
from colstore.types.timestamps import NANOSECONDS_FIRST, Timestamps


@dataclass(frozen=True)
class ReadSettings:
    """What the caller said of the files, and what the table's definition says."""

    format: str | None = None
    schema: pa.Schema | None = None
    """The declared columns of the files: the caller's, or else the definition's."""
    properties: Mapping[str, str] = field(default_factory=dict)
    definition: Definition | None = None
    fallback_properties: Mapping[str, str] = field(default_factory=dict)
    """For files that have no definition."""
    timestamps: Timestamps = NANOSECONDS_FIRST
    plain_types: bool = False
    is_declared: bool = False
    """Whether the caller gave the schema, which then overrules one stored beside a file."""
    is_retargeted: bool = False
    """Whether a `field.delim` among the fallback properties may be meant for a target instead."""
    merged: pa.Schema | None = None
    """What all the files' columns come to, where some files' types are only guesses."""
    inference: Inference = EVERY_ROW


def identify(file: DataFile, source: Source, settings: ReadSettings) -> tuple[str, ReadOptions]:
    """The file's format, and the options to open it with."""
    definition, schema = settings.definition, settings.schema
    marked = settings.format or detection.format_by_magic(source)
    is_named_text = is_text(detection.format_by_name(file.name))
    own = None
    if is_named_text or not is_self_describing(marked):
        own = _own_definition(file, source, settings, marked is None or is_text(marked))
    if own is not None:
        definition, schema = own, schema if settings.is_declared else own.schema
    defined = definition.format if definition else None
    if is_text(defined) and (own or is_named_text):
        # Rows can spell any magic bytes, so a definition that is surely the file's comes first.
        format_name = settings.format or defined
    elif is_text(format_name := marked or defined):
        detection.check_is_text(source)
    format_name = format_name or detection.guess_format(source, schema is not None)

    stored = definition.properties if definition else settings.fallback_properties
    if settings.is_retargeted and not definition and detection.shows_delimiter(format_name, source):
        stored = {key: value for key, value in stored.items() if not key.endswith(".delim")}
    properties = {**stored, **settings.properties}
    return format_name, ReadOptions(
        schema, properties, settings.timestamps, settings.plain_types, settings.inference
    )


def _own_definition(
    file: DataFile, source: Source, settings: ReadSettings, may_be_text: bool
) -> Definition | None:
    is_overruled = settings.is_declared and settings.definition is not None
    if is_overruled or not file.may_have_sidecar or not isinstance(file.location, Location):
        return None
    definition = read_sidecar(file.location, source)
    if definition is None:  # It may have gone because the file has just been replaced.
        with Source(file.location) as current:
            if current.version != source.version:
                raise FileChangedError
        if may_be_text and settings.schema is None:
            report_stale(file.location, source)
    return definition
