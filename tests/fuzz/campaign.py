"""Runs workers, starts one again after a crash, and gathers what they find."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"


def build_sanitized():
    """A copy of the project whose kernels are built with GCC's sanitizers, and its environment."""
    copy = ROOT / "build" / "sanitized"
    for name in ("colstore", "tests"):
        ignored = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / name, copy / name, ignore=ignored, dirs_exist_ok=True)
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy2(ROOT / name, copy)
    flags = {"CC": "gcc", "CFLAGS": _SANITIZERS, "COLSTORE_OPTIMIZE": "-O1 -g1"}
    command = [sys.executable, "setup.py", "--quiet", "build_ext"]
    subprocess.run(command, cwd=copy, env=os.environ | flags, check=True, stdout=subprocess.DEVNULL)
    # The C++ library must be there when the sanitizer starts, or it cannot follow a throw.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return copy, {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0:"
        "hard_rss_limit_mb=6000:quarantine_size_mb=16",
        "PYTHONMALLOC": "malloc",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }


def fuzz(target, numbers, folder=ROOT, environment=None):
    """(input's number, kind, detail) for each finding."""
    findings, first = [], numbers.start
    while first < numbers.stop:
        command = [sys.executable, "-m", "tests.fuzz.worker", target, str(first), str(numbers.stop)]
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            env = os.environ | (environment or {})
            done = subprocess.run(
                command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=errors, text=True
            )
            errors.seek(0)
            report = errors.read()
        number = None
        for line in done.stdout.splitlines():
            if line.isdigit():
                number = int(line)
            else:
                findings.append((number, *line.split("\t", 1)))
        if number is None:
            raise RuntimeError(f"the {target} worker did not start:\n{report[-3000:]}")
        if done.returncode:
            summary = re.search(r"SUMMARY: .*|.*runtime error.*|Stack \(most.*\n.*", report)
            findings.append(
                (number, summary[0] if summary else f"exit {done.returncode}", report[-300:])
            )
        first = number + 1
    return findings
