"""The options that keep `compile` and `verify` to shipped firmware. Both choose here, so both choose the same file."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.compiler.export_notes import Shipped, read_shipped
from nnrig.compiler.shipped import Attempt, checked_for, compile_for
from nnrig.errors import InputError
from nnrig.graph import Graph
from nnrig.targets import Model

PANEL = "Updates in the field"

Firmware = Annotated[
    Path | None,
    Option(
        "--firmware",
        metavar="ELF|DIR",
        help="Keep to the CPU, kernels and arena of shipped firmware: its ELF file, or its export's folder.",
        rich_help_panel=PANEL,
    ),
]
Replaces = Annotated[
    str | None,
    Option(
        "--replaces",
        metavar="NAME",
        help="If that firmware has several models, the --name of the one to replace.",
        rich_help_panel=PANEL,
    ),
]


def shipped_in(firmware: Path | None, replaces: str | None) -> Shipped | None:
    if replaces and not firmware:
        raise InputError("--replaces names a model of shipped firmware. Give that with --firmware.")
    return read_shipped(firmware, replaces) if firmware else None


def kept_to(firmware: Shipped, model: Model) -> Attempt:
    if not isinstance(model.source, Graph):
        return Attempt(model.options, checked_for(firmware, model.compile(firmware.cpu)))
    return compile_for(firmware, lambda options: replace(model, options=options).compile(firmware.cpu), model.options)
