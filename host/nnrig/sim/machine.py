"""Somebody's firmware in Renode, which runs only when it is told to. The same commands always give the same events."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from nnrig.boards.program import Program
from nnrig.errors import InputError, TargetError
from nnrig.files.access import write_file
from nnrig.sim.events import Bytes, Event, Fed, Intrusion, Memory, Part, parse_event
from nnrig.sim.monitor import Monitor, RenodeExitedError
from nnrig.sim.platform import FILES, Platform, renode_folder
from nnrig.wording import listed

_Event = TypeVar("_Event", bound=Event)
_MOST_SCRAMBLED = 1 << 21
_FRAME = re.compile(r"at Antmicro\.Renode\.Peripherals\.(?!CPU|Bus|Basic|Nnrig\.Commands)\w+\.(\w+)\W+(\w+)")
_STRAY = re.compile(r"\[cpu: 0x(\w+)\] (Read|Write)\w+ (?:from|to) non existing peripheral at 0x(\w+)")


class _Renode:
    """One process, whose events come through a pipe while a command runs."""

    def __init__(self, files: Path, listener: Callable[[Event], None]) -> None:
        self.folder, self._listener, self._unread = Path(mkdtemp(dir=files.parent)), listener, bytearray()
        (self.folder / FILES).symlink_to(files)
        (self.folder / "scripts").symlink_to(renode_folder() / "scripts")
        os.mkfifo(self.folder / "events")
        self._pipe = os.open(self.folder / "events", os.O_RDWR | os.O_NONBLOCK)
        self.monitor = Monitor(self.folder, side=(self._pipe, self._listen))

    def close(self) -> None:
        self.monitor.stop()
        os.close(self._pipe)

    def _listen(self) -> None:
        self._unread += (more := os.read(self._pipe, 1 << 20))
        if b"\n" in more:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._listener(parse_event(line.decode()))


class Machine:
    """Renode starts at once, so that the caller can prepare while it does. `boot` then waits for it."""

    def __init__(self, program: Program, platform: Platform, folder: Path, listener: Callable[[Event], None]) -> None:
        self.files = folder / FILES
        self.parts: dict[str, Part] = {}
        self.memories: list[Memory] = []
        self._program, self._platform, self._listener = program, platform, listener
        self._history: list[str] = []
        self._booted_by = 0
        self._answers: list[Event] = []
        models = platform.models
        for name, content in {**models, **platform.files, "firmware.elf": program.content}.items():
            write_file(self.files / name, content)
        self._sources = [f"{FILES}/{name}" for name in (*models, *platform.files) if name.endswith(".cs")]
        self._renode = _Renode(self.files, self._hear)

    def close(self) -> None:
        self._renode.close()

    @property
    def tick_hertz(self) -> int:
        """For a platform that sets none, the core's clock as CMSIS has it in the firmware. Otherwise 0."""
        clocks = [] if self._platform.sets_tick else self._program.named("SystemCoreClock")
        return self._program.word(clocks[0].address) if clocks else 0

    def boot(self, steps: str) -> None:
        """Leaves the core at reset. `steps` lists the models' kernel calls, for Steps.cs."""
        write_file(self.files / "steps.txt", steps.encode())
        try:
            self._renode.monitor.include(self._sources)
            self._do("mach create", f"machine LoadPlatformDescription @{FILES}/{next(iter(self._platform.files))}")
        except TargetError as error:
            raise self._platform.refusal(error) from error
        self._do("emulation SetSeed 1", "logFile @renode.log true", "logLevel 3", "logLevel 2 sysbus")
        self._do('machine WatchOpen "events"')
        self._check_fit()
        timing = self._platform.board and self._platform.board.settings.timing
        main = next((symbol.address for symbol in self._program.named("main")), 0)
        self._do(
            f"sysbus LoadELF @{FILES}/firmware.elf",
            f"machine WatchBoot {self._program.vector_table.load_address} {main} "
            f"{max(round(timing.megahertz), 1) if timing else 0} {self.tick_hertz}",
            *(f"machine WatchSpare {x.address} {x.address + x.size}" for x in self._program.sections if x.is_code),
            *(f"machine WatchScramble {ram.start} {ram.size}" for ram in self._rams()),
            f'machine WatchModels "{FILES}/steps.txt"',
        )
        self._booted_by = len(self._history)

    def run(self, nanoseconds: int, wakes: bool) -> None:
        """With `wakes`, only until just after something that a test may wait for."""
        self._do(f"machine WatchRun {nanoseconds} {str(wakes).lower()}")

    def feed(self, part: str, file: Path, rows: int, channels: int, rate: float, is_sound: bool) -> int:
        """`file` lies among `files`. Returns the row of the sensor's tape at which it starts."""
        where = f'"{self.parts[part].name}" "{FILES}/{file.name}"'
        line = f"machine WatchFeed {where} {rows} {channels} {round(rate * 1e6)} {str(is_sound).lower()}"
        return self._ask(Fed, line)[0].first_row

    def watch_function(self, address: int) -> None:
        self._do(f"machine WatchFunction {address}")

    def watch_pin(self, port: str, number: int) -> None:
        self._do(f'machine WatchPin "{self.parts[port].name}" {number}')

    def set_button(self, name: str, is_pressed: bool) -> None:
        self._do(f'machine WatchButton "{self.parts[name].name}" {str(is_pressed).lower()}')

    def read(self, address: int, size: int) -> bytes:
        return self._ask(Bytes, f"machine WatchMemory {address} {size}")[0].content

    def is_tick_on(self) -> bool:
        """By its reload value, since a read of its control register would clear a flag."""
        return bool(int(self._do("sysbus ReadDoubleWord 0xE000E014"), 16))

    def report(self) -> None:
        """The listener hears the state of the CPU, its stacks and the feeds."""
        self._do("machine WatchReport")

    def command(self, line: str) -> str:
        if not line.isprintable():
            raise InputError(f"{line!r} holds a line break or a control character. Give one monitor command at a time.")
        return self._do(line)

    def intrusions(self, table: int, arena: int, file: int, began: float, previous: float | None) -> list[Intrusion]:
        """Repeats all that has happened, in a second Renode, to see who else wrote where one run's data lay."""
        heard: list[Event] = []
        times = f"{round(began * 1e9)} {-1 if previous is None else round(previous * 1e9)}"
        lines = list(self._history)
        lines.insert(self._booted_by, f"machine WatchIntruders {table} {arena} {file} {times}")
        with ExitStack() as stack:
            second = _Renode(self.files, lambda event: heard.append(event) if isinstance(event, Intrusion) else None)
            stack.enter_context(closing(second)).monitor.include(self._sources)
            for line in lines:
                second.monitor.command(line)
        return [event for event in heard if isinstance(event, Intrusion)]

    def stray_accesses(self) -> Iterator[tuple[int, bool, int]]:
        """To where the platform has nothing: the PC, whether it wrote, and the address."""
        with (self._renode.folder / "renode.log").open(errors="replace") as log:
            for found in filter(None, map(_STRAY.search, log)):
                yield int(found[1], 16), found[2] == "Write", int(found[3], 16)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Part):
            self.parts[event.name] = event
        elif isinstance(event, Memory):
            self.memories.append(event)
        elif isinstance(event, Fed | Bytes):
            self._answers.append(event)
        else:
            self._listener(event)

    def _ask(self, kind: type[_Event], line: str) -> list[_Event]:
        self._answers.clear()
        self._do(line)
        return [event for event in self._answers if isinstance(event, kind)]

    def _do(self, *lines: str) -> str:
        reply = ""
        for line in lines:
            try:
                reply = self._renode.monitor.command(line)
            except RenodeExitedError as error:
                raise self._death(error) from error
            self._history.append(line)
        return reply

    def _death(self, error: RenodeExitedError) -> TargetError:
        frame = _FRAME.search(error.said)
        reason = re.search(r"(?:Fatal error:\s*|Exception: )(.+)", error.said)
        if not (frame and reason):
            return TargetError(str(error))
        names = [part.name for part in self.parts.values() if part.model == frame[1]]
        return TargetError(
            f"Renode died in its model {frame[1]}{f' of {listed(names)}' * bool(names)}, in {frame[2]}: "
            f"{reason[1].strip()} That is a fault of the model, and need not be one of the firmware. Set the "
            "peripheral's registers in another order, or take it out of the platform."
        )

    def _holder(self, address: int) -> Memory | None:
        return next((memory for memory in self.memories if 0 <= address - memory.start < memory.size), None)

    def _check_fit(self) -> None:
        name = self._platform.name
        if sum(part.role == "cpu" for part in self.parts.values()) != 1:
            raise InputError(f"{name} does not have exactly one Cortex-M. Give a platform that has.")
        for section in self._program.sections:
            for address in (section.address, section.load_address) if section.data else (section.address,):
                # Settings such as a chip's option bytes may lie where a platform has nothing.
                is_needed = section.is_code or section.is_writable
                if is_needed and not (self._holder(address) and self._holder(address + section.size - 1)):
                    raise InputError(
                        f"{self._program.path} has {section.size:,} bytes at 0x{address:08x}, where {name} has no "
                        "memory for them. Name the platform that it was linked for."
                    )

    def _rams(self) -> list[Memory]:
        """Those that the firmware uses, and into which the file loads nothing."""
        sections = self._program.sections
        loaded = {holder.name for each in sections if each.data and (holder := self._holder(each.load_address))}
        used = {self._holder(each.address) for each in sections if each.is_writable}
        return [ram for ram in self.memories if ram in used and ram.name not in loaded and ram.size <= _MOST_SCRAMBLED]
