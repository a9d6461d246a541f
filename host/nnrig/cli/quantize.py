"""`nnrig quantize`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nnrig.cli import arguments as args
from nnrig.cli.console import out, print_json, printable, progress_bars
from nnrig.cli.tables import print_table
from nnrig.quantizer import quantization
from nnrig.quantizer.options import DEFAULT_MAX_ERROR, DEFAULT_PERCENTILE
from nnrig.quantizer.report import QuantizeReport, RuinedError

_METHOD, _ACCURACY = "Method", "Accuracy"
_LAYERS = "a layer's name, an operator, or a name with * in it; repeatable."


class Scheme(StrEnum):
    INT8 = "int8"
    WIDE = "16x8"


class WeightType(StrEnum):
    INT8 = "int8"
    INT4 = "int4"


class Ranges(StrEnum):
    MINMAX = "minmax"
    PERCENTILE = "percentile"
    MSE = "mse"


class Ends(StrEnum):
    INTEGER = "integer"
    FLOAT = "float"


def quantize(
    model: Annotated[
        Path,
        Argument(metavar="MODEL", help="A float .tflite or .onnx, or an app file that names one.", show_default=False),
    ],
    calibration: Annotated[
        Path, Option("--calibration", "-c", help="Typical inputs: a .npz, a .npy, or a folder of the app's files.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The file to write, in MODEL's format.")],
    scheme: Annotated[
        Scheme, Option(help="16x8 has int16 activations.", case_sensitive=False, rich_help_panel=_METHOD)
    ] = Scheme.INT8,
    weights: Annotated[
        WeightType,
        Option(
            help="int4 halves the weights of the layers that can bear it.",
            case_sensitive=False,
            rich_help_panel=_METHOD,
        ),
    ] = WeightType.INT8,
    ranges: Annotated[
        Ranges, Option(help="How each tensor's range is chosen.", case_sensitive=False, rich_help_panel=_METHOD)
    ] = Ranges.MSE,
    percentile: Annotated[
        float | None,
        Option(help=f"For --ranges percentile; {DEFAULT_PERCENTILE} if left out.", rich_help_panel=_METHOD),
    ] = None,
    bias_correction: Annotated[
        bool, Option(help="Take the weights' mean rounding error off the biases.", rich_help_panel=_METHOD)
    ] = True,
    keep_float: Annotated[
        list[str] | None, Option(metavar="LAYERS", help=f"Leave in float: {_LAYERS}", rich_help_panel=_METHOD)
    ] = None,
    keep_int16: Annotated[
        list[str] | None, Option(metavar="LAYERS", help="Give these int16 activations.", rich_help_panel=_METHOD)
    ] = None,
    keep_int8: Annotated[
        list[str] | None,
        Option(metavar="LAYERS", help="With --weights int4, give these 8-bit weights.", rich_help_panel=_METHOD),
    ] = None,
    io: Annotated[
        Ends | None,
        Option(
            help="The inputs and outputs; by default integer for TFLite and float for ONNX.",
            case_sensitive=False,
            rich_help_panel=_METHOD,
        ),
    ] = None,
    max_error: Annotated[
        float,
        Option(
            metavar="PERCENT", help="Widen layers if a part of an output is further off.", rich_help_panel=_ACCURACY
        ),
    ] = DEFAULT_MAX_ERROR,
    test: Annotated[
        Path | None,
        Option(metavar="DATA", help="A labelled set, as `nnrig eval` takes it.", rich_help_panel=_ACCURACY),
    ] = None,
    labels: Annotated[
        Path | None, Option(help="The classes' names in the model's order, one a line.", rich_help_panel=_ACCURACY)
    ] = None,
    output_index: Annotated[
        int | None, Option(min=0, help="The model's output that holds the scores.", rich_help_panel=_ACCURACY)
    ] = None,
    stream: Annotated[
        bool, Option("--stream", help="Carry the model's state from sample to sample.", rich_help_panel=_ACCURACY)
    ] = False,
    input_shape: args.InputShapes = None,
    tie_state: args.TieStates = None,
    end_at: args.EndAt = None,
    custom: args.CustomOperators = None,
    as_json: args.AsJson = False,
) -> None:
    args.register_custom(custom)
    try:
        with progress_bars() as progress:
            report = quantization.quantize(
                model,
                calibration,
                output,
                scheme=scheme.value,
                weights=weights.value,
                ranges=ranges.value,
                percentile=percentile,
                bias_correction=bias_correction,
                keep_float=keep_float,
                keep_int16=keep_int16,
                keep_int8=keep_int8,
                io=io.value if io else None,
                test=test,
                labels=labels,
                output_index=output_index,
                stream=stream,
                input_shape=input_shape,
                tie_state=tie_state,
                end_at=end_at,
                max_error=max_error,
                progress=progress,
            )
    except RuinedError as error:
        _show(error.report, as_json)
        raise
    _show(report, as_json)


def _show(report: QuantizeReport, as_json: bool) -> None:
    if as_json:
        print_json(report.details())
        return
    table = report.table()
    print_table(table.headings, table.rows)
    out.print(printable(report.summary()))
