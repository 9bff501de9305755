"""A progress bar on standard error, where that is a terminal."""

import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from colstore.render.terminal import cut, printable

if TYPE_CHECKING:
    from rich.progress import Progress

# Work that ends sooner shows nothing, and does not pay for loading rich.
_QUIET_SECONDS = 0.4
_LABEL_CELLS = 40


class Meter:
    """Takes reports from any thread. With no total, the bar only shows that work goes on."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.done = 0.0
        self.total: float | None = None

    def __call__(self, done: float, total: float | None, label: str | None = None) -> None:
        self.done, self.total, self.label = done, total, label or self.label


@contextmanager
def progress(label: str, beside_output: bool = False) -> Iterator[Meter]:
    """Show the meter while the block runs, and then erase it.

    A block that prints is `beside_output`: it gets a meter only if its output goes to a file, since
    a terminal or a pager would show the two mixed.
    """
    meter = Meter(label)
    if not sys.stderr.isatty() or (beside_output and not _prints_to_file()):
        yield meter
        return
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(meter, finished), daemon=True)
    painter.start()
    try:
        yield meter
    finally:
        finished.set()
        painter.join()


def _prints_to_file() -> bool:
    return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)


def _paint(meter: Meter, finished: threading.Event) -> None:
    started = time.monotonic()
    if finished.wait(_QUIET_SECONDS):
        return
    with _display() as display:
        task = display.add_task("", total=None, seconds=0)
        while True:
            label = cut(printable(meter.label), _LABEL_CELLS)
            seconds = time.monotonic() - started
            display.tasks[0].total = meter.total
            display.update(
                task, description=label, completed=meter.done, seconds=seconds, refresh=True
            )
            if finished.wait(0.2):
                return


def _display() -> "Progress":
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.BarColumn(bar_width=24),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[seconds]:3.0f} s"),
        bars.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
