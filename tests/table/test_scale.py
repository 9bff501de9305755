"""Large tables, each in a process of its own with 256 descriptors."""

import json
import os
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pytest

import colstore as cs

pytestmark = pytest.mark.slow
GIGABYTE = 10**9
PRELUDE = """
import json, resource, sys, time
import numpy as np, pyarrow as pa
import colstore as cs
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
path, size = sys.argv[1], int(sys.argv[2])

def batches(count, rows=250_000):
    generator = np.random.default_rng(0)
    for _ in range(count):
        columns = {name: generator.integers(0, 10**6, rows) for name in "abcdefg"}
        yield pa.record_batch({**columns, "k": generator.integers(0, 50, rows)})

def stream(count):
    return pa.RecordBatchReader.from_batches(next(batches(1)).schema, batches(count))

started = time.process_time()
"""
REPORT = """
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.process_time() - started, int(peak.split()[1]) * 1024]))
"""


def measure(code, path, size):
    """The CPU seconds and the peak memory that the code takes."""
    command = [sys.executable, "-c", PRELUDE + code + REPORT, path, str(size)]
    seconds, peak = json.loads(subprocess.check_output(command))
    print(f"{size:,}: {seconds:.1f} s, {peak / 1e6:.0f} MB")
    return seconds, peak


def test_ten_thousand_partitions(tmp_path):
    code = """
table = pa.table({"id": np.arange(size * 20), "k": np.arange(size * 20) % size})
assert cs.write_table(table, path, partition_by="k").files == size
assert cs.read_table(path).sort_by("id").equals(table)
"""
    (small, _), (large, peak) = (measure(code, tmp_path / str(n), n) for n in (2_000, 10_000))
    assert peak < GIGABYTE
    assert large < 5 * small * 2


def test_a_hundred_thousand_files(tmp_path):
    code = 'assert cs.read_table(path)["id"].to_numpy().sum() == 3 * size'
    results = []
    for count in (10_000, 100_000):
        for folder in range(count // 1000):
            first = tmp_path / str(count) / f"k={folder}" / "0"
            first.parent.mkdir(parents=True)
            cs.write_table(pa.table({"id": [1, 2]}), first, format="orc")
            for number in range(1, 1000):
                os.link(first, first.with_name(str(number)))
        results.append(measure(code, tmp_path / str(count), count))
    (small, _), (large, peak) = results
    assert peak < GIGABYTE
    assert large < 10 * small * 2


@pytest.mark.parametrize("options", ["", "sort_by='a'", "partition_by='k'", "verify=True"])
def test_memory_stays_flat_past_its_limit(options, tmp_path):
    """1.3 GB of rows."""
    code = f"""
assert cs.write_table(stream(size), path + "/a.orc", {options}).rows == size * 250_000
assert cs.convert(path + "/a.orc", path + "/b.parquet").rows == size * 250_000
"""
    assert measure(code, tmp_path, 80)[1] < GIGABYTE


@pytest.mark.parametrize("options", ["", "sort_by='a'", "partition_by='k'"])
def test_ctrl_c_stops_a_write_and_leaves_nothing(options, tmp_path):
    code = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
print(flush=True)
cs.write_table(stream(size), path + '/t.orc', {options})
"""
    command = [sys.executable, "-c", PRELUDE + code, tmp_path, "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(2)
        assert list(tmp_path.iterdir())
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=10)[1]
        finally:
            child.kill()
    assert not list(tmp_path.iterdir())
