"""`nnrig export`"""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.checks.self_test import known_answer
from nnrig.cli import arguments as args
from nnrig.cli.console import err, out, print_json, printable
from nnrig.cli.extras import Embedding
from nnrig.cli.read_files import ListInputs
from nnrig.cli.shipped import PANEL as _FIELD
from nnrig.compiler import CompileOptions
from nnrig.compiler import export as exporter
from nnrig.compiler.export_folder import PackageKind, read_manifest
from nnrig.compiler.export_notes import Room
from nnrig.compiler.packages import FIRST_VERSION
from nnrig.compiler.shipped import reserved_kernels, reserved_room
from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import InputError
from nnrig.graph import Graph
from nnrig.nnm.reader import kernel_name
from nnrig.samples.media import read_inputs
from nnrig.targets import Model
from nnrig.wording import count_of

_MLPERF = "MLPerf Tiny"
_BUILD_SYSTEMS = "Build systems"
_NEXT_STEPS = {
    None: "Build all its .c and .S files with -I {include}",
    "zephyr": "Add the folder to EXTRA_ZEPHYR_MODULES, set CONFIG_NNRIG=y",
    "arduino": "Put the folder in Arduino's `libraries` or PlatformIO's `lib`",
    "cmsis-pack": "Install its .pack file, select the component Machine Learning:nnrig:Models",
}
_RUNNERS_BAUD = 115200


@args.embeds
@args.compiles
def export(
    model: args.ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    cpu: Annotated[
        args.CpuName | None,
        Option("--cpu", help="The CPU to pack the weights for.", case_sensitive=False, show_default=DEFAULT_CPU.name),
    ] = None,
    self_test: Annotated[
        bool, Option("--self-test", help="Add model_self_test(), which checks a built-in sample on the device.")
    ] = False,
    input: Annotated[Path | None, Option("--input", "-i", help="That sample; or one is made up.")] = None,
    name: Annotated[
        str, Option("--name", help="For the files and NAME_init(). Models of several names can share one folder.")
    ] = exporter.DEFAULT_NAME,
    full_api: Annotated[
        bool, Option("--full-api", help="Add the direct operators, pictures and nn_tensor_printf().")
    ] = False,
    package: Annotated[
        PackageKind | None,
        Option(
            "--package",
            help="Write a Zephyr module, a library for Arduino and PlatformIO, or a pack for Keil and STM32CubeIDE.",
            case_sensitive=False,
            rich_help_panel=_BUILD_SYSTEMS,
        ),
    ] = None,
    package_version: Annotated[
        str | None,
        Option(
            "--package-version",
            metavar="X.Y.Z",
            help="The version of that library or pack.",
            show_default=f"the folder's, or {FIRST_VERSION}",
            rich_help_panel=_BUILD_SYSTEMS,
        ),
    ] = None,
    store: Annotated[
        bool,
        Option("--store", help="Add the power-safe store of signed models: see nn_store.h.", rich_help_panel=_FIELD),
    ] = False,
    reserve_kernels: Annotated[
        list[str] | None,
        Option(
            "--reserve-kernels",
            metavar="NAME,NAME",
            help="Link these too, for later models: names, `alternatives` for this model's layers, or `all`.",
            rich_help_panel=_FIELD,
        ),
    ] = None,
    reserve_arena: Annotated[
        str | None,
        Option("--reserve-arena", metavar="BYTES", help="Make the arena at least this large.", rich_help_panel=_FIELD),
    ] = None,
    reserve_for: Annotated[
        list[Path] | None,
        Option(
            "--reserve-for",
            metavar="MODEL",
            help="Reserve the kernels and the arena that this model needs; repeatable.",
            rich_help_panel=_FIELD,
        ),
    ] = None,
    _inputs: ListInputs = None,
    mlperf: Annotated[
        bool, Option("--mlperf", help="Build whole firmware for MLPerf Tiny's runner.", rich_help_panel=_MLPERF)
    ] = False,
    board: Annotated[
        str | None,
        Option("--board", "-b", help="A name from `nnrig boards`, or a board's folder.", rich_help_panel=_MLPERF),
    ] = None,
    baud: Annotated[
        int | None,
        Option(
            "--baud",
            min=9600,
            max=1_000_000,
            help="The serial port's rate.",
            show_default=str(_RUNNERS_BAUD),
            rich_help_panel=_MLPERF,
        ),
    ] = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
    embedding: Embedding,
) -> None:
    if input and not self_test:
        raise InputError("--input is the sample for --self-test. Give both, or neither.")
    if mlperf:
        if board is None:
            raise InputError("--mlperf needs --board: a name from `nnrig boards`, or a board's folder.")
        if cpu or self_test or full_api or name != exporter.DEFAULT_NAME:
            raise InputError("--mlperf builds whole firmware. Drop --cpu, --self-test, --name and --full-api.")
        if package or package_version:
            raise InputError("--mlperf builds whole firmware, which is no package. Drop --package and its version.")
        if store or reserve_kernels or reserve_arena or reserve_for:
            raise InputError("--mlperf builds firmware for one model. Drop --store and the --reserve options.")
        _export_mlperf(model, options, embedding, board, baud or _RUNNERS_BAUD, output, as_json)
        return
    if board is not None or baud:
        raise InputError("--board and --baud belong to --mlperf. For your own firmware, choose with --cpu.")
    source = Model.read(model, options)
    known = known_answer(source, read_inputs(input, source) if input else None) if self_test else None
    file = embedding.into(source.compile(cpu or DEFAULT_CPU.name).file)
    reserve = _reserve(source, file.cpu, reserve_kernels or (), reserve_arena, reserve_for or ())
    memory_size = file.fast_size + (Room.needed_by(file) | reserve.room).size
    paths = exporter.export(
        file,
        output,
        len(options.keep_tensors),
        known,
        name,
        full_api,
        package_kind=package,
        package_version=package_version,
        store=store,
        reserve=reserve,
    )
    if as_json:
        print_json(
            {
                "output": str(output),
                "files": paths,
                "file_bytes": len(file.blob),
                "memory_bytes": memory_size,
            }
        )
        return
    out.print(
        printable(
            f"Wrote {output}: a model of {len(file.blob):,} bytes, which needs {file.memory_size:,} bytes of RAM."
        )
    )
    if reserve != exporter.Reserve():
        more = reserve.kernels - set(map(kernel_name, file.kernels))
        out.print(
            f"For later models it reserves {count_of(len(more), 'more kernel')} and "
            f"{memory_size - file.memory_size:,} more bytes of RAM."
        )
    next_step = _NEXT_STEPS[read_manifest(output).package.kind].format(include=output / "include")
    out.print(printable(f"{next_step}, and call {name}_init() from {name}.h."))
    if file.fast_size:
        out.print(
            f"{file.fast_size:,} of those bytes are for fast RAM: name its section in {name.upper()}_CACHE_SECTION."
        )


