"""Fuzzes the parsers with libFuzzer, under AddressSanitizer and UBSan."""

import argparse
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from colstore.threads import usable_cpus
from tests.fuzz import build, lines
from tests.fuzz.campaign import CAMPAIGN, fuzz, work
from tests.fuzz.targets import TARGETS

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
parser.add_argument("--inputs", type=int, default=5_000_000, help="shared among all the targets")
parser.add_argument("--seed", type=int, default=1, help="another number gives other inputs")
parser.add_argument("--repeatable", action="store_true", help="the same inputs for the same seed")
parser.add_argument("--resume", action="store_true", help="go on from the last run's corpus")
parser.add_argument("--jobs", type=int, default=usable_cpus())
parser.add_argument("--replay", metavar="FILE", help="run this one input instead")
parser.add_argument("--lines", action="store_true", help="count the lines that the corpus reaches")
arguments = parser.parse_args()
if arguments.lines:
    sys.exit(lines.report(arguments.targets, arguments.jobs))
environment = build.sanitized(arguments.jobs)
if arguments.replay:
    sys.exit(work(environment, "replay", *arguments.targets, arguments.replay).returncode)


def run(name):
    if not arguments.resume:
        shutil.rmtree(CAMPAIGN / name, ignore_errors=True)
    inputs = max(arguments.inputs * TARGETS[name].share // 1000, 1)
    # libFuzzer puts compared values into its inputs, and some of those differ from run to run.
    flags = f"-seed={arguments.seed}", f"-use_cmp={int(not arguments.repeatable)}"
    ran, findings = fuzz(name, inputs, flags, environment)
    print(f"{name}: {ran:,} inputs", findings or "and no findings", flush=True)
    return bool(findings)


with ThreadPoolExecutor(arguments.jobs) as pool:
    sys.exit(any(list(pool.map(run, arguments.targets))))
