"""What another engine needs of a scan."""

from collections.abc import Generator, Sequence
from typing import Protocol

import pyarrow as pa

from colstore.arrow.buffers import Mask
from colstore.expr.tree import Expr


class PushdownSource(Protocol):
    schema: pa.Schema

    def pushed_down(
        self, columns: Sequence[str], hint: Expr | None = None, limit: int | None = None
    ) -> Generator[pa.Table, None, None]:
        """These top-level columns of the first `limit` rows, in order.

        Rows for which `hint` is not true may be left out, so the engine must still filter.
        """

    def pruned(self, hint: Expr) -> tuple["PushdownSource", Mask | None]:
        """The source less some rows for which statistics show that `hint` is not true.

        The mask says which rows are left. It is None for all of them, and may be empty for none.
        """
