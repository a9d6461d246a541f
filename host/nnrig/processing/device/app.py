"""An app whose steps run on the device: the host only reads files, cuts windows and names what was found."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from nnrig.errors import InputError
from nnrig.graph import Array, Graph, Node, Quantization, Shape, Tensor, describe_shape, size_limits
from nnrig.inputs.pictures import picture_form
from nnrig.nnm.extras import Extras
from nnrig.ops.processing.spectrogram import PCM_SCALE
from nnrig.ops.registry import check_graph
from nnrig.processing.answer import Answer
from nnrig.processing.app import App, at_place, bind, fitted, naming
from nnrig.processing.app_file import AppFile, DeviceSettings
from nnrig.processing.device.after import RESULTS
from nnrig.processing.device.before import LAYERS, Trial, feed, quantized_early
from nnrig.processing.device.chain import PREFIX, Chain
from nnrig.processing.device.signature import own_ends, signature_resource
from nnrig.processing.item import Item
from nnrig.processing.step import ModelInfo, Postprocess, Preprocess, Source
from nnrig.processing.steps.detect import Detections
from nnrig.processing.steps.geometry import Resize
from nnrig.processing.steps.image import ImageSource
from nnrig.processing.steps.series import AudioSource, SignalSource, Window
from nnrig.wording import count_of

_PCM = Quantization(np.array([PCM_SCALE], np.float32), np.zeros(1, np.int64))


@dataclass(frozen=True)
class DeviceApp(App):
    """`preprocess` has the steps that stay on the host, and `steps` the others."""

    _: KW_ONLY
    blank: Item
    """What the first step on the device gets."""
    input: Tensor
    steps: tuple[Preprocess, ...]
    before: tuple[Node, ...]
    after: tuple[Node, ...]
    results: dict[str, Tensor]

    def spliced(self, graph: Graph) -> Graph:
        """The results follow the model's own outputs."""
        nodes = (*self.before, *graph.nodes, *self.after)
        ours = {tensor.name for node in (*self.before, *self.after) for tensor in (*node.given_inputs, *node.outputs)}
        theirs = set(graph.flowing) - {self.model.input, *self.model.outputs}
        if clashes := sorted(ours & {tensor.name for tensor in theirs}):
            raise InputError(f"{graph.name} has a tensor '{clashes[0]}', as the app has. Export it with other names.")
        inputs = tuple(self.input if tensor is self.model.input else tensor for tensor in graph.inputs)
        graph = replace(graph, inputs=inputs, outputs=(*graph.outputs, *self.results.values()), nodes=nodes)
        check_graph(graph)
        return graph

    def extras_over(self, earlier: Extras) -> Extras:
        return Extras(resources=(signature_resource(self.model),)).over(super().extras_over(earlier))

    def _advice_on(self, hint: str) -> str:
        if later := [at for at, step in enumerate(self.steps, len(self.preprocess) + 1) if hint in step.reads]:
            return f"The device cannot: set host_steps = {later[0]} in [device]"
        return super()._advice_on(hint)

    def fed(self, item: Item) -> tuple[Item, Array]:
        """A picture is stretched to the camera's size. The host repeats the steps, to tell where findings lie."""
        if self.blank.layout and (item.layout != "hwc" or item.values.dtype != np.uint8):
            raise InputError(
                f"The steps on the host leave {item.values.dtype.name} values in {item.layout} order, and the device "
                "takes a picture's bytes in hwc. Lower 'host_steps' in [device]."
            )
        if self.blank.layout and item.extent != self.blank.extent:
            item = Resize(width=self.blank.extent[0], height=self.blank.extent[1]).apply(item, self.model)
        if item.values.shape != self.blank.values.shape:
            raise InputError(
                f"{item.name} gives {describe_shape(item.values.shape)} values, and the device takes "
                f"{describe_shape(self.blank.values.shape)}. Check 'shape' and 'host_steps' in [device], "
                "and the step 'window'."
            )
        [seen] = self.through(self.steps, replace(self.blank, name=item.name, values=item.values))
        to_original = item.to_original @ seen.to_original
        return replace(item, values=seen.values, layout=seen.layout, to_original=to_original), fitted(item, self.input)

    def _after(self, step: Postprocess, answer: Answer) -> Answer:
        if not self.results:
            return super()._after(step, answer)
        results = dict(zip(self.results, answer.outputs[len(self.model.outputs) :], strict=True))
        return RESULTS[type(step)].read(step, answer, results, self.model)


