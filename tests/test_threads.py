import subprocess
import sys
import textwrap
import threading
import time

import pytest

from colstore.threads import Workers

PRELUDE = """
import atexit, gc, os, sys, threading, time
from colstore.threads import Workers

def work():
    return Workers(2).map(abs, [-1, -2]) + list(Workers(2).stream(abs, [-3, -4, -5]))
"""
SCRIPTS = {
    "in an exit handler": "work(); atexit.register(lambda: print(work() == [1, 2, 3, 4, 5]))",
    "first used after the main thread has ended": """
        def late():
            threading.main_thread().join()
            print(work() == [1, 2, 3, 4, 5])
        threading.Thread(target=late).start()
    """,
    "a forked child neither waits for its parent's work nor goes on with it": """
        gate = threading.Event()
        dropped, resumed = (Workers(n).stream(lambda n: n and gate.wait(), [0, 1]) for n in (2, 3))
        next(dropped), next(resumed)
        if not os.fork():
            del dropped
            try:
                next(resumed)
            except Exception as error:
                print("after a fork" in str(error), flush=True)
            os._exit(0)
        os.wait()
        gate.set()
    """,
    "a forked child does not wait for a value that a thread was computing": """
        import signal
        from colstore.table.read.file_scan import ScanPlan
        inside, gate = threading.Event(), threading.Event()
        class Output:
            types = property(lambda _: (inside.set(), os.getpid() != parent or gate.wait()) and [])
        parent, plan = os.getpid(), ScanPlan(None, Output(), None, frozenset(), False)
        threading.Thread(target=lambda: plan._least_row_bits).start()
        inside.wait()
        if not os.fork():
            signal.alarm(10)
            print(plan._least_row_bits == 0, flush=True)
            os._exit(0)
        os.wait()
        gate.set()
    """,
    "collected by its own worker": """
        dropped, done = threading.Event(), threading.Event()
        def collect(number):
            if number:
                dropped.wait(), gc.collect(), done.set()
        gc.disable()
        cycle = [Workers(2).stream(collect, [0, 1])]
        next(cycle[0]), cycle.append(cycle)
        del cycle
        dropped.set()
        print(done.wait(10), flush=True)
        os._exit(0)
    """,
}


@pytest.mark.parametrize("case", SCRIPTS)
def test_work_ends_however_the_process_goes_on(case):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(SCRIPTS[case])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout == "True\n", done.stderr


@pytest.mark.parametrize("threads", [1, 2])
def test_stop_iteration_in_the_work_is_not_the_end_of_the_items(threads):
    with pytest.raises(StopIteration):
        Workers(threads).map(next, [iter([1]), iter([]), iter([2])])


@pytest.mark.parametrize("threads", [1, 3])
def test_feed_gives_results_in_order_on_the_calling_thread(threads):
    def work(number):
        time.sleep(number % 3 / 1000)
        return number

    taken = []
    Workers(threads).feed(work, range(30), lambda n: taken.append((n, threading.get_ident())))
    assert taken == [(number, threading.get_ident()) for number in range(30)]
