"""Reads an app file, with the small files that it names, from a folder or from a compiled model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, NonNegativeInt, PositiveInt

from nnrig.errors import InputError
from nnrig.files.access import Content, read_bytes
from nnrig.frontends import read_file
from nnrig.inputs.document import Document
from nnrig.inputs.text import read_text
from nnrig.inputs.validation import Place, nearest
from nnrig.nnm.extras import APP_RESOURCE, Resource
from nnrig.processing.registry import ENTRY_POINTS, find_part, part_names
from nnrig.processing.step import Options, Part, Postprocess, Preprocess, Source
from nnrig.wording import short_name

VERSION = 1
MAX_SIZE = 1 << 18
MAX_STEP_FILE_SIZE = 1 << 26
MAX_STEPS = 64
_Part = TypeVar("_Part", bound=Part)
_Tables = Annotated[list[dict[str, Any]], Field(max_length=MAX_STEPS)]


class EvalSettings(Options):
    data: str
    min_accuracy: Annotated[float, Field(ge=0, le=1)] | None = None


class DeviceSettings(Options):
    shape: tuple[PositiveInt, PositiveInt] | None = None
    """Of what the firmware supplies: a picture's height and width, or samples and channels."""
    host_steps: NonNegativeInt | None = None
    results: bool = True


class CompileSettings(Options):
    """The compiler's options without which the model does not suit the app, written as on the command line."""

    input_shape: str | tuple[str, ...] = ()
    dynamic_dims: str | tuple[str, ...] = ()
    tie_state: str | tuple[str, ...] = ()
    end_at: str | tuple[str, ...] = ()
    slide: int | str | None = None


class Settings(Options):
    version: int
    model: str
    labels: str | tuple[str, ...] = ()
    input: dict[str, Any] = Field(default={"kind": "image"})
    preprocess: _Tables = Field(default=[])
    postprocess: _Tables = Field(default=[])
    compile: CompileSettings | None = None
    eval: EvalSettings | None = None
    device: DeviceSettings | None = None


@dataclass(frozen=True)
class AppFile:
    """Checked as far as is possible without the model."""

    document: Document
    settings: Settings
    source: Source
    preprocess: tuple[Preprocess, ...]
    postprocess: tuple[Postprocess, ...]
    labels: Content | tuple[str, ...]
    files: Mapping[str, bytes]
    """Those that its steps name."""
    folder: Path = Path()

    def path(self, name: str) -> Path:
        return _beside(self.folder, name)

    @property
    def paths(self) -> tuple[Path, ...]:
        """Of the files that it names, the model's first; and then its own."""
        labels = [self.settings.labels] if isinstance(self.settings.labels, str) else []
        data = [self.settings.eval.data] if self.settings.eval else []
        return *map(self.path, [self.settings.model, *labels, *data, *self.files]), Path(self.document.name)

    def read_model(self) -> bytes:
        try:
            return read_file(self.path(self.settings.model))
        except InputError as error:
            raise self.document.error(("model",), str(error)) from error

    def resources(self) -> tuple[Resource, ...]:
        files = (Resource(f"{APP_RESOURCE}/{name}", data) for name, data in self.files.items())
        return Resource(APP_RESOURCE, self.document.text.encode(), "application/toml"), *files


def _beside(folder: Path, name: str) -> Path:
    if not name.isprintable():
        raise InputError(f"The path {name!r} holds a control character. Write paths with / in place of \\.")
    return folder / name.replace("\\", "/")


def read_app_file(path: Path) -> AppFile:
    def load(name: str) -> bytes:
        return read_bytes(_beside(path.parent, name), "app's", MAX_STEP_FILE_SIZE)

    return _parse(Content(str(path), read_bytes(path, "app", MAX_SIZE)), load, path.parent)


def embedded_app_file(embedded: Iterable[Resource], model_name: str) -> AppFile:
    """It names no labels: they are the compiled model's own."""
    resources = {resource.name: resource.data for resource in embedded}

    def load(name: str) -> bytes:
        if (data := resources.get(f"{APP_RESOURCE}/{name}")) is None:
            raise InputError(f"The model lacks the file {name}. Compile the app again.")
        return data

    if len(resources[APP_RESOURCE]) > 3 * MAX_SIZE:  # a byte of ANSI may have become three of UTF-8
        raise InputError(f"The resource {APP_RESOURCE} of {model_name} is too large for an app. Compile it again.")
    return _parse(Content(f"The app in {model_name}", resources[APP_RESOURCE]), load, None)


def _parse(file: Content, read: Callable[[str], bytes], folder: Path | None) -> AppFile:
    document, files = Document(file.name, read_text(file)), dict[str, bytes]()
    table = document.parse()
    if "version" not in table and "model" not in table:
        raise document.error((), f'this is no app file. One starts with version = {VERSION} and model = "FILE".')
    if table.get("version", VERSION) != VERSION:
        raise document.error(
            ("version",),
            f"this nnrig reads app files of version {VERSION}, not {short_name(repr(table['version']))}. "
            f"Upgrade nnrig, or write version = {VERSION}.",
        )
    for key in ("preprocess", "postprocess"):
        if isinstance(table.get(key), dict):
            raise document.error((key,), f"each step starts with double brackets. Write [[{key}]].")
    settings = document.checked(Settings, table, (), None)

    def load(name: str) -> Content:
        try:
            files[name] = read(name)
        except InputError as error:
            raise ValueError(str(error)) from error
        return Content(name, files[name])

    def part(role: type[_Part], options: dict[str, Any], anchor: Place) -> _Part:
        found = _find(document, role, options, anchor)
        others = {key: value for key, value in options.items() if key != anchor[-1]}
        return document.checked(found, others, anchor, {"load": load})

    named: Content | tuple[str, ...] | str = settings.labels if folder else ()
    try:
        named = Content(named, read(named)) if isinstance(named, str) else named
    except InputError as error:
        raise document.error(("labels",), str(error)) from error
    roles: dict[str, Any] = {"preprocess": Preprocess, "postprocess": Postprocess, "input": Source}
    source = part(roles["input"], {"kind": "image"} | settings.input, ("input", "kind"))
    before, after = (
        tuple(part(roles[key], options, (key, at, "step")) for at, options in enumerate(getattr(settings, key)))
        for key in ("preprocess", "postprocess")
    )
    return AppFile(document, settings, source, before, after, named, files, folder or Path())


def _find(document: Document, role: type[_Part], options: dict[str, Any], anchor: Place) -> type[_Part]:
    key = str(anchor[-1])
    if key not in options:
        first = next(iter(options), key)
        raise document.error(
            (*anchor[:-1], first), f"[[{anchor[0]}]] lacks the key 'step'. Start it with step = \"NAME\"."
        )
    name = str(options[key])
    try:
        found = find_part(role, name)
    except InputError as error:
        raise document.error(anchor, str(error)) from error
    if found:
        return found
    installing = f" Other steps come from packages with an entry point in {ENTRY_POINTS}." * (role is not Source)
    raise document.error(
        anchor, f"{anchor[0]} has no {key} '{short_name(name)}'. {nearest(name, part_names(role), key)}{installing}"
    )
