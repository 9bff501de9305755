"""Compiles the kernels. Everything else is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("colstore/kernels")
# One copy of Cython's memoryview support, instead of one per kernel, halves the build.
SHARED = "colstore.kernels._shared"
# Decoders rely on wrapping integers and read one buffer at several widths. Fused multiply-add
# would make floating-point results depend on the CPU.
FLAGS = ["-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"]
# Cython writes a converter to dict for a struct inside another's constructor, and never calls it.
FLAGS += ["-Wno-unused-function"]
FLAGS += os.environ.get("COLSTORE_OPTIMIZE", "-O3 -g0").split()
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
    "binding": False,
}


class BuildInPlace(build_ext):
    """Leaves the modules in the checkout too, where `import colstore` finds the source first.

    Cython runs here and not on import, since pip imports this file just to read the dependencies.
    """

    def run(self) -> None:
        Path("build").mkdir(exist_ok=True)
        translated = cythonize(
            self.extensions,
            build_dir="build",
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED,
            nthreads=os.cpu_count(),
        )
        by_name = {each.name: each for each in translated}
        for extension in self.extensions:
            made = by_name[extension.name]
            extension.sources, extension.depends = made.sources, made.depends
        self.inplace = True
        self.parallel = os.cpu_count()
        super().run()


def extensions(sources: list[Path]) -> list[Extension]:
    kernels = [
        Extension(
            ".".join(source.with_suffix("").parts),
            [str(source)],
            include_dirs=[str(KERNELS / "common")],
            depends=[str(header) for header in KERNELS.glob("*/*.h")],
            extra_compile_args=FLAGS,
        )
        for source in sources
    ]
    return [Extension(SHARED, ["build/_shared.c"], extra_compile_args=["-O2", "-g0"]), *kernels]


if __name__ == "__main__":
    setup(
        ext_modules=extensions(sorted(KERNELS.glob("*/[a-z]*.py"))),
        cmdclass={"build_ext": BuildInPlace},
    )
