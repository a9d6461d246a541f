"""One simulation as it goes on: it gathers the machine's events, and has each run checked as it ends."""

import codecs
import difflib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from nnrig.boards.program import Program
from nnrig.checks.profile.estimate import Estimate, can_estimate, estimate
from nnrig.checks.simulate.findings import Inference
from nnrig.checks.simulate.held import Held, match_models
from nnrig.checks.simulate.model_watch import ModelWatch
from nnrig.checks.simulate.recordings import Tape, prepare, senses
from nnrig.checks.simulate.report import Line
from nnrig.checks.simulate.steps import StepTable
from nnrig.compiler import Compiled
from nnrig.compiler.migration import read_compiled
from nnrig.errors import InputError, UnsupportedError
from nnrig.processing.steps.series import AudioSource
from nnrig.sim import events
from nnrig.sim.machine import Machine
from nnrig.sim.platform import Platform
from nnrig.targets import Model
from nnrig.wording import listed

MOST_PIN_CHANGES = 10_000
_LONGEST_LINE = 1 << 12


class Session:
    def __init__(self, program: Program, platform: Platform, folder: Path) -> None:
        self.program, self.platform = program, platform
        self.seconds = 0.0
        self.watches: dict[str, ModelWatch] = {}
        self.missing: dict[str, str] = {}
        """Why the firmware does not hold a model that was given."""
        self.unchecked: list[str] = []
        self.tapes: dict[str, Tape] = {}
        self.inferences: list[Inference] = []
        self.own_seconds: defaultdict[str, float] = defaultdict(float)
        self.lines: list[Line] = []
        """With their ends. The last of each UART may be unfinished."""
        self.printed_at = 0.0
        self.pins: list[events.Pin] = []
        self.levels: dict[str, bool] = {}
        self.losses: defaultdict[str, list[events.Lost]] = defaultdict(list)
        self.resets: list[events.Reset] = []
        self.complaints: dict[tuple[str, str], events.Complaint] = {}
        self.fault: events.Fault | None = None
        self.latest: list[events.Event] = []
        """The state, the stacks and the feeds, as of the last `machine.report()`."""
        self.listener: Callable[[events.Event], None] | None = None
        self._tables: list[tuple[StepTable, ModelWatch | None]] = []
        self._console: str | None = None
        self._open_lines: dict[str, int] = {}
        self._decoders = defaultdict[str, codecs.IncrementalDecoder](
            lambda: codecs.getincrementaldecoder("utf-8")("replace")
        )
        self.machine = Machine(program, platform, folder, self._hear)

    def boot(self, models: dict[str, Model], console: str | None, tolerance: float, saves_inputs: bool) -> None:
        held, self.missing = match_models(self.program, models)
        self.watches = {name: ModelWatch(name, x, self.program, tolerance, saves_inputs) for name, x in models.items()}
        self.unchecked = [each.compiled.file.name for each in held if not each.model]
        for each in held:
            for profile in range(len(each.compiled.file.tables)):
                table = StepTable(each.compiled.at(profile), bool(each.model), self._estimate(each, profile))
                self._tables.append((table, self.watches.get(each.name)))
        self.machine.boot("".join(f"{line}\n" for table, _ in self._tables for line in table.lines(self.program)))
        self._console = console and self.part(console, "UART", lambda part: part.role == "uart").name

    def tables_of(self, watch: ModelWatch) -> list[StepTable]:
        return [table for table, its in self._tables if its is watch]

    def part(self, name: str, what: str, suits: Callable[[events.Part], object]) -> events.Part:
        """By its name, with or without those of its parents."""
        parts, short = self.machine.parts, name.rpartition(".")[2]
        if short in parts and suits(parts[short]):
            return parts[short]
        names = [each.name for each in parts.values() if suits(each)]
        names.sort(key=lambda each: -difflib.SequenceMatcher(None, each, short).ratio())
        known = f"{short} ({parts[short].model}) is no {what}" if short in parts else f"has no peripheral '{name}'"
        advice = f"It has {listed(names, 12)}" if names else "It has none: add one to the .repl file"
        raise InputError(f"{self.platform.name}{':' * (short in parts)} {known}. {advice}.")

    def feed(self, name: str, file: Path) -> None:
        part = self.part(name, "sensor that can be fed", senses)
        sources = [watch.model.app.source for watch in self.watches.values() if watch.model.app]
        count = sum(len(tape.recordings) for tape in self.tapes.values())
        recording = prepare(file, part, sources, self.machine.files / f"feed{count}.raw")
        shape = recording.rows, recording.channels, recording.rate
        first = self.machine.feed(part.name, recording.file, *shape, recording.kind is AudioSource)
        tape = self.tapes.setdefault(part.name, Tape(part.name, is_late=self.seconds > 0))
        tape.recordings.append((first, recording))
        for watch in self.watches.values():
            for check in watch.input_checks:
                check.offer(tape)

    @property
    def console(self) -> str:
        return "".join(line.text for line in self.lines)

    def _estimate(self, held: Held, profile: int) -> Estimate | None:
        board, file = self.platform.board, held.compiled.file
        if not (board and can_estimate(board)):
            return None
        try:
            return estimate(Compiled.of_file(read_compiled(file.blob, file.name)).at(profile), board)
        except UnsupportedError:
            return None

    def _hear(self, event: events.Event) -> None:
        match event:
            case events.Time():
                self.seconds = event.seconds
            case events.Run() | events.Disorder():
                self._note_run(event)
            case events.Console() if self._console in (None, event.uart):
                self._print(event)
            case events.Pin():
                self.levels[event.name] = event.is_on
                self.pins += [event] * (len(self.pins) < MOST_PIN_CHANGES)
            case events.Lost():
                self.losses[event.part].append(event)
            case events.Reset():
                self.resets.append(event)
            case events.Complaint():
                self.complaints.setdefault((event.part, event.text), event)
            case events.Fault():
                self.fault = event
            case events.State():
                self.latest = [event]
            case events.Stack() | events.Feeds():
                self.latest.append(event)
        if self.listener:
            self.listener(event)

    def _note_run(self, event: events.Run | events.Disorder) -> None:
        table, watch = self._tables[event.table]
        if watch and isinstance(event, events.Disorder):
            self.inferences.append(watch.note_disorder(event, table))
        elif watch and isinstance(event, events.Run) and len(event.seen) == table.size:
            self.inferences.append(watch.note_run(event, table, self.losses))
            self.own_seconds[watch.name] += event.own_seconds

    def _print(self, event: events.Console) -> None:
        """Each UART keeps its lines whole."""
        self.printed_at = event.seconds
        if event.uart not in self._open_lines:
            self._open_lines[event.uart] = len(self.lines)
            self.lines.append(Line(event.seconds, ""))
        line = self.lines[at := self._open_lines[event.uart]]
        self.lines[at] = Line(line.seconds, line.text + self._decoders[event.uart].decode(bytes([event.byte])))
        if event.byte == ord("\n") or len(line.text) > _LONGEST_LINE:
            del self._open_lines[event.uart]
