"""Compares one model's inputs with whichever feeds its app can read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.inputs.pictures import PictureFollower
from nnrig.checks.simulate.inputs.series import Match, SeriesFollower
from nnrig.checks.simulate.recordings import Tape
from nnrig.errors import InputError
from nnrig.graph import Array, Tensor
from nnrig.processing.app import App
from nnrig.processing.steps.image import ImageSource
from nnrig.processing.steps.series import AudioSource, SignalSource
from nnrig.sim.events import FeedState, Lost

MOST_MISMATCHES = 50
_MOST_EXPLANATIONS = 8
_Follower = SeriesFollower | PictureFollower


class InputCheck:
    def __init__(self, app: App, tensor: Tensor, tolerance: float) -> None:
        self._app, self._tensor, self._tolerance = app, tensor, tolerance
        self.followers: dict[str, _Follower] = {}
        self.refusals: dict[str, str] = {}
        """Why the other feeds of the app's kind do not suit it."""
        self.mismatches = 0
        self.problem: Problem | None = None
        """The best explanation so far. A quiet window may not show what a later one does."""

    def offer(self, tape: Tape) -> None:
        source = self._app.source
        if tape.part in self.followers or not isinstance(source, AudioSource | SignalSource | ImageSource):
            return
        if isinstance(source, tape.recordings[0][1].kind):
            try:
                follower = PictureFollower if isinstance(source, ImageSource) else SeriesFollower
                self.followers[tape.part] = follower(self._app, self._tensor, tape, self._tolerance)
            except InputError as error:
                self.refusals[tape.part] = str(error)

    def __call__(
        self, given: Array, states: Sequence[FeedState], goes_on: bool, losses: Mapping[str, Sequence[Lost]]
    ) -> Match | None:
        """None if there is nothing to compare it with: no feed, or too little of one."""
        fed = [(self.followers[state.part], state) for state in states if state.part in self.followers]
        if self.mismatches == MOST_MISMATCHES:
            return None
        for follower, state in fed:
            if state.samples and (found := follower.match(given, state, goes_on, losses.get(state.part, ()))):
                self.problem = self.problem or (found.problem and _about(follower, state, found.problem))
                return replace(found, problem=found.problem and _about(follower, state, found.problem))
        if not (full := [(follower, state) for follower, state in fed if follower.is_full(state)]):
            return None
        self.mismatches += 1
        if not self.problem or (self.problem.cause == "input" and self.mismatches <= _MOST_EXPLANATIONS):
            problems = []
            for follower, state in full:
                recent = (
                    x.samples for x in losses.get(state.part, ()) if x.position > state.position - follower.reach(state)
                )
                problem = follower.explain(given, state, sum(recent))
                problems.append(_about(follower, state, problem))
            best = min(problems, key=lambda problem: problem.cause == "input")
            self.problem = self.problem if self.problem and best.cause == "input" else best
        return Match(problem=self.problem)


def _about(follower: _Follower, state: FeedState, problem: Problem) -> Problem:
    file = follower.tape.at(state.position - 1)[1].given.name
    return Problem(problem.cause, f"its input is not what the app makes of {file}: {problem.text}")
