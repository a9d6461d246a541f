"""Results go to `out`; progress, warnings and errors go to `err`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from nnrig.device import Progress
from nnrig.wording import printable as printable

JSON_VERSION = 1
"""Of reports that state none of their own."""

# Names come from model files, so nothing printed is read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(report: Mapping[str, object]) -> None:
    text = json.dumps({"version": JSON_VERSION, **report}, indent=2)
    print(text, flush=True)  # Typer ends quietly on a closed pipe, but only during a command


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per task, shown only on a terminal."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    tasks: dict[str, TaskID] = {}
    with Bars(*columns, console=err, transient=True, disable=not err.is_terminal) as bars:

        def show(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(printable(task))
            bars.update(tasks[task], completed=done, total=total)

        yield show
