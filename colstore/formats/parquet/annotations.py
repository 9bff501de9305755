"""Annotations that Arrow has no type for, carried from file to file as field metadata.

The value is the annotation's name, a colon, and the hexadecimal Thrift of its SchemaElement, less
the fields that belong to the column: name, repetition and field id.
"""

import pyarrow as pa

from colstore.arrow import buffers
from colstore.errors import ColstoreError
from colstore.formats.parquet import logical, structs, thrift
from colstore.formats.parquet.structs import Converted
from colstore.formats.parquet.thrift import Fields
from colstore.types.variants import ANNOTATION_KEY

KEY = ANNOTATION_KEY
_CARRIED = ("VARIANT", "GEOMETRY", "GEOGRAPHY", "BSON")
_CARRIED_CONVERTED = {Converted.INTERVAL: "INTERVAL", Converted.BSON: "BSON"}
_CARRIED_CONVERTED |= {Converted.TIME_MILLIS: "TIME", Converted.TIME_MICROS: "TIME"}
_OF_THE_COLUMN = ("name", "repetition_type", "field_id")
_ANNOTATION = thrift.Struct(
    "annotation",
    **{
        name: (number, kind)
        for name, (number, kind, _) in structs.SCHEMA_ELEMENT.by_name.items()
        if name not in _OF_THE_COLUMN
    },
)


def of_element(element: Fields) -> bytes | None:
    """The metadata value for a primitive or a struct, if its Arrow type would lose something."""
    annotation = element.get("logicalType")
    if isinstance(annotation, thrift.Unrecognized):
        name: str | None = "UNRECOGNIZED"
    elif annotation and "TIME" in annotation:  # Arrow's times have no zone.
        name = "TIME" if annotation["TIME"]["isAdjustedToUTC"] else None
    elif annotation:
        name = next((name for name in _CARRIED if name in annotation), None)
    else:
        name = _CARRIED_CONVERTED.get(element.get("converted_type", -1))
    if name is None:
        return None
    kept = {key: value for key, value in element.items() if key not in _OF_THE_COLUMN}
    kept["num_children"] = kept.get("num_children") or None
    return f"{name}:{thrift.encode(_ANNOTATION, kept).hex()}".encode()


def _carried(value: bytes) -> Fields:
    encoded = bytes.fromhex(value.partition(b":")[2].decode())
    return thrift.decode(_ANNOTATION, buffers.joined([buffers.view(encoded)]))[0]


def with_members(value: bytes, count: int) -> bytes | None:
    """A struct's annotation, for one that has `count` members."""
    return of_element(_carried(value) | {"num_children": count})


def applied(field: pa.Field, element: Fields) -> Fields:
    """The element with the field's annotation, unless the column has since changed its type."""
    if (value := (field.metadata or {}).get(KEY)) is None:
        return element
    try:
        carried = _carried(value)
        fits = _shape(carried) == _shape(element)
    except (ValueError, ColstoreError):
        return element
    return {**element, "logicalType": None, **carried} if fits else element


def _shape(element: Fields) -> object:
    """A primitive's stored and Arrow types, or the number of a struct's fields."""
    if element.get("type") is None:
        return element.get("num_children")
    return element["type"], element.get("type_length") or 0, logical.arrow_type(element)[0]
