"""What `quantize` did, and what that cost in accuracy."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

from nnrig.checks.result import Cell, Table
from nnrig.errors import CheckError
from nnrig.wording import count_of, layer_label, listed

_WORST_SHOWN = 3


@dataclass(frozen=True)
class LayerReport:
    name: str
    operator: str
    """INPUT for one of the model's inputs."""
    type: str
    added_error: float | None
    """RMS error over RMS value, against the float layer on the same inputs. None if there is no such figure."""
    total_error: float | None
    """The same, with both models run from their inputs."""
    reason: str
    """Why it is wider than the scheme."""
    widened: bool
    """The model would be ruined otherwise."""
    weight_bits: int | None = None
    """4 or 8, for an integer convolution or dense layer."""


@dataclass(frozen=True)
class EndReport:
    name: str
    type: str
    scale: float | None
    zero_point: int | None

    def describe(self) -> str:
        return self.type + (f", scale {self.scale:.6g}, zero point {self.zero_point}" if self.scale else "")


@dataclass(frozen=True)
class OutputReport(EndReport):
    rms_error: float | None
    relative_error: float | None


@dataclass(frozen=True)
class PartReport:
    name: str
    error: float | None
    """As a share of the part's size. None if the model gives NaN or infinity there."""


@dataclass(frozen=True)
class Accuracy:
    data: str
    samples: int
    before: float
    after: float


@dataclass(frozen=True)
class QuantizeReport:
    model: str
    output: Path
    source_bytes: int
    file_bytes: int
    calibration_samples: int
    measured_samples: int
    inputs: tuple[EndReport, ...]
    outputs: tuple[OutputReport, ...]
    layers: tuple[LayerReport, ...]
    accuracy: Accuracy | None
    notes: tuple[str, ...]
    parts: tuple[PartReport, ...]
    """Of the outputs, the worst first."""
    failure: str
    """Why nothing was written."""

    def _shown(self) -> dict[str, str]:
        """Names are shortened only where they stay distinct, so that any can be given to --keep-float."""
        uses = Counter(map(layer_label, {each.name for each in self.layers}))
        return {x.name: layer_label(x.name) if uses[layer_label(x.name)] == 1 else x.name for x in self.layers}

    def table(self) -> Table:
        def percent(share: float | None) -> Cell:
            return "" if share is None else 100 * share

        def types(layer: LayerReport) -> str:
            return f"{layer.type}, 4-bit weights" if layer.weight_bits == 4 else layer.type

        names = self._shown()
        rows = [
            [names[x.name], x.operator, types(x), percent(x.added_error), percent(x.total_error)] for x in self.layers
        ]
        return Table(["layer", "operator", "type", "adds %", "so far %"], rows)

    def summary(self) -> str:
        shown = self._shown()
        types = Counter(layer.type for layer in self.layers if layer.operator != "INPUT")
        lines = [
            f"{'Did not write' if self.failure else 'Wrote'} {self.output}: "
            f"{self.file_bytes:,} bytes, from {self.source_bytes:,}. "
            f"Layers: {listed([f'{count:,} {name}' for name, count in types.most_common()])}.",
            f"Calibrated on {count_of(self.calibration_samples, 'sample')}; "
            f"errors are RMS, over {self.measured_samples:,} of them.",
            *(f"Input '{layer_label(each.name)}': {each.describe()}." for each in self.inputs),
        ]
        for output in self.outputs:
            error = "" if output.relative_error is None else f"; off by {output.relative_error:.2%}"
            lines.append(f"Output '{layer_label(output.name)}': {output.describe()}{error}.")
        if len(self.parts) > len(self.outputs) and (part := self.parts[0]).error is not None:
            lines.append(f"The part that is furthest off, by {part.error:.2%}, is {part.name}.")
        ranked = sorted((each for each in self.layers if each.added_error), key=lambda each: -(each.added_error or 0))
        if worst := [f"'{shown[each.name]}' ({each.added_error:.2%})" for each in ranked[:_WORST_SHOWN]]:
            lines.append(f"The most error is added by {listed(worst)}.")
        wider = defaultdict(list)
        for layer in (each for each in self.layers if each.reason and not each.widened):
            wider[layer.operator, layer.type, layer.reason].append(f"'{shown[layer.name]}'")
        lines += [
            f"{what} stays {type}, since {why}: {listed(names, 3)}." for (what, type, why), names in wider.items()
        ]
        widened = defaultdict(list)
        for layer in (each for each in self.layers if each.widened):
            widened[layer.type, layer.reason].append(f"'{shown[layer.name]}'")
        lines += [f"Widened to {to}, since {why}: {listed(x, len(x))}." for (to, why), x in widened.items()]
        if scored := self.accuracy:
            over = f"{count_of(scored.samples, 'sample')} of {scored.data}"
            lines.append(f"Accuracy: {scored.before:.2%} before and {scored.after:.2%} after, over {over}.")
        return "\n".join([*lines, *self.notes])

    def details(self) -> dict[str, object]:
        return asdict(self) | {"output": str(self.output)}


class RuinedError(CheckError):
    """No integer model came near the float one."""

    def __init__(self, report: QuantizeReport) -> None:
        super().__init__(report.failure)
        self.report = report
