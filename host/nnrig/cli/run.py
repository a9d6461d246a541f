"""`nnrig run`"""

import statistics
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from nnrig.cli import arguments as args
from nnrig.cli.console import out, print_json, printable
from nnrig.cli.results import Elf, GdbPort, check_outputs, open_rig
from nnrig.compiler import CompileOptions
from nnrig.errors import InputError
from nnrig.files import write_file
from nnrig.harness.samples import npz_bytes
from nnrig.wording import count_of


@args.compiles
def run(
    model: args.ModelPath,
    input: Annotated[Path, Option("--input", "-i", help="A .npz with input_0, input_1, ..., or a .npy.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .npz for output_0, ...; without it they are printed.")
    ] = None,
    target: args.TargetName = "native",
    dump_layers: Annotated[Path | None, Option(help="A .npz for every layer's output, under its name.")] = None,
    elf: Elf = None,
    gdb: GdbPort = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:
    """Run a model on one sample or many."""
    for path in filter(None, (output, dump_layers)):
        if path.suffix.lower() == ".npy":
            raise InputError(f"Outputs are saved as a .npz archive. Use {path.with_suffix('.npz')}.")
    check_outputs([output, dump_layers], model, input, elf)
    with open_rig(target, elf, gdb) as rig:
        loaded = rig.load(model, options)
        source, samples = loaded.model, loaded.samples(input)
        results, unit = loaded.run(samples), rig.target.time_unit
        outputs = {f"output_{index}": values for index, values in enumerate(results.outputs)}
        if output:
            write_file(output, npz_bytes(outputs))
        if dump_layers:
            inputs = {f"input_{index}": samples.in_same_form(list(each)) for index, each in enumerate(samples.arrays)}
            write_file(dump_layers, npz_bytes(loaded.layers(samples) | inputs | outputs))

    if as_json:
        values = {"output": str(output)} if output else {"outputs": {k: v.tolist() for k, v in outputs.items()}}
        print_json({"model": source.name, "target": target, "time_unit": unit, "times": results.times, **values})
        return
    for name, array in () if output else outputs.items():
        out.print(f"{name}:\n{np.array2string(np.squeeze(array), max_line_width=110)}")
    count, median = count_of(len(samples), "sample"), statistics.median_low(results.times)
    saved = "".join(f" Wrote {path}." for path in (output, dump_layers) if path)
    out.print(printable(f"Ran {count} on {target}; the median took {median:,} {unit}.{saved}"))
