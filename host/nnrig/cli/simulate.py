"""`nnrig simulate`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nnrig.cli import arguments as args
from nnrig.cli import results
from nnrig.cli.console import out, printable, progress_bars
from nnrig.compiler import CompileOptions
from nnrig.errors import InputError
from nnrig.files.outputs import ARRAYS, JUNIT, PAGE, check_outputs
from nnrig.harness.simulation import MAX_SECONDS, Simulation
from nnrig.targets.model import paths_of

_BUDGETS = "Budgets"


@args.compiles
def simulate(
    elf: Annotated[Path, Argument(metavar="APP.elf", help="Your firmware, as it ships.", show_default=False)],
    platform: Annotated[
        str,
        Option("--platform", "-p", metavar="P", help="A board, a board's folder, or a .repl file: yours or Renode's."),
    ],
    seconds: Annotated[float, Option("--for", metavar="SECONDS", help="How much virtual time to run for.")],
    model: Annotated[
        list[Path] | None, Option("--model", "-m", metavar="FILE", help="A model or an app file to check; repeatable.")
    ] = None,
    feed: Annotated[
        list[str] | None,
        Option(metavar="PERIPHERAL=FILE", help="What a sensor senses, as in microphone=yes.wav; repeatable."),
    ] = None,
    console: Annotated[str | None, Option(metavar="UART", help="Listen to this UART only.")] = None,
    input_tolerance: Annotated[
        float, Option(metavar="PERCENT", help="How far an input may be off, as a share of its largest value.")
    ] = 1,
    save_inputs: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Save the inputs that the firmware built, for verify or quantize.")
    ] = None,
    max_latency: Annotated[
        float | None, Option(metavar="MS", help="Of any inference.", rich_help_panel=_BUDGETS)
    ] = None,
    max_load: Annotated[
        float | None, Option(metavar="PERCENT", help="Of the time, for the CPU to be awake.", rich_help_panel=_BUDGETS)
    ] = None,
    max_stack: Annotated[
        str | None, Option(metavar="BYTES", help="Of any stack, such as 2K.", rich_help_panel=_BUDGETS)
    ] = None,
    max_lost: Annotated[int | None, Option(metavar="SAMPLES", help="Of any feed.", rich_help_panel=_BUDGETS)] = None,
    max_clipping: Annotated[
        float | None, Option(metavar="PERCENT", help="Of an input's values in any run.", rich_help_panel=_BUDGETS)
    ] = None,
    max_resets: Annotated[int, Option(metavar="COUNT", help="Besides one at start-up.", rich_help_panel=_BUDGETS)] = 0,
    html: results.Html = None,
    junit: results.Junit = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"--for is {seconds:g} seconds. Give more than 0, and up to {MAX_SECONDS:,}.")
    feeds = _feeds(feed or [])
    read = [elf, Path(platform), *feeds.values(), *(path for each in model or () for path in paths_of(each))]
    check_outputs([(html, PAGE), (junit, JUNIT), (save_inputs, ARRAYS)], read)
    with progress_bars() as progress:
        simulation = Simulation(
            elf,
            platform,
            model or (),
            console=console,
            max_latency=max_latency,
            max_load=max_load,
            max_stack=max_stack,
            max_lost=max_lost,
            max_clipping=max_clipping,
            max_resets=max_resets,
            input_tolerance=input_tolerance,
            save_inputs=save_inputs,
            progress=progress,
            options=options,
        )
        with closing(simulation):
            for peripheral, file in feeds.items():
                simulation.feed(peripheral, file)
            simulation.run_for(seconds, check=False)
            report = simulation.check(check=False)
    if not as_json:
        for line in report.lines:
            out.print(printable(f"{line.seconds:8.3f} | {line.text.rstrip()}"))
        out.print(end="\n" * bool(report.lines and report.inferences))
    results.finish(report, as_json, html, junit)


def _feeds(texts: list[str]) -> dict[str, Path]:
    feeds: dict[str, Path] = {}
    for text in texts:
        peripheral, _, file = text.partition("=")
        if not (peripheral and file):
            raise InputError(f"--feed {text} lacks a part. Write PERIPHERAL=FILE, as in microphone=yes.wav.")
        if peripheral in feeds:
            raise InputError(f"{peripheral} is fed twice. Join the files, or feed one after the other from Python.")
        feeds[peripheral] = Path(file).expanduser()
    return feeds
