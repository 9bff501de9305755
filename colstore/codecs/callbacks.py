"""Codecs written in Python, wrapped so that kernels can call them back."""

import _thread
import threading
from collections.abc import Callable

from colstore.arrow.buffers import Bytes
from colstore.kernels.common.native_codecs import Transformer, from_python

_FAILED = -1
_last = threading.local()


def called_back(function: Callable[[memoryview, memoryview], int]) -> Transformer:
    """`function` fills the start of its second argument, and returns that length or raises."""

    def guarded(data: memoryview, out: memoryview) -> int:
        try:
            length = int(function(data, out))
            if not 0 <= length <= len(out):
                raise ValueError(f"it gave {length:,} bytes where {len(out):,} fit")
            return length
        except KeyboardInterrupt:  # No exception can pass through a kernel, so it is sent again.
            _thread.interrupt_main()
        except Exception as error:  # Each library has its own error classes.
            _last.failure = f"{type(error).__name__}: {error}"
        return _FAILED

    return from_python(guarded)


def take_failure() -> str | None:
    """Why this thread's last callback failed, if it did."""
    failure: str | None = vars(_last).pop("failure", None)
    return failure


def copy_into(data: Bytes, out: memoryview) -> int:
    view = memoryview(data).cast("B")
    out[: len(view)] = view
    return len(view)
