"""The geometry of a simulation's timeline. Time runs across, in percent."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from nnrig.checks.simulate.findings import Inference
from nnrig.checks.simulate.report import FeedUse, SimulationReport
from nnrig.reports.pictures import Box

_THINNEST = 0.15
_MOST_BOXES = 1000
_LETTER = 0.8
"""The width of one, roughly."""


@dataclass(frozen=True)
class Lane:
    name: str
    kind: str
    boxes: list[Box]
    words: list[tuple[float, str]]
    """Each at its place, if it has room."""


def lanes_of(report: SimulationReport) -> Iterator[Lane]:
    def span(start: float, end: float, title: str, kind: str, y: float = 0, height: float = 100) -> Box:
        left, right = (100 * time / (report.seconds or 1) for time in (start, end))
        return Box(min(left, 100 - _THINNEST), y, max(right - left, _THINNEST), height, title, kind)

    def lane(name: str, kind: str, boxes: list[Box], words: list[tuple[float, str]]) -> Lane:
        # Of boxes too close to tell apart, one of each kind is enough.
        thinned = {(round(box.x * _MOST_BOXES / 100), box.kind): box for box in reversed(boxes)}
        shown, free = [], 0.0
        for seconds, word in words:
            if (x := 100 * seconds / (report.seconds or 1)) >= free:
                shown.append((x, word := word[:40]))
                free = x + _LETTER * (len(word) + 1)
        return Lane(name, kind, sorted(thinned.values(), key=lambda box: (box.kind == "error", box.x)), shown)

    for feed in report.feeds:
        boxes = [span(start, end, title, "tensor", y, height) for start, end, title, y, height in _outline(feed)]
        boxes += [span(x.seconds, x.until, f"{x.seconds:.3f} s: {x.samples:,} lost", "error") for x in feed.gaps]
        yield lane(feed.peripheral, "signal", boxes, [])
    for model in report.models:
        own = [each for each in report.inferences if each.model == model.model]
        boxes = [
            span(
                each.seconds,
                each.seconds + each.latency,
                f"{each.seconds:.3f} s, {1000 * each.latency:.2f} ms: {_outcome(each)}",
                "input" if each.passed else "error",
                y=50,
                height=50,
            )
            for each in own
        ]
        words = [(next(group).seconds, label) for label, group in groupby(own, lambda each: each.label) if label]
        yield lane(model.model, "events", boxes, words)
    for name in dict.fromkeys(each.name for each in report.pins if each.is_on and each.seconds):
        changes = [(each.seconds, each.is_on) for each in report.pins if each.name == name] + [(report.seconds, False)]
        lit = [
            span(a, b, f"on from {a:.3f} s to {b:.3f} s", "scratch")
            for (a, is_on), (b, _) in pairwise(changes)
            if is_on
        ]
        yield lane(name, "pin", lit, [])
    if report.lines:
        texts = [(line.seconds, line.text.strip()) for line in report.lines]
        yield lane(
            "console", "events", [span(at, at, f"{at:.3f} s: {text}", "output", 50, 50) for at, text in texts], texts
        )


def _outcome(inference: Inference) -> str:
    return inference.problem.text if inference.problem else inference.label or "equal"


def _outline(feed: FeedUse) -> Iterator[tuple[float, float, str, float, float]]:
    if feed.outline:
        low, high = min(each[1] for each in feed.outline), max(each[2] for each in feed.outline)
        scale = 96 / (high - low or 1)
        for (start, least, most), (end, _, _) in pairwise(feed.outline):
            title = f"{start:.3f} s: {least:.3g} to {most:.3g}"
            yield start, end, title, 1 + (high - most) * scale, max((most - least) * scale, 1.5)
