"""`audit`: examine every table under a folder, within a budget of time."""

import math
import time
import warnings
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from colstore.advise.layouts.budget import Progress
from colstore.advise.warehouse import remedies
from colstore.advise.warehouse.facts import examine
from colstore.advise.warehouse.remedies import Allowance
from colstore.advise.warehouse.results import Audit, AuditedTable
from colstore.advise.warehouse.tables import FoundTable, find_tables
from colstore.errors import ColstoreError, TimestampRangeError, UnsupportedError
from colstore.io import locate
from colstore.render import shell
from colstore.table.metadata.listing import Path
from colstore.table.read.restart import (
    with_change_restart,
    with_header_restart,
    with_timestamp_restart,
)
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps

# However small the budget, tables get the least sample until it is overrun by this much.
_GRACE_SECONDS = 35
# With less of that for each table that is left, samples are cut to one partition.
_UNHURRIED_SECONDS = 0.5


def audit(
    folder: Path,
    *,
    budget: float = 30,
    filesystem: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Find the tables under `folder`, what is wrong with each, and the command that mends it.

    Nothing is changed. Sizes after the remedy come from samples, which take about `budget` seconds
    in all. A table that cannot be read is listed with the reason.
    """
    if not 0 < budget < math.inf:
        raise UnsupportedError(f"budget must be a number of seconds above 0, not {budget}")
    started, workers, root = time.perf_counter(), Workers(threads), locate(folder, filesystem)
    # The smallest go first, since the time that they leave is of most use to the largest.
    found = sorted(find_tables(root), key=lambda table: table.bytes)
    deadline, audited = time.perf_counter() + budget, []
    for done, table in enumerate(found):
        if progress is not None:
            progress(done, len(found), table.name)
        left = deadline - time.perf_counter()
        waiting, allowance = len(found) - done, None
        if (most := (left + _GRACE_SECONDS) / waiting) > 0:
            allowance = Allowance(max(left, 0) / waiting, most < _UNHURRIED_SECONDS)
        audited.append(_audit_table(table, allowance, workers))
    audited.sort(key=lambda table: (-table.saving, not table.command, -table.bytes, table.name))
    return Audit(str(root), audited, time.perf_counter() - started)


def _audit_table(found: FoundTable, allowance: Allowance | None, workers: Workers) -> AuditedTable:
    listed = AuditedTable(found.name, str(found.location), found.bytes, found.files, found.bytes)
    if found.error is not None:
        return replace(listed, reason=_reason(found.error, found))
    if not found.files:
        return replace(listed, rows=0)

    def attempt(timestamps: Timestamps) -> AuditedTable:
        return _examined(listed, found, timestamps, allowance, workers)

    try:
        with warnings.catch_warnings(action="ignore"):
            return with_change_restart(lambda: with_timestamp_restart(attempt))
    except (ColstoreError, OSError) as error:
        return replace(listed, reason=_reason(error, found))


def _examined(
    listed: AuditedTable,
    found: FoundTable,
    timestamps: Timestamps,
    allowance: Allowance | None,
    workers: Workers,
) -> AuditedTable:
    share = allowance.seconds / 2 if allowance else 0
    opening = partial(examine, found.location, timestamps, time.perf_counter() + share, workers)
    dataset, facts = with_header_restart(opening)
    with closing(dataset):
        table = replace(
            listed,
            format=facts.formats.most_common(1)[0][0],
            compression=", ".join(name for name, _ in facts.codecs.most_common() if name) or None,
            rows=facts.rows,
            rows_estimated=facts.rows_estimated,
            partitions=dataset.index.values.num_rows,
            problems=list(remedies.problems(dataset, facts)),
        )
        if not dataset.is_table:
            return table
        if allowance is None:
            return replace(table, reason="--budget left no time to look for a remedy")
        try:
            remedy, small = remedies.best_remedy(dataset, found.location, facts, allowance, workers)
        except TimestampRangeError:
            raise
        except ColstoreError as error:
            return replace(table, reason=_reason(error, found))
    table = replace(table, problems=[*filter(None, [small]), *table.problems])
    if remedy is None:
        return table
    words = ["colstore", "compact", shell.path_word(table.path)]
    words += ["--compression", remedy.compression] if remedy.compression else []
    return replace(
        table,
        estimated_bytes=remedy.result.bytes,
        estimated_files=remedy.result.files,
        command=" ".join(map(shell.quote, words)),
    )


def _reason(error: Exception, found: FoundTable) -> str:
    return str(error).removeprefix(f"{found.location}: ").replace(f"{found.location}/", "")
