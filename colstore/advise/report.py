"""What every report can do: print, show in Jupyter, and become a page or a table."""

import abc
import functools
import importlib.util
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from colstore.plugins import require
from colstore.render import terminal

if TYPE_CHECKING:
    import jinja2


class Report(abc.ABC):
    """`print` gives it as text that fits the terminal; Jupyter shows it as HTML."""

    _template: ClassVar[str]

    @abc.abstractmethod
    def lines(self) -> Iterable[str]:
        """The report for a terminal."""

    @abc.abstractmethod
    def as_dict(self) -> dict[str, Any]:
        """The report as values that JSON can hold."""

    @abc.abstractmethod
    def to_table(self) -> pa.Table:
        """The report's main table."""

    def to_html(self) -> str:
        """One page that loads nothing else. It needs the [report] extra."""
        return self._render(whole_page=True)

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str | None:
        return self._render(whole_page=False) if importlib.util.find_spec("jinja2") else None

    def _render(self, whole_page: bool) -> str:
        return templates().get_template(self._template).render(report=self, whole_page=whole_page)


@functools.cache
def templates() -> "jinja2.Environment":
    """The HTML templates, or an error that says what to install."""
    require("jinja2", "report", "jinja2")
    import jinja2

    from colstore.advise.layouts import charts
    from colstore.advise.warehouse import treemap

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("colstore.advise"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "size": terminal.size,
        "duration": terminal.duration,
        "counted": terminal.counted,
        "text": lambda value: terminal.printable(str(value)),
    }
    environment.globals |= {"charts": charts, "treemap": treemap}
    return environment
