"""Partition folders: `name=value`, escaped as Hive does, and the typed values that they spell."""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import types

from colstore.arrow.vectors import array_of_texts
from colstore.errors import SchemaError, TimestampRangeError
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\\[\]^{]""")
# How pyarrow and DuckDB spell a missing value. Only a string column can hold these themselves.
_NOT_VALUES = ("", "NULL")
_NAME_BYTES = 255
_OFFSET = re.compile(r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$")
_KEY_TYPES = (
    types.is_boolean,
    types.is_integer,
    types.is_float32,
    types.is_float64,
    types.is_decimal,
    types.is_string,
    types.is_date,
    types.is_timestamp,
)


def escape(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"%{ord(match[0]):02X}", text)


def parse_folder(folder: str) -> dict[str, str | None]:
    """The names and values in a path of folders. Other folders in it say nothing."""
    pairs = (part.partition("=") for part in folder.split("/"))
    return {
        unquote(name): None if value == NULL_PARTITION else unquote(value, errors="surrogateescape")
        for name, equals, value in pairs
        if name and equals
    }


def with_parents(folders: Iterable[str]) -> set[str]:
    """The folders and every one above them, short of the table's own."""
    found: set[str] = set()
    for folder in folders:
        while folder and folder not in found:
            found.add(folder)
            folder = folder.rpartition("/")[0]
    return found


def check_key(field: pa.Field) -> None:
    kind = plain_type(field.type)
    if not any(test(kind) for test in _KEY_TYPES):
        raise SchemaError(f"cannot partition by {field.name!r}: a folder's name cannot hold {kind}")
    if field.name[:1] in ("", "."):
        raise SchemaError(f"cannot partition by {field.name!r}: its folders would be hidden")


def folder_names(field: pa.Field, values: pa.Array, allows_empty: bool = False) -> list[str]:
    """The folder for each value. A value that would not read back the same is refused."""
    texts = _spell(values)
    if NULL_PARTITION in texts or ("" in texts and not allows_empty):
        shown = NULL_PARTITION if NULL_PARTITION in texts else ""
        raise SchemaError(
            f"partition column {field.name!r} holds {shown!r}, which would read back as NULL; "
            "replace it with NULL or another value"
        )
    if normalize_values(field, texts) != texts:
        raise SchemaError(f"partition column {field.name!r} has a value that no name can spell")
    key = escape(field.name.lower())
    names = [f"{key}={NULL_PARTITION if text is None else escape(text)}" for text in texts]
    for name in names:
        if len(name.encode()) > _NAME_BYTES:
            raise SchemaError(
                f"the partition {name[:60]!r}... is too long for a folder's name "
                f"({_NAME_BYTES} bytes); partition by something shorter"
            )
    return names


def normalize_values(field: pa.Field, texts: Sequence[str | None]) -> list[str | None]:
    """The texts as we would write their values."""
    return _spell(parse_values(field.with_type(plain_type(field.type)), texts))


def _spell(values: pa.Array | pa.ChunkedArray) -> list[str | None]:
    kind = plain_type(values.type)
    values = convert_column(values, kind)
    if types.is_decimal(kind):
        return [None if value is None else f"{value:f}" for value in values.to_pylist()]
    if types.is_floating(kind):
        from colstore.expr.evaluate import evaluate
        from colstore.expr.tree import Column
        from colstore.expr.typing import cast

        values = evaluate(cast(Column("v", kind), pa.string()), pa.table({"v": values}))
    elif types.is_timestamp(kind):
        texts = values.cast(pa.timestamp(kind.unit)).cast(pa.string()).to_pylist()
        return [text.rstrip("0").rstrip(".") if text and "." in text else text for text in texts]
    return list(values.cast(pa.string()).to_pylist())


def parse_values(field: pa.Field, texts: Sequence[str | None]) -> pa.Array:
    """The texts as values of the field's type."""
    kind = plain_type(field.type)
    if not (types.is_string(kind) or types.is_binary(kind)):
        texts = [None if text in _NOT_VALUES else text for text in texts]
    try:
        values = _parse(texts, kind)
    except (ValueError, pa.ArrowException):
        for text in texts:
            try:
                _parse([text], kind)
            except (ValueError, pa.ArrowException):
                message = f"the partition value {text!r} of {field.name!r} is not a {kind}"
                if types.is_timestamp(kind) and kind.unit == "ns":
                    raise TimestampRangeError(message, field.name) from None
                raise SchemaError(message) from None
        raise
    converted = convert_column(values, field.type)
    if isinstance(converted, pa.ChunkedArray):
        raise SchemaError(f"{field.name!r} has more partitions than {field.type} can tell apart")
    return converted


def has_offset(text: str | None) -> bool:
    """Whether a timestamp ends in `Z` or `+09`, as pyarrow, Polars and DuckDB spell an instant."""
    return text is not None and _OFFSET.search(text) is not None


def _parse(texts: Sequence[str | None], kind: pa.DataType) -> pa.Array:
    if not types.is_timestamp(kind):
        return _cast(texts, kind)
    # Arrow wants an offset on every text or on none. An instant that has none is in UTC.
    zoned = [text if kind.tz and has_offset(text) else None for text in texts]
    bare = [None if taken else text for text, taken in zip(texts, zoned, strict=True)]
    values = _cast(bare, pa.timestamp(kind.unit)).cast(kind)
    return values.fill_null(_cast(zoned, kind)) if any(zoned) else values


def _cast(texts: Sequence[str | None], kind: pa.DataType) -> pa.Array:
    values = array_of_texts(
        [text if text is None else text.encode() for text in texts], pa.string()
    )
    return values if values.type == kind else values.cast(kind)


def infer_type(texts: Sequence[str | None]) -> pa.DataType:
    """A number or a date only if every value prints back the same; otherwise a string."""
    present = {text for text in texts if text is not None}
    if not present:
        return pa.string()
    with suppress(ValueError):
        if all(str(int(text)) == text for text in present):
            bits = max((n if n >= 0 else ~n).bit_length() for n in map(int, present))
            return pa.int32() if bits < 32 else pa.int64() if bits < 64 else pa.string()
    with suppress(ValueError):
        if all("." in text and repr(float(text)) == text for text in present):
            return pa.float64()
    with suppress(ValueError):
        if all(datetime.date.fromisoformat(text).isoformat() == text for text in present):
            return pa.date32()
    return pa.string()
