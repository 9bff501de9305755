"""Schema metadata that describes one file's rows, and what becomes of it once they move.

pandas notes a RangeIndex in place of storing it, and GeoParquet notes its geometries' bounding box
and types. Filtering, sorting, merging or partitioning would leave both false.
"""

import functools
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of
from colstore.errors import SchemaError
from colstore.table.schema.defaults import for_present_defaults
from colstore.table.schema.names import Names
from colstore.types.storage import plain_type

_PANDAS, _GEO = b"pandas", b"geo"
UNNAMED_INDEX = "__index_level_0__"
# GeoParquet's default. It always has longitude first, so these are one system.
_LONGITUDE_LATITUDE = ({"authority": "OGC", "code": "CRS84"}, {"authority": "EPSG", "code": 4326})
# A note is any writer's JSON, and may have any shape.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def _edited(schema: pa.Schema, key: bytes, edit: Callable[[Any], None]) -> pa.Schema:
    metadata = schema.metadata or {}
    if key in metadata:
        with suppress(*_MALFORMED):
            edit(note := json.loads(metadata[key]))
            if note != json.loads(metadata[key]):
                return schema.with_metadata({**metadata, key: json.dumps(note)})
    return schema


def _drop_range(note: Any) -> None:
    note["index_columns"] = [index for index in note["index_columns"] if isinstance(index, str)]


def _drop_extent(note: Any) -> None:
    for column in note["columns"].values():
        column.pop("bbox", None)
        column["geometry_types"] = []  # GeoParquet's way to say that they are not known.


def for_moved_rows(schema: pa.Schema) -> pa.Schema:
    """The schema without the notes that hold only for the rows as they were."""
    return without_extent(_edited(schema, _PANDAS, _drop_range))


def without_extent(schema: pa.Schema) -> pa.Schema:
    return _edited(schema, _GEO, _drop_extent)


def for_present_columns(schema: pa.Schema) -> pa.Schema:
    """The schema with notes of only the geometries and column defaults that it has."""
    schema = for_present_defaults(schema)
    noted = geometries(schema)
    kept = {name: column for name, column in noted.items() if name in schema.names}
    if noted and not kept:
        return schema.with_metadata({k: v for k, v in schema.metadata.items() if k != _GEO})

    def edit(note: Any) -> None:
        note["columns"] = kept
        if note["primary_column"] not in kept:
            note["primary_column"] = next(iter(kept))

    return schema if kept == noted else _edited(schema, _GEO, edit)


def with_partition_types(schema: pa.Schema, keys: Sequence[str], old: pa.Schema) -> pa.Schema:
    """The schema with fastparquet's note of partition types, if the `old` files had one.

    It guesses the type of any other key, and so would read the string in `p=007` as 7.
    """
    if b'"partition_columns"' not in (old.metadata or {}).get(_PANDAS, b""):
        return schema

    def edit(note: Any) -> None:
        kinds = {"pandas_type": "unicode", "numpy_type": "object", "metadata": None}
        strings = (key for key in keys if plain_type(schema.field(key).type) == pa.string())
        note["partition_columns"] = [{"name": key, "field_name": key, **kinds} for key in strings]

    empty = json.dumps({"index_columns": [], "column_indexes": [], "columns": []})
    return _edited(schema.with_metadata({_PANDAS: empty, **(schema.metadata or {})}), _PANDAS, edit)


