"""VARIANT: semi-structured values in Parquet's binary encoding (kernels/common/variant_layout.pxd).

Arrow has no such type, so a column of them is a struct of two binaries, with an annotation.
"""

from enum import IntEnum

import pyarrow as pa
from pyarrow import types

from colstore.types.storage import children, plain_type, with_children

ANNOTATION_KEY = b"colstore.parquet.annotation"
"""In a field's metadata. For a VARIANT, the value begins with ANNOTATION."""
ANNOTATION = b"VARIANT:"
STORAGE = pa.struct([pa.field(name, pa.binary(), False) for name in ("metadata", "value")])


class Basic(IntEnum):
    PRIMITIVE, SHORT_STRING, OBJECT, ARRAY = range(4)


class Primitive(IntEnum):
    NULL, TRUE, FALSE, INT8, INT16, INT32, INT64, DOUBLE, DECIMAL4, DECIMAL8, DECIMAL16 = range(11)
    DATE, INSTANT_MICROS, WALL_CLOCK_MICROS, FLOAT, BINARY, STRING, TIME = range(11, 18)
    INSTANT_NANOS, WALL_CLOCK_NANOS, UUID = range(18, 21)


def has_layout(kind: pa.DataType) -> bool:
    """Whether a plain type is STORAGE, with its members in either order."""
    if not types.is_struct(kind) or sorted(kind.names) != STORAGE.names:
        return False
    return all(member.type == pa.binary() for member in kind)


def is_variant(field: pa.Field) -> bool:
    is_annotated = (field.metadata or {}).get(ANNOTATION_KEY, b"").startswith(ANNOTATION)
    return bool(is_annotated) and has_layout(plain_type(field.type))


def as_text(field: pa.Field) -> pa.Field:
    """The field with a string for each VARIANT in it. Conforming to that gives their JSON."""
    if not field.type.num_fields:
        return field
    if is_variant(field):
        return pa.field(field.name, pa.string(), field.nullable)
    kind = plain_type(field.type)
    members = [as_text(member) for member in children(kind)]
    return field if members == children(kind) else field.with_type(with_children(kind, members))
