"""`nnrig run`"""

import statistics
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from nnrig.cli import arguments as args
from nnrig.cli.answers import Draw, Landmarks, Region, answer_files, coordinates, show_answers
from nnrig.cli.console import out, print_json, printable
from nnrig.cli.results import Elf, GdbPort, open_rig
from nnrig.compiler import CompileOptions
from nnrig.errors import InputError
from nnrig.files.access import write_file
from nnrig.files.outputs import ARRAYS, check_outputs
from nnrig.graph import Array
from nnrig.harness.loaded_model import LoadedModel
from nnrig.inputs.arrays import npz_bytes
from nnrig.inputs.end_names import with_ends
from nnrig.processing import Answer
from nnrig.processing.predicted_class import predicted_class
from nnrig.reports import finite
from nnrig.samples import media
from nnrig.targets import Model
from nnrig.targets.compiled import conditions_of
from nnrig.targets.model import paths_of
from nnrig.wording import count_of, listed


@args.compiles
def run(
    model: args.ModelPath,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Pictures, recordings or signals, or folders of them.", show_default=False),
    ] = None,
    input: Annotated[Path | None, Option("--input", "-i", help="A .npz with input_0, input_1, ..., or a .npy.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .npz for output_0, ...; without it they are printed.")
    ] = None,
    target: args.TargetName = "native",
    dump_layers: Annotated[Path | None, Option(help="A .npz for every layer's output, under its name.")] = None,
    draw: Draw = None,
    region: Region = None,
    landmarks: Landmarks = None,
    shape_profile: args.ShapeProfile = None,
    elf: Elf = None,
    gdb: GdbPort = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:
    if bool(files) == bool(input):
        raise InputError("Give files to answer, as in `nnrig run app.toml photo.jpg`, or else arrays with --input.")
    if files and any(file.suffix.lower() in media.ARRAYS for file in files):
        raise InputError("A .npz or .npy holds a model's inputs as they are. Give it with --input.")
    if files and dump_layers:
        raise InputError("--dump-layers goes with --input, which also takes a picture or a recording. Use that.")
    if input and (draw or region or landmarks):
        raise InputError("--draw, --region and --landmarks are for an answer. Give the picture without --input.")
    for path in filter(None, (output, dump_layers)):
        if path.suffix.lower() == ".npy":
            raise InputError(f"Outputs are saved as a .npz archive. Use {path.with_suffix('.npz')}.")
    if not input:
        hints = coordinates("--region", region), coordinates("--landmarks", landmarks)
        with open_rig(target, elf, gdb) as rig:
            loaded = rig.load_with(model, options).select_shape_profile(shape_profile)
            answers, written = answer_files(loaded, files or [], *hints, output, draw, (*paths_of(model), elf))
            unit, conditions = rig.target.time_unit, conditions_of(rig.target)
        _report(loaded, answers, unit, conditions, written, as_json)
        return
    check_outputs([(output, ARRAYS), (dump_layers, ARRAYS)], [*paths_of(model), input, elf])
    with open_rig(target, elf, gdb) as rig:
        loaded = rig.load_with(model, options).select_shape_profile(shape_profile)
        source, samples = loaded.model, loaded.samples(input)
        results, unit = loaded.run(samples), rig.target.time_unit
        conditions = conditions_of(rig.target)
        outputs = {f"output_{index}": values for index, values in enumerate(results.outputs)}
        if output:
            write_file(output, npz_bytes(outputs))
        if dump_layers:
            inputs = [samples.in_same_form(list(each)) for each in samples.arrays]
            arrays = with_ends(loaded.layers(samples), "input", [each.name for each in source.inputs], inputs)
            arrays = with_ends(arrays, "output", [each.name for each in source.outputs], results.outputs)
            write_file(dump_layers, npz_bytes(arrays))

    if as_json:
        values = {"output": str(output)} if output else {"outputs": {k: v.tolist() for k, v in outputs.items()}}
        print_json(finite({**_head(source.name, target, unit, conditions), "times": results.times, **values}))
        return
    for index, (name, array) in enumerate(() if output else outputs.items()):
        shown = np.array2string(np.squeeze(_with_names(array, source, index)), max_line_width=110)
        out.print(printable(f"{name}:\n{shown}"))
    _sum_up(target, results.times, unit, conditions, [path for path in (output, dump_layers) if path])


def _with_names(values: Array, model: Model, output: int) -> Array:
    """Predicted classes become their labels, unless those are the same numbers."""
    may_be_class = model.labels and values.dtype == np.int64
    predicted = predicted_class(model.compile("host").file, output) if may_be_class else None
    if not predicted or len(predicted.values) != len(model.labels) or tuple(map(str, predicted.values)) == model.labels:
        return values
    names = dict(zip(predicted.values, model.labels, strict=True))
    return np.array([names.get(value, value) for value in values.ravel().tolist()]).reshape(values.shape)


def _report(
    loaded: LoadedModel, answers: list[Answer], unit: str, conditions: str | None, written: list[Path], as_json: bool
) -> None:
    app, target = media.app_of(loaded.model), loaded.rig.name
    if as_json:
        head = _head(loaded.model.name, target, unit, conditions)
        print_json(finite(head | {"answers": [answer.details(not app.postprocess) for answer in answers]}))
        return
    show_answers(answers, app)
    if not app.file:
        from nnrig.processing.assumed import assumed_span

        out.print(f"With no app file, pictures were stretched to fit and spread over {assumed_span(app.model.input)}.")
    _sum_up(target, [answer.time for answer in answers], unit, conditions, written)


def _head(model: str, target: str, unit: str, conditions: str | None) -> dict[str, object]:
    return {"model": model, "target": target, "time_unit": unit, **({"conditions": conditions} if conditions else {})}


def _sum_up(target: str, times: list[int], unit: str, conditions: str | None, written: list[Path]) -> None:
    count, median = count_of(len(times), "sample"), statistics.median_low(times)
    saved = f" Wrote {listed(written)}." if written else ""
    out.print(printable(f"Ran {count} on {target}; the median took {median:,} {unit}.{saved}"))
    if conditions:
        out.print(conditions)
