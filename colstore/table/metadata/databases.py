"""Telling a database's folder, whose subfolders are tables, from one table with subfolders."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.io import Location
from colstore.io.files import Entry
from colstore.table.metadata.definition import DEFINITION_NAME
from colstore.table.schema.evolution import is_positional

SUFFIX = ".db"
"""Of the folder that Hive and Spark give a database."""
_TABLE_NAME = re.compile(r"(?!HIVE_UNION_SUBDIR_)[^\W\d_][^=]*")
_NAMES_SHOWN = 12


def check_names(folder: Location, entries: list[Entry]) -> None:
    """Refuse a folder that is called a database, or that holds one or a table with a definition."""
    tables = {e.path for e in entries if e.is_folder and is_table_name(e.path)}
    if tables and (
        folder.name.endswith(SUFFIX)
        or any(name.endswith(SUFFIX) for name in tables)
        or {f"{name}/{DEFINITION_NAME}" for name in tables} & {e.path for e in entries}
    ):
        raise _refusal(folder, tables)


def check_columns(folder: Location, schemas: Iterable[tuple[str, pa.Schema]]) -> None:
    """Refuse a folder in which two subfolders each have a column that the other lacks.

    `schemas` are its files', each after the file's own subfolder. Subfolders whose names differ
    only in their digits, as `batch1` and `batch2` do, are parts of one table that has evolved.
    """
    tables = set()
    columns: dict[str, set[str]] = defaultdict(set)
    for path, schema in schemas:
        if is_table_name(name := path.partition("/")[0]) and not is_positional(schema):
            tables.add(name)
            columns[re.sub(r"\d+", "0", name)].update(map(str.lower, schema.names))
    pairs = itertools.pairwise(sorted(columns.values(), key=len))
    if not all(fewer <= more for fewer, more in pairs):
        raise _refusal(folder, tables)


def is_table_name(path: str) -> bool:
    return "/" not in path and _TABLE_NAME.fullmatch(path) is not None


def _refusal(folder: Location, tables: set[str]) -> UnsupportedError:
    names = sorted(tables)
    shown = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
    return UnsupportedError(
        f"{folder}: it is a database of tables ({shown}), not one table; name one, such as "
        f"{folder / names[0]}, or give a list of folders to read them as one"
    )
