"""The group of commands."""

import importlib

import click

from colstore.errors import suggestion
from colstore.version import VERSION

COMMANDS = (
    "convert", "compare", "head", "cat", "count", "schema",
    "inspect", "verify", "diff", "skew", "sql",
    "audit", "compact", "recover",
)  # fmt: skip


class _LazyGroup(click.Group):
    """Imports only the command that runs: most of a short command's time is its imports."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"no such command {cmd_name!r}; {suggestion(cmd_name, COMMANDS)}")
        module = importlib.import_module(f"colstore.cli.commands.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="colstore", message="%(prog)s %(version)s")
def colstore() -> None:
    """Read, write, compare and query ORC, Parquet, Hive text, CSV, JSON, Avro and more.

    \b
    Examples:
      colstore convert flights.csv flights.orc
      colstore compare flights.csv --goal size
    """
