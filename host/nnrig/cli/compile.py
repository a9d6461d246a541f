"""`nnrig compile`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.cli import arguments as args
from nnrig.cli.console import out, print_json, printable
from nnrig.cli.extras import Embedding
from nnrig.cli.shipped import Firmware, Replaces, kept_to, shipped_in
from nnrig.compiler import CompileOptions
from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import InputError
from nnrig.files.access import write_file
from nnrig.files.outputs import COMPILED, check_outputs
from nnrig.graph import Graph
from nnrig.graph.shape_profiles import describe_inputs
from nnrig.nnm.extras import Extras
from nnrig.targets import Model
from nnrig.targets.model import paths_of


@args.embeds
@args.compiles
def compile(
    model: args.ModelPath,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The file to write; by default MODEL's name with .nnm, here."),
    ] = None,
    cpu: args.ForCpu = DEFAULT_CPU.name,
    firmware: Firmware = None,
    replaces: Replaces = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
    embedding: Embedding,
) -> None:
    shipped = shipped_in(firmware, replaces)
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
    file = embedding.into((kept_to(shipped, source).compiled if shipped else source.compile(cpu)).file)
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
