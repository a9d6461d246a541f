"""A model as the user gave it: a source that each target compiles for itself, or a compiled file."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nnrig.compiler import Compiled, CompileOptions, compile_graph, compile_profiles
from nnrig.compiler.migration import read_compiled
from nnrig.compiler.options import compile_options
from nnrig.compiler.state import tie_states
from nnrig.compiler.window import framed
from nnrig.errors import InputError
from nnrig.files.access import Content
from nnrig.frontends import external_files, parse_profiles, read_file
from nnrig.frontends.input_shapes import DYNAMIC
from nnrig.graph import Graph, Shape, Slide, Tensor
from nnrig.graph.shape_profiles import check_profile_index, describe_inputs, largest_profile, profile_for
from nnrig.nnm import reader
from nnrig.nnm.extras import APP_RESOURCE

if TYPE_CHECKING:
    from nnrig.processing.app import App
    from nnrig.processing.app_file import AppFile


def app_file_at(path: Path) -> "AppFile | None":
    """None if the path is that of a model."""
    if path.suffix.lower() != ".toml":
        return None
    from nnrig.processing.app_file import read_app_file

    return read_app_file(path)


def options_for(file: "AppFile | None", given: CompileOptions) -> CompileOptions:
    """An app's `[compile]` table supplies what is not given. Its profiles go only with shapes that are open."""
    if not (file and file.settings.compile):
        return given
    for key, value in file.settings.compile:
        try:
            compile_options(**{key: value})
        except InputError as error:
            raise file.document.error(("compile", key), str(error)) from error
    own = compile_options(**dict(file.settings.compile))
    are_fixed = given.input_shapes and not any(DYNAMIC in shape for _, shape in given.input_shapes)
    return replace(
        given,
        input_shapes=given.input_shapes or own.input_shapes,
        dynamic_dims=given.dynamic_dims or (() if are_fixed else own.dynamic_dims),
        ends=given.ends or own.ends,
        tie_states=given.tie_states or own.tie_states,
        slide=own.slide if given.slide is None else given.slide,
    )


def paths_of(path: Path) -> tuple[Path, ...]:
    """Of the model itself, and then of any other file that belongs to it."""
    paths = file.paths if (file := app_file_at(path)) else (path,)
    return *paths, *external_files(paths[0])


