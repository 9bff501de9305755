"""Loading the codecs and formats that other packages declare as entry points."""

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
