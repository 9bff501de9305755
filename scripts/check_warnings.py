"""Fails if Cython, GCC or Clang warns about a kernel. Run it as `make warnings`."""

import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from Cython.Compiler import Options
from setuptools import Extension

import setup

COMMANDS = (
    ["clang", "-fsyntax-only"],
    ["gcc", "-c", "-o", os.devnull],  # GCC finds uninitialised values only as it optimises.
)
FLAGS = ["-Wall", "-Wsign-compare", "-Werror", "-DNDEBUG", *setup.FLAGS]
FLAGS += [f"-I{sysconfig.get_path('include')}", f"-I{setup.KERNELS / 'common'}"]


def is_clean(kernel: Extension) -> bool:
    source = Path(kernel.sources[0])
    passed = source.with_suffix(".passed")
    changed = max(map(os.path.getmtime, [source, *kernel.depends, setup.__file__, __file__]))
    if passed.exists() and passed.stat().st_mtime > changed:
        return True
    if any(subprocess.run([*command, *FLAGS, source]).returncode for command in COMMANDS):
        return False
    passed.touch()
    return True


if __name__ == "__main__":
    Options.warning_errors = True
    kernels = cythonize(
        setup.extensions(sorted(setup.KERNELS.glob("*/[a-z]*.py")))[1:],
        build_dir="build/warnings",
        compiler_directives=setup.DIRECTIVES,
        shared_utility_qualified_name=setup.SHARED,
        quiet=True,
    )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if failed := list(pool.map(is_clean, kernels)).count(False):
            sys.exit(f"{failed} of {len(kernels)} kernels have warnings.")
    print(f"{len(kernels)} kernels compile without warnings.")
