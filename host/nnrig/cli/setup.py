"""`nnrig setup`"""

import shlex
import sys
from typing import Annotated

from typer import Option, confirm

from nnrig.cli.console import err, out
from nnrig.errors import InputError
from nnrig.toolchain import install


def setup(yes: Annotated[bool, Option("--yes", "-y", help="Install system packages without asking.")] = False) -> None:
    if missing := install.missing_system_tools():
        err.print(f"Missing: {', '.join(tool.name for tool in missing)}. To install:")
        for command in install.install_commands(missing):
            err.print(f"  {shlex.join(command)}")
        if not yes and not (sys.stdin.isatty() and confirm("Run this?", err=True)):
            raise InputError("Nothing was installed. Run the above yourself, or `nnrig setup --yes`.")
        err.print("Installing; this can take a few minutes.")
        install.install_system_tools(missing)
    if sys.platform == "win32":
        out.print("Ready, but for the target renode:, which needs WSL.")
        return
    if not install.find_renode():
        with err.status(f"Installing Renode {install.RENODE_VERSION} from conda-forge"):
            install.install_renode()
    out.print(f"Ready: Renode {install.RENODE_VERSION}, {', '.join(tool.name for tool in install.SYSTEM_TOOLS)}.")
    out.print("To start that Renode yourself, run `nnrig renode`.")
