"""What another engine needs of a scan."""

from collections.abc import Generator, Sequence
from typing import Protocol

import pyarrow as pa

from colstore.expr.tree import Expr


class PushdownSource(Protocol):
    schema: pa.Schema

    def pushed_down(
        self, columns: Sequence[str], hint: Expr | None = None, limit: int | None = None
    ) -> Generator[pa.Table, None, None]:
        """These top-level columns of the first `limit` rows, in order.

        Rows for which `hint` is not true may be left out, so the engine must still filter.
        """

    def may_match(self, hint: Expr) -> bool:
        """False if partitions and footers show that `hint` is true for no row."""
