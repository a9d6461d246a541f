"""`nnrig export`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.cli import arguments as args
from nnrig.cli.console import out, print_json, printable
from nnrig.cli.extras import Embedding
from nnrig.compiler import CompileOptions
from nnrig.compiler import export as exporter
from nnrig.errors import InputError
from nnrig.harness.media import read_inputs
from nnrig.harness.self_test import known_answer
from nnrig.targets import Model


@args.embeds
@args.compiles
def export(
    model: args.ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    cpu: args.ForCpu = args.Cpu.CORTEX_M4,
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
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
    embedding: Embedding,
) -> None:
    """Write a model and the kernels that it uses as C sources, for your own firmware."""
    if input and not self_test:
        raise InputError("--input is the sample for --self-test. Give both, or neither.")
    source = Model.read(model, options)
    known = known_answer(source, read_inputs(input, source) if input else None) if self_test else None
    file = embedding.into(source.compile(cpu.value).file)
    paths = exporter.export(file, output, len(options.keep_tensors), known, name, full_api)
    if as_json:
        print_json(
            {
                "output": str(output),
                "files": paths,
                "file_bytes": len(file.blob),
                "memory_bytes": file.memory_size,
            }
        )
        return
    out.print(
        printable(
            f"Wrote {output}: a model of {len(file.blob):,} bytes, which needs {file.memory_size:,} bytes of RAM."
        )
    )
    out.print(
        printable(f"Build all its .c and .S files with -I {output / 'include'}, and call {name}_init() from {name}.h.")
    )
