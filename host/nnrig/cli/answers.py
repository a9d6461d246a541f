"""`nnrig run` on pictures, recordings and signals: its options, and how the answers are shown."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from typer import Option

from nnrig.cli.console import out, printable
from nnrig.cli.tables import print_table
from nnrig.errors import InputError
from nnrig.files.access import write_file
from nnrig.files.outputs import ARRAYS, DRAWING, check_outputs
from nnrig.graph import Array
from nnrig.harness.loaded_model import LoadedModel
from nnrig.inputs.arrays import npz_bytes
from nnrig.processing import Answer, Finding
from nnrig.samples.media import app_of, content_of, media_in
from nnrig.wording import short_name

if TYPE_CHECKING:
    from nnrig.processing.app import App

_PANEL = "Pictures"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

Draw = Annotated[
    Path | None,
    Option(metavar="FILE|DIR", help="Draw the answer on the picture; a folder for several.", rich_help_panel=_PANEL),
]
Region = Annotated[
    str | None,
    Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="For the step `region`, in pixels.", rich_help_panel=_PANEL),
]
Landmarks = Annotated[
    str | None,
    Option(metavar="X,Y,X,Y,...", help="For the step `align`, in pixels.", rich_help_panel=_PANEL),
]

_COLUMNS: dict[str, Callable[[Finding], str | float | None]] = {
    "label": lambda finding: short_name(finding.label),
    "class": lambda finding: None if finding.index is None else str(finding.index),
    "score": lambda finding: None if finding.score is None else f"{finding.score:.3f}",
    "share %": lambda finding: None if finding.share is None else 100 * finding.share,
    "distance": lambda finding: None if finding.distance is None else f"{finding.distance:.4f}",
    "left,top,right,bottom": lambda finding: finding.box and _pixels(finding.box),
    "landmarks": lambda finding: " ".join(map(_pixels, finding.landmarks or ())) or None,
}


def _pixels(coordinates: Sequence[float]) -> str:
    return ",".join(f"{each:z.0f}" for each in coordinates)


def coordinates(option: str, given: str | None) -> list[float] | None:
    if given is None:
        return None
    cells = re.split(r"[\s,;]+", given.strip())
    if all(re.fullmatch(_NUMBER, cell) for cell in cells):
        return list(map(float, cells))
    raise InputError(f"{option} is '{short_name(given)}'. Give numbers with commas between them.")


def answer_files(
    loaded: LoadedModel,
    given: Sequence[Path],
    region: list[float] | None,
    landmarks: list[float] | None,
    output: Path | None,
    draw: Path | None,
    inputs: Sequence[Path | None],
) -> tuple[list[Answer], list[Path]]:
    """The answers, and the files that were written. None of those may be among the `inputs`."""
    from nnrig.processing.drawing import drawn
    from nnrig.processing.steps.image import ImageSource

    app = app_of(loaded.model)
    pictures = app.source if isinstance(app.source, ImageSource) else None
    if draw and not pictures:
        raise InputError(f"--draw is for pictures, and this app reads {app.source.name} files. Drop it.")
    files = [file for path in given for file in media_in(path, app)]
    if len(given) > 1:
        app.source.check_together(map(content_of, files))
    drawings = _drawing_paths(draw, files) if draw else []
    check_outputs([(output, ARRAYS), *((path, DRAWING) for path in drawings)], [*inputs, *files])
    answers = []
    for at, file in enumerate(files):
        loaded.rig.progress("Answering", at, len(files))
        content = content_of(file)
        own = loaded.answers(content, region=region, landmarks=landmarks)
        if drawings:
            write_file(drawings[at], drawn(content, own, drawings[at].suffix, pictures))
        # A mask is as large as its picture.
        answers += own if output else [replace(answer, mask=None) for answer in own]
    if output:
        write_file(output, npz_bytes(_arrays(answers)))
    return answers, [path for path in (output, draw) if path]


def _arrays(answers: Sequence[Answer]) -> dict[str, Array]:
    if len({tuple(each.shape for each in answer.outputs) for answer in answers}) > 1:
        raise InputError("These files' outputs differ in shape, so --output cannot stack them. Run each size apart.")
    by_output = zip(*(answer.outputs for answer in answers), strict=True)
    arrays = {f"output_{at}": np.stack(each) if len(each) > 1 else each[0] for at, each in enumerate(by_output)}
    for key in ("mask", "embedding"):
        arrays |= {
            f"{key}_{at}": getattr(each, key) for at, each in enumerate(answers) if getattr(each, key) is not None
        }
    return arrays


def _drawing_paths(draw: Path, files: Sequence[Path]) -> list[Path]:
    from nnrig.inputs.pictures import SUFFIXES

    if draw.suffix.lower() in SUFFIXES and not draw.is_dir():
        if len(files) > 1:
            raise InputError(f"--draw names one file, and there are {len(files):,} pictures. Give it a folder.")
        return [draw]
    if draw.suffix and not draw.is_dir():
        raise InputError(f"--draw cannot write {draw}. Give a .png, .jpg or .bmp file, or a folder.")
    numbered = len({file.stem.casefold() for file in files}) < len(files)
    return [draw / f"{f'{at}-' * numbered}{file.stem}.png" for at, file in enumerate(files)]


def show_answers(answers: Sequence[Answer], app: "App") -> None:
    """An app with no post-processing shows its outputs."""
    if not app.postprocess:
        for answer in answers:
            window = "" if answer.item.start is None else f" from {answer.item.start:g}"
            for index, values in enumerate(answer.values):
                shown = np.array2string(np.squeeze(values), max_line_width=110)
                out.print(printable(f"{answer.item.name}{window}, output_{index}:\n{shown}"))
        return
    rows, has_gallery = [], any(getattr(step, "gallery", None) for step in app.postprocess)
    for answer in answers:
        start = None if answer.item.start is None else f"{answer.item.start:g}"
        for finding in answer.findings or [_in_place_of_findings(answer, None if has_gallery else answers[0])]:
            rows.append([answer.item.name, start, *(cell(finding) for cell in _COLUMNS.values())])
    used = [at for at, column in enumerate(zip(*rows, strict=True)) if any(cell is not None for cell in column)]
    headings = ["file", "start", *_COLUMNS]
    print_table([headings[at] for at in used], ([_or_empty(row[at]) for at in used] for row in rows))


def _or_empty(cell: str | float | None) -> str | float:
    return "" if cell is None else cell


def _in_place_of_findings(answer: Answer, first: Answer | None) -> Finding:
    if answer.embedding is None or not first:
        return Finding("(nothing)")
    return Finding(f"(from {Path(first.item.name).name})", distance=answer.distance(first))
