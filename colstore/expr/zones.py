"""Zone maps: the minimum, maximum and NULL count of each run of rows in a columnar file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from colstore.arrow.buffers import Mask

ColumnPath: TypeAlias = tuple[str, ...]
"""A top-level column's name, then the names of struct fields."""

RowRanges: TypeAlias = npt.NDArray[np.int64]
"""Shape (n, 2): ascending, disjoint, non-empty [start, stop) pairs."""


@dataclass(frozen=True)
class Zones:
    """One column's statistics over consecutive runs of rows. The format has cleaned them up.

    Bounds have the column's type, or its `types.storage.plain_type`; null is unknown or
    distrusted. They enclose every value but NaN, and need not be values themselves.
    """

    edges: npt.NDArray[np.int64]
    """Zone i holds rows edges[i] to edges[i + 1]."""
    lower: pa.Array
    upper: pa.Array
    may_be_null: Mask
    may_have_value: Mask
    """False only where every row is known to be NULL."""
    may_be_nan: Mask
    bloom: Callable[[pa.Array, Mask], Mask] | None = None
    """Given values of the bounds' type (no NULL or NaN; both zeros if either) and the zones of
    interest: which zones may hold any of them. It fetches the filters that it needs."""


def join_zones(files: Sequence[Zones | None], file_edges: npt.NDArray[np.int64]) -> Zones:
    """One column's zone maps in several files, as if they were one file. None is unknown.

    File i holds rows file_edges[i] to file_edges[i + 1].
    """
    first = next(zones for zones in files if zones is not None)
    if len(files) == 1:
        return first
    bound, maybe = pa.nulls(1, first.lower.type), np.ones(1, np.bool_)
    unknown = Zones(np.zeros(2, np.int64), bound, bound, maybe, maybe, maybe)

    def if_usable(zones: Zones | None, rows: int) -> Zones:
        if zones is None or zones.edges.item(0) or zones.edges.item(-1) != rows:
            return unknown
        return zones if zones.lower.type == bound.type else unknown

    known = list(map(if_usable, files, np.diff(file_edges).tolist()))
    counts = [len(zones.may_be_null) for zones in known]
    starts = np.concatenate([zones.edges[:-1] for zones in known])

    def bloom(values: pa.Array, asked: Mask) -> Mask:
        shares = zip(known, np.split(asked, np.cumsum(counts[:-1])), strict=True)
        return np.concatenate(
            [z.bloom(values, own) if z.bloom and own.any() else own for z, own in shares]
        )

    return Zones(
        np.append(starts + np.repeat(file_edges[:-1], counts), file_edges[-1]),
        pa.concat_arrays([zones.lower for zones in known]),
        pa.concat_arrays([zones.upper for zones in known]),
        np.concatenate([zones.may_be_null for zones in known]),
        np.concatenate([zones.may_have_value for zones in known]),
        np.concatenate([zones.may_be_nan for zones in known]),
        bloom if any(zones.bloom for zones in known) else None,
    )
