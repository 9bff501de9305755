"""Whether two runs of a query agree, in whatever order their rows came."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.advise.layouts.table_sample import is_sortable, plain
from colstore.render.values import to_json

# Sums of doubles depend on the order of their terms, which depends on the strategy.
_TOLERANCE = 1e-9


def canonical(table: pa.Table) -> pa.Table:
    """The rows in an order of their own, for `same_rows`."""
    columns = [plain(c) if is_sortable(c.type) else _spelled(c) for c in table.columns]
    columns.sort(key=lambda column: pa.types.is_floating(column.type))
    rows = pa.table(columns, [str(number) for number in range(len(columns))])
    return rows.take(pc.sort_indices(rows, [(name, "ascending") for name in rows.column_names]))


def same_rows(a: pa.Table, b: pa.Table) -> bool:
    return a.schema == b.schema and len(a) == len(b) and all(map(_same, a.columns, b.columns))


def _spelled(column: pa.ChunkedArray) -> pa.Array:
    """Nested values as text. A list's items are sorted, as collect_list promises no order."""
    values = map(to_json, column)
    return pa.array(
        [json.dumps(sorted(v, key=repr) if isinstance(v, list) else v) for v in values], pa.string()
    )


def _same(a: pa.ChunkedArray, b: pa.ChunkedArray) -> bool:
    if not pa.types.is_floating(a.type):
        return bool(a.equals(b))
    close = np.isclose(a.to_numpy(), b.to_numpy(), _TOLERANCE, _TOLERANCE, equal_nan=True)
    return bool(a.is_null().equals(b.is_null()) and close.all())
