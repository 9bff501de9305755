"""Fuzzes the parsers under AddressSanitizer and UBSan."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from colstore.threads import usable_cpus
from tests.fuzz.campaign import ROOT, build_sanitized, fuzz
from tests.fuzz.targets import TARGETS

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
parser.add_argument("--inputs", type=int, default=1_000_000, help="shared among all the targets")
parser.add_argument("--first", type=int, default=0, help="another number gives other inputs")
parser.add_argument("--jobs", type=int, default=usable_cpus())
parser.add_argument("--unsanitized", action="store_true", help="use the ordinary build")
arguments = parser.parse_args()
build = (ROOT, {}) if arguments.unsanitized else build_sanitized()


def run(name):
    count = arguments.inputs * TARGETS[name].share // 100
    findings = fuzz(name, range(arguments.first, arguments.first + count), *build)
    report = [f"{name}: {count:,} inputs, {len(findings)} findings"]
    for kind, (number, _, detail) in {found[1]: found for found in reversed(findings)}.items():
        report += [
            f"  {kind}: {detail}",
            f"    python -m tests.fuzz.worker {name} {number} {number + 1}",
        ]
    print(*report, sep="\n", flush=True)
    return len(findings)


with ThreadPoolExecutor(arguments.jobs) as pool:
    sys.exit(1 if sum(pool.map(run, arguments.targets)) else 0)
