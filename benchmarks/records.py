"""The headline figures: estimates of the public MLPerf Tiny models on the records' chips, beside those records."""

import tomllib
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from nnrig.boards.board import Board, Settings
from nnrig.checks.profile.estimate import estimate
from nnrig.cli.console import out, progress_bars
from nnrig.cli.tables import print_table
from nnrig.compiler.options import compile_options
from nnrig.targets import Model


class Headline(BaseModel):
    name: str
    sha256: str
    options: dict[str, Any] = {}
    records: dict[str, int]
    """Cycles, by chip."""


class Records(BaseModel):
    chips: dict[str, Settings]
    headlines: list[Headline]


def _row(headline: Headline, path: Path, chips: dict[str, Settings]) -> list[str | float]:
    model = Model.read(path, compile_options(**headline.options))
    cells: list[str | float] = [headline.name]
    for name, chip in chips.items():
        cycles = estimate(model.compile(chip.cpu), Board(Path(name), chip)).total.cycles
        record = headline.records.get(name)
        cells += [cycles, record or "", f"{cycles / record - 1:+.1%}" if record else ""]
    return cells


def show_headlines(models: Iterable[Path]) -> None:
    """Of those among the models that have a record."""
    known = Records.model_validate(tomllib.loads(Path(__file__).with_name("records.toml").read_text()))
    paths = {sha256(path.read_bytes()).hexdigest(): path for path in models}
    found = [(each, paths[digest]) for each in known.headlines for digest in paths if digest.startswith(each.sha256)]
    rows = []
    with progress_bars() as progress:
        for done, (headline, path) in enumerate(found):
            progress("Estimating the headlines", done, len(found))
            rows.append(_row(headline, path, known.chips))
    if rows:
        out.print()
        print_table(["MLPerf Tiny", *(x for chip in known.chips for x in (chip, "record", "difference"))], rows)
        out.print("\nIn cycles, optimised for speed. nnrig's are modelled, and the records were measured on silicon.")
    if missing := [each.name for each in known.headlines if all(each is not other for other, _ in found)]:
        out.print(
            f"\nFor {'; '.join(missing) if rows else 'the MLPerf Tiny models'} beside the records, clone "
            "https://github.com/mlcommons/tiny and give MODELS=tiny/benchmark/training."
        )