def _reserve(
    source: Model, cpu: str, kernels: Sequence[str], arena: str | None, others: Sequence[Path]
) -> exporter.Reserve:
    graphs = (source.graphs or [source.source]) if isinstance(source.source, Graph) else ()
    words = [word.strip() for text in kernels for word in text.split(",")]
    names, room = reserved_kernels(words, graphs, cpu, source.options), reserved_room(arena)
    for path in others:
        other = Model.read(path)
        options = replace(other.options, optimize=source.options.optimize, keep_inputs=source.options.keep_inputs)
        file = replace(other, options=options).compile(cpu).file
        names |= set(map(kernel_name, file.kernels))
        room |= Room(file.arena_size, file.handle_count)
    return exporter.Reserve(frozenset(names), room)


def _export_mlperf(
    model: Path, options: CompileOptions, embedding: Embedding, board_name: str, baud: int, output: Path, as_json: bool
) -> None:
    from nnrig.boards.board import find_board
    from nnrig.boards.mlperf.benchmarks import benchmark_for
    from nnrig.boards.mlperf.image import STEM, export_image

    board, source = find_board(board_name), Model.read(model, options)
    if not isinstance(source.source, Graph):
        raise InputError(f"--mlperf compiles the model so that it keeps its input. Give {source.name}, not a .nnm.")
    benchmark = benchmark_for(source.graph)
    with err.status("Building the firmware"):
        keeping = replace(source, options=replace(options, keep_inputs=True))
        file = embedding.into(keeping.compile(board.settings.cpu).file)
        image = export_image(file, benchmark, board, baud, output)
    elf = output / f"{STEM}.elf"
    if as_json:
        sizes = {"file_bytes": len(file.blob), "memory_bytes": file.memory_size}
        settings = {"benchmark": benchmark.id, "board": board.name, "baud": baud}
        print_json({"output": str(output), "elf": str(elf), **settings, **sizes, **asdict(image)})
        return
    out.print(printable(f"Wrote {output}: {benchmark.id} for {board.name} at {baud} baud, with its sources."))
    out.print(printable(f"Flash it with: {shlex.join(['nnrig', 'flash', '--board', board_name, '--elf', str(elf)])}"))
    if image.model_in_store:
        out.print("The model is too large to lie beside the code. It goes into the model store, which must be empty.")
