"""What can be done with a model on a rig: run it, and check it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, Literal, ParamSpec, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnrig.checks.profile.costs import Profile, profile
from nnrig.checks.result import Result, Unfinished
from nnrig.checks.verify import Verification, verify
from nnrig.checks.verify.against import Tolerance
from nnrig.checks.verify.answers import INTERPRETERS, find_answers, recorded_samples
from nnrig.cpus import DEFAULT_CPU
from nnrig.device import Progress
from nnrig.errors import CheckError, InputError, NnrigError
from nnrig.files.outputs import JSON_REPORT, check_outputs
from nnrig.graph import Array, Shape, Tensor
from nnrig.inputs.amounts import byte_count, time_count
from nnrig.inputs.arrays import arrays_by_name
from nnrig.processing import Answer
from nnrig.processing.item import checked_hints
from nnrig.reports import as_json, write_json
from nnrig.samples.arrays import Samples, samples_for
from nnrig.samples.made_up import DEFAULT_COUNT, made_up_runs
from nnrig.samples.media import Media, app_of, at_profile_for, content_of, read_inputs
from nnrig.samples.streaming import Results, dump_layers, run_samples
from nnrig.targets import Model, Session
from nnrig.targets.keeper import TargetKeeper
from nnrig.targets.model import paths_of

if TYPE_CHECKING:
    from nnrig.checks.evaluate import Evaluation

AnyPath = str | os.PathLike[str]
Input = AnyPath | Array | Sequence[Array] | Mapping[str, Array] | Samples
"""A `.npz` or `.npy` file, a file or a folder for the app, an array, or a list or a dict with one for each input."""
_Result = TypeVar("_Result", bound=Result)
_Options = ParamSpec("_Options")


class Owner(Protocol):
    """What a model needs of its `Rig`."""

    name: str
    keeper: TargetKeeper
    progress: Progress
    reproducers: Path | None
    results: list[Result]

    def title_of(self, path: Path, name: str) -> str: ...


def _check(
    method: Callable[Concatenate["LoadedModel", _Options], _Result],
) -> Callable[Concatenate["LoadedModel", _Options], _Result]:
    """A check that an error cuts short leaves a result too, or a report of the rig's results would pass without it."""

    @wraps(method)
    def recorded(self: "LoadedModel", /, *args: _Options.args, **kwargs: _Options.kwargs) -> _Result:
        __tracebackhide__ = True
        before = len(self.rig.results)
        try:
            return method(self, *args, **kwargs)
        except NnrigError as error:
            if len(self.rig.results) == before:
                self.rig.results.append(Unfinished(self.title, self.rig.name, str(error), error.exit_status))
            raise

    return recorded


