"""Format detection for one file: by the caller's word, its definition, then its own bytes."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa

from colstore.errors import ColstoreError, CorruptFileError
from colstore.formats import detection
from colstore.formats.protocols import Format, ReadOptions, ReadRequest
from colstore.formats.registry import get_format, infers_types, is_self_describing, is_text
from colstore.io import Location, Source
from colstore.table.metadata import file_names
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile
from colstore.table.metadata.sidecar import StaleDefinition, read_sidecar, read_stale
from colstore.table.read.restart import FileChangedError
from colstore.table.schema.evolution import is_positional
from colstore.threads import SERIAL
from colstore.types.timestamps import Timestamps

_MAGIC_BYTES = 4


@dataclass(frozen=True)
class ReadSettings(ReadOptions):
    """All that the caller said of a table's files. `find_files` adds what its definition says.

    `schema`, `format` and `properties` overrule a definition. Each file's format gets these
    options with that file's own schema and properties.
    """

    format: str | None = None
    definition: Definition | None = None
    """The caller's stands in for the stored one."""
    fallback_properties: Mapping[str, str] = field(default_factory=dict)
    """For files that have no definition."""
    moves_rows: bool = False
    """Whether rows will leave their places, so that a pandas RangeIndex must become a column."""
    is_declared: bool = False
    """Whether the caller gave the schema, which then overrules one stored beside a file."""
    is_retargeted: bool = False
    """Whether a delimiter among the fallback properties may be meant for a target instead."""
    wants_all: bool = False
    """Whether every row and column will be read, so that no byte is worth skipping."""
    merged: pa.Schema | None = None
    """What all the files' columns come to, where some files' types are only guesses."""


class Identifier:
    """Identifies a table's files. Columnar ones with the same suffix and last bytes are alike."""

    def __init__(self, settings: ReadSettings) -> None:
        self._settings = settings
        self._known: dict[tuple[str, bytes], tuple[Format, ReadOptions]] = {}

    def identify(self, file: DataFile, source: Source) -> tuple[Format, ReadOptions]:
        """The file's format, and the options to open it with."""
        _, dot, suffix = source.name.rpartition("/")[2].rpartition(".")
        key = (suffix := dot and dot + suffix), source.tail(_MAGIC_BYTES).tobytes()
        if (known := self._known.get(key)) and (
            suffix in known[0].suffixes or known[0].sniff(source)
        ):
            return known
        found = _identify(file, source, self._settings)
        is_marked = key[1].startswith(found[0].trailing_magic)
        if found[0].is_columnar and is_marked and not is_text(detection.format_by_name(file.name)):
            self._known[key] = found
        return found


def _identify(file: DataFile, source: Source, settings: ReadSettings) -> tuple[Format, ReadOptions]:
    _check_size(file, source)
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
    has_delimiter = "field.delim" in settings.properties
    format_name = format_name or detection.guess_format(source, schema is not None, has_delimiter)

    stored = definition.properties if definition else settings.fallback_properties
    is_shared = settings.is_retargeted and not definition
    if is_shared and _needs_no_delimiter(format_name, stored, source):
        stored = {key: value for key, value in stored.items() if not key.endswith(".delim")}
    properties = {**stored, **settings.properties}
    format = get_format(format_name)
    _check_last_line(source, format, settings)
    if not properties and schema is settings.schema:
        return format, settings
    return format, replace(settings, schema=schema, properties=properties)


def _needs_no_delimiter(format_name: str, properties: Mapping[str, str], source: Source) -> bool:
    """Whether the file's own text tells how it is delimited. Hive text hides only its escape."""
    return infers_types(format_name) or (
        "field.delim" in properties and detection.is_hive_text(source)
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
        if may_be_text and (stale := read_stale(file.location, source)) is not None:
            return _stale_unless_replaced(stale, file, source, settings)
    return definition


def _stale_unless_replaced(
    stale: StaleDefinition, file: DataFile, source: Source, settings: ReadSettings
) -> Definition | None:
    """An edited file keeps its definition. Only one that was replaced by another table loses it."""
    is_cut = stale.may_be_prefix or (stale.starts_alike and _ends_inside_line(source))
    if is_cut and source.size < stale.size and settings.schema is None:
        raise CorruptFileError(
            f"it has only the first {source.size:,} of its {stale.size:,} bytes, so it is "
            f"truncated; to read it anyway, pass schema= or remove {stale.name}"
        )
    if _is_replaced(stale, replace(file, may_have_sidecar=False), source):
        warnings.warn(f"{file} has changed, so {stale.name} is ignored", stacklevel=2)
        return None
    warnings.warn(f"{file} has changed, but is still read as {stale.name} says", stacklevel=2)
    return stale.definition


def _is_replaced(stale: StaleDefinition, file: DataFile, source: Source) -> bool:
    """Whether the file shows several columns by itself, and they are not the definition's."""
    defined = stale.definition
    try:
        format, options = _identify(file, source, ReadSettings())
        shown = format.open(source, options).schema
    except ColstoreError:
        return False
    if len(shown) < 2 or (is_positional(shown) and stale.starts_alike):
        return False
    if not is_positional(shown) and shown.names != defined.schema.names:
        return True
    try:
        options = ReadOptions(defined.schema, defined.properties, Timestamps("us"))
        reader = get_format(defined.format or format.name).open(source, options)
        for split in reader.splits()[:1]:
            next(reader.read(split, ReadRequest(reader.schema), SERIAL), None)
    except ColstoreError:
        return True
    return False


def _ends_inside_line(source: Source) -> bool:
    """Of plain text. A codec notices a cut by itself."""
    is_plain = detection.split_suffixes(source.name)[1] is None
    return is_plain and source.size > 0 and bytes(source.tail(1)) != b"\n"


def _check_size(file: DataFile, source: Source) -> None:
    """Refuse a file that colstore wrote and that has since been cut short or emptied."""
    advice = "restore it, or remove it to read the other files; rename it if it was edited"
    written = file.recorded_size or file_names.written_size(file.name)
    if not source.size and written is None and file_names.must_have_bytes(file.name):
        raise CorruptFileError("it has lost all of its bytes; restore it, or remove it")
    if written is not None and source.size < written:
        raise CorruptFileError(f"it has only {source.size:,} of its {written:,} bytes; {advice}")


def _check_last_line(source: Source, format: Format, settings: ReadSettings) -> None:
    """Hive's buckets, and those of format version 1, have no recorded size, but end their lines."""
    table = None if settings.is_declared else settings.definition
    if table is not None and table.bucket_by and format.is_text and _ends_inside_line(source):
        raise CorruptFileError("it ends inside a line, so it is truncated; restore it")
