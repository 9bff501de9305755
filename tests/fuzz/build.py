"""Copies of the package whose kernels Clang has instrumented, under build/fuzz."""

import os
import re
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize

import setup

BUILD = Path("build/fuzz").resolve()
LIBFUZZER = BUILD / "libfuzzer.so"
_HERE = Path(__file__).parent
_SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
_SANITIZERS = [
    *("-O1", "-gline-tables-only", "-fno-omit-frame-pointer", "-fno-sanitize-recover=all"),
    "-fsanitize=address,undefined,fuzzer-no-link",
    # Clang's AddressSanitizer, unlike GCC's, does not announce itself to arena.pxd.
    "-D__SANITIZE_ADDRESS__",
    # These depend on addresses, so a seed would no longer decide the run.
    "-fno-sanitize-coverage=stack-depth,indirect-calls,pc-table",
    f"-fsanitize-ignorelist={_HERE / 'uninstrumented.txt'}",
    f"-fsanitize-coverage-ignorelist={_HERE / 'uninstrumented.txt'}",
]
# Cython's support code has no #line of its own, and would count as the kernel's next lines.
_LAST_NUMBERED = re.compile(r"^#line .*\n.*\n(?!\n?#line)", re.MULTILINE)
_NOT_READERS = ("exec/*", "expr/*", "*_writer/*", "*_writer.py", "*_encoder.py")
_NOT_READERS += ("out_stream.py", "statistics.py", "numbering.py", "join.py", "formatting.py")
_NOT_READERS += ("column_streams.py", "gather.py", "hashing.pxd")


def is_reader(kernel):
    return not any(map(kernel.match, _NOT_READERS))


def kernels():
    return sorted(setup.KERNELS.glob("*/[a-z]*.py"))


def sanitized(jobs):
    """The environment of a process whose reader kernels run under the sanitizers."""
    folder = _build("sanitized", list(filter(is_reader, kernels())), _SANITIZERS, jobs)
    # libFuzzer goes first, since AddressSanitizer has do-nothing versions of its callbacks.
    preloaded = f"{_link_libfuzzer()} {_runtime('asan', 'so')}"
    return {
        "PYTHONPATH": f"{folder}:.",
        "LD_PRELOAD": preloaded,
        "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0:allocator_may_return_null=1:"
        "malloc_context_size=0:quarantine_size_mb=8:max_malloc_fill_size=1048576",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }


def counting(jobs):
    """The environment of a process whose kernels count their lines for gcov."""
    return {"PYTHONPATH": f"{_build('counting', kernels(), ['-O0', '--coverage'], jobs)}:."}


def _runtime(name, suffix):
    folder = subprocess.check_output(["clang", "-print-runtime-dir"], text=True).strip()
    return next(Path(folder).glob(f"libclang_rt.{name}-{os.uname().machine}.{suffix}"))


def _link_libfuzzer():
    archive = ["-Wl,--whole-archive", _runtime("fuzzer_no_main", "a"), "-Wl,--no-whole-archive"]
    exports = f"-Wl,--version-script={_HERE / 'exports.map'}"
    mutator = ["-O2", "-fPIC", "-x", "c", _HERE / "mutator.c", "-x", "none"]
    LIBFUZZER.unlink(missing_ok=True)
    subprocess.run(["clang++", "-shared", *mutator, *archive, exports, "-o", LIBFUZZER], check=True)
    return LIBFUZZER


def _build(name, sources, flags, jobs):
    folder = BUILD / name
    own = {source.with_suffix(_SUFFIX) for source in sources}
    shutil.copytree(
        "colstore",
        folder / "colstore",
        ignore=lambda at, names: [n for n in names if n == "__pycache__" or Path(at, n) in own],
        dirs_exist_ok=True,
    )
    # With #line directives, reports and counts name the lines of the kernels' Python source.
    translated = cythonize(
        setup.extensions(sources)[1:],
        build_dir=str(BUILD / "c"),
        compiler_directives=setup.DIRECTIVES,
        shared_utility_qualified_name=setup.SHARED,
        emit_linenums=True,
        c_line_in_traceback=False,
        nthreads=jobs if jobs > 1 else 0,
        quiet=True,
    )
    includes = [f"-I{sysconfig.get_path('include')}", f"-I{setup.KERNELS / 'common'}"]
    command = ["clang", "-w", "-fPIC", "-DNDEBUG", *includes, *setup.FLAGS, *flags]

    def make(extension):
        module = folder / (extension.name.replace(".", "/") + _SUFFIX)
        changed = max(map(os.path.getmtime, extension.sources + extension.depends))
        if not module.exists() or module.stat().st_mtime < changed:
            code = module.with_suffix(".o")
            module.with_suffix(".gcda").unlink(missing_ok=True)
            text = _LAST_NUMBERED.sub(r"\g<0>#line 9000\n", Path(*extension.sources).read_text())
            subprocess.run(
                [*command, "-xc", "-c", "-", "-o", code], input=text.encode(), check=True
            )
            subprocess.run([*command, "-shared", code, "-o", module], check=True)

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(make, translated))
    return folder
