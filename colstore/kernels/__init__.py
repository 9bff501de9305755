"""Per-value loops, in Cython's pure Python mode. They are compiled at install and release the GIL.

A kernel takes buffers and integers and returns a status; its caller allocates and raises.
A function that the module's .pxd declares is a C function, with the clauses given there.
"""

import sys
from importlib import machinery
from types import ModuleType


class _Unbuilt(machinery.SourceFileLoader):
    """Stands in for Python's loader: uncompiled, a kernel would be 10,000 times slower."""

    def exec_module(self, module: ModuleType) -> None:
        raise ImportError(
            f"colstore's kernels are not compiled for this Python ({self.name} is missing): "
            "run `pip install .` in the checkout"
        )


def refuse_uncompiled(folder: str) -> None:
    """Make Python import only compiled modules from a folder of kernels."""
    sys.path_importer_cache[folder] = machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_Unbuilt, machinery.SOURCE_SUFFIXES),
    )
