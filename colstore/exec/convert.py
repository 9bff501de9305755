"""Converting a table on a cluster."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from colstore.exec.driver import Query, execute
from colstore.expr.tree import Expr
from colstore.io import Location
from colstore.plan.logical import Scan
from colstore.plan.settings import Settings
from colstore.table.read.dataset import Dataset
from colstore.table.write.output import is_folder_target
from colstore.table.write.spec import WriteResult, WriteSpec


class _Copy(Scan):
    """A scan that keeps the table's metadata, such as pandas' and GeoParquet's notes."""

    @cached_property
    def schema(self) -> pa.Schema:
        return self.dataset.select(self.paths)


def convert_on_cluster(
    client: Any,
    threads: int | None,
    dataset: Dataset,
    columns: Sequence[str] | None,
    filter: Expr | None,
    location: Location,
    spec: WriteSpec,
) -> WriteResult:
    """Workers read, filter and write a folder's files. A single file has one writer, the driver.

    `threads` are the driver's. A worker's threads and memory are those that Dask gave it.
    """
    names = dataset.select(columns).names
    scan = _Copy(dataset.name, dataset, tuple(zip(names, names, strict=True)), filter, columns)
    scratch = location if is_folder_target(location, spec) else location.parent
    query = Query(scan, (location, spec))
    settings = Settings({"colstore.threads": str(threads)} if threads else {})
    written: WriteResult = execute([query], settings, client=client, scratch=scratch).written[0]
    return written
