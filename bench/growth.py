"""Time and peak memory of whole processes, at ten times the rows of lineitem and beside peers."""

import subprocess
import sys
import time
from collections.abc import Iterator

from pyarrow import parquet

import colstore as cs
from bench import data
from bench.measure import Row, verdict

# The peak that getrusage gives would include this process's own, from before exec.
_PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"


def run_process(code: str) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", f"{code}\n{_PEAK}"])
    return time.perf_counter() - start, int(kilobytes) * 1024 / 1e6


def rows(repeats: int) -> Iterator[Row]:
    sources = {1: data.tpch(1), 10: data.tpch(10, "lineitem")}
    steps = {
        "convert Parquet to ORC": "cs.convert(source, orc)",
        "convert ORC to Parquet": "cs.convert(orc, parquet)",
        "scan ORC": "for batch in cs.scan(orc): pass",
        "scan Parquet": "for batch in cs.scan(parquet): pass",
    }
    names = {
        scale: "source, orc, parquet = "
        + repr(
            [
                str(folder / "lineitem.parquet"),
                str(data.scratch(f"scale{scale}.orc")),
                str(data.scratch(f"scale{scale}.parquet")),
            ]
        )
        for scale, folder in sources.items()
    }
    for work, code in steps.items():
        (seconds, peak), (small_seconds, small_peak) = (
            run_process(f"import colstore as cs\n{names[scale]}\n{code}") for scale in (10, 1)
        )
        yield Row(
            f"{work}, scale 10",
            f"{seconds:.1f} s, {peak:.0f} MB",
            f"scale 1, {small_seconds:.1f} s, {small_peak:.0f} MB",
            f"{seconds / small_seconds:.1f}x the time, {peak / small_peak:.2f}x the memory",
            verdict("under 1 GB", max(peak, small_peak) < 1000),
        )
    yield from whole_reads()


def whole_reads() -> Iterator[Row]:
    """tpchgen-cli's strings are views, which we restore and pyarrow's ORC reader does not."""
    views = parquet.read_table(data.tpch(1) / "lineitem.parquet")
    for strings, table in ("plain strings", data.with_plain_strings(views)), ("views", views):
        for name in ("ORC", "Parquet"):
            cs.write_table(table, path := str(data.scratch(f"whole.{name.lower()}")))
            _, ours = run_process(f"import colstore as cs\ncs.read_table({path!r})")
            peer = f"import pyarrow.{name.lower()} as peer\npeer.read_table({path!r})"
            _, theirs = run_process(peer)
            held = cs.read_table(path).nbytes / 1e6
            yield Row(
                f"peak memory, {name} read whole, scale 1, {strings}",
                f"{ours:.0f} MB",
                f"pyarrow, {theirs:.0f} MB",
                f"{ours / theirs:.2f} of it",
                verdict("no higher", ours <= theirs),
                f"our table alone is {held:.0f} MB",
            )
