"""A core behind a GDB server, as a `Device`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nnrig.debugger.chip import Chip
from nnrig.debugger.core import identify
from nnrig.debugger.image import Image, link_runner
from nnrig.debugger.layout import GUARD_SIZE, Layout, lay_out, room_for_arena, rounded_up
from nnrig.debugger.memory import check_flash, check_ram, put_in_flash
from nnrig.debugger.runner import MAILBOX, Runner, RunnerLostError
from nnrig.debugger.settings import Region
from nnrig.debugger.timing import choose_counter, count_in, first_counter, measure_clock
from nnrig.device import SPENT_INPUT, DeviceInfo, MemoryReport, Progress, no_progress
from nnrig.errors import BadIndexError, InputError, TargetError, UnsupportedError
from nnrig.link import wire
from nnrig.link.agent import runtime_name
from nnrig.link.fault import Fault, layer_names_of
from nnrig.nnm.reader import ModelFile, parse

_MOST_WRITES = MAILBOX.constant("MAILBOX_WRITES")
_SENT_AT_ONCE = 1 << 14
_QUIET_SECONDS = 0.1


class DebuggedDevice:
    """After a fault, the next call takes the chip over again and reloads the model."""

    def __init__(self, chip: Chip, name: str) -> None:
        self.last_fault: Fault | None = None
        self._chip, self._server, self._settings, self._name = chip, chip.server, chip.settings, name
        self._runner: Runner | None = None
        self._file: ModelFile | None = None
        self._layout: Layout | None = None
        self._profile = 0
        self._written: list[tuple[int, Region]] = []
        """Since the last call of the runner."""
        self._hertz: float | None = None

        self._core = identify(self._server, self._settings.cpu)
        chip.take_over()
        self._is_taken_over = True
        if flash := self._settings.flash:
            check_flash(self._server, flash, chip.reset_handler)
        for ram in self._settings.rams:
            check_ram(self._server, ram, chip.reset_handler)
        bare = self._link(frozenset())
        if bare.region.size > (first := self._settings.rams[0]).size:
            raise UnsupportedError(
                f"ram={first} is too little RAM: the runner alone needs {bare.region.size:,} bytes, before any model, "
                "its kernels and its arena. Give more."
            )
        self._runner = Runner(chip, self._core, bare, first_counter(self._core), name)
        self._counter = choose_counter(self._runner, self._core, self._server)
        self.info = DeviceInfo(name, self._core.cpu.name, self._counter.unit)

    @property
    def build_id(self) -> str | None:
        """Of the runner that the current model was linked with."""
        return self._runner.image.build_id if self._runner else None

    def load(self, model: bytes, progress: Progress = no_progress) -> None:
        file, earlier, self._file, self._profile, self._written = parse(model), self._file, None, 0, []
        image = self._link(file.kernels)
        sizes = image.region.size, len(model), file.memory_size, file.fast_size
        if not (layout := lay_out(self._settings.rams, self._settings.flash, *sizes)):
            raise self._shortage(file, image)
        with self._minding_faults():
            is_there = self._runner and earlier and earlier.blob == model
            if not (is_there and self._open(layout).reply.status == wire.constant("OK")):
                self._send(file, image, layout, progress)
                opened = self._open(layout)
                if (
                    opened.reply.status != wire.constant("OK")
                    and self._server.read(layout.model.start, len(model)) != model
                ):
                    raise TargetError(
                        f"{file.name} does not read back from {layout.model} on {self._name}. Check that all of that "
                        "is RAM, and that nothing else writes there."
                    )
                self._check(opened)
        self._file, self._layout = file, layout
        self._name_layers()

    def select_profile(self, index: int) -> None:
        if not 0 <= index < max(len(self._current()[0].profile_inputs), 1):
            raise InputError(f"The model on {self._name} has no shape profile {index}. `nnrig inspect` lists them.")
        if index != self._profile:
            self._call("SELECT", index)
            self._profile = index
            self._name_layers()

    def reset_state(self) -> None:
        self._call("RESET_STATE")

    def write(self, offset: int, data: bytes) -> None:
        for at, piece in self._pieces(offset, len(data)):
            if len(self._written) == _MOST_WRITES:
                self._call("NOTE")
            self._server.write(piece.start, data[at - offset : at - offset + piece.size])
            self._written.append((at, piece))

    def read(self, offset: int, size: int) -> bytes:
        data = b"".join(self._server.read(piece.start, piece.size) for _, piece in self._pieces(offset, size))
        with self._minding_faults():
            self._current()[2].check_has_not_restarted()
        return data

    def run(self) -> int:
        return self._timed(wire.NONE)

    def step(self, layer: int) -> int:
        if not 0 <= layer < wire.NONE:
            raise InputError(f"There is no layer {layer}.")
        return self._timed(layer)

    def memory_report(self) -> MemoryReport:
        mailbox = self._call("MEASURE")
        raw = mailbox.reply.memory
        layers = wire.optional(raw.underrun_layer), wire.optional(raw.overrun_layer)
        return MemoryReport(raw.arena_address, raw.arena_size, raw.arena_used, *layers, raw.stack_size, raw.stack_used)

    def conditions(self) -> str:
        _, layout, runner = self._current()
        if self._core.is_silicon and self._hertz is None:
            with self._minding_faults():
                self._hertz = measure_clock(runner, self._chip)
        clock = "The core is simulated, so it has no clock of its own."
        if self._hertz:
            source = "its clock after reset" if self._settings.after is None else "as its firmware set it up"
            advice = " Add after= to the target to let the firmware set it up." * (self._settings.after is None)
            clock = f"The core ran at about {self._hertz / 1e6:.3g} MHz, {source}.{advice}"
        return (
            f"{clock} The code ran from RAM at 0x{runner.image.region.start:08x}, with the model in "
            f"{'flash' if layout.is_in_flash else 'RAM'} at 0x{layout.model.start:08x} and the arena at "
            f"0x{layout.arena.start + GUARD_SIZE:08x}."
        )

    def log(self) -> str:
        lines = [f"{self._name}: {self.info.cpu}, through a debugger", self._server.connection.said.strip()]
        return "\n".join(filter(None, [*lines, f"Last fault: {self.last_fault}" if self.last_fault else ""]))

    def _link(self, kernels: frozenset[int]) -> Image:
        return link_runner(kernels, self._core.flags, self._settings.rams[0].start)

    def _send(self, file: ModelFile, image: Image, layout: Layout, progress: Progress) -> None:
        flash, self._runner = self._settings.flash, None
        if flash and layout.is_in_flash:
            progress(f"Writing {file.name} to flash", 0, 1)
            if self._core.is_silicon:  # The server's flash driver expects the clocks and caches of a reset.
                self._chip.reset()
                self._is_taken_over = False
            put_in_flash(self._server, flash, file.blob)
            progress(f"Writing {file.name} to flash", 1, 1)
        if not self._is_taken_over:
            self._chip.take_over()
            self._is_taken_over = True
        self._runner = runner = Runner(self._chip, self._core, image, self._counter.name, self._name)
        if self._counter.unit == "instructions" and self._counter.name == "DWT":
            runner.instructions_per_count = self._counter.scale
        in_ram = [] if layout.is_in_flash else [Region(layout.model.start, rounded_up(layout.model.size))]
        self._paint([*in_ram, layout.arena, *filter(None, [layout.fast])])
        for start in range(0, len(file.blob) * len(in_ram), _SENT_AT_ONCE):
            self._server.write(layout.model.start + start, file.blob[start : start + _SENT_AT_ONCE])
            progress(f"Sending {file.name}", min(start + _SENT_AT_ONCE, len(file.blob)), len(file.blob))

    def _paint(self, regions: list[Region]) -> None:
        """RAM with ECC must get whole words first. And DMA that the firmware has started shows in the paint."""
        assert self._runner
        for region in regions:
            self._runner.call("PAINT", ram=[_span(region)])
        if self._settings.after is None:
            return
        time.sleep(_QUIET_SECONDS)
        for region in regions:
            mailbox = self._runner.call("FIND_CHANGE", ram=[_span(region)])
            if (changed := mailbox.reply.detail) != wire.NONE:
                raise TargetError(
                    f"Something on {self._name} still writes to 0x{changed:08x}, such as DMA that the firmware has "
                    "started. Take over earlier with after=, or give a ram= that leaves its buffers out."
                )

    def _open(self, layout: Layout) -> Any:
        assert self._runner
        rams = [_span(region) for region in (layout.fast, layout.arena) if region]
        return self._runner.call("LOAD", model=_span(layout.model), ram=rams)

    def _name_layers(self) -> None:
        file, _, runner = self._current()
        runner.layer_names = layer_names_of(file.at(self._profile))

    def _current(self) -> tuple[ModelFile, Layout, Runner]:
        if self._file and not self._runner:
            profile = self._profile
            self.load(self._file.blob)
            self.select_profile(profile)
        if not (self._file and self._layout and self._runner):
            raise TargetError(f"{self._name} has no model. Load one.")
        return self._file, self._layout, self._runner

    def _pieces(self, offset: int, size: int) -> list[tuple[int, Region]]:
        file, layout, _ = self._current()
        if offset < 0 or size < 0 or offset + size > file.arena_size:
            raise InputError(f"{size:,} bytes at offset {offset:,} lie outside the arena of the model on {self._name}.")
        return layout.pieces(offset, size)

    def _timed(self, layer: int) -> int:
        self._current()
        began = time.perf_counter_ns()
        count = count_in(self._call("RUN", layer))
        if self._counter.unit == "nanoseconds":
            return time.perf_counter_ns() - began
        return round(count * self._counter.scale)

    def _call(self, command: str, argument: int = 0) -> Any:
        runner = self._current()[2]
        written, self._written = [{"span": _span(piece), "offset": at} for at, piece in self._written], []
        with self._minding_faults():
            return self._check(runner.call(command, argument, written=written))

    @contextmanager
    def _minding_faults(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except BaseException as error:
            self._runner, self._is_taken_over = None, False
            self.last_fault = error.fault if isinstance(error, RunnerLostError) else self.last_fault
            raise

    def _check(self, mailbox: Any) -> Any:
        status, detail = wire.name_of("WireStatus", mailbox.reply.status), mailbox.reply.detail
        if status == "OK":
            return mailbox
        if status == "BAD_MODEL":
            raise InputError(
                f"{self._name} finds the model invalid ({runtime_name('NNModelFault', detail)}). Compile it again."
            )
        if status == "BAD_INDEX" and self._file:
            raise BadIndexError.at(self._file.at(self._profile).layer_name(detail))
        error = runtime_name("NNError", detail) if status == "RUN_FAILED" else status
        if error == "NN_ERROR_INPUT_OVERWRITTEN":
            raise InputError(SPENT_INPUT)
        raise TargetError(f"The runtime on {self._name} answered {error}.")

    def _shortage(self, file: ModelFile, image: Image) -> UnsupportedError:
        rams, flash, arena = self._settings.rams, self._settings.flash, room_for_arena(file.memory_size)
        needs = {"the runner and its kernels": image.region.size, "the arena": arena}
        advice = "Give more RAM, or try --optimize ram."
        if not flash or len(file.blob) > flash.size:
            needs["the model"] = rounded_up(len(file.blob))
            if lay_out(rams, Region(0, len(file.blob)), image.region.size, len(file.blob), file.memory_size, 0):
                advice = f"Give more RAM, or let the model go into {'more ' * bool(flash)}flash with flash=START:SIZE."
        parts = ", ".join(f"{size:,} for {what}" for what, size in needs.items())
        return UnsupportedError(
            f"{file.name} needs {sum(needs.values()):,} bytes of RAM on {self._name}: {parts}. It has "
            f"{' + '.join(f'{ram.size:,}' for ram in rams)}, which is too little. {advice}"
        )


def _span(region: Region) -> dict[str, int]:
    return {"address": region.start, "size": region.size}
