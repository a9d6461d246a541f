"""Keywords that run a model and check it, on any target."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from robot.api import Failure, logger
from robot.api.deco import keyword
from robot.libraries.BuiltIn import BuiltIn

from nnrig.checks.assertion import Assertion
from nnrig.checks.evaluate import Evaluation
from nnrig.checks.profile.costs import Profile
from nnrig.checks.result import Result
from nnrig.checks.rounding.matching import matches
from nnrig.checks.verify import Verification
from nnrig.checks.verify.against import Tolerance
from nnrig.cpus import DEFAULT_CPU
from nnrig.errors import InputError, TargetError
from nnrig.files.access import plain_name, write_file
from nnrig.graph import Array
from nnrig.harness.loaded_model import LoadedModel
from nnrig.harness.rig import Rig
from nnrig.inputs.arrays import read_arrays
from nnrig.inputs.labels import label_key
from nnrig.processing import Answer
from nnrig.reports.page import html_page, html_table
from nnrig.samples.made_up import DEFAULT_COUNT
from nnrig.wording import count_of, listed, printable

_Result = TypeVar("_Result", bound=Result)


def _failure(summary: str) -> Failure:
    """Robot reads a message that starts with *HTML* as markup, and a summary starts with the name of a file."""
    return Failure(f"'{printable(summary)}" if summary.startswith("*HTML*") else printable(summary))


class ModelKeywords(ABC):
    def __init__(self) -> None:
        self._loaded: LoadedModel | None = None
        self._results: list[Result] = []

    @property
    @abstractmethod
    def _rig(self) -> Rig: ...

    def _model(self, path: Path | None = None) -> LoadedModel:
        if path:
            return self._rig.load(path)
        if not self._loaded:
            raise InputError("No model is on the target. Use `Load Model` first.")
        return self._loaded

    def _read(self, path: Path, options: dict[str, Any]) -> LoadedModel:
        if isinstance(text := options.get("keep_inputs"), str):
            options = options | {"keep_inputs": text.lower() not in ("false", "no", "off", "0", "none", "")}
        return self._rig.load(path, **options)

    def _checked(self, check: Callable[[], _Result]) -> _Result:
        try:
            result = check()
        except TargetError:
            self._log_device()
            raise
        self._results.append(result)
        logger.info(html_table(result.table()), html=True)
        self._log_device()
        if result.passed:
            logger.info(printable(result.summary()))
            return result
        self._link_page(result)
        raise _failure(result.summary())

    def _assert(self, kind: str, subject: str, passed: bool, message: str) -> None:
        self._results.append(Assertion(kind, subject, self._rig.name, passed, message))
        if not passed:
            raise _failure(message)
        logger.info(printable(message))

    def _log_device(self) -> None:
        if log := self._rig.log():
            logger.info(f"Device log:\n{printable(log)}")

    def _link_page(self, result: Result) -> None:
        page, log = html_page([result]).encode(), BuiltIn().get_variable_value("${LOG FILE}")
        assert self._rig.reproducers
        path = self._rig.reproducers / f"{plain_name(result.model, page)}.html"
        write_file(path, page)
        link = quote(os.path.relpath(path, path.parent.parent if log == "NONE" else Path(log).parent))
        logger.info(f'<a href="{link}">Pictures of this failure</a>', html=True)

    @keyword
    def load_model(self, model: Path, **options: Any) -> None:
        """Compiles a model for the target and loads it there. A board still boots with the one that it had.

        ``options`` are the compiler's, named and written as on the command line: ``optimize``, ``keep_inputs``,
        ``keep_tensor``, ``tie_state``, ``slide``, ``input_shape``, ``dynamic_dims``, ``end_at``, ``ram_budget``,
        ``flash_budget`` and ``fast_ram``. Give a list to repeat one.
        """
        self._loaded = None
        loaded = self._read(model, options)
        loaded.reset_state()
        self._loaded = loaded

    @keyword
    def get_shape_profiles(self) -> list[list[int]]:
        """For each shape profile of the loaded model, the dimensions of all its inputs in one list."""
        return [[size for shape in shapes for size in shape] for shapes in self._model().shape_profiles]

    @keyword
    def select_shape_profile(self, index: int | None) -> None:
        """Sets the one that checks use when they have no input; ``None`` undoes that. An input selects its own."""
        self._model().select_shape_profile(index)

    @keyword
    def reset_state(self) -> None:
        """Makes a model with state forget all earlier runs."""
        self._model().reset_state()

    @keyword
    def run_model(self, input: Path) -> list[Array]:
        """Runs the samples of a ``.npz`` or ``.npy`` file, and returns one array per output."""
        return self._model().run(input).outputs

    @keyword
    def get_answers(
        self, file: Path, *, region: list[float] | None = None, landmarks: list[float] | None = None
    ) -> list[Answer]:
        """What the loaded app says about a picture, a recording or a signal: one answer, or one for each window.

        Each has ``label``, ``findings``, ``mask`` and ``embedding``.
        """
        return self._model().answers(file, region=region, landmarks=landmarks)

    @keyword
    def answer_should_be(self, file: Path, label: str, min_score: float | None = None) -> None:
        """Fails unless the best finding for this file, or for one of its windows, has this label and such a score."""
        best = [answer.findings[0] for answer in self.get_answers(file) if answer.findings]
        scores = [each.score or 0 for each in best if label_key(each.label) == label_key(label)]
        if not scores:
            found = listed(list(dict.fromkeys(f"'{each.label}'" for each in best))) or "nothing"
            self._assert("answer", self._model().title, False, f"The answer for {file} is {found}, not '{label}'.")
        said = f"The answer for {file} is '{label}' with a score of {max(scores):.3f}"
        is_sure = min_score is None or max(scores) >= min_score
        self._assert("answer", self._model().title, is_sure, f"{said}." if is_sure else f"{said}, below {min_score}.")

    @keyword
    def get_layer_outputs(self, input: Path) -> dict[str, Array]:
        """Runs these samples from a fresh state, and returns every layer's output by its name."""
        return self._model().layers(input)

    @keyword
    def outputs_should_match(self, vectors: Path) -> None:
        """Runs the ``input_N`` arrays of a ``.npz`` file, and fails unless they give its ``output_N``.

        They may differ only by the rounding of floats. For answers from a runtime that rounds integers differently,
        or that were saved with few digits, use `Verify Model` with ``against``.
        """
        loaded = self._model()
        expected, samples = read_arrays(vectors, loaded.model.outputs, "output"), loaded.samples(vectors)
        for index, (wanted, actual) in enumerate(zip(expected, loaded.run(samples).outputs, strict=True)):
            if not matches(loaded.model, samples, index, wanted, actual):
                self._assert("outputs", loaded.title, False, f"output_{index} is\n{actual}\ninstead of\n{wanted}")
        self._assert(
            "outputs",
            loaded.title,
            True,
            f"The outputs are those of {vectors}, over {count_of(len(samples), 'sample')}.",
        )

    @keyword
    def verify_model(
        self,
        model: Path | None = None,
        input: Path | None = None,
        *,
        samples: int = DEFAULT_COUNT,
        seed: int = 0,
        against: str | None = None,
        max_steps: int = Tolerance.steps,
        max_share: float = Tolerance.share,
        watch: bool | None = None,
        isolate: bool = False,
    ) -> Verification:
        """As ``nnrig verify``: fails naming the layer at fault, and why. ``model`` may be a saved ``.repro``.

        With no ``input``, so many ``samples`` are made from ``seed``. ``against`` is a ``.npz`` of recorded outputs,
        or an interpreter such as ``litert``.
        """
        return self._checked(
            lambda: self._model(model).verify(
                input,
                samples=samples,
                seed=seed,
                against=against,
                max_steps=max_steps,
                max_share=max_share,
                watch=watch,
                isolate=isolate,
                check=False,
            )
        )

    @keyword
    def profile_model(
        self,
        model: Path | None = None,
        input: Path | None = None,
        *,
        max_ram: str | None = None,
        max_flash: str | None = None,
        max_time: str | None = None,
        baseline: Path | None = None,
        slack: float | None = None,
        save_baseline: Path | None = None,
        cpu: str = DEFAULT_CPU.name,
        board: str | None = None,
    ) -> Profile:
        """As ``nnrig profile``: fails on a missed budget, such as ``max_ram=64K``, or on growth over a baseline.

        The result has ``time``, ``time_unit``, ``ram``, ``flash``, ``macs`` and ``layers``.
        """
        return self._checked(
            lambda: self._model(model).profile(
                input,
                max_ram=max_ram,
                max_flash=max_flash,
                max_time=max_time,
                baseline=baseline,
                slack=slack,
                save_baseline=save_baseline,
                cpu=cpu,
                board=board,
                check=False,
            )
        )

    @keyword
    def evaluate_model(
        self,
        model: Path | None = None,
        data: Path | None = None,
        *,
        labels: Path | None = None,
        min_accuracy: float | None = None,
        min_agreement: float | None = None,
        top_k: int = 5,
        stream: bool = False,
        reference: bool = True,
        resume: bool = True,
        label_column: str | None = None,
        values: Literal["real", "raw"] | None = None,
        pixel_range: tuple[float, float] | None = None,
        output_index: int | None = None,
        threshold: float | None = None,
    ) -> Evaluation:
        """As ``nnrig eval``: fails if the accuracy, or the agreement with the reference, is below its goal.

        The result has ``accuracy``, ``top_k_accuracy``, ``agreement`` and ``samples``.
        """
        return self._checked(
            lambda: self._model(model).evaluate(
                data,
                labels=labels,
                label_column=label_column,
                values=values,
                pixel_range=pixel_range,
                output_index=output_index,
                threshold=threshold,
                top_k=top_k,
                stream=stream,
                reference=reference,
                resume=resume,
                min_accuracy=min_accuracy,
                min_agreement=min_agreement,
                check=False,
            )
        )
