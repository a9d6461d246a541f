"""`nnrig boards`"""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.cli import arguments as args
from nnrig.cli.console import err, out, print_json, printable
from nnrig.cpus import microcontrollers


def boards(
    board: Annotated[str | None, Option("--board", "-b", help="Only this board: a name or a folder.")] = None,
    stop: Annotated[bool, Option("--stop", help="Switch off what `nnrig flash --sim` started.")] = False,
    as_json: args.AsJson = False,
) -> None:
    from nnrig.boards.board import builtin_boards, find_board
    from nnrig.boards.probes import attached
    from nnrig.sim.platform import stock_platforms
    from nnrig.sim.standing import standing_boards

    chosen = [find_board(board)] if board else builtin_boards()
    running = {each.name: each for each in standing_boards() if not board or each.name == chosen[0].name}
    if stop:
        for each in running.values():
            each.stop()
        err.print(printable(f"Stopped: {', '.join(running) or 'none was running'}."))
        running = {}

    descriptions = {each.name: each.settings.description for each in chosen}
    descriptions |= {name: "from a folder of your own" for name in running if name not in descriptions}
    ports = {each.name: attached(each) for each in chosen}
    simulated: dict[str, Path] = {name: each.port for name, each in running.items()}
    platforms = [] if board or stop else stock_platforms()
    if as_json:
        entries = [
            {
                "name": name,
                "description": description,
                "attached": [asdict(each) for each in ports.get(name, [])],
                "simulated_port": str(simulated[name]) if name in simulated else None,
            }
            for name, description in descriptions.items()
        ]
        print_json({"boards": entries, "platforms": list(map(asdict, platforms))})
        return
    for name, description in descriptions.items():
        out.print(printable(f"{name:<15} {description}"))
        for port in ports.get(name, []):
            out.print(printable(f"  serial:{port.port}  has this board's kind of probe, number {port.serial_number}"))
        if name in simulated:
            out.print(printable(f"  serial:{simulated[name]}  simulated"))
    if not any(ports.values()):
        out.print("No board is attached by USB. Each also runs in Renode, as --target renode:BOARD.")
    if platforms:
        out.print("\nRenode's own platforms need no port, as --target renode:NAME:")
    for cpu in microcontrollers():
        if names := [each.name for each in platforms if each.cpu == cpu]:
            out.print(_wrapped(f"{cpu:<15} {' '.join(names)}"))
    if not (board or stop):
        out.print("Any other Cortex-M needs only a debugger: --target probe:CHIP, or gdb:HOST:PORT,ram=START:SIZE.")


def _wrapped(line: str) -> str:
    return textwrap.fill(printable(line), min(out.width, 120), subsequent_indent=" " * 16, break_on_hyphens=False)
