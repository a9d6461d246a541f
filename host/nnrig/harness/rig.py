"""The Python API: a target, and models on it. The command line, pytest and Robot Framework are fronts for this."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnrig.amounts import byte_count, time_count
from nnrig.client.protocol import is_served
from nnrig.compiler import CompileOptions
from nnrig.device import Progress, no_progress
from nnrig.errors import CheckError, InputError, TargetError
from nnrig.graph import Array, Shape, Tensor
from nnrig.harness.made_up import DEFAULT_COUNT, made_up_samples
from nnrig.harness.media import Media, app_of, content_of, read_inputs
from nnrig.harness.profile import Profile, profile
from nnrig.harness.result import Result
from nnrig.harness.run import Results, dump_layers, run_samples
from nnrig.harness.samples import Samples, samples_for
from nnrig.harness.verify import Verification, verify
from nnrig.harness.verify.against import Tolerance
from nnrig.harness.verify.answers import INTERPRETERS, find_answers, recorded_samples
from nnrig.harness.verify.reproducer import SUFFIX, read_reproducer
from nnrig.options import compile_options
from nnrig.processing import Answer
from nnrig.processing.item import checked_hints
from nnrig.targets import Model, Session, Target, open_target
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.paths import cache_dir

if TYPE_CHECKING:
    from nnrig.harness.evaluate import Evaluation
    from nnrig.link.agent import Agent
    from nnrig.sim.renode import RenodeBoard

REPRODUCERS = Path("build/nnrig")

AnyPath = str | os.PathLike[str]
Inputs = AnyPath | Array | Sequence[Array] | Samples
"""A `.npz` or `.npy` file, a file or a folder for the app, an array, or a list with an array for each input."""
_Result = TypeVar("_Result", bound=Result)


class Rig:
    """A target by its name. It starts when first needed, and stops on `close` or at the end of a `with` block."""

    def __init__(
        self,
        name: str = "native",
        *,
        elf: AnyPath | None = None,
        gdb_port: int | None = None,
        wait: float = 0,
        reproducers: AnyPath | None = REPRODUCERS,
        progress: Progress = no_progress,
    ) -> None:
        """`wait` is how many seconds to wait for a real or served board that another nnrig holds."""
        self.name, self.elf, self.progress = name, Path(elf) if elf else None, progress
        self.reproducers = Path(reproducers) if reproducers else None
        self.results: list[Result] = []
        """Of every check since the last `release`."""
        self._gdb_port, self._wait = gdb_port, wait
        self._stack = ExitStack()
        self._target: Target | None = None
        self._current: tuple[LoadedModel, Session] | None = None
        self._is_suspect = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._target, self._current, self._is_suspect = None, None, False
        self._stack.__exit__(*error)

    def __repr__(self) -> str:
        return f"Rig({self.name!r})"

    def close(self) -> None:
        self.__exit__(None, None, None)

    @property
    def target(self) -> Target:
        if not self._target:
            with ExitStack() as opening:
                if self.name.startswith("serial:"):
                    opening.enter_context(_board_lock(self.name, self._wait))
                self._target = opening.enter_context(open_target(self.name, self.elf, self._gdb_port, self._wait))
                self._stack = opening.pop_all()
        return self._target

    @property
    def agent(self) -> "Agent":
        """The board itself, to reset it or push to its flash. After this, `release` starts the target afresh."""
        from nnrig.link.agent import Agent

        if not (isinstance(target := self.target, DeviceTarget) and isinstance(target.device, Agent)):
            raise InputError(f"This needs a board, and {self.name} is not one. Use serial:URL or renode:BOARD.")
        self._is_suspect = True
        return target.device

    def load(self, model: AnyPath | Model, _parsed: CompileOptions | None = None, /, **options: Any) -> "LoadedModel":
        """Reads a model, which goes to the target when first used. `options` are the compiler's."""
        if isinstance(model, Model):
            return LoadedModel(self, model)
        path, chosen = Path(model), _parsed or compile_options(**options)
        if path.suffix.lower() != SUFFIX:
            read = Model.read(path, chosen)
            return LoadedModel(self, read, read.app_file.paths[0] if read.app_file else path)
        if chosen != CompileOptions():
            raise InputError(f"{path} holds the compiler's options that it failed with. Drop yours.")
        case = read_reproducer(path)
        return LoadedModel(self, case.model, path, case.samples)

    def log(self) -> str:
        """What the device has to say so far: who it is, its last fault, and a simulator's warnings."""
        if served_log := getattr(self._device, "served_log", None):
            return str(served_log())
        lines = []
        if greeting := getattr(self._device, "greeting", None):
            lines.append(f"{greeting.board}: {greeting.cpu}, firmware build {greeting.build_id[:8]}")
        if fault := getattr(self._device, "last_fault", None):
            lines.append(f"Last fault: {fault}")
        return "\n".join([*lines, *(self._simulator.log().splitlines() if self._simulator else ())])

    def release(self) -> None:
        """Call this between tests. A sound simulator stays up for the next; any other stops, and a board is freed."""
        self.results, self._current = [], None
        simulator, is_shared = self._simulator, self.name.startswith("serial:") or is_served(self.name)
        if simulator and not simulator.monitor.is_running:
            with suppress(TargetError):
                self.close()
        elif self._is_suspect or is_shared or (simulator and simulator.complaints()):
            self.close()

    @property
    def _device(self) -> object:
        return self._target.device if isinstance(self._target, DeviceTarget) else None

    @property
    def _simulator(self) -> "RenodeBoard | None":
        return getattr(self._device, "simulator", None)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except BaseException as error:
            # A fault, a time-out or an interrupt leaves the target in a state that nobody knows.
            self._is_suspect |= isinstance(error, TargetError) or getattr(error, "exit_status", None) is None
            raise

    def _session_of(self, model: "LoadedModel") -> Session:
        if not self._current or self._current[0] is not model:
            self._current = None
            self._current = model, self.target.load(model.model, self.progress)
        return self._current[1]

    def _borrow(self) -> Target:
        """For a check, which loads what it needs."""
        self._current = None
        return self.target

    def _finish(self, result: _Result, check: bool) -> _Result:
        __tracebackhide__ = True
        self.results.append(result)
        if check and not result.passed:
            raise CheckError(result.summary())
        return result


