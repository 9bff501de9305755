"""`audit` of 100,000 small Parquet files, as a whole process with a budget of 5 s."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from bench.growth import run_process
from bench.measure import Row, verdict

_PARTITIONS, _FILES_EACH, _ROWS_EACH, _BUDGET = 2000, 50, 20, 5
_AUDIT = f"""
import colstore as cs
found = cs.audit(folder, budget={_BUDGET}).tables
assert sum(table.rows for table in found) == {_PARTITIONS * _FILES_EACH * _ROWS_EACH}
assert all(table.command for table in found)
"""


def rows(repeats: int) -> Iterator[Row]:
    ids = range(_ROWS_EACH)
    model = pa.BufferOutputStream()
    parquet.write_table(pa.table({"id": ids, "name": [f"n{n}" for n in ids]}), model)
    content = model.getvalue()
    for tables, name in (1, "one table"), (200, "200 tables"):
        with tempfile.TemporaryDirectory() as root:
            for partition in range(_PARTITIONS):
                folder = Path(root, f"big.db/t{partition % tables}/d={partition}")
                folder.mkdir(parents=True)
                for n in range(_FILES_EACH):
                    (folder / f"part-{n:05}.parquet").write_bytes(content)
            seconds, peak = run_process(f"folder = {root!r}{_AUDIT}")
        target = verdict(f"under {60 + _BUDGET} s and 1 GB", seconds < 60 + _BUDGET and peak < 1000)
        yield Row(
            f"audit 100,000 files in {name}", f"{seconds:.1f} s, {peak:.0f} MB", "", "", target
        )
