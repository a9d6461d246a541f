"""`nnrig check`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from nnrig.cli import arguments as args
from nnrig.cli.console import out, print_json, printable, progress_bars
from nnrig.compiler import CompileOptions
from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import UnsupportedError
from nnrig.ops.registry import Obstacle, ObstaclesError
from nnrig.targets import Model
from nnrig.wording import count_of, layer_label

if TYPE_CHECKING:
    from nnrig.checks.fit import Fit, Room
    from nnrig.checks.profile.estimate import Estimate
    from nnrig.checks.slow_layers import SlowLayer


def _room(what: str, room: "Room") -> str:
    margin = f"{room.spare:,} to spare" if room.spare >= 0 else f"{-room.spare:,} too few"
    return f"  {what:<5} needs {room.needed:,} bytes of {room.available:,}: {margin}"


def _describe(fit: "Fit", estimate: "Estimate | None") -> list[str]:
    lines = [
        f"It {'fits' if fit.fits else 'does not fit'} {fit.board}:",
        _room("RAM", fit.ram),
        _room("flash", fit.flash),
    ]
    if fit.fits_with:
        lines.append(f"  It fits with --optimize {fit.fits_with}.")
    elif not fit.fits:
        lines.append("  Use a smaller model or a larger board.")
    if estimate:
        lines += ["", estimate.table().as_text(), estimate.summary(), ""]
    return lines


def _describe_slow(layers: "list[SlowLayer]") -> list[str]:
    lines = [f"No fast kernel takes {count_of(len(layers), 'layer')}:"]
    for reason, advice in dict.fromkeys((layer.reason, layer.advice) for layer in layers):
        lines += [
            f"  '{layer_label(layer.name)}' ({layer.operator}) is about {layer.cycles / layer.fast_cycles:.0f} times "
            f"slower for it, which costs {layer.share:.0%} of the model's time."
            for layer in layers
            if layer.reason == reason
        ]
        lines += [f"    Why: {reason}.", f"    {advice}"]
    return lines


def _fit_fields(fit: "Fit", estimate: "Estimate | None") -> dict[str, object]:
    rooms = {name: asdict(room) | {"spare": room.spare} for name, room in (("ram", fit.ram), ("flash", fit.flash))}
    return asdict(fit) | rooms | {"fits": fit.fits, "estimate": estimate and estimate.details()}


@args.compiles
def check(
    model: args.ModelPath,
    boards: Annotated[
        list[str] | None,
        Option(
            "--board",
            "-b",
            metavar="BOARD",
            help="Say whether the model fits this board, and estimate its time; repeatable.",
        ),
    ] = None,
    as_json: args.AsJson = False,
    *,
    options: CompileOptions,
) -> None:
    from nnrig.boards.board import find_board
    from nnrig.checks.fit import fit_on
    from nnrig.checks.profile.estimate import can_estimate, estimate_within_limits
    from nnrig.checks.slow_layers import slow_layers

    wanted = [find_board(name) for name in boards or ()]
    cpu = wanted[0].settings.cpu if wanted else DEFAULT_CPU.name
    slow: list[SlowLayer] | None = None
    obstacles: list[Obstacle] = []
    ends: list[str] = []
    fits: list[Fit] = []
    estimates: list[Estimate | None] = []
    sizes: dict[str, int | None] = {"file_bytes": None, "memory_bytes": None}
    try:
        source = Model.read(model, options).at_largest()
        file = source.compile(cpu).file
    except UnsupportedError as error:
        lines = [str(error)]
        obstacles = error.obstacles if isinstance(error, ObstaclesError) else [Obstacle(str(error), "", ())]
        ends = error.ends if isinstance(error, ObstaclesError) else []
    else:
        sizes = {"file_bytes": len(file.blob), "memory_bytes": file.memory_size}
        fits = [fit_on(source, board) for board in wanted]
        with progress_bars() as progress:
            estimates = [
                estimate_within_limits(source, board, progress=progress) if fit.fits and can_estimate(board) else None
                for board, fit in zip(wanted, fits, strict=True)
            ]
        lines = [f"nnrig runs {model.name}: {len(file.blob):,} bytes, which need {file.memory_size:,} bytes of RAM."]
        if source.profile_inputs:
            estimated = f" Estimates are for the largest, {source.profile_label}." if any(estimates) else ""
            lines.append(f"That holds all {len(source.profile_inputs)} shape profiles.{estimated}")
        if slow := slow_layers(source, cpu):
            lines += _describe_slow(slow)
        lines += [line for described in map(_describe, fits, estimates) for line in described]

    if as_json:
        findings = {
            "obstacles": list(map(asdict, obstacles)),
            "end_at": ends,
            "boards": list(map(_fit_fields, fits, estimates)),
        }
        listed = None if slow is None else list(map(asdict, slow))
        print_json({"model": model.name, "supported": not obstacles, **sizes, **findings, "slow_layers": listed})
    else:
        out.print(printable("\n".join(lines).rstrip()))
    if obstacles or not all(fit.fits for fit in fits):
        raise Exit(UnsupportedError.exit_status)
