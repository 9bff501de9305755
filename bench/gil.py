"""The share of a job's time, on one thread, for which it holds the GIL, as py-spy samples it."""

import subprocess
import sys
from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

import colstore as cs
from bench import data
from bench.measure import Row, verdict
from bench.queries import SHAPES

_SCRIPT = """
import time, colstore as cs
{setup}
def measured():
    end = time.perf_counter() + 3
    while time.perf_counter() < end:
        {job}
{job}
measured()
"""


def _samples(script: str, which: str) -> int:
    out = data.scratch("stacks.txt")
    spy = [data.BIN / "py-spy", "record", which, "--nonblocking", "-r", "400", "-f", "raw"]
    # py-spy's status is not 0 when its child has ended first.
    out.unlink(missing_ok=True)
    subprocess.run([*spy, "-o", out, "--", sys.executable, "-c", script], capture_output=True)
    lines = out.read_text().splitlines()
    return sum(int(line.rpartition(" ")[2]) for line in lines if "measured" in line)


def share_row(work: str, setup: str, job: str, at_most: float) -> Row:
    script = _SCRIPT.format(setup=setup, job=job)
    share = _samples(script, "--gil") / _samples(script, "--idle")
    return Row(work, f"{share:.1%}", "", "", verdict(f"at most {at_most:.0%}", share <= at_most))


def rows(repeats: int) -> Iterator[Row]:
    for name in ("ORC", "Parquet"):
        cs.write_table(data.lineitem(), path := str(data.scratch(f"gil.{name.lower()}")))
        yield share_row(f"{name} read, lineitem", "", f"cs.read_table({path!r}, threads=1)", 0.05)
        setup = f"table = cs.read_table({path!r}).combine_chunks()"
        job = f"cs.write_table(table, {path!r}, threads=1)"
        yield share_row(f"{name} write, lineitem", setup, job, 0.05)
    # Reading this is little more than copying, so Python's part of the time is at its greatest.
    floats = pa.concat_tables([data.floats()] * 3)
    parquet.write_table(floats, path, compression="none", use_dictionary=False)
    job = f"cs.read_table({path!r}, threads=1)"
    yield share_row("Parquet read, uncompressed floats", "", job, 0.05)
    setup = "session = cs.connect(); session.sql('SET colstore.threads=1')"
    for path in data.tpch(1).glob("*.parquet"):
        setup += f"; session.register({path.stem!r}, {str(path)!r})"
    for name in ("Big join", "Star join"):
        yield share_row(name, setup, f"session.sql({SHAPES[name]!r})", 0.15)