class LoadedModel:
    """A model on a rig. Its state lasts from `run` to `run`, until `reset`, a check, or the use of another model.

    The checks raise `CheckError` with their diagnosis if they fail, unless given `check=False`.
    """

    def __init__(self, rig: Rig, model: Model, path: Path | None = None, samples: Samples | None = None) -> None:
        self.rig, self.model, self.path = rig, model, path
        self._own_samples = samples
        self._is_selected = False

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """Each has a `name`, a `shape` and a `dtype`, and can be given to `to_tensor_bytes`."""
        return self.model.inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.model.outputs

    @property
    def shape_profiles(self) -> tuple[tuple[Shape, ...], ...]:
        """The inputs' shapes in each; empty if the shapes are fixed. Arrays select one by their own shapes."""
        return tuple(tuple(tensor.shape for tensor in inputs) for inputs in self.model.profile_inputs)

    def select_shape_profile(self, index: int | None) -> Self:
        """Sets the one that `inputs` and `outputs` describe, and that checks use unless their samples select another.

        With None, as at first, `verify` takes all, `profile` the largest, and the rest profile 0.
        """
        if index is not None or self._is_selected:
            self.model, self._is_selected = self.model.at(index or 0), index is not None
        return self

    def samples(self, inputs: Inputs) -> Samples:
        if isinstance(inputs, Samples):
            return inputs
        if isinstance(inputs, str | os.PathLike):
            return read_inputs(Path(inputs), self.model)
        arrays = [inputs] if isinstance(inputs, np.ndarray) else inputs
        return samples_for(self.model, [np.asarray(array) for array in arrays])

    def reset(self) -> None:
        """Puts the model on the target if it is not there, with its state as at first."""
        with self.rig._using():
            self.rig._session_of(self).reset()

    def run(self, inputs: Inputs) -> Results:
        """Runs one sample or many. Floats are quantised for a quantised input."""
        samples = self.samples(inputs)
        with self.rig._using():
            return run_samples(self.rig._session_of(self), samples, self.rig.progress)

    def answers(
        self, file: Media, *, region: ArrayLike | None = None, landmarks: ArrayLike | None = None
    ) -> list[Answer]:
        """What the app says about a file or its bytes, from a fresh state: one answer, or one for each window.

        `region` (left, top, right, bottom) and `landmarks` (x, y of each) are for the steps `region` and `align`.
        """
        app, answers = app_of(self.model), list[Answer]()
        for item, values in app.inputs(content_of(file), *checked_hints(region, landmarks)):
            if not answers:
                self.reset()
            with self.rig._using():
                run = self.rig._session_of(self).run([values])
            answers.append(app.answer(item, run.outputs, run.time))
        return answers

    def layers(self, inputs: Inputs) -> dict[str, Array]:
        """Every layer's output by name, from a fresh state. Layers that the compiler would fuse are run apart."""
        samples, model = self.samples(inputs), self.model
        with self.rig._using():
            return dump_layers(model, self.rig._borrow(), samples, self.rig.progress)

    def verify(
        self,
        inputs: Inputs | None = None,
        *,
        count: int = DEFAULT_COUNT,
        seed: int = 0,
        against: AnyPath | None = None,
        max_steps: int = Tolerance.steps,
        max_share: float = Tolerance.share,
        watch: bool | None = None,
        isolate: bool = False,
        check: bool = True,
    ) -> Verification:
        """Compares every layer with the reference, on `inputs` or on `count` samples made from `seed`.

        Samples are made for each shape profile in turn, until one fails.
        """
        __tracebackhide__ = True
        rig, samples = self.rig, self._own_samples if inputs is None else self.samples(inputs)
        if self.model.device_app and str(against).lower() in INTERPRETERS:
            raise InputError(f"{against} cannot run an app's steps. Verify the app without [device], or its model.")
        if against and not samples:
            samples = recorded_samples(against, self.model)
        models = [self.model] if self._is_selected else self.model.at_each()
        is_new = rig.reproducers is not None and not self._own_samples
        results: list[Verification] = []
        for model in [self.model.for_shapes(samples.shapes)] if samples else models:
            graph, path = model.graph, None if self._own_samples else self.path
            answers = find_answers(against, path, graph, samples) if against else None
            given = samples or made_up_samples(graph.inputs, count, seed)
            with rig._using():
                result = verify(
                    model,
                    rig._borrow(),
                    given,
                    rig.progress,
                    against=answers,
                    tolerance=Tolerance(max_steps, max_share),
                    watch=True if self._own_samples and watch is None else watch,
                    isolate=isolate,
                    shrink=is_new,
                )
            results.append(result)
            if not result.passed:
                break
        result = replace(results[-1], elf=rig.elf, earlier=tuple(results[:-1]))
        return rig._finish(result.saved_in(rig.reproducers) if rig.reproducers and is_new else result, check)

    def profile(
        self,
        inputs: Inputs | None = None,
        *,
        max_ram: int | str | None = None,
        max_flash: int | str | None = None,
        max_time: int | str | None = None,
        baseline: AnyPath | None = None,
        slack: float | None = None,
        cpu: str = "cortex-m4",
        board: str | None = None,
        check: bool = True,
    ) -> Profile:
        """Measures each layer. `max_time` is in the target's unit; `slack` is in percent of the `baseline`.

        With a Cortex-M4 `board`, or on one, the profile also has an estimate of its cycles.
        """
        from nnrig.harness.budget import Budget, held_to, read_baseline

        __tracebackhide__ = True
        given = (byte_count, max_ram), (byte_count, max_flash), (time_count, max_time)
        ram, flash, time = (None if amount is None else read(amount) for read, amount in given)
        budget = Budget(ram, flash, time, read_baseline(Path(baseline)) if baseline else None, slack)
        samples = None if inputs is None else self.samples(inputs)
        estimated = None
        if board is not None:
            from nnrig.harness.estimate import board_to_estimate

            estimated = board_to_estimate(board)
        with self.rig._using():
            model = self.model if self._is_selected else self.model.at_largest()
            result = profile(model, self.rig._borrow(), samples, self.rig.progress, cpu, estimated)
        return self.rig._finish(held_to(result, budget), check)

    def evaluate(
        self,
        data: AnyPath | None = None,
        *,
        labels: AnyPath | None = None,
        label_column: str | None = None,
        values: Literal["real", "raw"] | None = None,
        pixel_range: tuple[float, float] | None = None,
        output: int | None = None,
        top_k: int = 5,
        stream: bool = False,
        reference: bool = True,
        resume: bool = True,
        min_accuracy: float | None = None,
        min_agreement: float | None = None,
        check: bool = True,
    ) -> "Evaluation":
        """Scores a classifier on a labelled set: a `.npz`, a CSV file, or a folder with one entry for each class.

        An app's `[eval]` table gives the `data` and `min_accuracy` that are left out.
        """
        from nnrig.harness.evaluate import Goals, Reading, evaluate, read_dataset

        __tracebackhide__ = True
        if data is None:
            file = self.model.app_file
            if not (file and (own := file.settings.eval)):
                raise InputError(f"There is no data for {self.model.name}. Give it, or name it in an app's [eval].")
            data, min_accuracy = file.path(own.data), own.min_accuracy if min_accuracy is None else min_accuracy
        goals, reading = (
            Goals(min_accuracy, min_agreement),
            Reading(Path(labels) if labels else None, label_column, values, pixel_range),
        )
        rig, source = self.rig, read_dataset(Path(data), self.model, reading, output)
        with rig._using():
            result = evaluate(
                self.model,
                rig._borrow(),
                source,
                rig.progress,
                top_k=top_k,
                stream=stream,
                reference=reference,
                resume=resume,
                goals=goals,
            )
        return rig._finish(result, check)


@contextmanager
def _board_lock(name: str, wait: float) -> Iterator[None]:
    """Lets one user's processes take turns, also on a network port. The port's own lock keeps other users out."""
    from filelock import FileLock, Timeout

    port = name.partition(":")[2]
    key = hashlib.sha256(os.fsencode(port if "://" in port else os.path.realpath(port))).hexdigest()[:20]
    lock = FileLock(cache_dir() / "locks" / key, timeout=wait, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise TargetError(f"The port {port} is in use by another nnrig. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.release()
