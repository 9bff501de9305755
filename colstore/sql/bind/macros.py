"""CREATE TEMPORARY MACRO: a named expression, which the binder expands wherever it is called."""

from colstore import limits
from colstore.expr.tree import Column, Expr
from colstore.sql.bind.aggregates import is_aggregate, refuse_aggregates
from colstore.sql.bind.expressions import RANKINGS, TABLE_FUNCTIONS, bind_expression
from colstore.sql.bind.scope import Entry, Scope
from colstore.sql.parse import commands, syntax
from colstore.sql.parse.script import Macro
from colstore.types.hive import parse_field

# Each macro of a chain may call the one before it twice.
_MOST_NODES = 10_000


def define_macro(command: commands.CreateMacro) -> Macro:
    name, known = command.name, command.name.token.statement.macros
    is_special = name.text.lower() in (*RANKINGS, *TABLE_FUNCTIONS)
    if is_special or is_aggregate(syntax.FunctionCall(name.token, name.text, ())):
        raise name.error(f"a macro cannot replace the function {name.text}")
    called = [call.name.lower() for call in macro_calls(command.body)]
    size = sum(1 for _ in command.body.walk()) + sum(known[each].size for each in called)
    limits.check("the number of operations in a macro", size, _MOST_NODES)
    with name.blamed():
        fields = [parse_field(*parameter) for parameter in command.parameters.items()]
    scope = Scope(Entry(field.name, Column(field.name, field.type)) for field in fields)

    def resolve(node: syntax.Expression) -> Expr | None:
        refuse_aggregates("a macro")(node)
        return scope.resolve(node) if isinstance(node, syntax.ColumnRef) else None

    bind_expression(command.body, resolve)
    return Macro(command.parameters, command.text, {each: known[each] for each in called}, size)


def macro_calls(tree: syntax.Node) -> list[syntax.FunctionCall]:
    calls = (node for node in tree.walk() if isinstance(node, syntax.FunctionCall))
    return [call for call in calls if call.name.lower() in call.token.statement.macros]
