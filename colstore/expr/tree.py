"""The expression tree: immutable, typed plain data. Every conversion in it is explicit."""

from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType


@dataclass(frozen=True)
class Literal:
    value: pa.Scalar

    @property
    def type(self) -> pa.DataType:
        return self.value.type


@dataclass(frozen=True)
class Call:
    """An operator or function, by its name in the function table.

    `and` and `or` take any number of arguments, `in` takes a value and then the members, `cast`
    converts its one argument to `type`, and `field` takes a struct and a literal name.
    """

    function: str
    args: tuple["Expr", ...]
    type: pa.DataType


Expr: TypeAlias = Column | Literal | Call
