"""`nnrig inspect`"""

from collections import Counter
from dataclasses import asdict
from itertools import chain, repeat
from typing import Annotated, Any

from typer import Option

from nnrig.cli import arguments as args
from nnrig.cli.choices import choices_of, print_choices
from nnrig.cli.console import out, print_json, printable
from nnrig.cli.tables import print_table
from nnrig.compiler import CompileOptions
from nnrig.cpus import DEFAULT_CPU
from nnrig.graph import Graph, Slide, Tensor, describe_shape
from nnrig.nnm.extras import Parameter
from nnrig.nnm.reader import kernel_name
from nnrig.ops.registry import OPERATORS
from nnrig.targets import Model
from nnrig.wording import count_of, layer_label, short_name


@args.compiles
def inspect(
    model: args.ModelPath,
    cpu: args.ForCpu = DEFAULT_CPU.name,
    shape_profile: args.ShapeProfile = None,
    why: Annotated[bool, Option("--why", help="Also list the kernels that could run each layer.")] = False,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:
    source = Model.read(model, options)
    source = source if shape_profile is None else source.at(shape_profile)
    report = _report(source, cpu)
    if why:
        report["choices"] = choices_of(source, cpu)
    if as_json:
        print_json(report)
        return
    out.print(printable(f"{report['name']}, compiled for {report['cpu']}"))
    for role in ("input", "output"):
        for index, end in enumerate(report[f"{role}s"]):
            scale = f", scale {end['scale']:.6g}, zero point {end['zero_point']}" if "scale" in end else ""
            form = f"{describe_shape(end['shape'])} {end['type']}{scale}"
            out.print(printable(f"{role}_{index}: '{short_name(end['name'])}', {form}"))
    if report["slide"]:
        out.print(str(Slide(**report["slide"])))
    for index, profile in enumerate(report["shape_profiles"]):
        inputs, outputs = (", ".join(map(describe_shape, profile[ends])) for ends in ("inputs", "outputs"))
        shown = "  (shown)" if index == report["shape_profile"] else ""
        out.print(f"shape profile {index}: dims {','.join(map(str, profile['dims']))}: {inputs} -> {outputs}{shown}")
    if report["labels"]:
        out.print(printable(f"{count_of(len(report['labels']), 'label')}, from '{short_name(report['labels'][0])}'"))
    for resource in report["resources"]:
        out.print(printable(f"resource '{resource['name']}': {resource['bytes']:,} bytes of {resource['mime']}"))
    out.print()
    print_table(
        ("#", "layer", "operator", "output", "MACs", "kernels"),
        (
            (
                index,
                layer_label(layer["name"]),
                layer["operator"],
                describe_shape(layer["shape"]),
                layer.get("macs") or "",
                _calls(layer["kernels"]),
            )
            for index, layer in enumerate(report["layers"])
        ),
    )
    if why:
        out.print()
        print_choices(report["choices"])
    out.print(f"\nFlash: {report['file_bytes']:,} bytes, besides the runtime's code.")
    out.print(f"RAM:   {report['memory_bytes']:,} bytes, besides the stack.")


def _calls(kernels: list[str]) -> str:
    """Layers that run by rows make hundreds."""
    if len(kernels) == len(counts := Counter(kernels)):
        return " ".join(kernels)
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _tensor(tensor: Tensor) -> dict[str, Any]:
    scale = {"scale": tensor.scale, "zero_point": tensor.zero_point} if tensor.quantization else {}
    return {"name": tensor.name, "shape": tensor.shape, "type": tensor.dtype.name, **scale}


def _shapes(model: Model) -> dict[str, Any]:
    inputs, outputs = ([tensor.shape for tensor in ends] for ends in (model.inputs, model.outputs))
    return {"dims": list(chain(*inputs)), "inputs": inputs, "outputs": outputs}


def _plain(value: Parameter) -> object:
    return value.hex() if isinstance(value, bytes) else value if isinstance(value, tuple) else value.tolist()


def _report(model: Model, cpu: str) -> dict[str, Any]:
    compiled = model.compile(cpu)
    file, counted = compiled.file, compiled.slid or model.source
    nodes = counted.nodes if isinstance(counted, Graph) else ()
    macs: Counter[str] = Counter()
    for node in nodes:  # Those that a frontend made of one source layer have its name.
        macs[node.name] += OPERATORS[node.operator].macs(node)
    return {
        "name": file.name,
        "cpu": file.cpu,
        "file_bytes": len(file.blob),
        "memory_bytes": file.memory_size,
        "inputs": [_tensor(tensor) for tensor in model.inputs],
        "outputs": [_tensor(tensor) for tensor in model.outputs],
        "slide": asdict(file.slide) if file.slide else None,
        "shape_profile": model.profile if model.profile_inputs else None,
        "shape_profiles": [_shapes(each) for each in model.at_each()] if model.profile_inputs else [],
        "labels": file.extras.labels,
        "resources": [
            {"name": r.name, "bytes": len(r.data), "mime": r.mime, "meta": r.meta} for r in file.extras.resources
        ],
        "uuid": file.extras.uuid,
        "serial": file.extras.serial,
        "layers": [
            {
                **_tensor(layer.tensor),
                "operator": layer.operator,
                "kernels": [kernel_name(number) for number in layer.kernels],
                "parameters": {key: _plain(value) for key, value in (parameters or {}).items()},
                **({"macs": macs.pop(layer.tensor.name)} if layer.tensor.name in macs else {}),
            }
            for layer, parameters in zip(file.layers, chain(file.parameters, repeat(None)), strict=False)
            if layer.operator not in ("INPUT", "STATE", "CONSTANT")
        ],
    }
