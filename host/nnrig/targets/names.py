"""Opens a target by the name that users give it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import entry_points
from pathlib import Path

from nnrig.client.protocol import is_served
from nnrig.errors import InputError, TargetError
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.native import NativeDevice
from nnrig.targets.reference import ReferenceTarget
from nnrig.targets.target import Target

ENTRY_POINTS = "nnrig.targets"
"""An entry KIND in this group is called with the DETAIL of `KIND:DETAIL`, and gives a context manager of a Target."""
BOARD_KINDS = ("serial", "gdb", "probe")
"""Those that reach a board which is not nnrig's alone."""


@contextmanager
def open_target(target: str, *, elf: Path | None = None, gdb: int | None = None, wait: float = 0) -> Iterator[Target]:
    """Whatever this starts, it stops on the way out.

    `elf` is the user's own firmware: a simulator boots it, and a board must hold it already.
    With the port `gdb`, a simulator waits at reset for a debugger.
    `wait` is the seconds to wait for a busy server.
    """
    kind, _, detail = target.partition(":")
    if gdb is not None and kind != "renode":
        raise InputError(f"--gdb needs a renode: target, not {target}. Debug a board through its probe.")
    if elf and kind not in ("renode", *BOARD_KINDS):
        raise InputError(f"--elf needs a renode:, serial:, gdb: or probe: target, and {target} is none of them.")
    if target == "reference":
        yield ReferenceTarget()
    elif target == "native":
        with closing(NativeDevice()) as native:
            yield DeviceTarget(target, native)
    elif detail and (kind in ("gdb", "probe") or is_bare_platform(target)):
        with _open_debugged(target, elf, gdb) as opened:
            yield opened
    elif kind in ("renode", "serial") and detail:
        with _open_board(target, elf, gdb) as opened:
            yield opened
    elif is_served(target):
        from nnrig.targets.http import open_served  # httpx is slow to import

        with open_served(target, wait) as device:
            yield DeviceTarget(target, device)
    else:
        with _open_added(target) as opened:
            yield opened


def is_bare_platform(target: str) -> bool:
    """Whether it names a platform in Renode for which there is no firmware of ours."""
    kind, _, detail = target.partition(":")
    if kind != "renode":
        return False
    from nnrig.sim.platform import is_board

    return not is_board(detail)


@contextmanager
def _open_debugged(name: str, elf: Path | None, gdb_port: int | None) -> Iterator[Target]:
    from nnrig.targets.debugged import open_debugged

    kind, _, detail = name.partition(":")
    if kind == "renode" and (elf or gdb_port is not None):
        raise InputError(
            f"{'--elf' if elf else '--gdb'} needs a board with a port, and '{detail}' is none: see `nnrig boards`. To "
            "run your own firmware on a platform, use `nnrig simulate`."
        )
    with open_debugged(kind, detail, elf) as device:
        yield DeviceTarget(name, device)


@contextmanager
def _open_board(name: str, elf: Path | None, gdb_port: int | None) -> Iterator[Target]:
    # Imported late, so that the other targets need nothing of serial ports or simulators.
    from nnrig.boards.firmware import read_firmware
    from nnrig.targets.remote import open_renode, open_serial

    kind, _, detail = name.partition(":")
    build_id = read_firmware(elf).build_id if elf else ""
    with open_renode(detail, elf, gdb_port) if kind == "renode" else open_serial(detail, elf=elf) as agent:
        if build_id and build_id != agent.greeting.build_id:
            raise TargetError(
                f"{name} runs build {agent.greeting.build_id[:8]}, and {elf} is build {build_id[:8]}. "
                f"Flash it first, with {agent.advice.flash}."
            )
        yield DeviceTarget(name, agent)


@contextmanager
def _open_added(name: str) -> Iterator[Target]:
    kind, _, detail = name.partition(":")
    added = {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}
    if kind not in added:
        others = f" Other packages add {', '.join(sorted(added))}." if added else ""
        raise InputError(
            f"There is no target '{name}'. Use reference, native, renode:BOARD (see `nnrig boards`), "
            "gdb:HOST:PORT,ram=START:SIZE, probe:CHIP, "
            f"http://HOST:PORT or serial:URL, such as serial:/dev/ttyACM0.{others}"
        )
    try:
        opener = added[kind].load()
    except Exception as error:  # importing another package runs its code
        raise TargetError(f"The target {kind} ({added[kind].value}) did not load: {error!r}. Reinstall it.") from error
    with opener(detail) as target:
        yield target
