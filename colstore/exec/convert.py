"""Converting a table on a cluster."""

from collections.abc import Sequence
from typing import Any

from colstore.exec.driver import Query, execute
from colstore.expr.tree import Expr
from colstore.io import Location
from colstore.plan.logical import Scan
from colstore.plan.settings import Settings
from colstore.table.read.dataset import Dataset
from colstore.table.write.output import is_folder_target
from colstore.table.write.spec import WriteResult, WriteSpec


def convert_on_cluster(
    client: Any,
    dataset: Dataset,
    columns: Sequence[str] | None,
    filter: Expr | None,
    location: Location,
    spec: WriteSpec,
) -> WriteResult:
    """Workers read, filter and write a folder's files. A single file has one writer, the driver."""
    names = dataset.select(columns).names
    scan = Scan(dataset.name, dataset, tuple(zip(names, names, strict=True)), filter, columns)
    scratch = location if is_folder_target(location, spec) else location.parent
    query = Query(scan, (location, spec))
    written: WriteResult = execute([query], Settings(), client=client, scratch=scratch).written[0]
    return written
