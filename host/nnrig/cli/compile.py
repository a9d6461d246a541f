"""`nnrig compile`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.cli import arguments as args
from nnrig.cli.console import out, print_json, printable
from nnrig.cli.extras import Embedding
from nnrig.compiler import Compiled, CompileOptions
from nnrig.compiler.export_notes import Shipped, read_shipped
from nnrig.compiler.shipped import checked_for, compile_for
from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import InputError
from nnrig.files.access import write_file
from nnrig.files.outputs import COMPILED, check_outputs
from nnrig.graph import Graph
from nnrig.graph.shape_profiles import describe_inputs
from nnrig.nnm.extras import Extras
from nnrig.targets import Model
from nnrig.targets.model import paths_of

_FIELD = "Updates in the field"


@args.embeds
@args.compiles
def compile(
    model: args.ModelPath,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The file to write; by default MODEL's name with .nnm, here."),
    ] = None,
    cpu: args.ForCpu = DEFAULT_CPU.name,
    firmware: Annotated[
        Path | None,
        Option(
            "--firmware",
            metavar="ELF|DIR",
            help="Keep to the CPU, kernels and arena of shipped firmware: its ELF file, or its export's folder.",
            rich_help_panel=_FIELD,
        ),
    ] = None,
    replaces: Annotated[
        str | None,
        Option(
            "--replaces",
            metavar="NAME",
            help="If that firmware has several models, the --name of the one to replace.",
            rich_help_panel=_FIELD,
        ),
    ] = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
    embedding: Embedding,
) -> None:
    if replaces and not firmware:
        raise InputError("--replaces names a model of shipped firmware. Give that with --firmware.")
    shipped = read_shipped(firmware, replaces) if firmware else None
    if shipped and cpu not in (DEFAULT_CPU.name, shipped.cpu):
        raise InputError(f"{firmware} was exported for {shipped.cpu}, not {cpu}. Drop --cpu.")
    source = Model.read(model, options)
    changes = embedding.extras != Extras() or embedding.paths or embedding.strip or source.app_file
    if not isinstance(source.source, Graph) and not (changes or output):
        raise InputError(
            f"{model} is already compiled. Give its source model, {source.name}; or to migrate it, add -o NEW.nnm."
        )
    output = output or Path(model.name).with_suffix(".nnm")
    check_outputs([(output, COMPILED)], [*paths_of(model), *embedding.paths, firmware])
    file = embedding.into((_compiled_for(shipped, source) if shipped else source.compile(cpu)).file)
    write_file(output, file.blob)
    if as_json:
        sizes = {"file_bytes": len(file.blob), "memory_bytes": file.memory_size}
        dims = [[size for tensor in inputs for size in tensor.shape] for inputs in file.profile_inputs]
        print_json({"output": str(output), **sizes, "shape_profiles": dims})
        return
    out.print(printable(f"Wrote {output}: {len(file.blob):,} bytes, which need {file.memory_size:,} bytes of RAM."))
    if shipped:
        out.print(printable(f"It keeps to the kernels and the arena of {firmware}."))
    if file.slide:
        out.print(str(file.slide))
    for index, inputs in enumerate(file.profile_inputs):
        out.print(printable(f"shape profile {index}: {describe_inputs(inputs)}"))


def _compiled_for(firmware: Shipped, model: Model) -> Compiled:
    if not isinstance(model.source, Graph):
        return checked_for(firmware, model.compile(firmware.cpu))
    return compile_for(firmware, lambda options: replace(model, options=options).compile(firmware.cpu), model.options)
