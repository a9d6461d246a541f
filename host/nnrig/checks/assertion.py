"""The result of a check that has a verdict and nothing more to show, such as that an answer is the expected one."""

from dataclasses import dataclass

from nnrig.checks.result import Table


@dataclass(frozen=True)
class Assertion:
    kind: str
    model: str
    target: str
    passed: bool
    message: str

    def summary(self) -> str:
        return self.message

    def table(self) -> Table:
        return Table((), ())

    def details(self) -> dict[str, object]:
        return {}
