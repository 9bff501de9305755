"""A scan as a Dask DataFrame, with a partition for each part of the scan.

A filter skips the partitions, splits and pages that statistics rule out. pandas labels rows by
their places in a partition, and the rows that are left keep those labels.

Dask has no public way to receive a filter, so `_ScanFrame` extends a node of its optimizer.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from dask.dataframe.dask_expr import _expr as nodes
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr.io.io import FromMapProjectable
from dask.dataframe.utils import clear_known_categories

from colstore.arrow.rows import concatenate
from colstore.expr.tree import Expr
from colstore.integrations import predicates
from colstore.integrations.predicates import Connective, Predicate
from colstore.integrations.protocols import PushdownSource

# pandas makes each of these false for NULL and NaN. It makes != and ~ true, so they are not pushed.
_COMPARISONS = {nodes.EQ: "=", nodes.LT: "<", nodes.LE: "<=", nodes.GT: ">", nodes.GE: ">="}
_CONNECTIVES = {nodes.And: "and", nodes.Or: "or"}
# A column of integers with a NULL becomes doubles, which are exact up to this.
_EXACT_INTEGERS = 2**53


@dataclass(frozen=True, eq=False)
class _Partition:
    source: PushdownSource
    index_columns: Sequence[str]
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __dask_tokenize__(self) -> str:
        return self.token


def data_frame(parts: Sequence[PushdownSource], index_columns: Sequence[str]) -> Any:
    """`index_columns` hold a pandas index, and so are read whatever the columns.

    `dask.dataframe.from_map` would not do: it turns dates, decimals and lists into strings.
    """
    meta = clear_known_categories(pa.Table.from_batches([], parts[0].schema).to_pandas())
    partitions = [_Partition(part, index_columns) for part in parts]
    return new_collection(_ScanFrame(_read, [partitions], None, [], {}, True, meta))


def _read(partition: _Partition, columns: Sequence[Any], hint: Expr | None = None) -> Any:
    source, schema = partition.source, partition.source.schema
    if set(columns) <= set(schema.names):  # pandas may have had other labels than strings.
        names = dict.fromkeys([*columns, *partition.index_columns])
        schema = pa.schema(map(schema.field, names), schema.metadata)
    source, kept = (source, None) if hint is None else source.pruned(hint)
    table = concatenate(list(source.pushed_down(schema.names)), schema)
    if len(schema):
        table = table.replace_schema_metadata(schema.metadata)
    frame = table.to_pandas()[list(columns)]
    if kept is not None and not partition.index_columns:
        unpruned = pa.table({"": pa.nulls(len(kept))}, metadata=schema.metadata)
        frame.index = unpruned.select([]).to_pandas().index[kept]
    return frame


class _ScanFrame(FromMapProjectable):  # type: ignore[misc]
    """A node of Dask's plan. It takes in a projection, and a hint from the filter above it."""

    def _hint_from(self, parent: Any, dependents: Any) -> Expr | None:
        if not isinstance(parent, nodes.Filter) or "hint" in self.operand("kwargs"):
            return None
        # Nothing else may see the rows that go missing: no other reader, no mean, no shift.
        is_only_reader = nodes.is_filter_pushdown_available(self, parent, dependents, False)
        others = (node for node in parent.predicate.walk() if node._name != self._name)
        if not is_only_reader or not all(isinstance(node, nodes.Elemwise) for node in others):
            return None
        return predicates.hint_of(self._predicate(parent.predicate))

    def _filter_passthrough_available(self, parent: Any, dependents: Any) -> bool:
        """While this is true, Dask puts no projection between the filter and this node."""
        return self._hint_from(parent, dependents) is not None

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if (hint := self._hint_from(parent, dependents)) is None:
            return super()._simplify_up(parent, dependents)
        return parent.substitute(self, self.substitute_parameters({"kwargs": {"hint": hint}}))

    def _predicate(self, node: Any) -> Predicate:
        if (name := _CONNECTIVES.get(type(node))) is not None:
            return Connective(name, [self._predicate(node.left), self._predicate(node.right)])
        operator = _COMPARISONS.get(type(node))
        if operator is None or not isinstance(node.left, nodes.Projection):
            return None
        name = node.left.operand("columns")
        if node.left.frame._name != self._name or not isinstance(name, str):
            return None
        column = predicates.column_at(self.iterables[0][0].source.schema, [name])
        return predicates.comparison(operator, column, _constant(node.right))


def _constant(value: Any) -> pa.Scalar:
    """NULL for what is not a constant that pandas compares exactly."""
    if isinstance(value, nodes.Expr):
        return pa.NA
    try:
        constant = pa.scalar(value)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return pa.NA
    is_large = pa.types.is_integer(constant.type) and abs(constant.as_py()) >= _EXACT_INTEGERS
    return pa.NA if is_large or getattr(value, "nanosecond", 0) else constant
