"""Sessions: a warehouse, its settings, and the statements that run against them."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pyarrow as pa

from colstore.errors import LimitError, QueryError, located
from colstore.exec.driver import Query, Receiver, execute
from colstore.exec.report import Execution
from colstore.io.location import redact_text
from colstore.plan.physical.explain import explain
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog
from colstore.sql.ddl import CreateTable, create_table_statement
from colstore.sql.describe import describe, matching_tables
from colstore.sql.load import load_files
from colstore.sql.output import check_writable, with_format
from colstore.sql.parse import statements
from colstore.sql.parse.script import Statement, split_statements
from colstore.sql.parse.syntax import Name
from colstore.sql.planner import Job, Planner
from colstore.sql.result import Result, lines_result
from colstore.sql.variables import substitute, variable_name
from colstore.table.read.restart import with_timestamp_restart
from colstore.types.timestamps import Timestamps


def connect(
    warehouse: str | os.PathLike[str] | None = None, *, client: Any = None, filesystem: Any = None
) -> "Session":
    """Open a session on a warehouse: a folder, or a URI, with one folder for each table.

    With no warehouse, a temporary one lasts as long as the session. With a Dask `client`, tasks
    run on its workers. `filesystem`, from pyarrow or fsspec, serves every path in the session.
    """
    return Session(warehouse, client=client, filesystem=filesystem)


class _Stream:
    """Hands over each row once, even if a far timestamp makes the statement start again."""

    def __init__(self, receive: Receiver) -> None:
        self._receive, self._sent, self._seen = receive, 0, 0

    def from_the_start(self) -> Receiver:
        self._seen = 0
        return self._take

    def _take(self, rows: pa.Table) -> None:
        unsent = rows.slice(min(self._sent - self._seen, len(rows)))
        self._seen += len(rows)
        self._sent += len(unsent)
        if len(unsent):
            self._receive(unsent)


def _notices(jobs: list[Job]) -> list[str]:
    return list(dict.fromkeys(notice for job in jobs for notice in job.notices))


class Session:
    """Runs HiveQL. Get one from `connect`; it is also a context manager.

    Attributes:
        settings: What SET has changed.
        progress: If set, called with a stage's label, its finished tasks and all its tasks.
    """

    def __init__(
        self,
        warehouse: str | os.PathLike[str] | None = None,
        *,
        client: Any = None,
        filesystem: Any = None,
    ) -> None:
        self.settings = Settings()
        self.progress: Callable[[str, int, int], None] | None = None
        self._catalog = Catalog(warehouse, filesystem)
        self._client = client
        self._variables: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Forget what was registered, and remove a temporary warehouse."""
        self._catalog.close()

    def register(self, name: str, source: Any, **options: Any) -> None:
        """Name some data for this session's queries, in place of any table of that name.

        `source` is what `read_table` takes, with its options `schema`, `format`, `properties`,
        `timestamp_unit` and `filesystem`; or Arrow data or a pandas frame. Files are listed
        afresh by each statement. The name is read-only.
        """
        self._catalog.register(name, source, options)

    def set(self, key: str, value: str) -> None:
        """Do what `SET key=value` does: change a setting, or define a variable like `hivevar:x`."""
        if name := variable_name(key):
            self._variables[name] = str(value)
        else:
            self.settings = self.settings.with_value(key, str(value))

    def sql(self, text: str) -> Result:
        """Run the statements in `text`, and give the last one's result.

        A setting that they change and that has no effect gives a warning.
        """
        before, result = self.settings.notices(), None
        for result in self.run(text):  # noqa: B007
            pass
        if result is None:
            raise QueryError("there is no statement to run")
        # A later SET in the script may have switched on what an earlier one needed.
        standing = [notice for notice in self.settings.notices() if notice not in before]
        for notice in standing:
            warnings.warn(notice, stacklevel=2)
        result.notices = list(dict.fromkeys([*standing, *result.notices]))
        return result

    def run(self, text: str, receive: Receiver | None = None) -> Iterator[Result]:
        """Run the statements in `text` one at a time, as their results are asked for.

        `receive` is called with each SELECT's rows, a table at a time, in place of keeping them.
        """
        for statement in split_statements(text):
            try:
                result = self._run(substitute(statement, self._variables, self.settings), receive)
            except RecursionError:
                raise LimitError("the query has too many joins or levels of subquery") from None
            yield result

    def _run(self, statement: Statement, receive: Receiver | None) -> Result:
        match command := statements.read_command(statement):
            case statements.Set():
                return self._set(command, statement)
            case statements.Explain(inner, analyze):
                return self._with_job(inner, self._analyze if analyze else self._explain)
            case CreateTable(query=None):
                self._create(command)
            case statements.Load():
                load_files(command, self._catalog)
            case statements.Drop(table, if_exists):
                with table.blamed():
                    if not if_exists or self._catalog.exists(table.text):
                        self._catalog.drop(table.text)
            case statements.Describe():
                return self._describe(command)
            case statements.ShowTables(pattern):
                return Result(matching_tables(self._catalog.names(), pattern))
            case statements.ShowCreateTable(table):
                return self._show_create_table(table)
            case _:
                stream = _Stream(receive) if receive else None
                return self._with_job(command, partial(self._rows, stream=stream))
        return Result()

    def _set(self, command: statements.Set, statement: Statement) -> Result:
        try:
            if command.value is None:
                keys = [command.key] if command.key else [*Settings.names(), *self._variables]
                return lines_result("set", "\n".join(f"{key}={self._shown(key)}" for key in keys))
            self.set(command.key, command.value)
        except QueryError as error:
            raise statement.error(str(error)) from None
        notice = None if variable_name(command.key) else self.settings.notice(command.key)
        return Result(notices=[notice] if notice else [])

    def _shown(self, key: str) -> str:
        if (name := key if key in self._variables else variable_name(key)) is None:
            return self.settings.value(key)
        if name not in self._variables:
            raise QueryError(f"the variable {name} is not set")
        return redact_text(self._variables[name])

    def _with_job(self, command: statements.Runnable, use: Callable[[list[Job]], Result]) -> Result:
        def attempt(timestamps: Timestamps) -> Result:
            with ExitStack() as cleanup:
                planner = Planner(self._catalog, self.settings, timestamps, cleanup)
                jobs = planner.plan(command)
                return use(jobs) if jobs else Result()

        return with_timestamp_restart(attempt)

    def _execute(self, jobs: list[Job], receive: Receiver | None = None) -> Execution:
        # Threads spill to the local disk; workers need storage that all of them see.
        scratch = None if self._client is None else self._catalog.warehouse
        execution = execute(
            [Query(job.plan, job.target) for job in jobs],
            self.settings,
            client=self._client,
            scratch=scratch,
            progress=self.progress,
            receive=receive,
        )
        for job in jobs:
            job.afterwards()
        return execution

    def _rows(self, jobs: list[Job], stream: _Stream | None) -> Result:
        execution = self._execute(jobs, stream.from_the_start() if stream else None)
        return Result(
            None if jobs[0].target else execution.table, execution, notices=_notices(jobs)
        )

    def _explain(self, jobs: list[Job]) -> Result:
        text = explain([(job.plan, job.shown_target) for job in jobs], self.settings)
        return lines_result("Explain", text, plan=text, notices=_notices(jobs))

    def _analyze(self, jobs: list[Job]) -> Result:
        execution = self._execute(jobs)
        return lines_result("Explain", execution.analysis(), execution, notices=_notices(jobs))

    def _create(self, create: CreateTable) -> None:
        name, definition = create.name.text, create.definition
        with create.name.blamed():
            if create.if_not_exists and self._catalog.exists(name):
                self._catalog.remember_keys(definition.location)
                return
            location = self._catalog.location_of_new(name, definition.location, create.external)
        if create.like is not None:
            with create.like.blamed():
                model = self._catalog.definition_of(create.like.text)
            format = definition.format or model.format
            kept = model.properties if format == model.format else {}
            properties = {**kept, **definition.properties}
            definition = replace(
                model, format=format, properties=properties, location=definition.location
            )
        definition = with_format(definition, self.settings)
        if not create.external:
            with located(name):
                check_writable(definition)
        self._catalog.declare(name, definition, location, create.external)

    def _describe(self, command: statements.Describe) -> Result:
        with command.table.blamed():
            definition = self._catalog.definition_of(command.table.text)
            facts = self._catalog.facts(command.table.text) if command.detailed else None
        return Result(describe(definition, command.column, facts))

    def _show_create_table(self, name: Name) -> Result:
        with name.blamed():
            table = self._catalog.stored(name.text)
        definition = self._catalog.definition_of(name.text)
        location = str(table.location) if table.is_external else None
        return lines_result(
            "createtab_stmt", create_table_statement(name.text, definition, location)
        )
