"""The expression tree: immutable, typed plain data. Every conversion in it is explicit.

Nodes compare by structure, so they serve as dictionary keys, and they can be pickled.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from colstore import limits

# BETWEEN and nullif use an operand twice, so nesting them doubles a tree's size at each level.
_MOST_NODES = 10_000_000

CharType: TypeAlias = tuple[str, int]
"""("char" or "varchar", length)"""


@dataclass(frozen=True)
class Column:
    """A column of the input. Its data may arrive dictionary-encoded, whatever `type` says."""

    name: str
    type: pa.DataType
    char_type: CharType | None = field(default=None, compare=False, repr=False)
    """What a string column was declared as. Only binding looks at it."""
    guessed_from: pa.Array | None = field(default=None, compare=False, repr=False)
    """The values of a partition column whose type is only a guess. Also for binding alone."""
    is_partition: bool = field(default=False, compare=False, repr=False)
    """A partition column that no select list has named, which Hive leaves out of `hash(*)`."""


@dataclass(frozen=True, eq=False)
class Literal:
    """A constant. As keys, 0.0 and -0.0 differ, and NaN equals itself."""

    value: pa.Scalar

    @property
    def type(self) -> pa.DataType:
        return self.value.type

    @cached_property
    def _key(self) -> Hashable:
        return _identity(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self.type == other.type and self._key == other._key

    def __hash__(self) -> int:
        if isinstance(self.value, pa.ListScalar) and self.value.is_valid:
            return len(self.value)
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        # Arrow pickles a scalar as a Python value, which cannot hold every date or nanosecond.
        return _first_of, (pa.repeat(self.value, 1),)


@dataclass(frozen=True)
class Call:
    """An operator or function, by its name in the function table.

    `and` and `or` take any number of arguments; `in` takes a value and one literal list; `case`
    takes conditions and results in turn, then the default; `cast` converts its one argument to
    `type`; and `field` takes a struct and a literal name.
    """

    function: str
    args: tuple["Expr", ...]
    type: pa.DataType
    _depth: int = field(init=False, repr=False, compare=False)
    _size: int = field(init=False, repr=False, compare=False)
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        calls = [arg for arg in self.args if isinstance(arg, Call)]
        depth = 1 + max((call._depth for call in calls), default=0)
        size = 1 + sum(call._size for call in calls)
        limits.check("the depth of an expression", depth, limits.EXPRESSION_DEPTH)
        limits.check("the number of operations in an expression", size, _MOST_NODES)
        self.__dict__.update(_depth=depth, _size=size, _hash=hash((self.function, self.args)))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # Strings hash differently in each process, so the hash must not travel.
        return Call, (self.function, self.args, self.type)


Expr: TypeAlias = Column | Literal | Call


def literal(value: object, type: pa.DataType | None = None) -> Literal:
    """The literal for a Python value."""
    return Literal(pa.scalar(value, type))


def _first_of(array: pa.Array) -> Literal:
    return Literal(array[0])


def _identity(scalar: pa.Scalar) -> Hashable:
    if not scalar.is_valid:
        return None
    if pa.types.is_floating(scalar.type):
        return repr(scalar.as_py())
    if isinstance(scalar, pa.ListScalar):
        return tuple(map(_identity, scalar.values))
    if isinstance(scalar, pa.StructScalar):
        return tuple(_identity(scalar[i]) for i in range(len(scalar)))
    exact: Hashable = scalar.value if pa.types.is_temporal(scalar.type) else scalar.as_py()
    return exact


# Built from bytes, because making a scalar from a Python value imports pandas.
FALSE, TRUE = map(Literal, pa.Array.from_buffers(pa.bool_(), 2, [None, pa.py_buffer(b"\x02")]))
NULL = Literal(pa.NA)
