"""Zone maps: the minimum, maximum and NULL count of each run of rows in a columnar file."""

from collections.abc import Callable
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
