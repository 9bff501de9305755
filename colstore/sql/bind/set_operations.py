"""INTERSECT and EXCEPT: a semi or an anti join on all columns, with NULL equal to NULL.

With ALL, equal rows are numbered on each side, and the nth matches only the nth.
"""

import pyarrow as pa

from colstore.errors import QueryError
from colstore.expr.walk import describe_type
from colstore.plan.logical import Aggregate, Join, JoinKey, Plan, Window, WindowCall
from colstore.plan.rules.shapes import passed_through
from colstore.sort.order import has_order
from colstore.sql.bind.building import Names


def intersect_or_except(
    operator: str, distinct: bool, left: Plan, right: Plan, names: Names
) -> Plan:
    """The two plans have the same types. The result has the left one's columns."""
    if distinct:
        left, right = (Aggregate(side, passed_through(side), ()) for side in (left, right))
    else:
        left, right = _numbered(left, names), _numbered(right, names)
    pairs = zip(passed_through(left), passed_through(right), strict=True)
    keys = tuple(JoinKey(ours, theirs, null_safe=True) for (_, ours), (_, theirs) in pairs)
    return Join("semi" if operator == "INTERSECT" else "anti", left, right, keys)


def _numbered(plan: Plan, names: Names) -> Plan:
    for kind in plan.schema.types:
        if not has_order(kind):
            raise QueryError(f"ALL is not supported with a column of {describe_type(kind)}")
    number = names.column("copy", pa.int32())
    calls = ((number.name, WindowCall("row_number", (), number.type)),)
    return Window(plan, tuple(plan.schema.names), (), calls)
