"""`nnrig eval`"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Exit, Option

from nnrig.checks.result import Cell, Result, exit_status
from nnrig.cli import arguments as args
from nnrig.cli import results
from nnrig.cli.console import out, print_json, printable
from nnrig.cli.tables import print_table
from nnrig.compiler import CompileOptions
from nnrig.harness.catalogue import evaluate_catalogue, files_of, with_catalogues
from nnrig.harness.rig import Rig
from nnrig.reports import all_as_json, check_reports, write_reports

if TYPE_CHECKING:
    from nnrig.checks.evaluate import Evaluation

_DATA, _GOALS = "Data", "Goals"


class Values(StrEnum):
    REAL = "real"
    RAW = "raw"


@args.compiles
def eval(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model, an app file, or a folder of app files.", show_default=False)
    ],
    data: Annotated[
        Path | None,
        Argument(
            metavar="[DATA]",
            help="A .npz, a .csv, or a folder with a folder or a .csv for each class; by default the app's own.",
        ),
    ] = None,
    target: args.TargetName = "native",
    top_k: Annotated[int, Option(min=1, help="Also count labels among so many best scores.")] = 5,
    output_index: Annotated[
        int | None, Option(min=0, help="The output with the scores; by default 0, or 1 after a class, or the app's.")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="A single score above this is class 1: 0 for a logit, 0.5 for a probability.")
    ] = None,
    stream: Annotated[bool, Option("--stream", help="Carry the model's state from sample to sample.")] = False,
    reference: Annotated[bool, Option(help="Run the reference too, and count how often it agrees.")] = True,
    resume: Annotated[bool, Option("--resume/--restart", help="Go on where an interrupted run stopped.")] = True,
    labels: Annotated[
        Path | None, Option(help="The classes' names in the model's order, one a line.", rich_help_panel=_DATA)
    ] = None,
    label_column: Annotated[
        str | None, Option(help="In a CSV: a heading, or a number from 1.", rich_help_panel=_DATA)
    ] = None,
    values: Annotated[
        Values | None, Option(help="Whether a CSV's numbers are real, or quantised already.", rich_help_panel=_DATA)
    ] = None,
    pixel_range: Annotated[
        tuple[float, float] | None, Option(metavar="BLACK WHITE", help="Such as -1 1.", rich_help_panel=_DATA)
    ] = None,
    min_accuracy: Annotated[float | None, Option(help="Such as 0.95.", rich_help_panel=_GOALS)] = None,
    min_agreement: Annotated[float | None, Option(help="With the reference's class.", rich_help_panel=_GOALS)] = None,
    shape_profile: args.ShapeProfile = None,
    elf: results.Elf = None,
    gdb: results.GdbPort = None,
    html: results.Html = None,
    junit: results.Junit = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:

    def evaluate(rig: Rig, path: Path) -> "Evaluation":
        loaded = rig.load_with(path, options).select_shape_profile(shape_profile)
        return loaded.evaluate(
            data,
            labels=labels,
            label_column=label_column,
            values=values.value if values else None,
            pixel_range=pixel_range,
            output_index=output_index,
            threshold=threshold,
            top_k=top_k,
            stream=stream,
            reference=reference,
            resume=resume,
            min_accuracy=min_accuracy,
            min_agreement=min_agreement,
            check=False,
        )

    paths = with_catalogues([model])
    check_reports(html, junit, [*files_of(paths), data, labels, elf])
    if model.is_dir():
        with results.open_rig(target, elf, gdb) as rig:
            found, without_data = evaluate_catalogue(paths, rig, evaluate, data is not None)
        _finish_catalogue(found, without_data, as_json, html, junit)
    with results.open_rig(target, elf, gdb) as rig:
        result = evaluate(rig, model)
    results.finish(result, as_json, html, junit)


def _finish_catalogue(
    found: list[Result], without_data: list[Path], as_json: bool, html: Path | None, junit: Path | None
) -> NoReturn:
    from nnrig.checks.evaluate import Evaluation

    write_reports(found, html=html, junit=junit)
    if as_json:
        print_json(all_as_json(found) | {"without_data": list(map(str, without_data))})
        raise Exit(max(map(exit_status, found)))
    rows: list[list[Cell]] = []
    for each in found:
        out.print(printable(f"{each.summary()}\n"))
        if isinstance(each, Evaluation):
            rows.append([each.model, each.total, 100 * each.accuracy, "passed" if each.passed else "failed"])
        else:
            rows.append([each.model, "", "", "error"])
    print_table(
        ["app", "samples", "accuracy %", "result"], [*rows, *([str(p), "", "", "no data"] for p in without_data)]
    )
    raise Exit(max(map(exit_status, found)))
