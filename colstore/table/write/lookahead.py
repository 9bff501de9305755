"""Looking at a write's first rows, so that all of its files store nanosecond timestamps alike.

A format that `prefers_microseconds` stores them so where no digit is lost. Each file of a table
sees only its own rows, so the choice is made here, once.
"""

from dataclasses import replace
from typing import Protocol

import pyarrow as pa

from colstore.formats.registry import get_format
from colstore.table.write.spec import FileWriteOptions, WriteResult
from colstore.types.timestamps import has_nanoseconds, nanosecond_columns

LOOKAHEAD_BYTES = 128 << 20


class Target(Protocol):
    options: FileWriteOptions
    """They may be replaced until the first rows are written."""

    def conformed(self, table: pa.Table) -> pa.Table:
        """The rows under the target's names and types."""

    def write(self, table: pa.Table) -> None: ...

    def commit(self) -> WriteResult: ...

    def close(self) -> None: ...


class Output:
    """`write` rows and `commit` them. Always `close` it, which drops whatever is not committed."""

    def __init__(self, target: Target, memory: int | None) -> None:
        self._target, options = target, target.options
        self._most_bytes = min(memory or LOOKAHEAD_BYTES, LOOKAHEAD_BYTES)
        matters = get_format(options.format).prefers_microseconds and options.compat == "standard"
        self._undecided = nanosecond_columns(options.schema) if matters else []
        self._held: list[pa.Table] = []
        self._held_bytes = 0

    def write(self, table: pa.Table) -> None:
        if self._held_bytes > self._most_bytes:
            self._decide(has_seen_all=False)
        if self._undecided:
            self._held.append(self._target.conformed(table))
            self._held_bytes += table.nbytes
        else:
            self._target.write(table)

    def commit(self) -> WriteResult:
        if self._undecided:
            self._decide(has_seen_all=True)
        return self._target.commit()

    def close(self) -> None:
        self._held = []
        self._target.close()

    def _decide(self, has_seen_all: bool) -> None:
        options, known = self._target.options, {}
        for name in self._undecided:
            found = any(has_nanoseconds(table[name]) for table in self._held)
            known[name] = found if found or has_seen_all else options.has_nanoseconds.get(name)
        self._target.options = replace(
            options, has_nanoseconds={**options.has_nanoseconds, **known}
        )
        self._undecided, self._held_bytes = [], 0
        self._held.reverse()
        while self._held:
            self._target.write(self._held.pop())
