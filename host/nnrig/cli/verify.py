"""`nnrig verify`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.checks.verify.against import Tolerance
from nnrig.checks.verify.answers import INTERPRETERS
from nnrig.cli import arguments as args
from nnrig.cli import results
from nnrig.cli.shipped import Firmware, Replaces, kept_to, shipped_in
from nnrig.compiler import CompileOptions
from nnrig.harness.rig import REPRODUCERS
from nnrig.reports import check_reports
from nnrig.samples.made_up import DEFAULT_COUNT
from nnrig.targets.model import Model, paths_of

_OTHERS = "Other answers"


@args.compiles
def verify(
    model: args.ModelPath,
    target: args.TargetName = "native",
    input: Annotated[Path | None, Option("--input", "-i", help="Samples, as for `run`; or they are made up.")] = None,
    samples: Annotated[int, Option("--samples", min=1, help="How many to make up: random, smooth, extreme.")] = (
        DEFAULT_COUNT
    ),
    seed: Annotated[int, Option(min=0, help="For the samples that are made up.")] = 0,
    watch: Annotated[
        bool | None,
        Option(help="Read the arena around each step, to find stray writes. Default: native, and custom operators."),
    ] = None,
    isolate: Annotated[bool, Option("--isolate", help="Go on from wrong values, to list every faulty layer.")] = False,
    against: Annotated[
        str | None,
        Option(
            metavar="WHO",
            help=f"Also compare with a .npz of recorded outputs, or with {', '.join(INTERPRETERS)}.",
            rich_help_panel=_OTHERS,
        ),
    ] = None,
    max_steps: Annotated[
        int, Option(min=0, help="How far quantised values may lie from theirs.", rich_help_panel=_OTHERS)
    ] = Tolerance.steps,
    max_share: Annotated[
        float, Option(min=0, help="Let floats also differ by this share of the largest.", rich_help_panel=_OTHERS)
    ] = Tolerance.share,
    shape_profile: args.ShapeProfile = None,
    firmware: Firmware = None,
    replaces: Replaces = None,
    elf: results.Elf = None,
    gdb: results.GdbPort = None,
    reproducers: results.Reproducers = REPRODUCERS,
    html: results.Html = None,
    junit: results.Junit = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:
    check_reports(html, junit, [*paths_of(model), input, elf, firmware, Path(against) if against else None])
    if shipped := shipped_in(firmware, replaces):
        options = kept_to(shipped, Model.read(model, options)).options
    with results.open_rig(target, elf, gdb) as rig:
        rig.reproducers = reproducers
        loaded = rig.load_with(model, options).select_shape_profile(shape_profile)
        result = loaded.verify(
            input,
            samples=samples,
            seed=seed,
            against=against,
            max_steps=max_steps,
            max_share=max_share,
            watch=watch,
            isolate=isolate,
            check=False,
        )
    results.finish(result, as_json, html, junit)
