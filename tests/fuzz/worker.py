"""python -m tests.fuzz.worker TARGET FIRST STOP: runs those inputs, each made from its number.

It prints each input's number before it runs, so that a crash can be traced, and then any finding.
"""

import faulthandler
import random
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

from colstore import codecs, limits
from colstore.arrow import buffers
from colstore.errors import ColstoreError

CPU_SECONDS = 20
MEMORY = 1 << 30


def expose():
    """Let damage past the checksums, and put the end of every buffer where a sanitizer sees it."""

    def exact(count, dtype=np.uint8):
        size = count * np.dtype(dtype).itemsize
        limits.check("a buffer's size", size, MEMORY)
        return np.frombuffer(bytearray(b"\xa5") * (size + buffers.PADDING), dtype, count)

    codecs.crc32 = lambda *_: 0
    limits.usable_memory = lambda: MEMORY
    buffers.empty = exact
    buffers.scratch = lambda purpose, size: exact(size)


def main(name, first, stop):
    expose()
    from tests.fuzz.mutate import mutate
    from tests.fuzz.targets import TARGETS

    target = TARGETS[name]
    with tempfile.TemporaryDirectory() as folder:
        seeds = list(target.seeds(Path(folder)))
    # An input that takes too long ends the process, with its traceback.
    faulthandler.register(signal.SIGPROF, all_threads=False, chain=True)
    warnings.simplefilter("error", RuntimeWarning)
    for number in range(first, stop):
        print(number, flush=True)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        rng = random.Random(number)
        data, options = rng.choice(seeds)
        try:
            target.run(mutate(data, rng), options, rng)
        except ColstoreError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = [
                f
                for f in frames
                if f.filename.endswith(".py") and "site-packages" not in f.filename
            ][-1]
            where = f"{Path(place.filename).parent.name}/{Path(place.filename).name}:{place.lineno}"
            print(f"{type(error).__name__} at {where}\t{str(error)[:160]!r}", flush=True)
            if stop == first + 1:
                raise
    signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
