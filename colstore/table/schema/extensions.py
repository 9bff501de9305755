"""Extension types, whose parameters say what the stored values mean: a count of days, or months."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.types.storage import children, has_inner_types

# A type that this process has not registered is its storage type, with these in its field.
_NAME_KEY, _PARAMETERS_KEY = b"ARROW:extension:name", b"ARROW:extension:metadata"
# Arrow's own types do not give Python their serialized form.
_ATTRIBUTES = ("shape", "permutation", "dim_names", "type_name", "vendor_name")


class _Extension(NamedTuple):
    name: str
    parameters: str

    def __str__(self) -> str:
        return f"{self.name} {self.parameters:.200}".rstrip()


def check_same_extensions(sources: Iterable[tuple[str, Iterable[pa.Field]]], advice: str) -> None:
    """Refuse a column that has two extension types among these (name, columns)."""
    seen: dict[str, tuple[str, _Extension]] = {}
    for source, fields in sources:
        found = {
            path.lower(): (path, extension)
            for field in fields
            for path, extension in _extensions(field, field.name)
        }
        for key, (path, extension) in found.items():
            earlier, known = seen.setdefault(key, (source, extension))
            if known != extension:
                raise SchemaError(
                    f"column {path!r} is {known} in {earlier} but {extension} in {source}; {advice}"
                )


def _extensions(field: pa.Field, path: str) -> Iterator[tuple[str, _Extension]]:
    kind, metadata = field.type, field.metadata or {}
    if _NAME_KEY not in metadata and not has_inner_types(field):
        return
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    name = metadata.get(_NAME_KEY, b"").decode(errors="replace")
    parameters = metadata.get(_PARAMETERS_KEY, b"")
    if isinstance(kind, pa.BaseExtensionType):
        name, parameters, kind = kind.extension_name, _serialized(kind), kind.storage_type
    # One coordinate system has many descriptions, so `row_notes` compares those.
    if name and not name.startswith("geoarrow."):
        yield path, _Extension(name, _canonical(parameters))
    for number, member in enumerate(children(kind)):
        step = f".{member.name}" if pa.types.is_struct(kind) else f"[{number}]"
        yield from _extensions(member, path + step)


def _serialized(kind: pa.BaseExtensionType) -> bytes:
    if isinstance(kind, pa.ExtensionType):
        return bytes(kind.__arrow_ext_serialize__())
    given = {name: value for name in _ATTRIBUTES if (value := getattr(kind, name, None))}
    return json.dumps(given).encode()


def _canonical(parameters: bytes) -> str:
    """Most are JSON, which writers space and order as they like."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(parameters), sort_keys=True).removeprefix("{}")
    return parameters.decode(errors="backslashreplace")
