"""One HTML page that needs no other file and runs no script."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from nnrig.checks.result import Result, Table
from nnrig.reports import pictures
from nnrig.reports.timeline import lanes_of
from nnrig.wording import cell_text, layer_label, printable


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nnrig.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["cell"] = cell_text
    environment.filters["label"] = layer_label
    environment.globals["pictures"] = pictures
    environment.globals["lanes_of"] = lanes_of
    return environment


def html_page(results: Sequence[Result]) -> str:
    return _environment().get_template("page.html.jinja").render(results=results)


def html_table(table: Table) -> str:
    """For another page, such as Robot Framework's log."""
    return (
        _environment()
        .from_string('{% import "parts.html.jinja" as parts %}{{ parts.table(table) }}')
        .render(table=table)
    )
