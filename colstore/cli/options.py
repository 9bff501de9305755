"""Flags that several commands share, and how their text becomes the API's arguments."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

ENCODING = "serialization.encoding"
STANDARD_STREAM = "-"
_READS_INPUT = "colstore.reads_input"

_NAME = re.compile(r"(?:`[^`]*`|[^,])+")
_QUOTED = re.compile(r"`((?:[^`]|``)*)`")


def split_names(text: str) -> list[str]:
    """The items of a comma-separated list. Backquotes keep a comma or a space in a name."""
    return [
        _QUOTED.sub(lambda quoted: quoted[1].replace("``", "`"), item.strip())
        for item in _NAME.findall(text)
    ]


def names(context: click.Context, flag: click.Parameter, given: Sequence[str]) -> list[str] | None:
    found = [name for text in given for name in split_names(text)]
    if given and not found:
        raise click.BadParameter("it names nothing", context, flag)
    return found or None


def pairs(context: click.Context, flag: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    for text in given:
        if "=" not in text[1:]:
            raise click.BadParameter(f"{text!r} is not of the form {flag.metavar}", context, flag)
    return dict(text.split("=", 1) for text in given)


def _condition(_: click.Context, __: click.Parameter, given: Sequence[str]) -> str | None:
    if len(given) < 2:
        return given[0] if given else None
    # The line end closes any comment.
    return " AND ".join(f"({text}\n)" for text in given)


def _source(context: click.Context, flag: click.Parameter, given: str) -> Any:
    """A path; or for "-", all of standard input."""
    if given != STANDARD_STREAM:
        return given
    from colstore.io.spool import Spool

    if context.meta.get(_READS_INPUT):
        raise click.BadParameter("standard input can be read only once", context, flag)
    context.meta[_READS_INPUT] = True
    return Spool(sys.stdin.buffer, "<stdin>")


def _one_or_many(context: click.Context, flag: click.Parameter, given: Sequence[str]) -> Any:
    found = [_source(context, flag, each) for each in given]
    return found[0] if len(found) == 1 else found


def source(name: str) -> Decorator:
    return click.argument(name, callback=_source)


list_option = partial(click.option, multiple=True, callback=names, metavar="A,B")
pair_option = partial(click.option, multiple=True, callback=pairs, metavar="KEY=VALUE")
number_option = partial(click.option, type=click.IntRange(1), metavar="N")


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def sources(metavar: str = "PATH...", required: bool = True) -> Decorator:
    return click.argument(
        "source", nargs=-1, required=required, metavar=metavar, callback=_one_or_many
    )


def _add_encoding(context: click.Context, _: click.Parameter, name: str | None) -> None:
    if name is not None:
        context.params["properties"][ENCODING] = name


def encoding(**more: Any) -> Decorator:
    help = "The character set of text or CSV that is read, such as cp1252 or gb18030."
    return click.option("--encoding", metavar="NAME", help=help, **more)


class Seconds(click.ParamType[float]):
    """A time such as 30, 30s or 2m."""

    name = "seconds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        found = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(s|m|min|h|)", str(value))
        if found is None or not float(found[1]):
            self.fail(f"{value!r} is not a time such as 30, 30s or 2m", param, ctx)
        return float(found[1]) * {"m": 60, "min": 60, "h": 3600}.get(found[2], 1)


def with_threads(settings: dict[str, str], threads: int | None) -> dict[str, str]:
    return settings if threads is None else settings | {"colstore.threads": str(threads)}


def _check_page(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    """Fail now, and not after the measuring, if the page could not be written."""
    if path is not None:
        from colstore.advise.report import templates

        templates()
        if os.path.isfile(path) and not path.lower().endswith((".html", ".htm")):
            raise click.BadParameter(
                f"{path} exists and is not an .html file, so it is not replaced"
            )
        os.listdir(os.path.dirname(path) or ".")
    return path


FORMATS = "orc, parquet, textfile, sequencefile, csv, json, avro or arrow"

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
columns = list_option("--columns", help="Only these columns; a.b is a field of a struct.")
where = click.option(
    "--where",
    "filters",
    multiple=True,
    callback=_condition,
    metavar="CONDITION",
    help="Only the rows that meet this HiveQL condition.",
)
schema = click.option(
    "--schema",
    metavar="COLUMNS",
    help='The columns, as "id int, name string" or as a CREATE TABLE statement.',
)
threads = number_option("--threads", help="By default, one for each usable CPU.")
limit = partial(number_option, type=click.IntRange(0), default=10)
budget = partial(click.option, "--budget", type=Seconds(), default=30)
timestamp_unit = click.option(
    "--timestamp-unit",
    type=click.Choice(["s", "ms", "us", "ns"]),
    help="Floor ORC, INT96 and text timestamps to this unit.",
)
compat = click.option(
    "--compat",
    type=click.Choice(["standard", "legacy", "latest"]),
    help="Who must read it: Spark 3.4+ and Trino (standard), or Hive 2 and 3 (legacy). "
    "By default, whoever reads the table that is there; else standard.",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."
)
tables = pair_option("--table", "tables", metavar="NAME=PATH", help="Name a file or table for SQL.")
hiveconf = pair_option("--hiveconf", "-hiveconf", "settings", help="Set a setting, as SET does.")
html = click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True),
    callback=_check_page,
    help="Also write the report as one self-contained page.",
)

opening = together(
    schema,
    click.option("--format", metavar="NAME", help=f"{FORMATS}.  [default: from the content]"),
    # Eager, so that the properties are there by the time that --encoding adds to them.
    pair_option(
        "--property", "properties", is_eager=True, help="A table property, such as field.delim=';'."
    ),
    encoding(callback=_add_encoding, expose_value=False),
    threads,
)

reading = together(columns, where, opening, timestamp_unit)
"""The options of `colstore.scan`, under the same names."""
