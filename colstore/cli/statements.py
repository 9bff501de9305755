"""Running a script's statements and printing what each gives."""

import json
import sys
import time
from typing import BinaryIO

import pyarrow as pa

from colstore.cli import output
from colstore.cli.preview import preview
from colstore.cli.progress import progress
from colstore.cli.rows import write_rows
from colstore.errors import QueryError
from colstore.render.json_lines import json_lines, tab_separated
from colstore.render.terminal import counted, duration
from colstore.sql.result import Result
from colstore.sql.session import Session
from colstore.threads import Workers
from colstore.types.storage import numbered_names

_TERMINAL_ROWS = 1000


def read_script(file: BinaryIO) -> str:
    try:
        return file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise QueryError(f"{file.name}: byte {error.start:,} is not UTF-8; save it so") from None


class Printer:
    """Rows go to standard output, and everything about them to standard error."""

    def __init__(self, session: Session, as_json: bool, stats: bool) -> None:
        self._session, self._as_json, self._stats = session, as_json, stats
        self._noticed: set[str] = set()
        self._is_terminal = sys.stdout.isatty() and not as_json
        self._rows = 0
        """How many the statement has given so far."""
        self._first_rows: list[pa.Table] = []

    def run(self, script: str) -> None:
        results = self._session.run(script, self._receive)
        while True:
            started = time.perf_counter()
            self._rows, self._first_rows = 0, []
            with progress("running") as meter:
                self._session.progress = lambda label, done, total: meter(done, total, label)
                result = next(results, None)
            if result is None:
                return
            self._show(result, time.perf_counter() - started)

    def finish(self) -> None:
        """Name the settings that have had no effect, now that no later SET can give them one."""
        self._notice(self._session.settings.notices())

    def _notice(self, notices: list[str]) -> None:
        output.remark(*(f"note: {text}" for text in notices if text not in self._noticed))
        self._noticed.update(notices)

    def _receive(self, table: pa.Table) -> None:
        """A terminal's rows wait, since the widths of its columns depend on them."""
        workers = Workers(self._session.settings.threads)
        if self._as_json:
            # JSON readers keep only the last of two members with one name.
            distinct = table.rename_columns(numbered_names(table.column_names))
            write_rows(distinct, json_lines, workers)
        elif not self._is_terminal:
            if not self._rows and self._session.settings["hive.cli.print.header"]:
                names = [pa.array([name]) for name in table.column_names]
                write_rows(pa.table(names, table.column_names), tab_separated, workers)
            write_rows(table, tab_separated, workers)
        elif self._rows < _TERMINAL_ROWS:
            self._first_rows.append(table.slice(0, _TERMINAL_ROWS - self._rows))
        self._rows += len(table)

    def _show(self, result: Result, seconds: float) -> None:
        if result.text is not None and not self._as_json:
            output.show_text(result.text)
        elif result.has_rows:
            if not self._rows:
                self._receive(result.to_table())
            if self._is_terminal:
                output.show(preview(_joined(self._first_rows)))
        if result.stages:
            self._notice([*result.notices, *self._session.settings.notices()])
        else:  # A later SET may give a setting its effect, so those notices wait.
            of_settings = self._session.settings.notices()
            self._notice([notice for notice in result.notices if notice not in of_settings])
        if self._is_terminal and result.text is None:
            output.remark(f"({_summary(result, self._rows)}, {duration(seconds)})")
        if self._stats and result.counters:
            counters = dict(result.counters)
            lines = (f"{name:<28} {count:>14,}" for name, count in counters.items())
            output.remark(*([json.dumps(counters)] if self._as_json else lines))


def _joined(tables: list[pa.Table]) -> pa.Table:
    """In the last one's types, since a statement may go on in a coarser timestamp unit."""
    return pa.concat_tables(table.cast(tables[-1].schema) for table in tables)


def _summary(result: Result, rows: int) -> str:
    if result.rows_written is not None:
        return f"{counted(result.rows_written, 'row')} written"
    if not result.has_rows:
        return "OK"
    if rows > _TERMINAL_ROWS:
        return f"the first {_TERMINAL_ROWS:,} of {rows:,} rows; a pipe or --json gets all"
    return counted(rows, "row")
