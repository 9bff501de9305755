"""Loading other packages: optional ones, and the codecs and formats that are entry points."""

import importlib
from collections.abc import Iterator

from colstore.errors import UnsupportedError


def load_plugins(group: str) -> Iterator[object]:
    """What each entry point names. A class is called, to give an instance."""
    from importlib.metadata import entry_points  # It is slow to import.

    for entry in entry_points(group=group):
        try:
            loaded = entry.load()
            yield loaded() if isinstance(loaded, type) else loaded
        except Exception as error:
            raise UnsupportedError(
                f"the plug-in {entry.value} does not load ({error}); repair or uninstall it"
            ) from error


def require(module: str, extra: str, package: str) -> None:
    """Import an optional package, or say which extra installs it."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise UnsupportedError(
            f"{error}; install colstore with its [{extra}] extra, or run: pip install {package}"
        ) from None
