"""From a statement with a query in it to an optimised plan, and the place where its rows go."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from colstore.errors import QueryError, located
from colstore.exec.driver import Query
from colstore.expr.functions import call
from colstore.expr.precision import computed_type
from colstore.expr.tree import Column, Expr, Literal, literal
from colstore.expr.typing import assignment, cast, is_moment
from colstore.expr.walk import conjoin, describe_type
from colstore.formats.instants import (
    has_instants,
    is_zoned,
    with_metadata,
    with_zone,
    without_zones,
)
from colstore.formats.registry import get_format, is_columnar
from colstore.io import Location, ScanStats
from colstore.plan.logical import Plan, Project, Values
from colstore.plan.rules import optimize
from colstore.plan.rules.shapes import passed_through
from colstore.plan.settings import Settings
from colstore.sql.bind.binder import Binder
from colstore.sql.bind.building import as_by_cast, constant_rows
from colstore.sql.bind.local_time import converted, wall_clock, zone_given
from colstore.sql.bind.scope import Context, Relation, View
from colstore.sql.catalog import Catalog, holds_files
from colstore.sql.ddl import CreateTable
from colstore.sql.destination import Destination, InsertTargets
from colstore.sql.lineage import Lineage
from colstore.sql.output import output_notices, reading_properties, with_format, write_spec
from colstore.sql.parse import syntax
from colstore.sql.parse.commands import Insert, InsertDirectory, MultiInsert, Runnable, Select
from colstore.sql.parse.queries import QueryParser
from colstore.sql.parse.script import Statement
from colstore.sql.parse.syntax import Name
from colstore.sql.partition_list import PartitionList
from colstore.sql.partitions import check_dynamic, find_column, static_values
from colstore.sql.warehouse import is_within
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.state import list_entries, read_definition
from colstore.table.read.dataset import Dataset
from colstore.table.tools.source_zones import with_instant_columns, with_stored_notes
from colstore.table.write.overwriting import check_only_table_data
from colstore.table.write.time_zones import for_new_table, is_stored_in_utc
from colstore.types.hive import char_type, with_char_type
from colstore.types.storage import plain_type
from colstore.types.timestamps import Timestamps, timestamp_types
from colstore.types.variants import ANNOTATION_KEY


@dataclass(frozen=True)
class Job(Query):
    notices: tuple[str, ...] = ()
    afterwards: Callable[[], None] = lambda: None

    @property
    def shown_target(self) -> tuple[Location, Definition] | None:
        """As EXPLAIN takes it."""
        definition = self.target and self.target[1].definition
        return (self.target[0], definition) if self.target and definition else None


class Planner:
    """Plans one statement. The tables that it opens stay open until `cleanup` closes."""

    def __init__(
        self,
        catalog: Catalog,
        settings: Settings,
        timestamps: Timestamps,
        cleanup: ExitStack,
    ) -> None:
        self._catalog, self._settings, self._cleanup = catalog, settings, cleanup
        self._timestamps = timestamps
        self._opened: dict[str, Dataset | pa.Table | View] = {}
        self._zone: str | None = settings["hive.local.time.zone"]
        self._is_strict = settings["colstore.insert.strict"]
        self._convert = assignment if self._is_strict else as_by_cast
        self._binder = Binder(self._open, settings)

    def plan(self, command: Runnable) -> list[Job]:
        """There are no jobs if IF NOT EXISTS leaves nothing to do."""
        commands: Sequence[Select | Insert | InsertDirectory | CreateTable]
        if isinstance(command, MultiInsert):
            self._binder.scan_once(command.source)
            commands = command.inserts
        else:
            commands = [command]
        targets = InsertTargets()
        jobs = []
        for each in commands:
            if (job := self._job(each)) is None:
                continue
            if job.target and isinstance(each, Insert | InsertDirectory):
                name = each.table if isinstance(each, Insert) else each.path
                job = replace(
                    job, before_commit=targets.checking(name, *job.target, job.before_commit)
                )
            jobs.append(job)
        return self._optimized(jobs)

    def rewrite(self, name: Name, new: Definition, sources: Mapping[str, str]) -> list[Job]:
        """Overwrite a table with its own rows under another definition.

        `sources` names the old column that fills each new one. Any other is NULL.
        """
        relation = self._binder.table(
            syntax.TableRef(name.token, None, name.text), name.text, Context()
        )
        old, sources = dict(relation.outputs), {**sources, **{key: key for key in new.partition_by}}
        values = {
            f.name: old[sources[f.name]] if f.name in sources else literal(None) for f in new.schema
        }
        zones = self._session_zones(values, new, _zoned(values))
        fields = [with_zone(f, zones[f.name]) if f.name in zones else f for f in new.schema]
        outputs = tuple((f.name, self._converted(values[f.name], f, name)) for f in fields)
        location, plan = self._catalog.stored(name.text).location, Project(relation.plan, outputs)
        return self._optimized([self._writing(plan, location, new, "overwrite", row_zones=zones)])

    def view_columns(self, query: syntax.Query, view: str) -> pa.Schema:
        """The columns of a view's query, which must still bind in a later session."""
        relation = self._bind(query)
        for name in self._opened:
            if self._catalog.split(name) == self._catalog.split(view):
                raise query.error(f"the view {view!r} would read itself")
            if self._catalog.is_temporary(name):
                raise query.error(f"a view cannot read the temporary table {name!r}")
        return _storable(relation)[1]

    def _optimized(self, jobs: list[Job]) -> list[Job]:
        filter_in_scans = self._settings["hive.optimize.ppd"]
        plans = optimize([job.plan for job in jobs], filter_in_scans=filter_in_scans)
        return [replace(job, plan=plan) for job, plan in zip(jobs, plans, strict=True)]

    def _job(self, command: Select | Insert | InsertDirectory | CreateTable) -> Job | None:
        match command:
            case Select(query):
                return Job(self._shown(self._bind(query)))
            case Insert():
                return self._insert(command)
            case InsertDirectory():
                return self._insert_directory(command)
        return self._create_table_as(command)

    def _open(self, name: str) -> Dataset | pa.Table | View:
        """Every mention of a table in a statement sees the same files."""
        if (name := name.lower()) in self._opened:
            return self._opened[name]
        if view := self._catalog.view(name):
            query = QueryParser(
                Statement(view.text, view.text, zone=self._zone, database=self._catalog.database)
            ).query()
            columns = tuple(zip(view.schema.names, view.query_columns, strict=True))
            self._opened[name] = View(query, view.database, columns)
        else:
            self._opened[name] = table = self._catalog.open(
                name,
                properties=reading_properties(self._settings),
                timestamps=self._timestamps,
                plain_types=True,
            )
            if isinstance(table, Dataset):
                if self._zone:
                    self._opened[name] = table = with_instant_columns(table)
                self._cleanup.callback(table.close)
        return self._opened[name]

    def _bind(self, query: syntax.Query) -> Relation:
        return self._binder.query(query, Context())

    def _shown(self, relation: Relation) -> Plan:
        """A SELECT's rows. As in Hive, instants show the session's wall clock if it has a zone."""
        outputs = tuple((name, wall_clock(column, self._zone)) for name, column in relation.outputs)
        return Project(relation.plan, outputs)

    def _new_table(
        self, relation: Relation, table: Definition
    ) -> tuple[Plan, Definition, dict[str, str]]:
        """The plan, the table with the query's columns, and the `row_zones` of its write."""
        assert table.format is not None
        format = get_format(table.format)
        plan, schema = _storable(relation, None if format.holds_instants else self._zone)
        zones, annotations = self._notes(relation.plan, dict(relation.outputs), table)
        fields = [
            with_metadata(field, ANNOTATION_KEY, annotations.get(field.name)) for field in schema
        ]
        fields = [for_new_table(field, zones.get(field.name), format) for field in fields]
        return plan, replace(table, schema=pa.schema(fields)), zones

    def _notes(
        self, plan: Plan, values: Mapping[str, Expr], table: Definition
    ) -> tuple[dict[str, str], dict[str, bytes]]:
        """`row_zones` and `row_annotations`. A session's zone has made instants explicit."""
        lineage = Lineage(plan)
        values = {name: value for name, value in values.items() if name not in table.partition_by}
        zones = {} if self._zone else {n: lineage.zone(n, v) for n, v in values.items()}
        return (
            {name: zone for name, zone in zones.items() if zone},
            {name: found for name, v in values.items() if (found := lineage.annotation(v))},
        )

    def _session_zones(
        self, values: Mapping[str, Expr], table: Definition, holding: Collection[str]
    ) -> dict[str, str]:
        """`row_zones` in a session that has a zone, for the columns `holding` instants."""
        if self._zone is None or not is_columnar(table.format):
            return {}
        fields = (f for f in table.data_schema if f.name in holding and f.name in values)
        zones = {f.name: zone_given(values[f.name], f, self._zone) for f in fields}
        return {name: zone for name, zone in zones.items() if zone}

    def _holding_instants(
        self, name: Name, table: Definition, values: Mapping[str, Expr]
    ) -> set[str]:
        """The columns whose files hold instants, or will: Spark takes any INT96 for one."""
        is_timed = any(timestamp_types(field.type) for field in table.schema)
        if table.format is None or not (is_timed and is_columnar(table.format)):
            return set()
        dataset = self._catalog.open(name.text)
        assert isinstance(dataset, Dataset)
        with closing(dataset):
            if dataset.files:
                return {field.name for field in with_stored_notes(dataset) if has_instants(field)}
        format = get_format(table.format)
        return _zoned(values) & {f.name for f in table.schema if is_stored_in_utc(f, format)}

    def _writing(
        self,
        plan: Plan,
        location: Location,
        definition: Definition,
        mode: str | None,
        **options: object,
    ) -> Job:
        definition = with_format(replace(definition, location=None), self._settings)
        spec = write_spec(definition, mode, self._settings, **options)
        spec = replace(
            spec, time_zone=self._zone, nanosecond_columns=self._timestamps.stored_as_nanoseconds
        )
        for table in self._opened.values():
            if isinstance(table, Dataset) and (read := table.files_in(location)) is not None:
                spec = replace(spec, files_read=read)
        notices = tuple(output_notices(definition, self._settings))
        return Job(plan, (location, spec), notices=notices)

    def _create_table_as(self, create: CreateTable) -> Job | None:
        assert create.query is not None
        with create.name.blamed():
            if create.if_not_exists and self._catalog.exists(create.name.text, create.temporary):
                return None
            table = self._catalog.new_table(
                create.name.text, create.definition.location, create.external, create.temporary
            )
            if holds_files(location := table.location):
                raise QueryError(f"{location} already holds files; choose another LOCATION")
        relation = self._bind(create.query)
        if repeated := _repeated([name for name, _ in relation.outputs]):
            raise create.name.error(f"the query gives two columns named {repeated!r}; use an alias")
        definition = with_format(create.definition, self._settings)
        plan, definition, zones = self._new_table(relation, definition)
        definition = replace(definition, is_declared=not create.external)
        job = self._writing(plan, location, definition, None, row_zones=zones)
        if not create.external:  # The commit itself defines the table.
            return job
        declare = partial(self._catalog.declare, table, definition, True)
        return replace(job, afterwards=declare)

    def _insert_directory(self, insert: InsertDirectory) -> Job:
        if not insert.path.text:
            raise insert.path.error("the directory's name is empty")
        location = self._catalog.warehouse.locate(insert.path.text, local=insert.local)
        if is_within(self._catalog.warehouse.root, location):
            raise insert.path.error("this directory holds the warehouse; write to another")
        with insert.path.blamed():
            self._catalog.check_spares_tables(location)
        with located(str(location)):
            # Only a table's definition makes any text file data; here it may be someone's notes.
            check_only_table_data(location, list_entries(location), read_definition(location), None)
        relation = self._bind(insert.query)
        if _repeated([name for name, _ in relation.outputs]):
            numbered = ((f"_col{place}", c) for place, (_, c) in enumerate(relation.outputs))
            relation = replace(relation, outputs=tuple(numbered))
        definition = Definition(pa.schema([]), insert.format, insert.properties)
        plan, definition, zones = self._new_table(relation, with_format(definition, self._settings))
        return self._writing(
            plan, location, definition, "overwrite", row_zones=zones, is_export=True
        )

    def _insert(self, insert: Insert) -> Job | None:
        partitions = PartitionList(self._catalog, insert.table)
        definition = partitions.definition
        static = static_values(insert.table, insert.partition, definition, self._convert)
        check_dynamic(insert.table, len(static), definition, self._settings)
        one_partition = static if static and len(static) == len(definition.partition_by) else {}
        if insert.if_not_exists and self._has_files(insert.table, one_partition):
            return None

        filled = _filled_columns(insert, [f for f in definition.schema if f.name not in static])
        relation = self._inserted_rows(insert, filled)
        values: dict[str, Expr] = {name: Literal(value) for name, value in static.items()}
        values |= {f.name: column for f, (_, column) in zip(filled, relation.outputs, strict=True)}
        into = Destination(partitions, static, insert.overwrite)
        zones, annotations = self._notes(relation.plan, values, definition)
        if self._zone:
            holding = self._holding_instants(insert.table, definition, values)
            zones = self._session_zones(values, definition, holding)
        # The write moves these to the table's zone, which a cast would take to be theirs.
        fields = [
            with_zone(f.with_type(without_zones(f.type)), zones[f.name]) if f.name in zones else f
            for f in into.definition.schema
        ]
        outputs = tuple(
            (f.name, self._converted(values.get(f.name, literal(None)), f, insert.table))
            for f in fields
        )
        options = {**into.options, "row_zones": zones, "row_annotations": annotations}
        plan = Project(relation.plan, outputs)
        job = self._writing(plan, into.location, into.definition, into.mode, **options)
        return replace(
            job,
            before_commit=into.before_commit,
            afterwards=into.after_commit,
        )

    def _has_files(self, table: Name, partition: dict[str, pa.Scalar]) -> bool:
        if not partition:
            raise table.error("IF NOT EXISTS needs a value for every partition column")
        dataset = self._open(table.text)
        assert isinstance(dataset, Dataset)
        same = conjoin(call("<=>", Column(k, v.type), Literal(v)) for k, v in partition.items())
        return any(True for _ in dataset.tasks([], same, ScanStats()))

    def _inserted_rows(self, insert: Insert, filled: list[pa.Field]) -> Relation:
        wanted = f"{insert.table.text} takes {len(filled)} columns here"
        if isinstance(insert.source, syntax.Query):
            relation = self._bind(insert.source)
            if len(relation.outputs) != len(filled):
                raise insert.table.error(f"{wanted}, and the query gives {len(relation.outputs)}")
            return relation
        for row in insert.source.rows:
            if len(row.values) != len(filled):
                raise row.error(f"{wanted}, and this row has {len(row.values)}")
        # A constant is a wall clock, even on its way to a column of instants.
        kinds = [without_zones(f.type) if self._zone else plain_type(f.type) for f in filled]
        columns = [self._binder.names.column(f.name, k) for f, k in zip(filled, kinds, strict=True)]
        rows = Values("VALUES", constant_rows(insert.source.rows, columns, self._convert))
        return Relation(rows, passed_through(rows))

    def _converted(self, value: Expr, field: pa.Field, table: Name) -> Expr:
        target = plain_type(field.type)
        if self._zone:
            value = converted(value, field, self._zone)
        if pa.types.is_timestamp(target) and target.unit == "ns":
            # A coarser unit reaches dates that nanoseconds do not, and the table takes it as it is.
            given = pa.timestamp(getattr(value.type, "unit", "us"), target.tz)
            target = given if is_moment(value.type) else computed_type(target)
        try:
            value = self._convert(value, target, field.name)
        except QueryError:
            types = (
                f"is {describe_type(field.type)}, and the query gives {describe_type(value.type)}"
            )
            raise table.error(f"the column {field.name!r} {types}") from None
        if not self._is_strict and (sized := char_type(field)):
            return call("substr", value, literal(1), literal(sized[1]))
        return value


