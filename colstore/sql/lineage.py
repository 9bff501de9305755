"""Column lineage: what a query's columns keep of the stored ones that they come from.

Types do not say that a wall clock stands for an instant, or that bytes are a GEOMETRY. Field
metadata does, and plans carry none, so a write asks here.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa

from colstore.errors import QueryError
from colstore.expr.tree import Call, Column, Expr, Literal
from colstore.formats import instants
from colstore.plan.logical import (
    Aggregate,
    AggregateCall,
    Generate,
    Plan,
    Project,
    Scan,
    Shared,
    Union,
    Values,
    Window,
    WindowCall,
)
from colstore.plan.rules.sharing import all_nodes
from colstore.table.tools.source_zones import with_stored_notes
from colstore.types.timestamps import timestamp_types
from colstore.types.variants import ANNOTATION_KEY

_GIVE_WALL_CLOCKS = ("from_utc_timestamp", "to_utc_timestamp")
_PICK = ("min", "max", "first_value", "last_value", "lead", "lag", "collect_list", "collect_set")


class Lineage:
    def __init__(self, plan: Plan) -> None:
        self._stored: dict[str, pa.Field] = {}
        self._inputs: dict[str, list[Expr]] = defaultdict(list)
        """By a column's name, the expressions whose values it may take."""
        for node in all_nodes(plan):
            self._add(node)

    def _add(self, node: Plan) -> None:
        inputs: list[tuple[str, Expr]] = []
        match node:
            case Scan():
                stored = with_stored_notes(node.dataset)
                self._stored |= {name: stored.field(own) for name, own in node.columns}
            case Values():
                self._stored |= {field.name: field for field in node.schema}
            case Shared():
                inputs = [(n, Column(own, node.schema.field(n).type)) for n, own in node.columns]
            case Project():
                inputs = list(node.outputs)
            case Aggregate():
                inputs = [*node.keys, *_picked(node.aggregates)]
            case Window():
                inputs = _picked(node.calls)
            case Generate():
                inputs = [(node.item.name, node.collection)]
            case Union():
                for child in node.children[1:]:
                    columns = (Column(field.name, field.type) for field in child.schema)
                    inputs += zip(node.schema.names, columns, strict=True)
        for name, value in inputs:
            self._inputs[name].append(value)

    def _sources(self, value: Expr, follows_calls: bool) -> Iterator[pa.Field | None]:
        """The stored columns behind a value, with None for anything else but NULL."""
        pending, seen = [value], set()
        while pending:
            match pending.pop():
                case Column(name) if name not in seen:
                    seen.add(name)
                    pending += self._inputs.get(name, ())
                    if name in self._stored:
                        yield self._stored[name]
                case Call() as found if follows_calls:
                    pending += _timestamp_arguments(found)
                case Call():
                    yield None
                case Literal(constant) if constant.is_valid:
                    yield None

    def zone(self, name: str, value: Expr) -> str | None:
        """The zone whose wall clock a value shows, if it stands for instants."""
        if not timestamp_types(value.type):
            return None
        zones = {
            "UTC" if instants.is_zoned(field) else instants.zone_of(field)
            for field in self._sources(value, follows_calls=True)
            if field is not None and instants.has_instants(field)
        }
        if instants.is_zoned(pa.field(name, value.type)):
            zones.add("UTC")
        if len(zones) > 1:
            shown = " and ".join(sorted(map(str, zones)))
            raise QueryError(
                f"the column {name!r} mixes the wall clocks of {shown}; "
                "SET hive.local.time.zone, so that all are read as instants"
            )
        return zones.pop() if zones else None

    def annotation(self, value: Expr) -> bytes | None:
        """The annotation that all of a value's sources share, if it is selected unchanged."""
        found = {
            (field.metadata or {}).get(ANNOTATION_KEY)
            if field is not None and field.type == value.type
            else None
            for field in self._sources(value, follows_calls=False)
        }
        return found.pop() if len(found) == 1 else None


def _picked(calls: Iterable[tuple[str, AggregateCall | WindowCall]]) -> list[tuple[str, Expr]]:
    return [(name, arg) for name, call in calls if call.function in _PICK for arg in call.args]


def _timestamp_arguments(call: Call) -> list[Expr]:
    """Those whose timestamps the result's are, or are computed from in the same zone."""
    match call:
        case Call("field", (parent, Literal(name))):
            if instants.is_wall_clock(parent.type.field(name.as_py())):
                return []
        case Call(function) if function in _GIVE_WALL_CLOCKS:
            return []
    return [arg for arg in call.args if timestamp_types(arg.type)]
