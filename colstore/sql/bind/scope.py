"""Name resolution: which column a name in a query means."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from colstore.errors import suggestion
from colstore.expr.tree import Column, Expr
from colstore.plan.logical import Plan
from colstore.sql.bind.expressions import Resolver, bind_expression, bind_fields
from colstore.sql.parse import syntax

FILE_NAME = "INPUT__FILE__NAME"
VIRTUAL_FILE_NAME = f"#{FILE_NAME}"
"""What a table's relation calls that virtual column, to tell it from a stored one."""


@dataclass(frozen=True)
class Relation:
    """A bound query: its columns by the user's names. The plan may have more than these."""

    plan: Plan
    outputs: tuple[tuple[str, Column], ...]


@dataclass(frozen=True)
class Entry:
    name: str
    expr: Expr
    table: str | None = None
    """In lower case."""
    needs_table: bool = False
    """One side of a USING column, whose bare name means the two together."""
    is_virtual: bool = False
    """No `*` stands for it."""


class Scope:
    """The columns that a FROM clause offers."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = tuple(entries)
        self.tables = frozenset(entry.table for entry in self.entries if entry.table is not None)
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._by_name[entry.name.lower()].append(entry)

    def named(self, name: str) -> Sequence[Entry]:
        return self._by_name.get(name.lower(), ())

    def find(self, name: syntax.Name, table: str | None = None) -> Entry | None:
        """The column of that name, ignoring case unless one table has it in several spellings."""
        found = _visible(self.named(name.text), table)
        if len({entry.table for entry in found}) == 1:
            found = [entry for entry in found if entry.name == name.text] or found
        if len({entry.expr for entry in found}) > 1:
            owners = list(dict.fromkeys(entry.table for entry in found if entry.table))
            advice = "give the columns different aliases"
            if len(owners) > 1:
                advice = "write " + " or ".join(f"{owner}.{name.text}" for owner in owners)
            raise name.error(f"the column {name.text!r} is ambiguous; {advice}")
        return found[0] if found else None

    def lookup(self, node: syntax.ColumnRef) -> Expr | None:
        """`column`, `table.column`, or either followed by the fields of a struct."""
        parts = node.parts
        if len(parts) > 1 and (entry := self.find(parts[1], parts[0].text.lower())):
            return bind_fields(entry.expr, parts[2:])
        entry = self.find(parts[0])
        return bind_fields(entry.expr, parts[1:]) if entry else None

    def resolve(self, node: syntax.ColumnRef, outer: "OuterScope | None" = None) -> Expr:
        """Like `lookup`, but an error if the column is neither here nor in a query around."""
        if found := self.lookup(node) or (outer and outer.lookup(node)):
            return found
        first, *rest = (part.text for part in node.parts)
        table = first.lower() if rest and first.lower() in self.tables else None
        if rest and table is None:
            known = sorted(self.tables) + [entry.name for entry in self.entries]
            raise node.error(f"unknown table or column {first!r}; {_advice(first, known)}")
        name = first if table is None else rest[0]
        known = [entry.name for entry in _visible(self.entries, table)]
        raise node.error(f"unknown column {name!r}; {_advice(name, known)}")

    def bind(self, node: syntax.Expression) -> Expr:
        """An expression over these columns alone, with no aggregate or subquery."""
        return bind_expression(
            node, lambda part: self.resolve(part) if isinstance(part, syntax.ColumnRef) else None
        )

    def expand(self, node: syntax.Star) -> list[Entry]:
        """What `*` or `table.*` stands for."""
        table = node.table and node.table.lower()
        if table is not None and table not in self.tables:
            raise node.error(f"unknown table {table!r}; {_advice(table, sorted(self.tables))}")
        if not self.entries:
            raise node.error("* needs a FROM clause")
        return self._starred(table)

    def _starred(self, table: str | None) -> list[Entry]:
        return [entry for entry in _visible(self.entries, table) if not entry.is_virtual]

    def matching(self, node: syntax.Expression) -> list[Entry]:
        """What a regular expression in backticks stands for, with or without a table before it."""
        if not isinstance(node, syntax.ColumnRef) or len(node.parts) > 2 or self.named(node.name):
            return []
        try:
            pattern = re.compile(node.name, re.IGNORECASE)
        except re.error as error:
            raise node.error(f"this is no regular expression: {error}") from None
        table = node.parts[0].text.lower() if node.parts[1:] else None
        return [entry for entry in self._starred(table) if pattern.fullmatch(entry.name)]


class OuterScope:
    """What a subquery sees of the row around it. It reads each value under a name of its own,
    which no plan defines until the subquery is decorrelated."""

    def __init__(
        self,
        scope: Scope,
        around: "OuterScope | None",
        stand_in: Callable[[Expr], Column],
        resolve_aggregate: Resolver,
    ) -> None:
        self.scope, self.resolve_aggregate = scope, resolve_aggregate
        self._around, self._stand_in = around, stand_in
        self.references: dict[Expr, Column] = {}

    def lookup(self, node: syntax.ColumnRef) -> Column | None:
        found = self.scope.lookup(node) or (self._around.lookup(node) if self._around else None)
        return None if found is None else self.reference(found)

    def reference(self, value: Expr) -> Column:
        if value not in self.references:
            self.references[value] = self._stand_in(value)
        return self.references[value]


def _visible(entries: Iterable[Entry], table: str | None) -> list[Entry]:
    return [e for e in entries if (not e.needs_table if table is None else e.table == table)]


def _advice(name: str, known: Sequence[str]) -> str:
    return suggestion(name, known) if known else "there is no FROM clause"


@dataclass(frozen=True, eq=False)
class CommonTable:
    """A query that WITH names, and what it sees."""

    definition: syntax.Aliased
    owner: syntax.Query
    """The query that begins with the WITH."""
    context: "Context"


@dataclass(frozen=True)
class View:
    query: syntax.Query
    database: str
    """The one that was current when the view was made."""
    columns: tuple[tuple[str, str], ...]
    """(the view's name, the query's name) for each column that the query gave then."""


@dataclass(frozen=True)
class Context:
    """What a query sees of the queries around it."""

    common_tables: Mapping[str, CommonTable] = field(default_factory=dict)
    outer: OuterScope | None = None
    database: str | None = None
    """Where a view's unqualified names are looked for. None is the session's current database."""
