"""Timing in turns, checking results, and a row of the report."""

import gc
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from colstore.threads import usable_cpus

US = "colstore"


def in_turns(contenders: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Each contender's median seconds, after one turn that is not counted."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats + 1):
        for name, run in contenders.items():
            gc.collect()
            start = time.perf_counter()
            result = run()
            seconds[name].append(time.perf_counter() - start)
            del result
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def cpu_ticks() -> tuple[int, int]:
    """Those that this machine has worked, and those that its hypervisor gave to others instead."""
    with open("/proc/stat") as file:
        user, nice, system, _, _, irq, softirq, steal = map(int, file.readline().split()[1:9])
    return user + nice + system + irq + softirq, steal


def duck() -> duckdb.DuckDBPyConnection:
    """DuckDB on the same cores, and like the others with no cache of the files that it reads."""
    return duckdb.connect(config={"threads": usable_cpus(), "enable_external_file_cache": False})


def check(ours: pa.Table, theirs: pa.Table, what: str) -> None:
    """The same values; a peer may hold them in another layout or unit."""
    if not pa.table(theirs).cast(ours.schema).equals(ours):
        raise SystemExit(f"{what}: colstore's rows differ from the peer's")


@dataclass
class Row:
    work: str
    ours: str
    peer: str
    ratio: str
    target: str = ""
    note: str = ""

    def __str__(self) -> str:
        return "| " + " | ".join(vars(self).values()) + " |"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{int(seconds < 0.1)}f} ms"


def speed(work: str, seconds: Mapping[str, float], at_least: float | None, note: str = "") -> Row:
    """colstore against the fastest of the others."""
    peer = min((name for name in seconds if name != US), key=seconds.__getitem__)
    ratio = seconds[peer] / seconds[US]
    target = verdict(f"{at_least:g}x", ratio >= at_least) if at_least else ""
    theirs = f"{peer}, {ms(seconds[peer])}"
    return Row(work, ms(seconds[US]), theirs, f"{ratio:.2f}x as fast", target, note)


def slowdown(work: str, ours: float, peer: str, theirs: float, at_most: float | None) -> Row:
    target = verdict(f"at most {at_most:g}x", ours / theirs <= at_most) if at_most else ""
    return Row(work, ms(ours), f"{peer}, {ms(theirs)}", f"{ours / theirs:.2f}x its time", target)


def size(work: str, sizes: Mapping[str, int], at_most: float | None) -> Row:
    """colstore against the smallest of the others."""
    peer = min((name for name in sizes if name != US), key=sizes.__getitem__)
    ratio = sizes[US] / sizes[peer]
    target = verdict(f"at most {at_most:g}", ratio <= at_most) if at_most else ""
    ours, theirs = (f"{sizes[name] / 1e6:.2f} MB" for name in (US, peer))
    return Row(work, ours, f"{peer}, {theirs}", f"{ratio:.3f} of it", target)
