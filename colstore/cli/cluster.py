"""The connection that --scheduler asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from colstore.errors import UnsupportedError


@contextmanager
def client_of(scheduler: str | None) -> Iterator[Any]:
    """A Dask client of the scheduler at that address, or None for no address."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise UnsupportedError(
            "--scheduler needs Dask; install colstore with its [dask] extra, "
            "or run: pip install 'dask[distributed]'"
        ) from None
    try:
        client = Client(scheduler, set_as_default=False)
    except ValueError as error:
        raise UnsupportedError(f"--scheduler: {error}; give it as tcp://HOST:PORT") from None
    with client:
        yield client
