"""Sessions: a warehouse, its settings, and the statements that run against them."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Self, TypeVar, assert_never

from colstore.errors import LimitError, QueryError, SchemaError
from colstore.exec.driver import Receiver, execute
from colstore.exec.report import Execution
from colstore.formats.protocols import Inference
from colstore.io.location import redact_text
from colstore.plan.physical.explain import explain
from colstore.plan.settings import Settings
from colstore.sql.bind.macros import define_macro, macro_calls
from colstore.sql.catalog import Catalog
from colstore.sql.changes import partitions, tables
from colstore.sql.changes.definition import alter
from colstore.sql.changes.exchange import exchange_partition
from colstore.sql.changes.load import load_files
from colstore.sql.ddl import CreateTable
from colstore.sql.describe import answer
from colstore.sql.parse import commands, syntax
from colstore.sql.parse.script import Macro, Statement, split_statements
from colstore.sql.parse.statements import read_command
from colstore.sql.planner import Job, Planner
from colstore.sql.result import Result, lines_result
from colstore.sql.variables import substitute, variable_name
from colstore.table.metadata.definition import Definition
from colstore.table.read.restart import ExactlyOnce, with_timestamp_restart
from colstore.types.timestamps import Timestamps

T = TypeVar("T")

_UNIT_ADVICE = (
    "A table of the warehouse has no such option: register its files with it (--table on the "
    "command line) and INSERT their rows, or declare the column a string"
)


def connect(
    warehouse: str | os.PathLike[str] | None = None, *, client: Any = None, filesystem: Any = None
) -> "Session":
    """Open a session on a warehouse: a folder, or a URI, with one folder for each table.

    With no warehouse, a temporary one lasts as long as the session. With a Dask `client`, tasks
    run on its workers. `filesystem`, from pyarrow or fsspec, serves every path in the session.
    """
    return Session(warehouse, client=client, filesystem=filesystem)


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
        self._catalog = Catalog(warehouse, filesystem, is_shared=client is not None)
        self._client = client
        self._variables: dict[str, str] = {}
        self._macros: dict[str, Macro] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Forget what was registered, and remove temporary tables and a temporary warehouse."""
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
            if statement.text.lower() in ("quit", "exit"):
                return
            zone, database = self.settings["hive.local.time.zone"], self._catalog.database
            placed = replace(statement, zone=zone, database=database, macros=dict(self._macros))
            try:
                result = self._run(substitute(placed, self._variables, self.settings), receive)
            except RecursionError:
                raise LimitError("the query has too many joins or levels of subquery") from None
            except SchemaError as error:
                if "timestamp_unit=" in str(error):
                    error.args = (f"{error}. {_UNIT_ADVICE}",)
                raise
            yield result

    def _run(self, statement: Statement, receive: Receiver | None) -> Result:
        self._catalog.inference = Inference(threads=self.settings.threads)
        match command := read_command(statement):
            case commands.Set():
                return self._set(command, statement)
            case commands.Reset(keys):
                self.settings = (
                    reduce(Settings.without, keys, self.settings) if keys else Settings()
                )
                return Result()
            case commands.AddResource(kind):
                return Result(notices=[f"ADD {kind} has no effect: no Java or script is ever run"])
            case commands.Explain(inner, analyze):
                show = self._analyze if analyze else self._explain
                return self._with_jobs(inner, show)
        if isinstance(command, commands.Question):
            return answer(command, self._catalog)
        if isinstance(command, CreateTable) and command.query is None:
            tables.create_table(command, self._catalog, self.settings)
            return Result()
        if isinstance(command, commands.Runnable):
            return self._with_jobs(command, partial(self._rows, receive, ExactlyOnce()))
        notice = self._change(command)
        return Result(notices=[notice] if notice else [])

    def _change(self, command: commands.Change) -> str | None:
        """Gives a notice, if there is one."""
        catalog, settings = self._catalog, self.settings
        match command:
            case commands.CreateDatabase(name, if_not_exists, location, properties):
                catalog.warehouse.remember_keys(location)
                with name.blamed():
                    if not (if_not_exists and catalog.warehouse.has_database(name.text)):
                        catalog.warehouse.create_database(name.text, location, properties)
            case commands.Use(name):
                with name.blamed():
                    catalog.warehouse.folder_of(name.text)
                catalog.database = name.text.lower()
            case commands.AlterDatabase(name, properties):
                with name.blamed():
                    catalog.warehouse.alter_database(name.text, properties)
            case commands.CreateMacro(name):
                self._macros[name.text.lower()] = define_macro(command)
            case commands.DropMacro(name):
                self._macros.pop(name.text.lower(), None)
            case commands.DropDatabase():
                tables.drop_database(command, catalog, settings)
            case commands.CreateView(name, query=query):
                for call in macro_calls(query):
                    raise call.error("a view outlives the session, so cannot call its macros")
                columns = partial(self._planning, lambda plan: plan.view_columns(query, name.text))
                tables.create_view(command, catalog, columns)
            case commands.Drop():
                tables.drop(command, catalog, settings)
            case commands.Rename():
                tables.rename(command, catalog)
            case commands.Alter(name):
                alter(command, catalog, settings, partial(self._rewrite, name))
            case commands.SetLocation(partition=()):
                tables.set_location(command, catalog)
            case commands.SetLocation():
                partitions.set_partition_location(command, catalog)
            case commands.AddPartitions():
                partitions.add_partitions(command, catalog)
            case commands.DropPartitions():
                may_be_missing = settings["hive.exec.drop.ignorenonexistent"]
                partitions.drop_partitions(command, catalog, may_be_missing)
            case commands.RenamePartition():
                partitions.rename_partition(command, catalog)
            case commands.ExchangePartition():
                exchange_partition(command, catalog, settings)
            case commands.Touch():
                return partitions.touch(command, catalog)
            case commands.Repair():
                partitions.repair(command, catalog)
            case commands.Truncate():
                partitions.truncate(command, catalog)
            case commands.Concatenate():
                partitions.concatenate(command, catalog, settings)
            case commands.Analyze():
                return partitions.analyze(command, catalog)
            case commands.Load():
                load_files(command, catalog, settings)
            case _:
                assert_never(command)
        return None

    def _set(self, command: commands.Set, statement: Statement) -> Result:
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

    def _planning(self, work: Callable[[Planner], T]) -> T:
        def attempt(timestamps: Timestamps) -> T:
            with ExitStack() as cleanup:
                return work(Planner(self._catalog, self.settings, timestamps, cleanup))

        return with_timestamp_restart(attempt)

    def _with_jobs(self, command: commands.Runnable, use: Callable[[list[Job]], Result]) -> Result:
        return self._planning(lambda plan: use(jobs) if (jobs := plan.plan(command)) else Result())

    def _rewrite(self, name: syntax.Name, new: Definition, sources: Mapping[str, str]) -> None:
        self._planning(lambda planner: self._execute(planner.rewrite(name, new, sources)))

    def _execute(self, jobs: list[Job], receive: Receiver | None = None) -> Execution:
        # Threads spill to the local disk; workers need storage that all of them see.
        scratch = None if self._client is None else self._catalog.warehouse.root
        execution = execute(
            jobs,
            self.settings,
            client=self._client,
            scratch=scratch,
            progress=self.progress,
            receive=receive,
        )
        for job in jobs:
            job.afterwards()
        return execution

    def _rows(self, receive: Receiver | None, once: ExactlyOnce, jobs: list[Job]) -> Result:
        execution = self._execute(jobs, once.from_the_start(receive) if receive else None)
        return Result(
            None if jobs[0].target else execution.table, execution, notices=_notices(jobs)
        )

    def _explain(self, jobs: list[Job]) -> Result:
        text = explain([(job.plan, job.shown_target) for job in jobs], self.settings)
        return lines_result("Explain", text, plan=text, notices=_notices(jobs))

    def _analyze(self, jobs: list[Job]) -> Result:
        execution = self._execute(jobs)
        return lines_result("Explain", execution.analysis(), execution, notices=_notices(jobs))
