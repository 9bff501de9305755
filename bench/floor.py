"""The time that the codec alone takes, which no reader or writer can beat."""

import threading
import time
from collections.abc import Callable

import colstore as cs
from colstore.codecs.builtin import ZSTD
from colstore.threads import usable_cpus


class _TimedZstd:
    name = "zstd"

    def __init__(self) -> None:
        self.seconds = 0.0
        self._lock = threading.Lock()

    def _timed(self, method, *arguments):
        start = time.thread_time()
        result = method(*arguments)
        with self._lock:
            self.seconds += time.thread_time() - start
        return result

    def compress(self, data, level):
        return self._timed(ZSTD.compress, data, level)

    def decompress_into(self, data, out):
        return self._timed(ZSTD.decompress_into, data, out)


def above_floor(run: Callable[[], object], seconds: float) -> str:
    """How `seconds` compares with zstd's share of `run`, spread over all the cores."""
    cs.register_codec(timed := _TimedZstd())
    run()
    cs.register_codec(ZSTD)
    return f"{seconds / (timed.seconds / usable_cpus()):.1f}x the floor"
