"""The entry point: turns errors into messages and exit statuses. `commands.py` lists the commands."""

import io
import os
import sys
import warnings
from typing import Annotated

from typer import Exit, Option, Typer

from nnrig.cli.commands import Commands
from nnrig.cli.stale_reports import failing_until_finished
from nnrig.errors import InputError, NnrigError
from nnrig.interrupts import unwind_on_signals

app = Typer(
    cls=Commands,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nnrig {version('nnrig')}")
        raise Exit


def _show_cmake_module(wanted: bool) -> None:
    if wanted:
        from nnrig.toolchain.paths import firmware_dir

        print((firmware_dir() / "nnrig_add_models.cmake").as_posix())
        raise Exit


@app.callback()
def _nnrig(
    _: Annotated[bool, Option("--version", help="Print the version.", callback=_show_version, is_eager=True)] = False,
    __: Annotated[
        bool,
        Option("--cmake-module", help="Print the CMake module's path.", callback=_show_cmake_module, is_eager=True),
    ] = False,
) -> None:
    """Compile, run and test neural networks on Cortex-M microcontrollers.

    Exit status: 0 good, 1 the answer is no, 2 bad usage or input, 3 the target failed.
    """


def _say(text: str, colour: str) -> None:
    from nnrig.cli.console import err, printable  # --help is quicker without

    err.print(printable(text), style=colour)


def _run() -> None:
    """What the system refuses, such as room on a disk for what is printed, is an error like any other."""
    try:
        app(prog_name="nnrig")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries to print the rest as it exits
        what = error.filename or "a file or the standard output"
        raise InputError(f"Cannot use {what}: {error.strerror or error}. Check the path and the disk.") from error


def main() -> None:
    warnings.showwarning = lambda message, *where, **more: _say(f"warning: {message}", "yellow")
    unwind_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives a pipe its code page, which lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with failing_until_finished(sys.argv[1:]):
            _run()
    except NnrigError as error:
        _say(f"error: {error}", "red")
        sys.exit(error.exit_status)
