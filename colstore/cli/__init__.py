"""The `colstore` command. Each subcommand is a module of `commands`, loaded when it is named."""

import _thread
import gc
import os
import select
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from colstore.cli import output
from colstore.cli.group import colstore
from colstore.errors import ColstoreError

INTERRUPTED = 128 + signal.SIGINT
# Imports make many objects and no garbage. At the usual 700, searching them is a tenth of `head`.
_OBJECTS_PER_COLLECTION = 20_000


def main() -> NoReturn:
    """Run the process's command line, and exit."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that none use.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = lambda message, *_: output.remark(f"note: {message}")
    # Unwinding removes staged and scratch files; the default action would leave them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    sys.unraisablehook = _stop_again
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if status == 0:
        gc.freeze()  # Or Python searches every module for garbage, several times, as it exits.
    sys.exit(status)


def _stop_again(ignored: "sys.UnraisableHookArgs") -> None:
    """Python drops what a signal raises inside a finalizer, so send that signal once more."""
    error = ignored.exc_value
    status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else getattr(error, "code", None)
    if isinstance(error, KeyboardInterrupt | SystemExit) and isinstance(status, int):
        threading.Timer(0.01, _thread.interrupt_main, [status - 128]).start()
    else:
        sys.__unraisablehook__(ignored)


def run(arguments: Sequence[str]) -> int:
    """Run one command and give its exit status. A failure is one line on standard error."""
    try:
        with colstore.make_context("colstore", list(arguments)) as context:
            colstore.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "colstore"
        output.complain(f"{error.format_message()} (see '{command} --help')")
        return 2
    except (ColstoreError, OSError, MemoryError) as error:
        if isinstance(error, BrokenPipeError) and _output_is_closed():
            return 0
        output.complain(output.describe(error))
        return 1
    except UnicodeEncodeError as error:  # Python keeps such bytes of an argument as surrogates.
        output.complain(f"{error.object[:200]!r} holds bytes that are not UTF-8")
        return 1
    except KeyboardInterrupt:
        output.complain("interrupted")
        return INTERRUPTED
    return 0


def _output_is_closed() -> bool:
    """A connection to a store or a cluster can break too, and that is a failure."""
    watcher = select.poll()
    for descriptor in (1, 2):
        watcher.register(descriptor, select.POLLERR | select.POLLHUP)
    return bool(watcher.poll(0))
