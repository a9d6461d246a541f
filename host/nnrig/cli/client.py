"""`nnrig client`"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from nnrig.cli import arguments as args
from nnrig.cli.console import err, out, print_json, printable
from nnrig.cli.extras import Labels
from nnrig.cli.tables import print_table
from nnrig.compiler import CompileOptions
from nnrig.errors import InputError
from nnrig.files.access import write_file
from nnrig.files.outputs import ARRAYS, check_outputs
from nnrig.graph import Array, Tensor, describe_shape
from nnrig.inputs.arrays import npz_bytes, read_arrays
from nnrig.rt.modelclient import ModelClient
from nnrig.targets.model import paths_of
from nnrig.wording import count_of, layer_label


@args.compiles
def client(
    url: Annotated[str, Argument(metavar="URL", help="http://HOST:PORT, or unix:PATH.", show_default=False)],
    model: Annotated[Path | None, Argument(metavar="[MODEL]", help="Upload this first.")] = None,
    input: Annotated[Path | None, Option("--input", "-i", help="Run on this .npz or .npy.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .npz for the outputs; without it they are printed.")
    ] = None,
    layers: Annotated[
        list[str] | None, Option("--layer", metavar="NAME", help="Read this layer's output too; repeatable.")
    ] = None,
    timeout: Annotated[float, Option(min=0.1, max=24 * 3600, help="Seconds to wait for each reply.")] = 100,
    labels: Labels = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:
    if not input and (output or layers):
        raise InputError("--output and --layer are for a run. Give --input too.")
    if not model and (labels or options != CompileOptions()):
        raise InputError("--labels and the compiler's options are for an upload. Give a MODEL too.")
    check_outputs([(output, ARRAYS)], [*(paths_of(model) if model else ()), input, labels])
    with ModelClient(url, timeout=timeout) as runner:
        if model:
            runner.load_model(model, None, timeout, _say, labels=labels, **_as_text(options))
        described = runner.get_model()
        if not input:
            _show_model(described, as_json)
            return
        inputs = [
            Tensor(end["name"], tuple(end["shape"]), np.dtype(end["data_type"].lower())) for end in described["inputs"]
        ]
        arrays = dict(zip((tensor.name for tensor in inputs), read_arrays(input, inputs, "input"), strict=True))
        names = {f"output_{at}": end["name"] for at, end in enumerate(described["outputs"])}
        names |= {name: name for name in layers or ()}
        found = runner.run(arrays, names.values()) or {}
        _show_run(
            described, {key: found[name] for key, name in names.items()}, runner.get_timing_info()[2], output, as_json
        )


def _say(text: str) -> None:
    err.print(printable(text))


def _as_text(options: CompileOptions) -> dict[str, Any]:
    shapes = [f"{name}={describe_shape(shape)}".lstrip("=") for name, shape in options.input_shapes]
    texts = {
        "optimize": None if options.optimize == CompileOptions.optimize else options.optimize,
        "keep_inputs": options.keep_inputs or None,
        "keep_tensor": list(options.keep_tensors),
        "tie_state": list(map("=".join, options.tie_states)),
        "slide": options.slide,
        "input_shape": shapes,
        "dynamic_dims": [",".join(map(str, sizes)) for sizes in options.dynamic_dims],
        "end_at": list(options.ends),
        "ram_budget": options.ram_budget,
        "flash_budget": options.flash_budget,
        "fast_ram": options.fast_ram or None,
    }
    return {name: value for name, value in texts.items() if value not in (None, [])}


def _show_model(model: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(model)
        return
    rows = [(layer_label(x["name"]), x["type"], describe_shape(x["shape"]), x["timing"]) for x in model["layers"]]
    print_table(("layer", "operator", "output", model.get("time_unit", "time")), rows)
    out.print()
    for role in ("input", "output"):
        for end in model[f"{role}s"]:
            out.print(printable(f"{role} '{end['name']}': {describe_shape(end['shape'])} {end['data_type'].lower()}"))
    out.print(printable(f"{model.get('name', 'The model')} has {count_of(len(model.get('labels', ())), 'label')}."))


def _show_run(model: dict[str, Any], outputs: dict[str, Array], time: int, output: Path | None, as_json: bool) -> None:
    if output:
        write_file(output, npz_bytes(outputs))
    if as_json:
        values = {"output": str(output)} if output else {"outputs": {k: v.tolist() for k, v in outputs.items()}}
        print_json({"model": model.get("name"), "time_unit": model.get("time_unit"), "time": time, **values})
        return
    for name, array in () if output else outputs.items():
        out.print(printable(f"{name}:\n{np.array2string(np.squeeze(array), max_line_width=110)}"))
    took = f"{time:,} {model.get('time_unit', 'of its units')}"
    out.print(printable(f"A run of {model.get('name', 'the model')} took {took}.{f' Wrote {output}.' * bool(output)}"))
