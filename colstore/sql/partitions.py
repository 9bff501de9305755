"""The PARTITION clause of INSERT and LOAD DATA."""

import pyarrow as pa

from colstore.errors import suggestion
from colstore.expr.functions import call
from colstore.expr.tree import FALSE, Literal
from colstore.expr.typing import assignment, cast
from colstore.plan.settings import Settings
from colstore.sql.bind.building import Conversion, as_by_cast, bind_constant, constant_as
from colstore.sql.parse import syntax
from colstore.sql.parse.commands import PartitionSpec
from colstore.sql.parse.syntax import Name
from colstore.table.metadata.definition import Definition


def find_column(name: Name, known: list[str], what: str) -> str:
    """The table's spelling of a name."""
    found = [column for column in known if column.lower() == name.text.lower()]
    if not found:
        advice = suggestion(name.text, known) if known else "the table has none"
        raise name.error(f"unknown {what} {name.text!r}; {advice}")
    return name.text if name.text in found else found[0]


def static_values(
    table: Name, spec: PartitionSpec, definition: Definition, convert: Conversion = assignment
) -> dict[str, pa.Scalar]:
    """The partition columns that the clause gives values. The rows must give the others."""
    keys = list(definition.partition_by)
    named = [find_column(name, keys, "partition column") for name, _ in spec]
    dynamic = [key for key, (_, node) in zip(named, spec, strict=True) if node is None]
    if spec and (sorted(named) != sorted(keys) or dynamic != sorted(dynamic, key=keys.index)):
        raise table.error(f"PARTITION must name {', '.join(keys)}, each once and in that order")
    values = {}
    for key, (_, node) in zip(named, spec, strict=True):
        if node is not None:
            type = definition.schema.field(key).type
            if not _spells(node, constant_as(node, type, key, as_by_cast)):
                raise node.error(f"this is not a value of the type of {key!r}")
            values[key] = constant_as(node, type, key, convert)
    return values


def _spells(node: syntax.Expression, value: pa.Scalar) -> bool:
    """A value that was rounded, or lost, would name some other partition."""
    written = bind_constant(node)
    if not value.is_valid:
        return bool(pa.types.is_null(written.type))
    if pa.types.is_integer(value.type) or pa.types.is_decimal(value.type):
        return call("=", cast(written, pa.string()), Literal(value)) != FALSE
    return True


def check_dynamic(table: Name, static: int, definition: Definition, settings: Settings) -> None:
    """Hive's switches for partitions that the rows choose."""
    if static == len(definition.partition_by):
        return
    if not settings["hive.exec.dynamic.partition"]:
        raise table.error(
            "every partition needs a value while hive.exec.dynamic.partition is false"
        )
    if not static and settings["hive.exec.dynamic.partition.mode"] == "strict":
        raise table.error(
            "a partition needs a value while hive.exec.dynamic.partition.mode is strict"
        )
