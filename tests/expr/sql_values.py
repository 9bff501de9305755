"""Binding and computing HiveQL expressions over a few columns, for the tests beside this file."""

import pyarrow as pa

from colstore.expr.evaluate import evaluate
from colstore.expr.tree import Column
from colstore.sql.bind.expressions import bind_expression
from colstore.sql.parse import syntax
from colstore.sql.parse.expressions import parse_expression


def bind(sql, schema):
    def resolve(node):
        if isinstance(node, syntax.ColumnRef):
            return Column(node.name, schema.field(node.name).type)
        return None

    return bind_expression(parse_expression(sql), resolve)


def compute(sql, **columns):
    """The expression's Python values, after checking that the array is sound and of its type."""
    batch = pa.record_batch(columns)
    expr = bind(sql, batch.schema)
    result = evaluate(expr, batch)
    result.validate(full=True)
    assert result.type == expr.type
    return result.to_pylist()
