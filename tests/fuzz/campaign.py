"""Runs a worker on a target, and reads what libFuzzer says of it."""

import os
import re
import shutil
import subprocess
import sys

from tests.fuzz.build import BUILD

CAMPAIGN = BUILD / "campaign"
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "ARROW_DEFAULT_MEMORY_POOL": "system"}
_ENVIRONMENT |= {"OPENBLAS_NUM_THREADS": "1"}
# libFuzzer's progress, the interpreter's own frames, and shadow bytes.
_PROGRESS = re.compile(r'#|INFO|stat::|"|\s+#\d+ .*(Python-|libc|libffi|libfuzzer)|..0x')


def work(environment, *arguments, **options):
    # Without -P, the checkout's package would hide the instrumented copy.
    command = [sys.executable, "-P", "-m", "tests.fuzz.worker", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | _ENVIRONMENT | environment, **options)


def fuzz(name, inputs, flags, environment):
    """The number of mutated inputs that ran, and a report of any findings."""
    folder = CAMPAIGN / name
    shutil.rmtree(folder / "findings", ignore_errors=True)
    for part in "seeds", "corpus", "findings":
        (folder / part).mkdir(parents=True, exist_ok=True)
    with open(folder / "log", "wb") as file:
        done = work(environment, "fuzz", name, folder, inputs, *flags, stderr=file)
    log = (folder / "log").read_text(errors="replace")
    counts = re.search(r"#(\d+)\s+INITED.*number_of_executed_units: (\d+)", log, re.DOTALL)
    ran = int(counts[2]) - int(counts[1]) if counts else 0
    found = sorted((folder / "findings").iterdir())
    if not found and not done.returncode and ran:
        return ran, ""
    lines = [line for line in log.splitlines() if not _PROGRESS.match(line)]
    lines += [f"python -m tests.fuzz {name} --replay {os.path.relpath(path)}" for path in found]
    return ran, "\n".join([*lines, f"{name} failed, with exit status {done.returncode}"])
