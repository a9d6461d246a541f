"""What a simulation finds: each inference, and what is wrong."""

from dataclasses import dataclass, field
from typing import Literal

from nnrig.graph import Array
from nnrig.processing.answer import Finding

Cause = Literal[
    "fault", "hang", "reset", "stack overflow", "dma", "other model", "never ran", "never sampled", "budget", "timeout",
    "layer", "overwritten", "state", "order",
    "byte order", "scale", "offset", "channels", "rate", "lost", "repeated", "range", "input",
]  # fmt: skip


@dataclass(frozen=True)
class Problem:
    cause: Cause
    text: str


@dataclass(frozen=True)
class Inference:
    model: str
    seconds: float
    """The virtual time of its start."""
    latency: float
    """In seconds, with whatever interrupted it."""
    problem: Problem | None = None
    findings: tuple[Finding, ...] = ()
    """The app's answer, best first."""
    outputs: tuple[Array, ...] = field(default=(), repr=False, compare=False)
    """As the firmware got them. Those of over 1,024 values are kept as empty arrays."""
    window: float | None = None
    """Where its input starts in the recording: in seconds, or in rows if there is no rate."""
    is_compared: bool = False
    """Whether its input was compared with a feed."""
    is_self_test: bool = False

    @property
    def passed(self) -> bool:
        return not self.problem

    @property
    def label(self) -> str | None:
        """Of the best finding."""
        return self.findings[0].label if self.findings else None

    def details(self) -> dict[str, object]:
        return {
            "model": self.model,
            "seconds": self.seconds,
            "passed": self.passed,
            "latency": self.latency,
            "cause": self.problem and self.problem.cause,
            "label": self.label,
            "findings": [finding.details() for finding in self.findings],
            "window": self.window,
            "compared": self.is_compared,
            "self_test": self.is_self_test,
        }
