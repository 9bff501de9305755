"""Following a declared type that holds more than a column's annotation allows.

Writers store raw bytes as STRING, durations as TIME, and decimals with too many digits. Such values
are refused in the annotated type, so a declared schema is the way to get them.
"""

from collections.abc import Sequence

import pyarrow as pa
from pyarrow import types

from colstore.formats.parquet.schema import Leaf, Node
from colstore.formats.parquet.structs import Type
from colstore.types import storage

_BARE_INTEGERS = {Type.INT32: pa.int32(), Type.INT64: pa.int64()}
_DECIMAL128_DIGITS, _DECIMAL256_DIGITS = 38, 76


def widen_leaves(nodes: Sequence[Node], declared: pa.Schema | pa.StructType) -> None:
    """Change the type of each leaf for which a wider one is declared. Names match as in Hive."""
    named = {field.name.lower(): field.type for field in declared}
    named |= {field.name: field.type for field in declared}
    for node in nodes:
        if (kind := named.get(node.name, named.get(node.name.lower()))) is not None:
            _widen(node, storage.plain_type(kind))


def _widen(node: Node, declared: pa.DataType) -> None:
    if node.shape == "leaf":
        [leaf] = node.leaves
        if leaf.type != declared and (wider := _wider_type(leaf, declared)) is not None:
            leaf.type, leaf.extension = wider, None
    elif node.shape == "struct":
        if types.is_struct(declared):
            widen_leaves(node.children, declared)
    elif types.is_map(declared) if node.shape == "map" else types.is_list(declared):
        for child, member in zip(node.children, storage.children(declared), strict=True):
            _widen(child, member.type)


def _wider_type(leaf: Leaf, declared: pa.DataType) -> pa.DataType | None:
    """A type that the leaf's bytes can be decoded to, and that the table converts to `declared`."""
    own = leaf.type
    if types.is_string(own) and types.is_binary(declared):
        return declared
    if types.is_time(own) and types.is_integer(declared):
        return _BARE_INTEGERS[leaf.physical]
    if types.is_time(own) and types.is_duration(declared) and leaf.physical == Type.INT64:
        return pa.duration(own.unit)
    if types.is_integer(own) and own.bit_width < 32 and _is_wider_number(declared, own):
        return pa.uint32() if leaf.unsigned_bits else pa.int32()
    if types.is_decimal(own) and types.is_decimal(declared):
        most = _DECIMAL128_DIGITS if leaf.physical in _BARE_INTEGERS else _DECIMAL256_DIGITS
        digits = min(declared.precision - declared.scale + own.scale, most)
        decimal = pa.decimal128 if digits <= _DECIMAL128_DIGITS else pa.decimal256
        return decimal(digits, own.scale) if digits > own.precision else None
    return None


def _is_wider_number(declared: pa.DataType, own: pa.DataType) -> bool:
    if types.is_integer(declared):
        return bool(declared.bit_width > own.bit_width)
    return bool(types.is_floating(declared) or types.is_decimal(declared))
