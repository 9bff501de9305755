"""Formats by name: those registered in this process, the built-in ones, then entry points."""

import functools
import importlib
import re
from collections.abc import Iterator

from colstore.errors import UnsupportedError, suggestion
from colstore.formats.lacking import refuse_by_suffix
from colstore.formats.protocols import Format
from colstore.plugins import load_plugins

ENTRY_POINT_GROUP = "colstore.formats"
DEFAULT_FORMAT = "orc"
"""Of a folder, when nothing names one."""
HIVE_TEXT = "textfile"
"""Hive's default, and the format of a file that shows no other."""

_PACKAGES = ("orc", "parquet", "text", "sequencefile", "csv", "jsonl", "regex", "avro", "ipc")
_registered: dict[str, Format] = {}


def register_format(format: Format) -> None:
    """Add a format, or replace the one that has its name."""
    _registered[_checked(format).name] = format
    format_of_suffix.cache_clear()


def registered_formats() -> list[Format]:
    """What `register_format` was given, for another process to register too."""
    return list(_registered.values())


def all_formats() -> Iterator[Format]:
    """Entry points are slow to list, so they are loaded only if the caller gets that far."""
    yield from _registered.values()
    yield from (format for name, format in _builtin().items() if name not in _registered)
    taken = _registered.keys() | _builtin().keys()
    yield from (format for format in _installed() if format.name not in taken)


@functools.lru_cache(64)
def format_of_suffix(suffix: str) -> str | None:
    return next((each.name for each in all_formats() if suffix in each.suffixes), None)


def format_names() -> list[str]:
    return [format.name for format in all_formats()]


def get_format(name: str) -> Format:
    if (known := _registered.get(name) or _builtin().get(name)) is not None:
        return known
    for format in all_formats():
        if format.name == name.lower():
            return format
    suffix = f".{name.lower()}"
    for format in all_formats():  # As in "jsonl" or "feather".
        if suffix in format.suffixes and suffix not in format.suffix_properties:
            return format
    refuse_by_suffix(suffix)
    raise UnsupportedError(f"unknown format {name!r}; {suggestion(name, format_names())}")


def is_text(name: str | None) -> bool:
    return name is not None and get_format(name).is_text


def is_columnar(name: str | None) -> bool:
    return name is not None and get_format(name).is_columnar


def is_self_describing(name: str | None) -> bool:
    return name is not None and get_format(name).is_self_describing


def is_delimited(name: str | None) -> bool:
    return name is not None and get_format(name).is_delimited


def infers_types(name: str | None) -> bool:
    return name is not None and get_format(name).infers_types


def _checked(format: object) -> Format:
    if not isinstance(format, Format):
        raise UnsupportedError(f"{format!r} is not an instance of colstore.Format")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", getattr(format, "name", "")):
        raise UnsupportedError(f"{format!r} needs a `name` of lower-case letters, digits and '_'")
    return format


@functools.cache
def _builtin() -> dict[str, Format]:
    formats = (importlib.import_module(f"colstore.formats.{name}").FORMAT for name in _PACKAGES)
    return {format.name: format for format in formats}


@functools.cache
def _installed() -> list[Format]:
    return [_checked(format) for format in load_plugins(ENTRY_POINT_GROUP)]
