"""Prints the benchmarks as Markdown tables."""

import argparse
import importlib
import os
import platform
from importlib.metadata import version

SECTIONS = (
    "everyday",
    "files",
    "gil",
    "intake",
    "shapes",
    "lookups",
    "compaction",
    "smallest",
    "queries",
    "startup",
    "cluster",
    "codecs",
    "growth",
    "intake_growth",
    "audit",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--cores", type=int, help="use only this many cores, for every library")
    parser.add_argument("--repeats", type=int, default=7, help="turns for each contender")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}")
    if arguments.cores:
        # Before any library sizes its pool.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])

    from bench.measure import cpu_ticks
    from colstore.threads import usable_cpus

    os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = str(usable_cpus())
    peers = ", ".join(f"{name} {version(name)}" for name in ("pyarrow", "polars", "duckdb"))
    print(
        f"{usable_cpus()} {platform.machine()} cores; Python {platform.python_version()}, {peers}"
    )
    for name in arguments.sections or SECTIONS:
        section = importlib.import_module(f"bench.{name}")
        print(f"\n{section.__doc__}\n")
        print("| Work | colstore | Peer | Ratio | Target | Note |\n" + "| --- " * 6 + "|")
        before = cpu_ticks()
        for row in section.rows(arguments.repeats):
            print(row, flush=True)
        worked, stolen = (now - then for now, then in zip(cpu_ticks(), before, strict=True))
        print(f"\nSteal time: {stolen / max(worked + stolen, 1):.0%}.")


if __name__ == "__main__":
    main()