def on_device(app: App, file: AppFile, settings: DeviceSettings) -> DeviceApp:
    document, model, steps = file.document, app.model, app.preprocess
    first = int(bool(steps) and type(steps[0]) is Window) if settings.host_steps is None else settings.host_steps
    if first > len(steps):
        raise document.error(("device", "host_steps"), f"the app has {count_of(len(steps), 'step')}. Lower it.")
    for at, step in enumerate(steps[first:], first):
        if type(step) not in LAYERS:
            advice = "Put it first, or set" if type(step) is Window and at else "Set"
            raise document.error(
                ("preprocess", at, "step"),
                f"this step cannot run on the device. {advice} "
                f"host_steps = {at + 1} in [device], and do the steps up to here in your firmware.",
            )
    with at_place(document, ("device", "shape")):
        given, blank = _device_input(app.source, settings.shape or _usual_shape(app, steps[:first]), model)
    chain, item, values = Chain(), blank, given
    for at, step in enumerate(steps[first:], first):
        with at_place(document, ("preprocess", at, "step")), naming(step, item.name):
            made, chain.step = step.apply(item, model), step.name
            assert isinstance(made, Item)
            trial = Trial(item, made, quantized_early(steps[at + 1 :], model.input))
            values, item = LAYERS[type(step)](chain, step, values, trial), made
    with at_place(document, ("device",)):
        fitted(replace(item, values=np.zeros_like(item.values)), model.input)
    chain.step = "input"
    feed(chain, values, model.input)
    before, chain.nodes = tuple(chain.nodes), []
    results = _results(chain, file, model) if settings.results and file.postprocess else {}
    return DeviceApp(
        model,
        app.source,
        steps[:first],
        app.postprocess,
        file,
        blank=blank,
        input=given,
        steps=steps[first:],
        before=before,
        after=tuple(chain.nodes),
        results=results,
    )


def compiled_app(
    file: AppFile, name: str, extras: Extras, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> DeviceApp:
    """The embedded app of a compiled model, whose layers are there already."""
    assert file.settings.device
    app = on_device(
        bind(file, name, *own_ends(name, extras.resources, outputs), extras.labels), file, file.settings.device
    )
    ends = (app.input, *app.model.outputs, *app.results.values())
    if [each.describe() for each in ends] != [each.describe() for each in (*inputs, *outputs)]:
        raise InputError(f"The app in {name} does not go with its layers. Compile it again.")
    return app


def _usual_shape(app: App, on_host: Sequence[Preprocess]) -> Shape:
    source = app.source
    if isinstance(source, ImageSource):
        return picture_form(app.model.input).height, picture_form(app.model.input).width
    channels = None
    if isinstance(source, SignalSource):
        channels = source.channels or len(source.columns)
    elif isinstance(source, AudioSource) and source.channel != "all":
        channels = 1
    if not (channels and (windows := [step for step in on_host if isinstance(step, Window)])):
        raise InputError("the steps do not tell how much the device gets at once. Set shape = [SAMPLES, CHANNELS].")
    return windows[-1].length, channels


def _device_input(source: Source, shape: Shape, model: ModelInfo) -> tuple[Tensor, Item]:
    if isinstance(source, ImageSource):
        given = Tensor(f"{PREFIX}pixels", (*shape, 1 if source.is_grey(model) else 3), np.dtype(np.uint8))
    elif isinstance(source, AudioSource):
        given = Tensor(f"{PREFIX}pcm", shape, np.dtype(np.int16), _PCM)
    else:
        given = Tensor(f"{PREFIX}samples", shape, np.dtype(np.float32))
    if limits := size_limits(given):
        raise InputError(f"the device's input would have {limits[0]}. Make it smaller.")
    name = "the device's input"
    if isinstance(source, AudioSource | SignalSource):
        return given, Item(name, np.zeros(shape, np.float32), rate=source.rate)
    return given, Item(name, np.zeros(given.shape, np.uint8), "hwc", (shape[1], shape[0]))


def _results(chain: Chain, file: AppFile, model: ModelInfo) -> dict[str, Tensor]:
    for at, step in enumerate(file.postprocess):
        if type(step) not in (*RESULTS, Detections) or at:
            raise file.document.error(
                ("postprocess", at, "step"),
                "the device can run a single 'classify', 'ssd' or 'detections', and not this step. "
                "Set results = false in [device] to keep post-processing on the host.",
            )
    [step] = file.postprocess
    if type(step) is Detections:
        return {}  # The model itself has chosen the boxes.
    chain.step = step.name
    results = RESULTS[type(step)].layers(chain, step, model)
    return {key: chain.rename(tensor, replace(tensor, name=f"{PREFIX}{key}")) for key, tensor in results.items()}
