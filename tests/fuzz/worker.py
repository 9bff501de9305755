"""The process that runs inputs.

python -m tests.fuzz.worker fuzz TARGET FOLDER INPUTS FLAG...   under libFuzzer
python -m tests.fuzz.worker replay TARGET PATH...               files, or folders of them
python -m tests.fuzz.worker smoke                               the seeds, whole and damaged
"""

import ctypes
import os
import random
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

from tests.fuzz import branches

MEMORY = 64 << 20
_FLAGS = (
    "-max_len=4096 -timeout=120 -report_slow_units=120 -rss_limit_mb=3000 -malloc_limit_mb=1024"
)
_FLAGS += " -reload=0 -detect_leaks=0 -print_final_stats=1"
_no_checksum = ctypes.CFUNCTYPE(ctypes.c_uint32)(lambda: 0)


def expose():
    """Let damage past the checksums, and end every buffer where a sanitizer will see it."""
    from colstore import codecs, limits
    from colstore.arrow import buffers
    from colstore.codecs import libraries, registry
    from colstore.formats import batching

    def exact(count, dtype=np.uint8):
        size = count * np.dtype(dtype).itemsize
        limits.check("a buffer's size", size, MEMORY)
        memory = np.empty(size + buffers.PADDING, np.uint8)
        memory.fill(0xA5)
        return memory[:size].view(dtype)

    address = ctypes.cast(_no_checksum, ctypes.c_void_p).value
    codecs.crc32 = lambda *_: 0
    libraries.crc32_address = registry.crc32_address = lambda: address
    limits.usable_memory = lambda: MEMORY
    batching.BUFFER_BYTES = batching.STREAMED_BUFFER_BYTES = 1 << 20
    buffers.empty = exact
    buffers.scratch = lambda purpose, size: exact(size)
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", RuntimeWarning)


class Runner:
    def __init__(self, name):
        from colstore.errors import ColstoreError
        from tests.fuzz.targets import HEADER, TARGETS

        self.target, self.header, self.refusal = TARGETS[name], HEADER, ColstoreError
        self.seeds = list(self.target.seeds())

    def run(self, given):
        """Whether the input was accepted."""
        if len(given) < self.header.size:
            return False
        number, mode = self.header.unpack_from(given)
        try:
            self.target.run(
                given[self.header.size :], self.seeds[number % len(self.seeds)][1], mode
            )
        except self.refusal:
            return False
        return True


def fuzz(name, folder, inputs, *more_flags):
    runner, folder, places = Runner(name), Path(folder), set()
    assert "sanitized" in Path(sys.modules["colstore"].__file__).parts
    first = []
    for number, data in enumerate(runner.target.first_inputs(runner.seeds)):
        first.append(folder / "seeds" / str(number))
        first[-1].write_bytes(data)
    # In a list, since the order of a folder's files would change the run.
    (folder / "seeds.txt").write_text(",".join(map(str, first)))

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
    def test_one(address, size):
        given = ctypes.string_at(address, size)
        try:
            runner.run(given)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            place = f"{type(error).__name__}-{Path(ours.filename).stem}-{ours.lineno}"
            if place not in places:
                places.add(place)
                (folder / "findings" / place).write_bytes(given)
                traceback.print_exc()
        return 0

    process = ctypes.CDLL(None)
    counters = (ctypes.c_uint8 * len(branches.COUNTERS)).from_buffer(branches.COUNTERS)
    process["__sanitizer_cov_8bit_counters_init"](counters, ctypes.byref(counters, len(counters)))
    ctypes.c_int.in_dll(process, "keeps_size").value = runner.target.keeps_size
    # libFuzzer counts an empty input and those that it starts from among its runs.
    runs = int(inputs) + 1 + len(first) + len(os.listdir(folder / "corpus"))
    flags = [
        *_FLAGS.split(),
        f"-runs={runs}",
        *more_flags,
        f"-artifact_prefix={folder}/findings/",
    ]
    words = [name, *flags, f"-seed_inputs=@{folder}/seeds.txt", f"{folder}/corpus"]
    argv = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
    argc, argv = ctypes.c_int(len(words)), ctypes.pointer(argv)
    process.LLVMFuzzerRunDriver(ctypes.byref(argc), ctypes.byref(argv), test_one)


def _forget_lines():
    """Writing the seeds must not count towards the lines that inputs reach."""
    for name, module in list(sys.modules.items()):
        if name.count(".") == 3 and name.startswith("colstore.kernels."):
            getattr(ctypes.CDLL(module.__file__), "__gcov_reset", lambda: None)()


def replay(name, *paths):
    runner = Runner(name)
    _forget_lines()
    for path in map(Path, paths):
        for file in path.iterdir() if path.is_dir() else [path]:
            runner.run(file.read_bytes())


def smoke():
    from tests.fuzz.targets import TARGETS

    chance = random.Random(0)
    for name in TARGETS:
        runner = Runner(name)
        for data, context in runner.seeds:
            runner.target.run(data, context, 0)  # A seed that is refused would guide nothing.
        for given in map(bytearray, runner.target.first_inputs(runner.seeds)):
            given[chance.randrange(runner.header.size, len(given))] ^= 1 << chance.randrange(8)
            runner.run(bytes(given))
        print(name, flush=True)


if __name__ == "__main__":
    command = {"fuzz": fuzz, "replay": replay, "smoke": smoke}[sys.argv[1]]
    if command is fuzz:
        branches.instrument_imports()
    expose()
    command(*sys.argv[2:])
