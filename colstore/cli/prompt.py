"""The SQL prompt: statements over several lines, line editing, and history."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from colstore.cli import output
from colstore.cli.statements import Printer
from colstore.errors import ColstoreError
from colstore.io.location import redact_text
from colstore.sql.parse.script import split_statements
from colstore.version import VERSION

_PROMPT, _MORE = "colstore> ", "      ..> "
_HISTORY_LINES = 1000


def converse(printer: Printer) -> None:
    """Run what is typed until Ctrl-D or `quit`. An error or Ctrl-C ends only the statement."""
    output.remark(f"colstore {VERSION}. End a statement with ; and leave with Ctrl-D.")
    with _history():
        while True:
            try:
                if (script := _read()) is None:
                    return
                printer.run(script)
                printer.finish()
            except (ColstoreError, OSError, MemoryError) as error:
                output.complain(output.describe(error))
            except KeyboardInterrupt:
                output.remark("")


def _read() -> str | None:
    """Lines up to one that ends a statement; None to leave."""
    script = ""
    while True:
        try:
            script += input(_MORE if script else _PROMPT) + "\n"
        except EOFError:
            output.remark("")
            return None
        if script.strip().rstrip(";").lower() in ("quit", "exit"):
            return None
        if is_complete(script):
            return script


def is_complete(script: str) -> bool:
    """Whether the last statement has its semicolon, outside any quote or comment."""
    statements = split_statements(script)
    return not statements or ";" in script[statements[-1].start + len(statements[-1].text) :]


@contextmanager
def _history() -> Iterator[None]:
    try:
        import readline
    except ImportError:  # Some builds of Python lack it; the prompt then has no editing.
        yield
        return
    path = os.environ.get("COLSTORE_HISTORY") or os.path.expanduser("~/.colstore_history")
    readline.set_history_length(_HISTORY_LINES)
    with suppress(OSError):
        readline.read_history_file(path)
    try:
        yield
    finally:
        for number in range(readline.get_current_history_length()):
            line = readline.get_history_item(number + 1)  # Only this counts from 1.
            readline.replace_history_item(number, redact_text(line or ""))
        with suppress(OSError):
            readline.write_history_file(path)
