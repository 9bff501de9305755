"""Splits a script into statements, and gives errors their line and column in it."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from colstore.errors import QueryError
from colstore.io.location import redact_text

COMMENT = r"--[^\n\r]*|/\*.*?\*/"
STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
QUOTED_NAME = r"(?:`[^`]*+`)++"
UNCLOSED = r"""['"`]|/\*"""
SET = re.compile(r"set\b([^=]*)(?:=(.*))?", re.IGNORECASE | re.DOTALL)

# A setting's value, and the path after ADD JAR, are raw text, such as the glob `logs/*`.
_SET_BODY = rf"(?i:set|reset|add)\b(?:\s(?:{COMMENT})|{STRING}|[^;])*+"
# An unclosed quote or comment runs to the end, where the tokenizer reports it.
_BODY = rf"(?:{COMMENT}|{STRING}|{QUOTED_NAME}|(?:{UNCLOSED}).*|[^;])*+"
_STATEMENT = re.compile(rf"(?:[\s;\ufeff]|{COMMENT})*+({_SET_BODY}|{_BODY})", re.DOTALL)
_EXCERPT_LENGTH = 40


class Edit(NamedTuple):
    """A variable that was replaced by its value."""

    offset: int
    old_length: int
    new_length: int


class Macro(NamedTuple):
    parameters: Mapping[str, str]
    """Each one's type, by its name in lower case."""
    body: str
    sees: Mapping[str, "Macro"]
    """Those that it calls, as they were when it was defined."""
    size: int
    """The nodes of its body, and of theirs."""


@dataclass(frozen=True)
class Statement:
    """One statement of a script, without the comments before it or the semicolon after it."""

    text: str
    script: str
    start: int = 0
    """Where the statement begins in `script`."""
    edits: tuple[Edit, ...] = ()
    """How `text` came from the script, in order."""
    now: int = field(default_factory=time.time_ns)
    """The one moment that `current_timestamp` gives throughout the statement."""
    zone: str | None = None
    """hive.local.time.zone, as it was when the statement began."""
    database: str = "default"
    """What `current_database()` gives."""
    macros: Mapping[str, Macro] = field(default_factory=dict, compare=False)
    """The session's, by name in lower case."""

    def place(self, offset: int) -> str:
        """The line and column of an offset in `text`, and an excerpt from there."""
        for edit in reversed(self.edits):
            if offset >= edit.offset + edit.new_length:
                offset += edit.old_length - edit.new_length
            else:
                offset = min(offset, edit.offset)
        script, offset = self.script, self.start + offset
        line = script.count("\n", 0, offset) + 1
        column = offset - script.rfind("\n", 0, offset)
        return f"line {line}, column {column}, at {_excerpt(script, offset)}"

    def error(self, message: str, offset: int = 0) -> QueryError:
        return QueryError(f"{self.place(offset)}: {redact_text(message)}")


def split_statements(script: str) -> list[Statement]:
    """The statements between the semicolons. Nothing is parsed yet."""
    found = _STATEMENT.finditer(script)
    return [Statement(each[1].rstrip(), script, each.start(1)) for each in found if each[1]]


def _excerpt(script: str, offset: int) -> str:
    """A URI or a setting's value may hold a secret, so the excerpt stops short of either."""
    if re.search(r":/\S*\Z", script[max(offset - 1000, 0) : offset]):
        return "'...'"
    rest = redact_text(" ".join(script[offset : offset + 4 * _EXCERPT_LENGTH].split()))
    rest = re.sub(r"(//|\bset\s[^=;]*=).+", r"\1...", rest, flags=re.IGNORECASE)
    if len(rest) > _EXCERPT_LENGTH:
        rest = rest[:_EXCERPT_LENGTH] + "..."
    return repr(rest) if rest else "the end"
