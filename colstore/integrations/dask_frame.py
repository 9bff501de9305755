"""A scan as a Dask DataFrame, with a partition for each part of the scan.

A filter skips the partitions, splits and pages that statistics rule out. pandas labels rows by
their places in a partition, and the rows that are left keep those labels.

Dask has no public way to receive a filter, so `_ScanFrame` extends a node of its optimizer.
"""

import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.dataframe.dask_expr import _expr as nodes
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr.io.io import FromMapProjectable
from dask.dataframe.utils import clear_known_categories

from colstore.arrow.rows import concatenate
from colstore.expr.functions import call
from colstore.expr.tree import Column, Expr, literal
from colstore.integrations import predicates
from colstore.integrations.predicates import Connective, Predicate
from colstore.integrations.protocols import PushdownSource
from colstore.types.storage import is_any_list

# pandas makes each of these false for NULL and NaN. It makes != and ~ true, so they are not pushed.
_COMPARISONS = {nodes.EQ: "=", nodes.LT: "<", nodes.LE: "<=", nodes.GT: ">", nodes.GE: ">="}
_CONNECTIVES = {nodes.And: "and", nodes.Or: "or"}
# A column of integers with a NULL becomes doubles, which are exact up to this.
_EXACT_INTEGERS = 2**53
_MASKED = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


@dataclass(frozen=True, eq=False)
class _Partition:
    source: PushdownSource
    index_columns: Sequence[str]
    masked: Collection[str]
    """The columns that take pandas' nullable integers."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __dask_tokenize__(self) -> str:
        return self.token


def data_frame(
    parts: Sequence[PushdownSource], index_columns: Sequence[str], has_row: Callable[[Expr], bool]
) -> Any:
    """`index_columns` hold a pandas index, and so are read whatever the columns.

    `has_row` tells whether a condition is true of any row of any part.

    `dask.dataframe.from_map` would not do: it turns dates, decimals and lists into strings.
    """
    schema = parts[0].schema
    masked = _too_long_for_doubles([f for f in schema if f.name not in index_columns], has_row)
    meta = clear_known_categories(_to_pandas(pa.Table.from_batches([], schema), masked))
    partitions = [_Partition(part, index_columns, masked) for part in parts]
    return new_collection(_ScanFrame(_read, [partitions], None, [], {}, True, meta))


def _too_long_for_doubles(fields: Sequence[pa.Field], has_row: Callable[[Expr], bool]) -> list[str]:
    """One partition's NULL makes doubles of them all once they meet, so the whole scan decides."""
    columns = [Column(f.name, f.type) for f in fields if f.type in _MASKED]

    def is_long(column: Column) -> Expr:
        above = call(">", column, literal(_EXACT_INTEGERS))
        return call("or", above, call("<", column, literal(-_EXACT_INTEGERS)))

    if not columns or not has_row(call("or", *map(is_long, columns), literal(False))):
        return []
    return [c.name for c in columns if has_row(call("isnull", c)) and has_row(is_long(c))]


def _to_pandas(table: pa.Table, masked: Collection[str]) -> Any:
    frame = table.to_pandas()
    for label in frame.columns:
        if (name := str(label)) in masked:
            frame[label] = table[name].to_pandas(types_mapper=_MASKED.get).array
        elif name in table.column_names and _nests_long_integers(table[name]):
            frame[label] = pd.Series(table[name].to_pylist(), frame.index, object)
    return frame


def _nests_long_integers(column: pa.ChunkedArray, is_inner: bool = False) -> bool:
    """Whether `to_pandas` would round an integer inside an array, a map or a struct."""
    kind = column.type
    if pa.types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if pa.types.is_struct(kind):
        return any(_nests_long_integers(member, True) for member in column.flatten())
    if pa.types.is_map(kind) or is_any_list(kind):
        return _nests_long_integers(pc.list_flatten(column), True)
    if not (is_inner and kind in _MASKED and column.null_count):
        return False
    return any(abs(bound or 0) > _EXACT_INTEGERS for bound in pc.min_max(column).as_py().values())


def _read(partition: _Partition, columns: Sequence[Any], hint: Expr | None = None) -> Any:
    source, schema = partition.source, partition.source.schema
    if set(columns) <= set(schema.names):  # pandas may have had other labels than strings.
        names = dict.fromkeys([*columns, *partition.index_columns])
        schema = pa.schema(map(schema.field, names), schema.metadata)
    source, kept = (source, None) if hint is None else source.pruned(hint)
    table = concatenate(list(source.pushed_down(schema.names)), schema)
    if len(schema):
        table = table.replace_schema_metadata(schema.metadata)
    frame = _to_pandas(table, partition.masked)[list(columns)]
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
