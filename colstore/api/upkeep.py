"""The public functions that look after tables. docs/warehouse.md describes their options."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from colstore.errors import QueryError, UnsupportedError, located
from colstore.expr.tree import Expr
from colstore.expr.walk import columns_of
from colstore.formats.protocols import Inference
from colstore.io import files, locate
from colstore.sql.declared import declared
from colstore.table.compaction.run import Compaction, compact_table
from colstore.table.metadata.listing import Path
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.read.restart import with_header_restart
from colstore.table.tools import recover as recovery
from colstore.table.write.spec import WriteSpec
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps


def compact(
    table: Path,
    *,
    target_size: int | str | None = None,
    filters: str | Sequence[Any] | None = None,
    compression: str | None = None,
    dry_run: bool = False,
    progress: Callable[[int, int], object] | None = None,
    filesystem: Any = None,
    threads: int | None = None,
) -> Compaction:
    """Merge a table's small files in place, within each partition and bucket.

    Each partition is verified and then committed by itself.

    Args:
        target_size: In bytes or like "256MB", the default. Files of half that are left alone.
        filters: A condition on the partition columns, which picks the partitions.
        compression: Also rewrite every file that has another codec.
        dry_run: Only give the plan.
        progress: Called with the bytes that are merged, and those to merge in all.
    """
    root, workers = locate(table, filesystem), Workers(threads)
    if (kind := files.kind_of(root)) is None:
        raise files.not_found(root)
    if kind == "file":
        raise UnsupportedError(f"{root}: it is one file; name the folder of a table")

    def opening(timestamps: Timestamps) -> tuple[Dataset, Expr | None]:
        inference = Inference(threads=threads)
        options = {
            "timestamps": timestamps,
            "moves_rows": True,
            "inference": inference,
            "partitions": {},
        }
        dataset = with_header_restart(lambda found: open_dataset(root, properties=found, **options))
        return dataset, None if filters is None else _partition_filter(filters, dataset)

    spec = WriteSpec(compression=compression, mode="overwrite", target_size=target_size)
    return compact_table(root, opening, spec, workers, dry_run, progress)


def _partition_filter(filters: str | Sequence[Any], dataset: Dataset) -> Expr:
    from colstore.sql.bind.conditions import bind_filter

    keys = dataset.definition.partition_by
    with located(dataset.name):
        condition = bind_filter(filters, dataset.schema, dataset.guessed_values)
        if not keys:
            raise QueryError("the filter picks partitions, and the table has none")
        if others := sorted(columns_of(condition) - set(keys)):
            raise QueryError(
                f"the filter picks partitions, so it may test {', '.join(keys)} but not {others[0]}"
            )
    return condition


def recover(
    source: Path,
    path: Path,
    *,
    schema: pa.Schema | str | None = None,
    format: str | None = None,
    properties: Mapping[str, object] | None = None,
    filesystem: Any = None,
    threads: int | None = None,
) -> recovery.Recovery:
    """Copy every undamaged stripe, row group or file of `source` to a new file or folder.

    Damage is reported, not raised: see the result's `ok` and `lost`. The source is not changed.
    """
    origin, target = locate(source, filesystem), locate(path, filesystem)
    with located(str(origin)):
        options = {**declared(schema), "format": format, "properties": properties}
    return recovery.recover(origin, target, Workers(threads), **options)
