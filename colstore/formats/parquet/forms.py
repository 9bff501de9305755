"""The physical forms of the types that have several, so that a new file can match an old one.

A timestamp is an INT64 in the unit "ms", "us" or "ns"; or "INT96", followed by its unit if the file
notes a coarser one than nanoseconds. A decimal is "INT32", "INT64", or a FIXED_LEN_BYTE_ARRAY named
by its length. Text may be an "ENUM", or "fixed text" as fastparquet writes it. A "bare time" lacks
the older annotation, so that fastparquet reads it as an integer.

JSON, UUID and null columns are "unnoted" in a file with no ARROW:schema. Polars and pyarrow.dataset
give them other types where there is one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyarrow import types

from colstore.formats.parquet import logical
from colstore.formats.parquet.schema import Node
from colstore.formats.parquet.structs import Converted, Type
from colstore.formats.parquet.thrift import Fields
from colstore.formats.protocols import Storage
from colstore.types.storage import plain_type
from colstore.types.timestamps import in_unit
from colstore.types.units import PER_SECOND

_INTEGER_DIGITS = {"INT32": 9, "INT64": 18}
UNNOTED = "unnoted"


def forms_of(
    nodes: Sequence[Node], has_note: bool, above: tuple[str, ...] = (), is_struct: bool = True
) -> Iterator[tuple[tuple[str, ...], str]]:
    for number, node in enumerate(nodes):
        path, leaf = (*above, step(node.name, number, is_struct)), node.leaves[0]
        if node.shape != "leaf":
            yield from forms_of(node.children, has_note, path, node.shape == "struct")
        elif types.is_timestamp(leaf.type) and leaf.physical == Type.INT96:
            yield path, f"INT96 {leaf.type.unit}".removesuffix(" ns")
        elif types.is_timestamp(leaf.type):
            yield path, leaf.type.unit
        elif types.is_decimal(leaf.type) and leaf.physical != Type.BYTE_ARRAY:
            is_fixed = leaf.physical == Type.FIXED_LEN_BYTE_ARRAY
            yield path, str(leaf.width) if is_fixed else leaf.physical.name
        elif leaf.converted == Converted.ENUM:
            yield path, "ENUM"
        elif leaf.converted == Converted.UTF8 and leaf.width:
            yield path, "fixed text"
        elif leaf.converted is None and types.is_time(leaf.type):
            yield path, "bare time"
        elif not has_note and (leaf.extension is not None or types.is_null(leaf.type)):
            yield path, UNNOTED


def with_noted_units(schema: pa.Schema, like: Storage | None) -> pa.Schema:
    """The schema to note for rows that join INT96 nanoseconds, which hold any unit's range.

    Polars goes by the noted unit, and refuses a folder whose files disagree on it.
    """
    found: dict[str, set[str]] = defaultdict(set)
    for path, form in like.forms.items() if like else ():
        if form.startswith("INT96") or form in PER_SECOND:
            found[path[0]].add(form)

    def noted(field: pa.Field) -> pa.Field:
        kind = in_unit(plain_type(field.type), "ns")
        return field if kind == plain_type(field.type) else field.with_type(kind)

    fields = (noted(f) if found.get(f.name.lower()) == {"INT96"} else f for f in schema)
    return pa.schema(fields, schema.metadata) if found else schema


def step(name: str, number: int, is_struct: bool) -> str:
    """Writers disagree on what to call the members of lists and maps, so those go by number."""
    return name.lower() if is_struct else str(number)


def element_in(form: str | None, kind: pa.DataType) -> Fields | None:
    """The schema element that stores the type in that form, if it can be."""
    if types.is_timestamp(kind) and form and form.startswith("INT96"):
        return {"type": Type.INT96}
    if types.is_timestamp(kind) and form in ("ms", "us", "ns"):
        return logical.element_of(pa.timestamp(form, kind.tz), False)
    if form == "ENUM" and plain_type(kind) == pa.string():
        return logical.annotated_as(Type.BYTE_ARRAY, Converted.ENUM)
    if form == "fixed text" and types.is_fixed_size_binary(kind):
        return logical.element_of(kind, False) | {"converted_type": Converted.UTF8}
    if form == "bare time" and types.is_time(kind):
        return logical.element_of(kind, False) | {"converted_type": None}
    if form is None or not types.is_decimal(kind) or kind.scale < 0:
        return None
    element = logical.element_of(kind, False) | {"type_length": None}
    if kind.precision <= _INTEGER_DIGITS.get(form, 0):
        return element | {"type": Type[form]}
    least = (10**kind.precision - 1).bit_length() // 8 + 1
    if form.isdigit() and least <= int(form) <= kind.byte_width:
        return element | {"type": Type.FIXED_LEN_BYTE_ARRAY, "type_length": int(form)}
    return None
