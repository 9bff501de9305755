"""Variable substitution, by the rules of Hive's SystemVariables and VariableSubstitution.

It is textual, so it reaches into strings. Each statement is substituted just before it is parsed,
and again until nothing is left, so that values and names may themselves hold variables.
Hive leaves an unknown variable as it is; here that is an error, except in a comment.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from colstore import limits
from colstore.plan.settings import Settings
from colstore.sql.parse.script import COMMENT, QUOTED_NAME, SET, STRING, Edit, Statement

_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_QUOTED_OR_COMMENT = re.compile(rf"{STRING}|{QUOTED_NAME}|(?!/\*\+)({COMMENT})", re.DOTALL)
_NAMESPACES = ("hivevar:", "hiveconf:", "system:", "env:")
_MOST_PASSES = 40  # hive.variable.substitute.depth
# Values that each name two others double the text at every pass.
_MOST_VARIABLES = 100_000
_MOST_ADDED_CHARACTERS = 1 << 24


def variable_name(key: str) -> str | None:
    """The variable that `SET key=...` defines, with its namespace; None for a setting."""
    if key.startswith(("hivevar:", "system:")):
        return key
    return f"hiveconf:{key}" if Settings.is_users_own(key) else None


def substitute(statement: Statement, variables: Mapping[str, str], settings: Settings) -> Statement:
    """The statement with each `${name}` replaced. `variables` are named with their namespaces."""
    if "${" not in statement.text or not settings["hive.variable.substitute"]:
        return statement
    known = {
        **{f"env:{name}": value for name, value in os.environ.items()},
        **{f"hiveconf:{name}": value for name, value in settings.texts().items()},
        **variables,
    }
    passes = added = 0
    while found := list(_variables_in(statement.text)):
        if (passes := passes + 1) > _MOST_PASSES:
            message = f"variables are nested over {_MOST_PASSES} deep; does one name itself?"
            raise statement.error(message, found[0].start())
        count = len(statement.edits) + len(found)
        limits.check("the number of variables in a statement", count, _MOST_VARIABLES)
        values = [_value(each, known, statement) for each in found]
        added += sum(map(len, values))
        limits.check("the length of a statement's variables", added, _MOST_ADDED_CHARACTERS)
        statement = _replaced(statement, found, values)
    return statement


def _variables_in(text: str) -> Iterator[re.Match[str]]:
    start = 0
    # A setting's value is raw text, in which `--` and `/*` begin no comment.
    for part in () if SET.match(text) else _QUOTED_OR_COMMENT.finditer(text):
        if part[1]:
            yield from _VARIABLE.finditer(text, start, part.start())
            start = part.end()
    yield from _VARIABLE.finditer(text, start)


def _value(variable: re.Match[str], known: Mapping[str, str], statement: Statement) -> str:
    name = variable[1] if variable[1].startswith(_NAMESPACES) else f"hivevar:{variable[1]}"
    if name in known:
        return known[name]
    namespace, _, bare = name.partition(":")
    advice = "export it" if namespace == "env" else f"define it with SET {name}=..."
    if namespace in ("hivevar", "hiveconf"):
        advice += f" or --{namespace} {bare}=..."
    if alike := [other for other in known if other.partition(":")[2].lower() == bare.lower()]:
        advice += f"; did you mean {alike[0]!r}?"
    raise statement.error(f"the variable {name} is not set; {advice}", variable.start())


def _replaced(statement: Statement, found: list[re.Match[str]], values: list[str]) -> Statement:
    parts, edits, end, growth = [], [], 0, 0
    for variable, value in zip(found, values, strict=True):
        parts += [statement.text[end : variable.start()], value]
        edits.append(Edit(variable.start() + growth, len(variable[0]), len(value)))
        end, growth = variable.end(), growth + len(value) - len(variable[0])
    text = "".join([*parts, statement.text[end:]])
    return replace(statement, text=text, edits=(*statement.edits, *edits))