def _zoned(values: Mapping[str, Expr]) -> set[str]:
    return {name for name, value in values.items() if is_zoned(pa.field(name, value.type))}


def _repeated(names: list[str]) -> str | None:
    name, count = Counter(name.lower() for name in names).most_common(1)[0]
    return name if count > 1 else None


def _storable(relation: Relation, zone: str | None = None) -> tuple[Plan, pa.Schema]:
    """The relation's plan, with a column of bare NULLs as strings, and a new table's columns."""
    outputs = tuple(
        (name, cast(column, pa.string()) if pa.types.is_null(column.type) else column)
        for name, column in relation.outputs
    )
    plan = Project(relation.plan, tuple((n, wall_clock(e, zone)) for n, e in outputs))
    fields = [
        with_char_type(field, *column.char_type) if column.char_type else field
        for field, (_, column) in zip(plan.schema, relation.outputs, strict=True)
    ]
    return plan, pa.schema(fields)


def _filled_columns(insert: Insert, fields: list[pa.Field]) -> list[pa.Field]:
    """The columns that the rows give, in their order."""
    if not insert.columns:
        return fields
    by_name = {field.name: field for field in fields}
    names = [find_column(name, list(by_name), "column") for name in insert.columns]
    if len(set(names)) < len(names):
        raise insert.table.error(f"the column {_repeated(names)!r} is listed twice")
    return [by_name[name] for name in names]
