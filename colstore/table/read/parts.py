"""Splits of one or more files that are read as one run of rows, and their partitions' values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.rows import take_rows
from colstore.arrow.vectors import array_of, mask_of
from colstore.expr import ranges
from colstore.formats.protocols import Part
from colstore.threads import SERIAL


class PartRun(NamedTuple):
    parts: Sequence[Part]
    owners: Sequence[int]
    """For each part, the row of `partitions` that its file has."""
    partitions: pa.Table

    @property
    def num_rows(self) -> int:
        return sum(part.num_rows for part in self.parts)

    def divide(self, count: int) -> tuple["PartRun", "PartRun"]:
        """The first `count` rows, and the rest."""
        whole = 0
        while whole < len(self.parts) and (rows := self.parts[whole].num_rows) <= count:
            whole, count = whole + 1, count - rows
        head, rest = list(self.parts[:whole]), list(self.parts[whole:])
        if count and rest:
            reader, split, wanted = rest[0]
            wanted = ranges.everything(split.rows or 0) if wanted is None else wanted
            head.append(Part(reader, split, ranges.first(wanted, count)))
            rest[0] = Part(reader, split, ranges.after(wanted, count))
        return (
            PartRun(head, self.owners[: len(head)], self.partitions),
            PartRun(rest, self.owners[whole:], self.partitions),
        )

    def partition_columns(
        self, names: Sequence[str], count: int, keep: pa.BooleanArray | None = None
    ) -> dict[str, pa.ChunkedArray]:
        """Each named partition column's value in every row, or in the `count` rows to `keep`."""
        if not names:
            return {}
        if self.owners[0] == self.owners[-1]:
            values = {name: self.partitions[name][self.owners[0]] for name in names}
            return {name: pa.chunked_array([pa.repeat(values[name], count)]) for name in names}
        owners = np.repeat(np.array(self.owners, np.int32), [part.num_rows for part in self.parts])
        places = array_of(owners if keep is None else owners[mask_of(keep)])
        return dict(
            zip(
                names, take_rows(self.partitions.select(names), places, SERIAL).columns, strict=True
            )
        )
