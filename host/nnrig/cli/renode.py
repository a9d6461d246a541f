"""`nnrig renode`"""

import os
from typing import Annotated

from typer import Argument

from nnrig.toolchain.install import installed_renode


def renode(
    arguments: Annotated[list[str] | None, Argument(metavar="-- ARGUMENTS", help="Renode's own, after a --.")] = None,
) -> None:
    """For example: nnrig renode -- --console script.resc"""
    found = installed_renode()
    os.execve(found.program, [str(found.program), *(arguments or ())], os.environ | found.environment)
