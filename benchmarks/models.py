"""`make bench`: estimated time, RAM and flash of a folder of models, beside a baseline and the records."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from pydantic import BaseModel, PositiveInt
from records import show_headlines
from typer import Argument, Exit, Option, run

from nnrig.boards.board import Board
from nnrig.checks.profile.estimate import board_to_estimate, estimate
from nnrig.cli import arguments as args
from nnrig.cli.console import err, out, printable, progress_bars
from nnrig.cli.tables import print_table
from nnrig.compiler import CompileOptions
from nnrig.compiler.export import export
from nnrig.cpus import cpu_named
from nnrig.errors import InputError, NnrigError
from nnrig.files.access import write_file
from nnrig.files.outputs import Kind, check_outputs
from nnrig.inputs.validation import read_stored
from nnrig.nnm.reader import ModelFile
from nnrig.targets import Model
from nnrig.toolchain.build import ARM_COMPILER, Build, build

BASELINE = Path(__file__).with_name("baseline.json")
SUFFIXES = (".tflite", ".onnx", ".nnm")
CALLED = (
    "model_init",
    "nn_context_model",
    "nn_context_run",
    "nn_context_tensor_index",
    "nn_model_inputs",
    "nn_model_outputs",
    "nn_tensor_mapro",
    "nn_tensor_mapwo",
    "nn_tensor_unmap",
)
"""What a firmware needs to fill the inputs, run, and read the outputs. The linker drops the rest."""


class Figures(BaseModel):
    cycles: int
    ram: PositiveInt
    flash: PositiveInt


class Baseline(BaseModel):
    version: Literal[1]
    figures: dict[str, dict[str, Figures]]
    """By board and goal, then by model."""


def find_models(folder: Path) -> dict[str, Path]:
    """By their paths from the folder. One named `model` goes by the name of its own folder."""
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give MODELS=a/folder/of/models.")
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        if path.suffix.lower() in SUFFIXES and path.is_file() and not any(p.startswith(".") for p in inside.parts):
            short = inside.parent.as_posix() if path.stem == "model" and inside.parent.name else inside.as_posix()
            found[inside.as_posix() if short in found else short] = path
    if not found:
        raise InputError(f"{folder} holds no {', '.join(SUFFIXES)} file. Give MODELS=a/folder/of/models.")
    return found


def read_baseline(path: Path) -> Baseline:
    return read_stored(Baseline, path, "baseline of version 1", "Name a new file, with SAVE=1.")


def linked_sizes(file: ModelFile, cpu: str) -> tuple[int, int]:
    """The static RAM and the flash of the model's export."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        sources = [folder / path for path in export(file, folder) if path.endswith((".c", ".S"))]
        link = ["-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections,-e0", *(f"-u{f}" for f in CALLED), "-lm"]
        program = build(Build("export.elf", ARM_COMPILER, sources, cpu_named(cpu).flags, link, [folder / "include"]))
    with program.open("rb") as stream:
        placed = [each for each in ELFFile(stream).iter_sections() if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    ram = sum(each["sh_size"] for each in placed if each["sh_flags"] & SH_FLAGS.SHF_WRITE)
    return ram, sum(each["sh_size"] for each in placed if each["sh_type"] != "SHT_NOBITS")


def measure(path: Path, board: Board, options: CompileOptions) -> Figures:
    compiled = Model.read(path, None if path.suffix.lower() == ".nnm" else options).compile(board.settings.cpu)
    total = estimate(compiled, board).total
    ram, flash = linked_sizes(compiled.file, board.settings.cpu)
    return Figures(cycles=total.cycles, ram=ram + total.stack, flash=flash)


def show(figures: dict[str, Figures], before: dict[str, Figures], megahertz: float) -> None:
    def row(name: str, now: Figures) -> list[str | float]:
        cells: list[str | float] = [name, now.cycles / megahertz / 1000]
        for measure, value in now:
            old = getattr(before[name], measure) if name in before else 0
            cells += [value, old or "", f"{value / old - 1:+.1%}" if old else ""]
        return cells

    beside = [heading for name in ("est. cycles", "RAM", "flash") for heading in (name, "baseline", "change")]
    print_table(["model", "est. ms", *beside], [row(*item) for item in figures.items()])


def main(
    folder: Annotated[Path, Argument(help="Searched with its subfolders.")],
    baseline: Annotated[Path, Option(help="The figures to compare with.")] = BASELINE,
    save: Annotated[bool, Option("--save", help="Write these figures into the baseline.")] = False,
    board_name: Annotated[str, Option("--board")] = "nucleo-f429zi",
    optimize: args.OptimizeFor = args.Goal.SPEED,
) -> None:
    """Exits with 1 if a model could not be measured."""
    board, models = board_to_estimate(board_name), find_models(folder)
    assert board.settings.timing
    if save:
        check_outputs([(baseline, Kind("a benchmark's baseline", rb'"figures"'))])
    stored = Baseline(version=1, figures={}) if save and not baseline.exists() else read_baseline(baseline)
    before = stored.figures.setdefault(f"{board.name}, {optimize.value}", {})

    figures: dict[str, Figures] = {}
    failures = []
    with progress_bars() as progress:
        for done, (name, path) in enumerate(models.items()):
            progress("Measuring", done, len(models))
            try:
                figures[name] = measure(path, board, CompileOptions(optimize.value))
            except NnrigError as error:
                failures.append(f"{name} is left out: {error}")
    show(figures, before, board.settings.timing.megahertz)
    out.print(
        f"\nFor {board.name}, optimised for {optimize.value}. Time is modelled, not measured. "
        "RAM (static, and the deepest stack) and flash are bytes of the linked export."
    )
    show_headlines(models.values())
    for failure in failures:
        err.print(printable(failure), style="yellow")
    if save:
        before.update(figures)
        write_file(baseline, json.dumps(stored.model_dump(), indent=2, sort_keys=True).encode() + b"\n")
        out.print(printable(f"Saved in {baseline}."))
    raise Exit(bool(failures))


if __name__ == "__main__":
    try:
        run(main)
    except NnrigError as error:
        err.print(printable(f"error: {error}"), style="red")
        sys.exit(error.exit_status)
