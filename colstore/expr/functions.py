"""Function resolution and constant folding: the one way to build a call."""

import contextlib

from colstore.errors import QueryError, located, suggestion
from colstore.expr.evaluate import constant_value
from colstore.expr.function_table import ALIASES, FUNCTIONS
from colstore.expr.guessed import bind_guessed
from colstore.expr.tree import Call, Column, Expr, Literal

_COMPARISONS = frozenset({"=", "!=", "<", "<=", ">", ">=", "<=>", "in"})


def call(name: str, *args: Expr) -> Expr:
    """The expression for an operator or function, with Hive's implicit conversions made explicit.

    `in` takes a value and then its members; `case` takes conditions and results in turn, then
    perhaps a default.
    """
    key = ALIASES.get(name.lower(), name.lower())
    function = FUNCTIONS.get(key)
    if key in ("reflect", "reflect2", "java_method"):
        raise QueryError(f"{name} is not supported, since it calls Java")
    if function is None or function.bind is None:
        raise QueryError(f"there is no function {name!r}; {suggestion(name, function_names())}")
    for place, arg in enumerate(args if key in _COMPARISONS else ()):
        if isinstance(arg, Column) and arg.guessed_from is not None:
            return _compare_guessed(name, args[:place], arg, args[place + 1 :])
    with located(name) if name[0].isalpha() and key != "field" else contextlib.nullcontext():
        bound = function.bind(key, args)
    is_constant = all(isinstance(arg, Literal) for arg in args) and key not in ("rand", "uuid")
    if is_constant and isinstance(bound, Call):
        # A call that fails may be in a branch that no row reaches.
        with contextlib.suppress(QueryError):
            return Literal(constant_value(bound))
    return bound


def _compare_guessed(
    name: str, before: tuple[Expr, ...], column: Column, after: tuple[Expr, ...]
) -> Expr:
    return bind_guessed(column, before or after, lambda read: call(name, *before, read, *after))


def function_names() -> list[str]:
    """The names that can be called with parentheses."""
    callable_names = (name for name, function in FUNCTIONS.items() if function.bind)
    return sorted(name for name in [*callable_names, *ALIASES] if name[0].isalpha())
