"""What the commands that use a rig share: its options, and how a result is shown and saved."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from nnrig.checks.result import Result
from nnrig.cli.console import err, out, print_json, printable, progress_bars
from nnrig.cli.tables import print_table
from nnrig.harness.rig import Rig
from nnrig.reports import as_json, write_reports
from nnrig.targets.names import is_bare_platform

_FIRMWARE, _REPORTS = "Firmware", "Reports"

Elf = Annotated[
    Path | None, Option("--elf", help="Your own firmware, with the agent linked in.", rich_help_panel=_FIRMWARE)
]
GdbPort = Annotated[
    int | None,
    Option(
        "--gdb",
        metavar="PORT",
        min=1,
        max=65535,
        help="Halt the simulator at reset, and wait for GDB on this port of 127.0.0.1.",
        rich_help_panel=_FIRMWARE,
    ),
]
Html = Annotated[Path | None, Option("--html", help="Write a page with pictures.", rich_help_panel=_REPORTS)]
Junit = Annotated[Path | None, Option("--junit", help="Write JUnit XML.", rich_help_panel=_REPORTS)]
Reproducers = Annotated[
    Path, Option("--reproducers", metavar="DIR", help="Where a failing case is saved.", rich_help_panel=_REPORTS)
]


@contextmanager
def open_rig(target: str, elf: Path | None = None, gdb_port: int | None = None) -> Iterator[Rig]:
    if gdb_port and target.startswith("renode:") and not is_bare_platform(target):
        _announce_gdb(target.partition(":")[2], elf, gdb_port)
    with progress_bars() as progress, Rig(target, elf=elf, gdb=gdb_port, progress=progress) as rig:
        yield rig


def _announce_gdb(board: str, elf: Path | None, port: int) -> None:
    from nnrig.boards.board import find_board
    from nnrig.boards.firmware import build_firmware

    elf = elf or build_firmware(find_board(board)).elf
    command = shlex.join(["gdb-multiarch", str(elf), "-ex", f"target remote 127.0.0.1:{port}"])
    err.print(printable(f"The board will wait at reset. Attach with:\n  {command}"))


def finish(result: Result, json: bool, html: Path | None, junit: Path | None) -> None:
    write_reports([result], html=html, junit=junit)
    if json:
        print_json(as_json(result))
    else:
        table = result.table().shortened()
        if table.rows or result.kind != "simulate":
            print_table(table.headings, table.rows)
        out.print(printable(f"\n{result.summary()}"))
    if not result.passed:
        raise Exit(1)
