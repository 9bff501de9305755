"""How the settings decide the compression of what a statement writes.

As in Hive, text and SequenceFiles follow `hive.exec.compress.output`. ORC and Parquet ignore it:
their table property comes first, then a SET of the same name, then the format's default.
"""

from dataclasses import replace
from typing import Any

from colstore.formats.registry import HIVE_TEXT, get_format
from colstore.plan.settings import Settings
from colstore.table.metadata.definition import Definition
from colstore.table.write.file_writer import trial
from colstore.table.write.spec import WriteSpec, check_layout, file_options

_SWITCH = "hive.exec.compress.output"
_CODEC = "mapreduce.output.fileoutputformat.compress.codec"
_TYPE = "mapreduce.output.fileoutputformat.compress.type"
_FOR_READING = (
    "colstore.text.malformed",
    "hive.lazysimple.extended_boolean_literal",
    "orc.force.positional.evolution",
)


def with_format(definition: Definition, settings: Settings) -> Definition:
    """The definition, with the default format if it names none. ROW FORMAT implies text."""
    has_delimiters = any(key.endswith(".delim") for key in definition.properties)
    default = HIVE_TEXT if has_delimiters else settings["hive.default.fileformat"].lower()
    return replace(definition, format=definition.format or default)


def reading_properties(settings: Settings) -> dict[str, str]:
    """The settings that overrule a table's properties of the same names when it is read."""
    return {
        name: str(settings[name]).lower() for name in _FOR_READING if settings[name] is not None
    }


def check_writable(definition: Definition) -> None:
    """Refuse now a table that every INSERT would refuse."""
    check_layout(definition)
    trial(file_options(definition, WriteSpec()))


def write_spec(definition: Definition, mode: Any, settings: Settings, **options: Any) -> WriteSpec:
    compression, properties = None, {}
    format = get_format(definition.format or HIVE_TEXT)
    if names := format.compression_settings:
        if names[0] not in definition.properties:
            compression = next((settings[n] for n in names if settings.changed.get(n)), None)
    elif settings[_SWITCH]:
        compression = settings[_CODEC]
        if _TYPE in format.properties:
            properties[_TYPE] = settings[_TYPE]
    return WriteSpec.for_table(
        definition,
        mode,
        compression=compression and str(compression),
        properties=properties,
        **options,
    )


def output_notices(definition: Definition, settings: Settings) -> list[str]:
    """The settings that were meant for this output and do not bear on it."""
    format = get_format(definition.format or HIVE_TEXT)
    if not (names := format.compression_settings):
        is_set = settings[_SWITCH] and _TYPE in settings.changed
        ignores_type = is_set and _TYPE not in format.properties
        return [f"{_TYPE} has no effect on {format.name} output"] if ignores_type else []
    notices = []
    if settings[_SWITCH]:
        notices.append(f"{_SWITCH} has no effect on {format.name} output; SET {names[0]}")
    if names[0] in definition.properties:
        overruled = (name for name in names if settings.changed.get(name))
        notices += [f"{name} has no effect: the table's own {names[0]} wins" for name in overruled]
    return notices
