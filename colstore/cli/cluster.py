"""The connection that --scheduler asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from colstore.errors import UnsupportedError
from colstore.plugins import require


@contextmanager
def client_of(scheduler: str | None) -> Iterator[Any]:
    """A Dask client of the scheduler at that address, or None for no address."""
    if scheduler is None:
        yield None
        return
    require("distributed", "dask", "'dask[distributed]'")
    from distributed import Client

    try:
        client = Client(scheduler, set_as_default=False)
    except ValueError as error:
        raise UnsupportedError(f"--scheduler: {error}; give it as tcp://HOST:PORT") from None
    with client:
        yield client