def geometries(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    if note := (schema.metadata or {}).get(_GEO):
        with suppress(*_MALFORMED):
            return {name: dict(column) for name, column in json.loads(note)["columns"].items()}
    return {}


def check_same_coordinates(table: pa.Schema, rows: pa.Schema) -> None:
    """Readers take one file's GeoParquet note for the whole table's."""
    ours, theirs = geometries(table), geometries(rows)
    for name in ours.keys() & theirs.keys():
        if _coordinate_system(ours[name]) != _coordinate_system(theirs[name]):
            raise SchemaError(
                f"column {name!r} has another coordinate system in the new rows than in the "
                "table; reproject them, or write another table"
            )


def _coordinate_system(column: dict[str, Any]) -> object:
    """Versions of PROJ describe one system differently, but give it the same id."""
    system = column.get("crs", {"id": _LONGITUDE_LATITUDE[0]})
    known = system.get("id", system) if isinstance(system, dict) else system
    return _LONGITUDE_LATITUDE if known in _LONGITUDE_LATITUDE else known


def index_columns(schema: pa.Schema) -> list[str]:
    """The columns in which pandas stored a frame's index."""
    with suppress(*_MALFORMED):
        noted = json.loads(schema.metadata[_PANDAS])["index_columns"]
        return [name for name in noted if isinstance(name, str) and name in schema.names]
    return []


def geometry_meaning(schema: pa.Schema) -> str | None:
    """What files must agree on to share a GeoParquet note, such as their coordinate systems."""
    if _GEO in (metadata := schema.metadata or {}):
        with suppress(*_MALFORMED):
            _drop_extent(note := json.loads(metadata[_GEO]))
            return json.dumps(note["columns"], sort_keys=True)
    return None


def with_merged_notes(merged: pa.Schema, first: pa.Schema, second: pa.Schema) -> pa.Schema:
    """`merged` with the first's metadata, less what the second's columns or notes contradict."""
    metadata: dict[bytes, bytes] = dict(first.metadata or {})
    if geometry_meaning(second) not in (None, geometry_meaning(first)):
        metadata.pop(_GEO, None)

    def edit(note: Any) -> None:
        entries, theirs, labels = _entries(note), {}, None
        with suppress(*_MALFORMED):
            other = json.loads(second.metadata[_PANDAS])
            theirs, labels = _entries(other), other["column_indexes"]
        if len(merged) > len(first) and labels != note.get("column_indexes"):
            note["column_indexes"] = []  # pandas would convert the new names to the old ones' type.
        if note.get("index_columns") == [UNNAMED_INDEX] and UNNAMED_INDEX not in second.names:
            # Labels for only some rows are no index. They stay as a column, whichever came first.
            note["index_columns"] = []
            entries.pop(UNNAMED_INDEX, None)
        sides = (first, Names(first), dict(entries)), (second, Names(second), theirs)
        for field in merged:
            fitting = [
                noted[schema.field(at).name]
                for schema, names, noted in sides
                if (at := names.match(field.name, merged)) is not None
                and schema.field(at).type == field.type
                and schema.field(at).name in noted
            ]
            label = entries.get(field.name, {}).get("name", field.name)
            entries[field.name] = _dtype(field, fitting) | {"name": label, "field_name": field.name}
        note["columns"] = list(entries.values())

    return _edited(merged.with_metadata(metadata), _PANDAS, edit) if metadata else merged


def with_text_keys(schema: pa.Schema, keys: Sequence[str]) -> pa.Schema:
    """The schema with pandas' note true of partition columns that are read as strings.

    It has their dtypes, such as `boolean`, though no file has the columns.
    """

    def edit(note: Any) -> None:
        for name, entry in _entries(note).items():
            if name in keys and entry["pandas_type"] not in ("unicode", "object", "categorical"):
                entry |= _dtype(schema.field(name), [])

    return _edited(schema, _PANDAS, edit) if keys else schema


def _entries(note: Any) -> dict[str, dict[str, Any]]:
    return {entry.get("field_name", entry["name"]): entry for entry in note["columns"]}


def _dtype(field: pa.Field, fitting: list[dict[str, Any]]) -> dict[str, Any]:
    """What to note of a merged column, given the entries of the sides that have its type.

    pandas casts a column to the dtype noted, and fastparquet takes NumPy's integers and booleans
    to have no NULL.
    """
    for entry in fitting:
        if not str(entry.get("numpy_type")).startswith(("int", "uint", "bool")):
            return entry
    if len(fitting) == 2:
        return fitting[0]
    if not pa.types.is_timestamp(kind := field.type):
        return {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    return {
        "pandas_type": "datetimetz" if kind.tz else "datetime",
        "numpy_type": f"datetime64[{kind.unit}]",
        "metadata": {"timezone": kind.tz} if kind.tz else None,
    }


class RangeIndex(NamedTuple):
    """A pandas index that has a name, and so is data, but that is only noted."""

    name: Any
    labels: range

    def values(self, positions: Vector) -> pa.Array:
        return array_of(self.labels.start + self.labels.step * positions.astype(np.int64))

    def stored_in(self, schema: pa.Schema) -> pa.Schema:
        """The schema with the index as its last column, as pandas would have stored it."""
        column = UNNAMED_INDEX if str(self.name) in schema.names else str(self.name)

        def edit(note: Any) -> None:
            note["index_columns"] = [column]
            kinds = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            note["columns"].append({"name": self.name, "field_name": column, **kinds})

        return _edited(schema, _PANDAS, edit).append(pa.field(column, pa.int64()))


def range_index(schema: pa.Schema, count_rows: Callable[[], int | None]) -> RangeIndex | None:
    """The named RangeIndex that the schema notes, if it has as many labels as there are rows."""
    index = noted_range_index(schema)
    return index if index is not None and len(index.labels) == count_rows() else None


def noted_range_index(schema: pa.Schema) -> RangeIndex | None:
    note = (schema.metadata or {}).get(_PANDAS)
    return None if note is None else _noted_range(note)


@functools.lru_cache(16)  # A table's files mostly have the same note.
def _noted_range(note: bytes) -> RangeIndex | None:
    with suppress(*_MALFORMED):
        [index] = json.loads(note)["index_columns"]
        labels = range(index["start"], index["stop"], index["step"])
        fits = max(len(labels), abs(labels.start), abs(labels.stop), abs(labels.step)) < 2**63
        if index["name"] is not None and fits:
            return RangeIndex(index["name"], labels)
    return None
