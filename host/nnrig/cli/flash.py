"""`nnrig flash`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from nnrig.boards.flasher import Flasher
from nnrig.cli import arguments as args
from nnrig.cli.console import err, out, print_json, printable
from nnrig.errors import InputError


def flash(
    board: Annotated[str, Option("--board", "-b", help="A name from `nnrig boards`, or a board's folder.")],
    sim: Annotated[bool, Option("--sim", help="Flash a simulated board, and leave it running.")] = False,
    probe: Annotated[str | None, Option(help="The serial number of one probe among several.")] = None,
    port: Annotated[str | None, Option(help="The board's serial port, if it is not the probe's.")] = None,
    flasher: Annotated[Flasher | None, Option(help="By default the first that is installed.")] = None,
    unlock: Annotated[
        bool, Option("--unlock", help="If the debug port is locked, erase the whole chip to open it.")
    ] = False,
    erase: Annotated[
        bool, Option("--erase", help="Let an image that reaches into the model store overwrite stored models.")
    ] = False,
    images: Annotated[
        Path | None, Option(metavar="DIR", help="Only write .elf, .bin and .hex here, and a .resc for Renode.")
    ] = None,
    application: Annotated[
        list[Path] | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="A source of your own main(); repeatable."),
    ] = None,
    export: Annotated[
        Path | None,
        Option(metavar="DIR", exists=True, file_okay=False, help="A folder of `nnrig export`, for that main() to use."),
    ] = None,
    include: Annotated[
        list[Path] | None,
        Option("--include", "-I", metavar="DIR", exists=True, file_okay=False, help="A folder of headers; repeatable."),
    ] = None,
    define: Annotated[
        list[str] | None, Option("--define", "-D", metavar="NAME[=VALUE]", help="A macro for all sources; repeatable.")
    ] = None,
    elf: Annotated[
        Path | None,
        Option(metavar="FILE", help="Firmware that is already built, with the agent or by `export --mlperf`."),
    ] = None,
    custom: args.CustomOperators = None,
    as_json: args.AsJson = False,
) -> None:
    from nnrig.boards.board import find_board
    from nnrig.boards.firmware import build_firmware, read_firmware, write_images
    from nnrig.boards.symbols import addresses
    from nnrig.files.outputs import FIRMWARE, RENODE_SCRIPT, check_outputs
    from nnrig.link.mlperf import MlperfGreeting
    from nnrig.sim.script import script_path, write_script
    from nnrig.targets.flashing import flash_board, flash_simulated, program_board

    if sim + bool(images) + bool(probe or port or flasher or unlock) > 1:
        raise InputError("Choose one: --sim, --images, or a real board's --probe, --port, --flasher and --unlock.")
    if elf and (application or custom):
        raise InputError("--elf is already built, so it takes no --application or --custom. Drop one of them.")
    if (export or include or define) and not application:
        raise InputError("--export, --include and --define are for your own sources. Name those with --application.")
    args.register_custom(custom)
    found = find_board(board)
    with err.status("Building the firmware"):
        sources = [path.resolve() for path in application or ()]
        folders = [path.resolve() for path in include or ()]
        if elf:
            firmware = read_firmware(elf)
        else:
            firmware = build_firmware(found, sources, folders, define or (), export and export.resolve())
    report: dict[str, object] = {"board": found.name, "build_id": firmware.build_id}
    if images:
        outputs = [(images / f"{found.name}{suffix}", FIRMWARE) for suffix in FIRMWARE.suffixes]
        check_outputs([*outputs, (script_path(images, found.name), RENODE_SCRIPT)], [elf, *sources])
        written = write_images(firmware, images, found.name) + write_script(found, firmware, images, found.name)
        paths = [str(path) for path in written]
        report["images"] = paths
        summary = f"Wrote {', '.join(paths)}."
    elif application and "agent_poll" not in addresses(firmware.elf):
        if sim:
            raise InputError("This firmware has no agent for --sim to reach. Use --images, and then `nnrig simulate`.")
        with err.status("Flashing"):
            program_board(found, firmware, flasher, probe, port, unlock, erase)
        summary = f"{found.name} is programmed with build {firmware.build_id[:8]}, which has no agent to answer."
    else:
        with err.status("Flashing"):
            if sim:
                flashed = flash_simulated(found, firmware, erase)
            else:
                flashed = flash_board(found, firmware, flasher, probe, port, unlock, erase)
        report |= {"clock_hz": flashed.greeting.clock_hz, "migrated": flashed.migrated}
        if isinstance(flashed.greeting, MlperfGreeting):
            report["port"], use = flashed.port, f"It waits for MLPerf Tiny's runner on {flashed.port}"
        else:
            report["target"], use = f"serial:{flashed.port}", f"Use it with --target serial:{flashed.port}"
        summary = (
            f"{found.name} runs build {firmware.build_id[:8]} at {flashed.greeting.clock_hz / 1e6:g} MHz"
            f"{', in Renode until `nnrig boards --stop`' if sim else ''}.\n{use}"
        )
        summary = "".join(f"Migrated the stored model {name}.\n" for name in flashed.migrated) + summary
    if as_json:
        print_json(report)
    else:
        out.print(printable(summary))
