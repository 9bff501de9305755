"""What a statement asks for. A table's name is `table` or `database.table`, as it was written."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from colstore.sql.ddl import Buckets, CreateTable, Skew
from colstore.sql.parse import syntax
from colstore.sql.parse.syntax import Name

PartitionSpec: TypeAlias = tuple[tuple[Name, syntax.Expression | None], ...]
"""The columns in PARTITION (...), each with its value, or None if the rows give it."""


@dataclass(frozen=True)
class Select:
    query: syntax.Query


@dataclass(frozen=True)
class Insert:
    table: Name
    overwrite: bool
    partition: PartitionSpec
    if_not_exists: bool
    columns: tuple[Name, ...]
    source: syntax.Query | syntax.Values


@dataclass(frozen=True)
class InsertDirectory:
    path: Name
    local: bool
    format: str
    properties: dict[str, str]
    query: syntax.Query


@dataclass(frozen=True)
class MultiInsert:
    """`FROM source INSERT ... INSERT ...`. Every query's FROM is that very node."""

    source: syntax.Source
    inserts: tuple[Insert | InsertDirectory, ...]


@dataclass(frozen=True)
class Load:
    path: Name
    local: bool
    overwrite: bool
    table: Name
    partition: PartitionSpec


# Databases, tables and views


@dataclass(frozen=True)
class CreateDatabase:
    name: Name
    if_not_exists: bool
    location: str | None
    properties: dict[str, str]
    """With its COMMENT."""


@dataclass(frozen=True)
class AlterDatabase:
    name: Name
    properties: dict[str, str]


@dataclass(frozen=True)
class DropDatabase:
    name: Name
    if_exists: bool
    cascade: bool


@dataclass(frozen=True)
class Use:
    name: Name


@dataclass(frozen=True)
class CreateView:
    name: Name
    replaces: bool
    if_not_exists: bool
    columns: tuple[tuple[Name, str], ...]
    """Each with its comment."""
    properties: dict[str, str]
    query: syntax.Query
    text: str
    """Of the query."""


@dataclass(frozen=True)
class Drop:
    table: Name
    if_exists: bool
    is_view: bool


@dataclass(frozen=True)
class Rename:
    table: Name
    to: Name


@dataclass(frozen=True)
class Truncate:
    table: Name
    partition: PartitionSpec


@dataclass(frozen=True)
class Concatenate:
    table: Name
    partition: PartitionSpec


@dataclass(frozen=True)
class Analyze:
    table: Name
    partition: PartitionSpec
    columns: tuple[Name, ...]


# Changes to a table's definition


@dataclass(frozen=True)
class AddColumns:
    columns: tuple[pa.Field, ...]
    replaces: bool


@dataclass(frozen=True)
class ChangeColumn:
    old: Name
    new: pa.Field
    is_first: bool
    after: Name | None


@dataclass(frozen=True)
class SetStorage:
    formats: tuple[str, ...] = ()
    """Those that the clause allows. A table that has none of them gets the first."""
    properties: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class UnsetProperties:
    keys: tuple[Name, ...]
    if_exists: bool


@dataclass(frozen=True)
class NotSorted:
    pass


Alteration: TypeAlias = (
    AddColumns | ChangeColumn | SetStorage | UnsetProperties | Buckets | NotSorted | Skew
)


@dataclass(frozen=True)
class Alter:
    table: Name
    change: Alteration


@dataclass(frozen=True)
class SetLocation:
    table: Name
    partition: PartitionSpec
    path: Name


# Partitions


class PartitionTest(NamedTuple):
    column: Name
    operator: str
    value: syntax.Expression


@dataclass(frozen=True)
class AddPartitions:
    table: Name
    if_not_exists: bool
    partitions: tuple[tuple[PartitionSpec, Name | None], ...]
    """Each with its LOCATION."""


@dataclass(frozen=True)
class DropPartitions:
    table: Name
    if_exists: bool
    partitions: tuple[tuple[PartitionTest, ...], ...]


@dataclass(frozen=True)
class RenamePartition:
    table: Name
    old: PartitionSpec
    new: PartitionSpec


@dataclass(frozen=True)
class ExchangePartition:
    table: Name
    partition: PartitionSpec
    source: Name


@dataclass(frozen=True)
class Touch:
    table: Name
    partition: PartitionSpec


@dataclass(frozen=True)
class Repair:
    table: Name


# Questions


@dataclass(frozen=True)
class Describe:
    table: Name
    partition: PartitionSpec
    column: Name | None
    detailed: bool


@dataclass(frozen=True)
class DescribeDatabase:
    name: Name


@dataclass(frozen=True)
class ShowNames:
    kind: str
    """DATABASES, TABLES or VIEWS."""
    database: Name | None
    pattern: str


@dataclass(frozen=True)
class ShowPartitions:
    table: Name
    partition: PartitionSpec


@dataclass(frozen=True)
class ShowColumns:
    table: Name


@dataclass(frozen=True)
class ShowProperties:
    table: Name
    key: str | None


@dataclass(frozen=True)
class ShowCreateTable:
    table: Name


# The session


@dataclass(frozen=True)
class Set:
    """With no value it shows the setting, and with no key all of them."""

    key: str
    value: str | None


@dataclass(frozen=True)
class Reset:
    """With no keys, every setting."""

    keys: tuple[str, ...]


@dataclass(frozen=True)
class CreateMacro:
    name: Name
    parameters: dict[str, str]
    body: syntax.Expression
    text: str
    """Of the body."""


@dataclass(frozen=True)
class DropMacro:
    name: Name


@dataclass(frozen=True)
class AddResource:
    kind: str
    """JAR, FILE or ARCHIVE."""


Runnable: TypeAlias = Select | Insert | InsertDirectory | MultiInsert | CreateTable


@dataclass(frozen=True)
class Explain:
    command: Runnable
    analyze: bool


Question: TypeAlias = (
    Describe
    | DescribeDatabase
    | ShowNames
    | ShowPartitions
    | ShowColumns
    | ShowProperties
    | ShowCreateTable
)
Change: TypeAlias = (
    CreateView
    | CreateDatabase
    | Drop
    | DropDatabase
    | Use
    | Rename
    | Alter
    | SetLocation
    | Load
    | Truncate
    | Concatenate
    | Analyze
    | AddPartitions
    | DropPartitions
    | RenamePartition
    | ExchangePartition
    | Touch
    | Repair
    | AlterDatabase
    | CreateMacro
    | DropMacro
)
Command: TypeAlias = Runnable | Question | Change | Set | Reset | AddResource | Explain