@dataclass(frozen=True)
class Model:
    source: Graph | reader.ModelFile
    options: CompileOptions = field(default_factory=CompileOptions)
    app_file: "AppFile | None" = None
    device_app: "App | None" = None
    """An app whose steps have become layers of `source`."""
    _: KW_ONLY
    graphs: tuple[Graph, ...] = ()
    """Of a source with shape profiles: one for each, and `source` is among them."""
    _compiled: dict[object, Compiled] = field(default_factory=dict, compare=False, repr=False)
    """All profiles share one file."""

    @staticmethod
    def read(path: Path, options: CompileOptions | None = None) -> "Model":
        """From a `.tflite`, `.onnx` or `.nnm` file, or from an app file that names one."""
        if file := app_file_at(path):
            options = options_for(file, options or CompileOptions())
            return Model.parse(file.read_model(), file.paths[0].name, file.paths[0].parent, options).with_app(file)
        return Model.parse(read_file(path), path.name, path.parent, options)

    @staticmethod
    def parse(data: bytes, name: str, folder: Path | None, options: CompileOptions | None) -> "Model":
        """`folder` is where an ONNX model's external data may lie. Without one, no file is read."""
        options = options or CompileOptions()
        if not reader.is_nnm(data):
            if options.slide is not None and options.dynamic_dims:
                raise InputError(f"A sliding window needs fixed shapes. Compile {name} without --dynamic-dims.")
            graphs = parse_profiles(data, name, folder, options.input_shapes, options.dynamic_dims, options.ends)
            return Model(graphs[0], options, graphs=graphs if options.dynamic_dims else ())
        if options != CompileOptions():
            raise InputError(f"{name} is already compiled. Drop the compiler's options, or give its source.")
        return Model(read_compiled(data, name))

    def with_app(self, file: "AppFile") -> "Model":
        """Raises InputError if the two do not go together."""
        from nnrig.processing.app import check_source

        model = replace(self, app_file=file)
        assert model.app
        if isinstance(self.source, Graph):
            check_source(model.app, file, self.source)
        if not file.settings.device:
            return model
        from nnrig.processing.device.app import on_device

        if not isinstance(self.source, Graph):
            raise file.document.error(("device",), "a compiled model takes no more layers. Name its source model.")
        if self.graphs:
            raise file.document.error(("device",), "steps on the device need fixed shapes. Drop --dynamic-dims.")
        app = on_device(model.app, file, file.settings.device)
        return replace(model, source=app.spliced(model.graph), device_app=app)

    @cached_property
    def app(self) -> "App | None":
        """A compiled model's is read on first use, since pushing or inspecting it needs none of its steps."""
        if self.device_app:
            return self.device_app
        extras = None if isinstance(self.source, Graph) else self.source.extras
        if not self.app_file and not (extras and any(each.name == APP_RESOURCE for each in extras.resources)):
            return None
        from nnrig.processing.app import bind
        from nnrig.processing.app_file import embedded_app_file
        from nnrig.processing.predicted_class import class_beside_scores
        from nnrig.processing.steps.classify import scores_index

        file = self.app_file or embedded_app_file(extras.resources if extras else (), self.name)
        if extras and file.settings.device and not self.app_file:
            from nnrig.processing.device.app import compiled_app

            app: App = compiled_app(file, self.name, extras, self.inputs, self.outputs)
        else:
            app = bind(file, self.name, self.inputs, self.outputs, self._own_labels)
        if scores_index(self.outputs) and (predicted := class_beside_scores(self._compile("host").file, 1)):
            return replace(app, model=replace(app.model, class_values=predicted.values))
        return app

    @property
    def labels(self) -> tuple[str, ...]:
        if self.app:
            return self.app.model.labels
        return self._own_labels

    @property
    def _own_labels(self) -> tuple[str, ...]:
        return self.source.labels if isinstance(self.source, Graph) else self.source.extras.labels

    def labels_in(self, file: Content) -> tuple[str, ...]:
        """Read as an app reads them. With no app, a classifier's one output tells how many there are."""
        from nnrig.inputs.labels import read_labels
        from nnrig.processing.app import has_background
        from nnrig.processing.steps.classify import is_scores

        if self.app:
            counts = [count for step in self.app.postprocess if (count := step.class_count(self.app.model))]
            return read_labels(file, counts[-1] if counts else None, background=has_background(self.app.postprocess))
        first, *others = self.outputs
        if is_scores(first) and first.volume > 1 and not (others or self.profile_inputs):
            return read_labels(file, first.volume)
        sizes = {max(size, 2) for tensor in self.outputs for size in (tensor.shape[1:2] + tensor.shape[-1:] or [1])}
        return read_labels(file, likely=sizes)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        if isinstance(self.source, Graph):
            return self.graph.inputs
        return tuple(layer.tensor for layer in self.source.inputs)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        if isinstance(self.source, Graph):
            return self.graph.outputs
        return tuple(layer.tensor for layer in self.source.outputs)

    @property
    def slide(self) -> Slide | None:
        return self.graph.slide if isinstance(self.source, Graph) else self.source.slide

    @cached_property
    def profile_inputs(self) -> tuple[tuple[Tensor, ...], ...]:
        """Of each shape profile; empty if the shapes are fixed."""
        if isinstance(self.source, Graph):
            return tuple(tie_states(graph, self.options.tie_states).inputs for graph in self.graphs)
        return self.source.profile_inputs

    @property
    def profile(self) -> int:
        """The shape profile that `inputs`, `outputs` and `graph` are at."""
        if isinstance(self.source, Graph):
            return self.graphs.index(self.source) if self.graphs else 0
        return self.source.profile

    @property
    def profile_label(self) -> str | None:
        return f"shape profile {self.profile} ({describe_inputs(self.inputs)})" if self.profile_inputs else None

    def at(self, profile: int) -> "Model":
        check_profile_index(self.name, self.profile_inputs, profile)
        if profile == self.profile:
            return self
        return replace(self, source=self.graphs[profile] if isinstance(self.source, Graph) else self.source.at(profile))

    def at_each(self) -> list["Model"]:
        """At each shape profile; a model with none, as it is."""
        return [self.at(profile) for profile in range(len(self.profile_inputs))] or [self]

    def at_largest(self) -> "Model":
        return self.at(largest_profile(self.profile_inputs)) if self.profile_inputs else self

    def for_shapes(self, shapes: Sequence[Shape]) -> "Model":
        """At the profile with these input shapes; a model with none, as it is."""
        return self.at(profile_for(self.name, self.profile_inputs, shapes)) if self.profile_inputs else self

    @cached_property
    def graph(self) -> Graph:
        if isinstance(self.source, Graph):
            return framed(tie_states(self.source, self.options.tie_states), self.options.slide)
        raise InputError(
            f"The reference needs the source model, and this is a compiled .nnm. Give {self.name} instead."
        )

    def compile(self, cpu: str) -> Compiled:
        """The file carries the app."""
        compiled = self._compile(cpu)
        if not (self.app_file and self.app):
            return compiled
        return compiled.with_extras(self.app.extras_over(compiled.file.extras)).at(self.profile)

    def _compile(self, cpu: str) -> Compiled:
        """A model that is already compiled stays as it is: it runs on any CPU."""
        if not isinstance(self.source, Graph):
            return Compiled.of_file(self.source)
        if not self.graphs:
            return compile_graph(self.source, cpu, self.options)
        if (key := (self.graphs, cpu, self.options)) not in self._compiled:
            self._compiled[key] = compile_profiles(*key)
        return self._compiled[key].at(self.profile)
