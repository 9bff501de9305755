"""Memoized questions about a schema.

pyarrow makes new objects for a schema's fields and types whenever they are asked for. Each step of
a write looks for the few columns that concern it, and those walks would cost a small file as much
as encoding it.
"""

from collections.abc import Callable

import pyarrow as pa

FieldTest = Callable[[pa.Field], object]

_SCHEMAS_KEPT = 4
# Each is replaced whole, so threads need no lock. A schema's own hash walks its fields in Python.
_answers: tuple[tuple[pa.Schema, dict[FieldTest, tuple[int, ...]]], ...] = ()
_last_serialized: tuple[pa.Schema, bytes] = pa.schema([]), pa.schema([]).serialize().to_pybytes()


def columns_where(schema: pa.Schema, test: FieldTest) -> tuple[int, ...]:
    """The places of the columns that pass `test`, a named function of the field alone."""
    known = _answers_for(schema)
    if (places := known.get(test)) is None:
        places = known[test] = tuple(at for at, field in enumerate(schema) if test(field))
    return places


def _answers_for(schema: pa.Schema) -> dict[FieldTest, tuple[int, ...]]:
    global _answers
    for other, known in _answers:
        if other is schema or other.equals(schema, check_metadata=True):
            return known
    known = {}
    _answers = ((schema, known), *_answers[: _SCHEMAS_KEPT - 1])
    return known


def serialized(schema: pa.Schema) -> bytes:
    """The schema as an IPC message. Equal schemas may differ in it, by an extension's options."""
    global _last_serialized
    last, message = _last_serialized
    if last is not schema and not _is_surely_same(last, schema):
        message = schema.serialize().to_pybytes()
    _last_serialized = schema, message
    return message


def is_same(first: pa.Schema, second: pa.Schema) -> bool:
    """Equal in their metadata too, and in an extension's options, which `equals` may ignore."""
    if first is second or _is_surely_same(first, second):
        return True
    return first.equals(second, check_metadata=True) and bool(
        first.serialize() == second.serialize()
    )


def _is_surely_same(last: pa.Schema, schema: pa.Schema) -> bool:
    return last.equals(schema, check_metadata=True) and not columns_where(last, _may_be_extension)


def _may_be_extension(field: pa.Field) -> bool:
    kind = field.type
    return kind.num_fields > 0 or isinstance(kind, pa.BaseExtensionType | pa.DictionaryType)
