"""Stages: map tasks, then perhaps a shuffle and reduce tasks. All of it is plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

import pyarrow as pa

from colstore.codecs import Compression
from colstore.expr.tree import Expr
from colstore.expr.walk import to_sql
from colstore.plan.logical import Values
from colstore.plan.physical.handles import BlockHandle, HashTableHandle, RuntimeFilter, SplitHandle
from colstore.plan.physical.operators import JoinInput, Operator, listed

if TYPE_CHECKING:
    from colstore.table.read.dataset import Dataset


@dataclass(frozen=True, eq=False)
class TableScan:
    name: str
    dataset: "Dataset"
    columns: tuple[tuple[str, str], ...]
    """(name in the plan, name in the dataset) pairs."""
    filter: Expr | None
    key_range: Expr | None = None
    """A runtime filter's bounds. They are applied only where they let the scan skip data."""
    paths: Sequence[str] | None = None
    """What to read, if it is less than the whole of each column."""
    by_bucket: bool = False
    """One task takes all of a bucket's files."""

    def __str__(self) -> str:
        read = list(self.paths or (stored for _, stored in self.columns))
        parts = [self.name, f"columns={listed(read)}"]
        parts += [f"filter={to_sql(self.filter)}"] if self.filter else []
        parts += [f"key bounds={to_sql(self.key_range)}"] if self.key_range else []
        return f"TableScan({', '.join(parts)}{', a task per bucket' * self.by_bucket})"


@dataclass(frozen=True, eq=False)
class Rows:
    """What earlier stages wrote. Under EXPLAIN there are no blocks, and the sizes are estimates."""

    name: str
    rows: int
    size: int
    """In bytes, decoded."""
    blocks: tuple[BlockHandle, ...] = ()
    in_one_task: bool = False

    def __str__(self) -> str:
        return f"Read({self.name})"


Source: TypeAlias = TableScan | Values | Rows


@dataclass(frozen=True)
class Shuffle:
    """How rows find their reducer: by a hash of keys, in turn, or by Hive's bucket of the keys."""

    keys_by_tag: tuple[tuple[str, ...], ...] = ((),)
    method: Literal["hash", "spread", "bucket"] = "hash"
    strict_keys: tuple[str, ...] = ()
    """A row with a NULL in one of these matches nothing, so it is spread, or else dropped."""
    keeps_nulls: bool = True
    tag: int = 0
    """0 for a join's left side, and 1 for its right."""
    bucket_fields: tuple[pa.Field, ...] = ()
    bucketing_version: int = 1

    def __str__(self) -> str:
        if self.method == "spread":
            return "Shuffle(spread evenly)"
        keys = " or ".join(map(listed, dict.fromkeys(self.keys_by_tag)))
        return f"Shuffle(by {self.method} of {keys})" if any(self.keys_by_tag) else "Shuffle(all)"


@dataclass(frozen=True, eq=False)
class MapInput:
    source: Source
    operators: tuple[Operator, ...]
    shuffle: Shuffle | None = None


@dataclass(frozen=True)
class Reduce:
    partitions: int
    merges_partitions: bool
    """Whether a reducer may take several small partitions."""
    operators: tuple[Operator, ...]
    compression: Compression | None
    """Of the shuffle."""


@dataclass(frozen=True)
class Sink:
    """Where a stage's rows go. A local task's rows are for the planner and for hash tables."""

    kind: Literal["intermediate", "local", "result", "table"]
    compression: Compression | None = None
    enough_rows: int | None = None
    """No more tasks need to start once this many rows are there."""
    shown: str = ""
    task_bytes: int | None = None
    """How much each map task should write to a table, where small outputs are being merged."""

    def __str__(self) -> str:
        if self.kind == "table":
            return f"Write({self.shown})"
        codec = f", {self.compression}" if self.compression else ""
        return f"Output({self.kind}{codec})"


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    inputs: tuple[MapInput, ...]
    reduce: Reduce | None
    sink: Sink


class Backend(Protocol):
    """What the planner asks as it goes: the driver runs each stage, and EXPLAIN only notes it."""

    slots: int
    """How many tasks run at once."""
    runs: bool

    def run(self, stage: Stage, expected: Rows) -> Rows:
        """The stage's output."""

    def hash_table(self, rows: Rows, side: JoinInput, room: float) -> HashTableHandle | None:
        """A table for map joins to share, or None if it needs more than `room` bytes."""

    def runtime_filter(self, rows: Rows, column: str) -> RuntimeFilter | None:
        """A filter of the column's values, unless they are unknown or too many."""

    def splits(self, scan: TableScan) -> Sequence[SplitHandle]:
        """The scan's splits, for a BucketMapJoin."""

    def count(self, counter: str, amount: int = 1) -> None:
        """Add to a counter of the next stage."""
