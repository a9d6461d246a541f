"""The arguments and options that several commands take."""

import runpy
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from typer import Argument, Option

from nnrig.cli.extras import embedding
from nnrig.compiler import CompileOptions
from nnrig.compiler.options import compile_options
from nnrig.cpus import microcontrollers
from nnrig.errors import InputError, NnrigError
from nnrig.ops.custom import registering_from

CpuName: TypeAlias = Literal[microcontrollers()]  # type: ignore[valid-type]


class Goal(StrEnum):
    SPEED = "speed"
    RAM = "ram"
    FLASH = "flash"


_COMPILER = "Compiler"

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A .tflite, .onnx, .nnm or app file.", show_default=False)]
TargetName = Annotated[
    str,
    Option(
        "--target",
        "-t",
        help="reference, native, renode:BOARD, probe:CHIP, gdb:HOST:PORT,ram=START:SIZE, serial:URL or "
        "http://HOST:PORT.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
ForCpu = Annotated[CpuName, Option("--cpu", help="The CPU to pack the weights for.", case_sensitive=False)]
OptimizeFor = Annotated[
    Goal, Option("--optimize", help="What to make least.", case_sensitive=False, rich_help_panel=_COMPILER)
]
KeepInputs = Annotated[
    bool, Option("--keep-inputs", help="Do not overwrite the inputs during a run.", rich_help_panel=_COMPILER)
]
KeepTensors = Annotated[
    list[str] | None,
    Option(
        "--keep-tensor",
        metavar="NAME",
        help="Keep this inner tensor readable after a run; repeatable.",
        rich_help_panel=_COMPILER,
    ),
]


TieStates = Annotated[
    list[str] | None,
    Option(
        "--tie-state",
        metavar="OUTPUT=INPUT",
        help="Feed this output to this input in the next run, on the device; repeatable.",
        rich_help_panel=_COMPILER,
    ),
]
SlideAxis = Annotated[
    int | None,
    Option(
        "--slide",
        metavar="AXIS",
        help="Take one frame a run along this axis of the input, and keep the rest of the window as state.",
        rich_help_panel=_COMPILER,
    ),
]
InputShapes = Annotated[
    list[str] | None,
    Option(
        "--input-shape",
        "--input_shape",
        metavar="NAME=SHAPE",
        help="Fix an input's open sizes, as in image=1x3x96x96; -1 leaves one to --dynamic-dims. Repeatable.",
        rich_help_panel=_COMPILER,
    ),
]
DynamicDims = Annotated[
    list[str] | None,
    Option(
        "--dynamic-dims",
        "--dynamic_dims",
        metavar="SIZES;SIZES",
        help='Shape profiles: sizes for each -1 of --input-shape, as in "48,48;96,96".',
        rich_help_panel=_COMPILER,
    ),
]
EndAt = Annotated[
    list[str] | None,
    Option(
        "--end-at",
        metavar="NAME",
        help="Make this tensor an output in place of the model's own, and drop what follows it; repeatable.",
        rich_help_panel=_COMPILER,
    ),
]
ShapeProfile = Annotated[
    int | None, Option("--shape-profile", metavar="INDEX", help="Which one to use, where no input decides.")
]
RamBudget = Annotated[
    str | None,
    Option(
        "--ram-budget",
        metavar="BYTES",
        help="RAM to spend on speed, stack included, such as 48K.",
        rich_help_panel=_COMPILER,
    ),
]
FlashBudget = Annotated[
    str | None,
    Option(
        "--flash-budget",
        metavar="BYTES",
        help="Flash for the model and the runtime's code, such as 256K.",
        rich_help_panel=_COMPILER,
    ),
]
FastRam = Annotated[
    str | None,
    Option(
        "--fast-ram",
        metavar="BYTES",
        help="DTCM or other fast RAM for scratch and the busiest tensors, if it cannot hold the whole arena.",
        rich_help_panel=_COMPILER,
    ),
]


CustomOperators = Annotated[
    list[Path] | None,
    Option(
        "--custom",
        metavar="FILE.py",
        help="Run this file first, to register custom operators; repeatable.",
        rich_help_panel=_COMPILER,
    ),
]


def register_custom(paths: list[Path] | None) -> None:
    for path in paths or ():
        try:
            with registering_from(path):
                runpy.run_path(str(path))
        except NnrigError:
            raise
        except Exception as error:
            raise InputError(f"--custom could not run {path}: {type(error).__name__}: {error}") from error


def _compile_options(
    optimize: OptimizeFor = Goal.SPEED,
    keep_inputs: KeepInputs = False,
    keep_tensor: KeepTensors = None,
    tie_state: TieStates = None,
    slide: SlideAxis = None,
    input_shape: InputShapes = None,
    dynamic_dims: DynamicDims = None,
    end_at: EndAt = None,
    ram_budget: RamBudget = None,
    flash_budget: FlashBudget = None,
    fast_ram: FastRam = None,
    custom: CustomOperators = None,
) -> CompileOptions:
    register_custom(custom)
    return compile_options(
        optimize=optimize.value,
        keep_inputs=keep_inputs,
        keep_tensor=keep_tensor,
        tie_state=tie_state,
        slide=slide,
        input_shape=input_shape,
        dynamic_dims=dynamic_dims,
        end_at=end_at,
        ram_budget=ram_budget,
        flash_budget=flash_budget,
        fast_ram=fast_ram,
    )


Command = Callable[..., None]


def _with_options_of(gather: Callable[..., object], keyword: str) -> Callable[[Command], Command]:
    """Gives a command the options of `gather`, whose result it receives as this keyword argument."""

    def decorate(command: Command) -> Command:
        added = signature(gather).parameters
        own = [parameter for parameter in signature(command).parameters.values() if parameter.name != keyword]
        parameters = [*own, *(parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in added.values())]

        @wraps(command)
        def with_options(**arguments: Any) -> None:
            gathered = gather(**{name: arguments.pop(name) for name in added})
            command(**arguments, **{keyword: gathered})

        # Typer finds a command's options in these two.
        with_options.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_options

    return decorate


compiles = _with_options_of(_compile_options, "options")
embeds = _with_options_of(embedding, "embedding")