class LoadedModel:
    """A model on a rig. Its state lasts from `run` to `run`, until `reset_state`, a check, or the use of another model.

    The checks raise `CheckError` with their diagnosis if they fail, unless given `check=False`.
    """

    def __init__(self, rig: Owner, model: Model, path: Path | None = None, samples: Samples | None = None) -> None:
        self.rig, self.model, self.path = rig, model, path
        self._keeper, self._own_samples = rig.keeper, samples
        self._is_selected = False
        self.title = rig.title_of(path, model.name) if path else model.name
        """What results call it."""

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

    def samples(self, input: Input) -> Samples:
        if isinstance(input, Samples):
            return input
        if isinstance(input, str | os.PathLike):
            return read_inputs(Path(input), self.model)
        if isinstance(input, Mapping):
            input = arrays_by_name(input, self.model.inputs)
        arrays = [input] if isinstance(input, np.ndarray) else input
        return samples_for(self.model, [np.asarray(array) for array in arrays])

    def reset_state(self) -> None:
        """Puts the model on the target if it is not there, with its state as at first."""
        with self._keeper.using():
            self._session().reset()

    def run(self, input: Input) -> Results:
        """Runs one sample or many. Floats are quantised for a quantised input."""
        samples = self.samples(input)
        with self._keeper.using():
            return run_samples(self._session(), samples, self.rig.progress)

    def answers(
        self, file: Media, *, region: ArrayLike | None = None, landmarks: ArrayLike | None = None
    ) -> list[Answer]:
        """What the app says about a file or its bytes, from a fresh state: one answer, or one for each window.

        `region` (left, top, right, bottom) and `landmarks` (x, y of each) are for the steps `region` and `align`.
        """
        content, hints = content_of(file), checked_hints(region, landmarks)
        app, answers = app_of(at_profile_for(self.model, content, *hints)), list[Answer]()
        for item, values in app.inputs(content, *hints):
            if not answers:
                self.reset_state()
            with self._keeper.using():
                run = self._session().run([values])
            answers.append(app.answer(item, run.outputs, run.time))
        return answers

    def layers(self, input: Input) -> dict[str, Array]:
        """Every layer's output by name, from a fresh state. Layers that the compiler would fuse are run apart."""
        samples, model = self.samples(input), self.model
        with self._keeper.using():
            return dump_layers(model, self._keeper.borrow(), samples, self.rig.progress)

    @_check
    def verify(
        self,
        input: Input | None = None,
        *,
        samples: int = DEFAULT_COUNT,
        seed: int = 0,
        against: AnyPath | None = None,
        max_steps: int = Tolerance.steps,
        max_share: float = Tolerance.share,
        watch: bool | None = None,
        isolate: bool = False,
        check: bool = True,
    ) -> Verification:
        """Compares every layer with the reference, on `input` or on so many `samples` made from `seed`.

        Samples are made for each shape profile in turn, until one fails.
        """
        __tracebackhide__ = True
        rig, given = self.rig, self._own_samples if input is None else self.samples(input)
        if self.model.device_app and str(against).lower() in INTERPRETERS:
            raise InputError(f"{against} cannot run an app's steps. Verify the app without [device], or its model.")
        if against and not given:
            given = recorded_samples(against, self.model)
        models = [self.model] if self._is_selected else self.model.at_each()
        is_new = rig.reproducers is not None and not self._own_samples
        results: list[Verification] = []
        for model in [self.model.for_shapes(given.shapes)] if given else models:
            graph, path = model.graph, None if self._own_samples else self.path
            answers = find_answers(against, path, graph, given) if against else None
            chosen = given or made_up_runs(graph, samples, seed)
            with self._keeper.using():
                result = verify(
                    model,
                    self._keeper.borrow(),
                    chosen,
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
        result = replace(results[-1], elf=self._keeper.elf, earlier=tuple(results[:-1]))
        return self._finish(result.saved_in(rig.reproducers) if rig.reproducers and is_new else result, check)

    @_check
    def profile(
        self,
        input: Input | None = None,
        *,
        max_ram: int | str | None = None,
        max_flash: int | str | None = None,
        max_time: int | str | None = None,
        baseline: AnyPath | None = None,
        slack: float | None = None,
        save_baseline: AnyPath | None = None,
        cpu: str = DEFAULT_CPU.name,
        board: str | None = None,
        check: bool = True,
    ) -> Profile:
        """Measures each layer. `max_time` is in the target's unit; `slack` is in percent of the `baseline`.

        With a `board` whose timing is modelled, or on one, the profile also has an estimate of its cycles.
        """
        from nnrig.checks.profile.budget import Budget, held_to, read_baseline

        __tracebackhide__ = True
        if save_baseline:
            of_app = self.model.app_file.paths if self.model.app_file else ()
            check_outputs([(Path(save_baseline), JSON_REPORT)], [*of_app, *(paths_of(self.path) if self.path else ())])
        given = (byte_count, max_ram), (byte_count, max_flash), (time_count, max_time)
        ram, flash, time = (None if amount is None else read(amount) for read, amount in given)
        budget = Budget(ram, flash, time, read_baseline(Path(baseline)) if baseline else None, slack)
        samples = None if input is None else self.samples(input)
        estimated = None
        if board is not None:
            from nnrig.checks.profile.estimate import board_to_estimate

            estimated = board_to_estimate(board)
        with self._keeper.using():
            model = self.model if self._is_selected else self.model.at_largest()
            result = profile(model, self._keeper.borrow(), samples, self.rig.progress, cpu, estimated)
        result = held_to(result, budget)
        if save_baseline and result.passed:
            write_json(Path(save_baseline), as_json(result))
        return self._finish(result, check)

    @_check
    def evaluate(
        self,
        data: AnyPath | None = None,
        *,
        labels: AnyPath | None = None,
        label_column: str | None = None,
        values: Literal["real", "raw"] | None = None,
        pixel_range: tuple[float, float] | None = None,
        output_index: int | None = None,
        threshold: float | None = None,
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
        from nnrig.checks.evaluate import Goals, Reading, evaluate, read_dataset

        __tracebackhide__ = True
        if data is None:
            file = self.model.app_file
            if not (file and (own := file.settings.eval)):
                raise InputError(f"There is no data for {self.model.name}. Give it, or name it in an app's [eval].")
            data, min_accuracy = file.path(own.data), own.min_accuracy if min_accuracy is None else min_accuracy
        goals, reading = (
            Goals(min_accuracy, min_agreement),
            Reading(Path(labels) if labels else None, label_column, values, pixel_range, threshold),
        )
        rig, source = self.rig, read_dataset(Path(data), self.model, reading, output_index)
        with self._keeper.using():
            result = evaluate(
                self.model,
                self._keeper.borrow(),
                source,
                rig.progress,
                top_k=top_k,
                stream=stream,
                reference=reference,
                resume=resume,
                goals=goals,
            )
        return self._finish(result, check)

    def _session(self) -> Session:
        return self._keeper.loaded_for(self, lambda target: target.load(self.model, self.rig.progress))

    def _finish(self, result: _Result, check: bool) -> _Result:
        __tracebackhide__ = True
        result = replace(result, model=self.title)  # type: ignore[type-var]
        self.rig.results.append(result)
        if check and not result.passed:
            raise CheckError(result.summary())
        return result
