"""Fills the templates of an export."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

_BYTES_PER_LINE = 24


def render(template: str, **values: object) -> bytes:
    environment = Environment(
        loader=PackageLoader("nnrig.compiler"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = _comment
    environment.filters["lines"] = _lines
    return environment.get_template(f"{template}.jinja").render(**values).encode()


def _comment(text: str) -> str:
    """Text that cannot end a C comment, continue its line or form a trigraph."""
    return re.sub(r"[^\w .,:;/#()\[\]+-]", "_", text, flags=re.ASCII)


def _lines(data: bytes) -> list[bytes]:
    return [data[at : at + _BYTES_PER_LINE] for at in range(0, len(data), _BYTES_PER_LINE)]
