"""The check that no clause or modifier of a query goes unread."""

from typing import TypeVar

from sqlglot import exp

from colstore.errors import QueryError
from colstore.sql.parse.parser import error_at

Node = TypeVar("Node", bound=exp.Expr)

# sqlglot's names for arguments and nodes, where they are not the words of the query.
_WORDS = {
    "all": "ALL",
    "catalog": "a catalog name",
    "cluster": "CLUSTER BY",
    "connect": "CONNECT BY",
    "distribute": "DISTRIBUTE BY",
    "group": "GROUP BY",
    "groupingsets": "GROUPING SETS",
    "hints": "a table hint",
    "lateral": "LATERAL VIEW",
    "laterals": "LATERAL VIEW",
    "limit_options": "PERCENT, ROWS or WITH TIES",
    "locks": "FOR UPDATE or FOR SHARE",
    "method": "NATURAL, ASOF or POSITIONAL JOIN",
    "on": "ON in this place",
    "order": "ORDER BY in this place",
    "pivots": "PIVOT",
    "recursive": "WITH RECURSIVE",
    "sample": "TABLESAMPLE",
    "sort": "SORT BY",
    "totals": "WITH TOTALS",
    "version": "AS OF",
    "windows": "a WINDOW clause",
}


def unsupported(node: exp.Expr, key: str | None = None) -> QueryError:
    """The error for a node that cannot be used, or for its argument `key`."""
    key = key or node.key
    words = _WORDS.get(key, key.strip("_").replace("_", " ").upper())
    return error_at(node, f"{words} is not supported")


def only(node: exp.Expr, *understood: str) -> None:
    """Refuse any argument of the node that the caller does not go on to read."""
    for key, value in node.args.items():
        if key not in understood and value is not None and value is not False and value != []:
            inner = value[0] if isinstance(value, list) else value
            raise unsupported(inner if isinstance(inner, exp.Expr) else node, key)


def expect(node: exp.Expr, kind: type[Node], *understood: str) -> Node:
    """The node, if it is of that kind and has `only` those arguments."""
    if not isinstance(node, kind):
        raise unsupported(node)
    only(node, *understood)
    return node


def whole_number(node: exp.Expr) -> int | None:
    """The value of a literal that is just digits."""
    is_digits = isinstance(node, exp.Literal) and not node.is_string and node.name.isdecimal()
    return int(node.name) if is_digits and len(node.name) < 19 else None
