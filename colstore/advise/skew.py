"""`skew`: which keys are heavy, and what they would do to a shuffle."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from colstore.advise.heavy_keys import Counted, HeavyKeys
from colstore.advise.layouts.budget import Progress
from colstore.advise.layouts.table_sample import plain
from colstore.advise.report import Report
from colstore.arrow.vectors import mask_of
from colstore.errors import SchemaError, UnsupportedError, located
from colstore.exec.shuffle import reducer_of
from colstore.render import terminal
from colstore.render.terminal import Heading, counted, paragraph
from colstore.render.values import to_json, to_text
from colstore.sql.origin import Origin
from colstore.table.read.restart import with_timestamp_restart
from colstore.table.read.scan import Scan
from colstore.table.schema.names import as_list, find_column
from colstore.threads import Workers
from colstore.types.storage import plain_type
from colstore.types.timestamps import Timestamps

_CAPACITY, _BATCH_ROWS = 1 << 15, 1 << 18
_MOST_REDUCERS = 100_000
# The busiest reducer may have this many times the mean before a setting is advised.
_TOLERATED = 1.5
# A key is hot if it has this share of a reducer's mean load.
_HOT = 0.5
_HIVE_SKEWJOIN_KEY = 100_000
_SHOWN_REDUCERS = 16


def skew(
    source: Any,
    keys: str | Sequence[str],
    *,
    reducers: int = 8,
    top: int = 10,
    filters: Any = None,
    schema: Any = None,
    format: str | None = None,
    properties: Mapping[str, str] | None = None,
    timestamp_unit: str | None = None,
    filesystem: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "Skew":
    """Find the `top` heaviest values of the columns `keys`, and the load on each of `reducers`.

    It reads the table once, in bounded memory. The other options are as for `read_table`.
    """
    if not (names := as_list(keys)):
        raise SchemaError("name at least one key column")
    if not 1 <= reducers <= _MOST_REDUCERS or top < 1:
        raise UnsupportedError(f"reducers must be 1 to {_MOST_REDUCERS:,}, and top 1 or more")

    def attempt(timestamps: Timestamps) -> Skew:
        opened = Origin(source, schema, format, properties, timestamps, filesystem)
        with opened.scan(names, filters, Workers(threads)) as scan:
            with located(scan.dataset.name):
                for name in names:
                    find_column(scan.dataset.schema, name, "to use as a key")
            return _measure(scan, reducers, top, progress)

    return with_timestamp_restart(attempt, timestamp_unit)


def _measure(scan: Scan, reducers: int, top: int, progress: Progress | None) -> "Skew":
    fields = pa.schema([(field.name, plain_type(field.type)) for field in scan.schema])
    heavy = HeavyKeys(fields.types, max(_CAPACITY, 4 * top))
    loads = np.zeros(reducers, np.int64)
    null_rows = 0
    for table in scan.tables():
        for batch in pa.table([*map(plain, table.columns)], schema=fields).to_batches(_BATCH_ROWS):
            heavy.add(batch.columns)
            loads += np.bincount(reducer_of(batch.columns, reducers), minlength=reducers)
            if nulls := [mask_of(column.is_null()) for column in batch if column.null_count]:
                null_rows += int(np.logical_or.reduce(nulls).sum())
        if progress is not None:
            progress(scan.stats.bytes_read, None, counted(int(loads.sum()), "row"))
    distinct = None if heavy.floor else len(heavy)
    return Skew(
        scan.dataset.name,
        fields,
        heavy.heaviest(top),
        heavy.floor,
        distinct,
        null_rows,
        loads.tolist(),
    )


@dataclass(frozen=True, repr=False)
class Skew(Report):
    """How a table's rows fall on a key's values, and so on the reducers of a shuffle by it."""

    _template = "skew.html"

    source: str
    keys: pa.Schema
    heaviest: Sequence[Counted]
    uncertainty: int
    """No count is short by more rows than this."""
    distinct_keys: int | None
    """None where there were too many to count."""
    null_rows: int
    """The rows in which any key column is NULL."""
    reducer_rows: Sequence[int]

    @property
    def rows(self) -> int:
        return sum(self.reducer_rows)

    @property
    def null_share(self) -> float:
        return self.share(self.null_rows)

    @property
    def imbalance(self) -> float:
        """The busiest reducer's rows over the mean."""
        return self.share(max(self.reducer_rows)) * len(self.reducer_rows)

    @property
    def settings(self) -> dict[str, str]:
        """The settings that would even the load; none if it is even."""
        if self.imbalance <= _TOLERATED:
            return {}
        advised = {"hive.groupby.skewindata": "true"}
        # NULL keys match nothing, and a join never sends them to one reducer.
        hot = [each.rows for each in self._hot() if all(part.is_valid for part in each.key)]
        if hot:
            advised["hive.optimize.skewjoin"] = "true"
            if min(hot) <= _HIVE_SKEWJOIN_KEY:
                advised["hive.skewjoin.key"] = str(max(1, min(hot) // 2))
        return advised

    @property
    def advice(self) -> str:
        """What the load means, in a sentence or two."""
        if not self.rows:
            return "There are no rows."
        load = f"The busiest of {counted(len(self.reducer_rows), 'reducer')} gets"
        load += f" {self.imbalance:.1f} times the mean"
        if not self.settings:
            return f"{load}, so no setting is needed."
        if "hive.optimize.skewjoin" in self.settings:
            return f"{load}. The first setting evens out a GROUP BY, and the rest a join."
        return f"{load}. This setting evens out a GROUP BY; no one key would hold up a join."

    def share(self, rows: int) -> float:
        return rows / max(self.rows, 1)

    def key_rows(self) -> list[tuple[str, int]]:
        """The heaviest keys as text, each with its rows."""
        return [(", ".join(map(to_text, each.key)), each.rows) for each in self.heaviest]

    def busiest(self, count: int) -> list[tuple[int, int]]:
        """The numbers and rows of the `count` busiest reducers, in the order of their numbers."""
        return sorted(sorted(enumerate(self.reducer_rows), key=lambda pair: -pair[1])[:count])

    def _hot(self) -> list[Counted]:
        least = _HOT * self.rows / len(self.reducer_rows)
        return [each for each in self.heaviest if each.rows >= least]

    def to_table(self) -> pa.Table:
        """The heaviest keys: a struct of the key's columns, its rows, and their share."""
        parts = [
            pa.concat_arrays([pa.nulls(0, kind), *(pa.repeat(e.key[at], 1) for e in self.heaviest)])
            for at, kind in enumerate(self.keys.types)
        ]
        rows = [each.rows for each in self.heaviest]
        return pa.table(
            {
                "key": pa.StructArray.from_arrays(parts, self.keys.names),
                "rows": pa.array(rows, pa.int64()),
                "share": pa.array(map(self.share, rows), pa.float64()),
            }
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "keys": self.keys.names,
            "rows": self.rows,
            "distinct_keys": self.distinct_keys,
            "heaviest": [
                {
                    "key": [to_json(part) for part in each.key],
                    "rows": each.rows,
                    "share": self.share(each.rows),
                    "exact": not each.missed,
                }
                for each in self.heaviest
            ],
            "uncertainty": self.uncertainty,
            "null_rows": self.null_rows,
            "null_share": self.null_share,
            "reducer_rows": list(self.reducer_rows),
            "imbalance": self.imbalance,
            "settings": self.settings,
            "advice": self.advice,
        }

    def lines(self) -> Iterator[str]:
        distinct = "" if self.distinct_keys is None else f", {counted(self.distinct_keys, 'key')}"
        title = f"{self.source}: {counted(self.rows, 'row')}{distinct}, {self.null_share:.1%} NULL"
        yield from paragraph(title, indent="  ")
        yield ""
        keys = self.key_rows()
        yield from self._bars(", ".join(self.keys.names), keys)
        if self.uncertainty and (not keys or any(each.missed for each in self.heaviest)):
            yield f"Counts may be short by up to {counted(self.uncertainty, 'row')}."
        yield ""
        yield from self._bars(
            "reducer", [(str(n), rows) for n, rows in self.busiest(_SHOWN_REDUCERS)]
        )
        if len(self.reducer_rows) > _SHOWN_REDUCERS:
            yield f"These are the busiest {_SHOWN_REDUCERS}; --json has them all."
        yield ""
        yield from paragraph(self.advice)
        yield from (f"  SET {key}={value};" for key, value in self.settings.items())

    def _bars(self, title: str, counts: Sequence[tuple[str, int]]) -> list[str]:
        most = max((rows for _, rows in counts), default=0) or 1
        headings = [Heading(title, shrinks=True), Heading("rows", True), Heading("share", True)]
        return terminal.table(
            [*headings, Heading("")],
            [
                (label, f"{rows:,}", f"{self.share(rows):.1%}", terminal.bar(rows / most, 24))
                for label, rows in counts
            ],
        )
