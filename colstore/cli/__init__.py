"""The `colstore` command. Each subcommand is a module of `commands`, loaded when it is named."""

import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from colstore.cli import output
from colstore.cli.group import colstore
from colstore.errors import ColstoreError

INTERRUPTED = 128 + signal.SIGINT


def main() -> NoReturn:
    """Run the process's command line, and exit."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Unwinding removes staged and scratch files; the default action would leave them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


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
    except BrokenPipeError:
        return 0
    except (ColstoreError, OSError, MemoryError) as error:
        output.complain(output.describe(error))
        return 1
    except KeyboardInterrupt:
        output.complain("interrupted")
        return INTERRUPTED
    return 0
