"""`quantize`, from a float model's file to an integer model's."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

from nnrig.compiler.options import Texts, as_texts, compile_options
from nnrig.device import Progress, no_progress
from nnrig.errors import InputError, UnsupportedError
from nnrig.files.access import write_file
from nnrig.files.outputs import SOURCE_MODEL, check_outputs
from nnrig.graph import Array, Graph
from nnrig.quantizer import findings
from nnrig.quantizer.accuracy import Scoring, find_labelled
from nnrig.quantizer.calibration import Calibration, open_calibration
from nnrig.quantizer.equalizing import equalized_weights
from nnrig.quantizer.four_bits import round_to_four_bits
from nnrig.quantizer.judging import Judge
from nnrig.quantizer.masks import find_masks, may_carry_masks
from nnrig.quantizer.measuring import Deviations, measure
from nnrig.quantizer.narrowing import Narrowing
from nnrig.quantizer.network import Layer, Network, Precision
from nnrig.quantizer.options import DEFAULT_MAX_ERROR, Ends, QuantizeOptions, Scheme, WeightType
from nnrig.quantizer.planning import Candidate, Planner
from nnrig.quantizer.precisions import Choice, matching
from nnrig.quantizer.ranges import Method
from nnrig.quantizer.repair import Repair
from nnrig.quantizer.report import QuantizeReport, RuinedError
from nnrig.quantizer.scales import bounds_of
from nnrig.quantizer.source import open_float_model
from nnrig.quantizer.statistics import Statistics, observe
from nnrig.targets import Model
from nnrig.wording import listed

AnyPath = str | os.PathLike[str]
MOST_MEASURED = 16
_MOST_JUDGED, _JUDGED_VALUES = 64, 2**24
_IN_A_ROW = 4
_ONE_UNSEEN_IN = 4
"""Rounding to 4 bits fits the samples that it sees, so only others can tell its error."""
T = TypeVar("T")


def quantize(
    model: AnyPath,
    calibration: AnyPath | Array | Sequence[Array],
    output: AnyPath,
    *,
    scheme: Scheme = "int8",
    weights: WeightType = "int8",
    ranges: Method = "mse",
    percentile: float | None = None,
    bias_correction: bool = True,
    keep_float: Texts = None,
    keep_int16: Texts = None,
    keep_int8: Texts = None,
    io: Ends | None = None,
    test: AnyPath | None = None,
    labels: AnyPath | None = None,
    output_index: int | None = None,
    stream: bool = False,
    input_shape: Texts = None,
    tie_state: Texts = None,
    max_error: float = DEFAULT_MAX_ERROR,
    end_at: Texts = None,
    progress: Progress = no_progress,
) -> QuantizeReport:
    """Writes an integer model in the format of the float one. The options are those of `nnrig quantize`.

    `calibration` is a path as `run` takes one, an array, or a list with an array for each of the model's inputs.
    If the model is ruined and widening does not help, this writes nothing and raises a CheckError with a `report`.
    """
    keeps = as_texts(keep_float), as_texts(keep_int16)
    options = QuantizeOptions(
        scheme, ranges, percentile, bias_correction, *keeps, io, max_error, weights, as_texts(keep_int8)
    )
    given, destination = compile_options(input_shape=input_shape, tie_state=tie_state, end_at=end_at), Path(output)
    has_new_types = scheme == "16x8" or bool(options.keep_int16) or weights == "int4"
    opened = open_float_model(Path(model), destination, given, has_new_types)
    source, network, reading = opened.model, opened.network, opened.model.options
    kept: dict[Layer, Precision] = dict.fromkeys(matching(network.layers, options.keep_int16), "int16")
    kept |= dict.fromkeys(matching(network.layers, options.keep_float), "float32")
    with_8_bits = matching(network.layers, options.keep_int8)
    samples = open_calibration(calibration, source)
    unseen = _unseen(samples, source.graph) if weights == "int4" else ()
    test_path, labels_path = (Path(each) if each else None for each in (test, labels))
    labelled = find_labelled(source, samples, test_path, labels_path, output_index)
    read = [*opened.paths, *samples.paths, labelled.path if labelled else None, labels_path]
    check_outputs([(destination, SOURCE_MODEL)], read)

    maskable = may_carry_masks(network)

    def calibrated(network: Network) -> tuple[Graph, Statistics]:
        counted = _counted(samples.checked(source.inputs, maskable), "Calibrating", samples.count, progress)
        floats = Model(network.graph, reading).graph
        return floats, observe(floats, counted, maskable)

    (floats, statistics), measured = calibrated(network), source.graph
    levels = (2**8 if scheme == "int8" else 2**15, 2**8 if weights == "int8" else 2**4)
    if evened := equalized_weights(network, floats, statistics.channels, kept, levels):
        network = network.with_weights(evened)
        floats, statistics = calibrated(network)
        renewed, measured = {layer.name: layer for layer in network.layers}, floats
        kept = {renewed[layer.name]: precision for layer, precision in kept.items()}
        with_8_bits = [renewed[layer.name] for layer in with_8_bits]
    masks = find_masks(network, statistics.spreads)
    planner = Planner(destination.name, network, statistics, masks, kept, options, reading, samples.raw_forms)
    start = planner.write({})
    _check_useful(source.name, start.choices)
    shown = _spread(range(samples.count), source.graph, MOST_MEASURED)

    @cache
    def deviations(candidate: Candidate, places: tuple[int, ...]) -> Deviations:
        names = {name: candidate.written.names.get(name, name) for name in candidate.plan.forms}
        counted = _counted(_picked(samples, places), "Measuring", len(places), progress)
        return measure(measured, candidate.model.graph, names, bounds_of(network) | masks, counted)

    def judge_on(places: Collection[int]) -> Judge:
        inputs = source.graph.inputs
        return Judge(source.graph, (planner.without_outliers(inputs, each) for each in _picked(samples, places)))

    scoring = Scoring(source, labelled, stream, progress) if labelled else None
    judge = judge_on(_spread(range(samples.count), source.graph, _judged_count(source.graph)))
    repair = Repair(planner, judge, lambda candidate: deviations(candidate, shown), scoring, progress)
    outcome, on_weights = repair.run(start, source.app), []
    if weights == "int4" and not outcome.failure:
        wanted = (layer for layer in outcome.candidate.plan.weights if layer not in with_8_bits)
        seen = _picked(samples, set(range(samples.count)).difference(unseen))
        counted = _counted(seen, "Rounding weights", samples.count - len(unseen), progress)
        rounded = round_to_four_bits(floats, wanted, counted, bias_correction)
        outcome = Narrowing(planner, judge_on(unseen), scoring, progress).run(floats, outcome, rounded)
        shown = _spread(unseen, source.graph, MOST_MEASURED)
        on_weights = list(findings.weight_notes(outcome.candidate.plan, rounded))
    best, result = outcome.candidate, outcome.candidate.model.graph
    found = deviations(best, shown)
    cautions = findings.cautions(result, best.plan, found, masks)
    report = QuantizeReport(
        source.name,
        destination,
        opened.size,
        len(best.written.data),
        samples.count,
        len(shown),
        tuple(map(findings.end_report, result.inputs)),
        tuple(findings.output_reports(result, found)),
        tuple(findings.layer_reports(result, best.plan, best.choices, found)),
        outcome.accuracy,
        (*on_weights, *samples.notes, *cautions, *(scoring.notes if scoring else ())),
        tuple(findings.part_reports(outcome.errors)),
        outcome.failure,
    )
    if report.failure:
        raise RuinedError(report)
    write_file(destination, best.written.data)
    return report


def _check_useful(model: str, choices: Mapping[Layer, Choice]) -> None:
    if all(choice.precision == "float32" for choice in choices.values()):
        reasons = dict.fromkeys(f"{layer.operator} ({each.reason})" for layer, each in choices.items() if each.reason)
        why = listed(list(reasons)) or "none computes with floats"
        raise UnsupportedError(f"No layer of {model} would become integer: {why}. Use the model as it is.")


def _counted(items: Iterable[T], task: str, count: int, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(task, done, count)
        yield item
    progress(task, count, count)


def _judged_count(graph: Graph) -> int:
    """Small models afford more samples, among which one changed answer weighs less."""
    affordable = _JUDGED_VALUES // sum(tensor.volume for tensor in graph.flowing)
    return min(_MOST_JUDGED, max(affordable, MOST_MEASURED))


def _unseen(samples: Calibration, graph: Graph) -> tuple[int, ...]:
    """The places of the samples that are kept from the rounding to 4 bits, to judge it."""
    if samples.count < 2:
        raise InputError(
            f"--weights int4 fits the weights to some samples and checks them on others, and {samples.name} has only "
            "one. Calibrate with more, a hundred if you can."
        )
    return _spread(range(samples.count), graph, min(-(-samples.count // _ONE_UNSEEN_IN), _judged_count(graph)))


def _spread(places: Sequence[int], graph: Graph, most: int) -> tuple[int, ...]:
    """Spread evenly, since sets are often sorted by class and recordings start silent. With state, in short rows."""
    row, count = _IN_A_ROW if graph.states else 1, min(most, len(places))
    return tuple(places[(at - at % row) * len(places) // count + at % row] for at in range(count))


def _picked(samples: Calibration, places: Collection[int]) -> Iterator[list[Array]]:
    return (each for at, each in enumerate(islice(samples.read(), max(places) + 1)) if at in places)
