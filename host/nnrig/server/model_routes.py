"""The manual's routes: upload a model, query it, and run it."""

from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import version

from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from nnrig.client.protocol import MODEL, UPLOAD, VERSION
from nnrig.compiler import Compiled, CompileOptions
from nnrig.errors import NnrigError
from nnrig.processing.predicted_class import class_beside_scores
from nnrig.processing.steps.classify import scores_index
from nnrig.server.exchange import Exchange, Service
from nnrig.server.inference import Order, infer
from nnrig.server.inputs import read_inputs
from nnrig.server.limits import MAX_LAYERS, MAX_RUNS, RefusalError
from nnrig.server.query import flag, negotiate, number, pair, single, whole_number
from nnrig.server.replies import BYTES, JSON, TEXT, Result, json_reply, model_reply, run_reply
from nnrig.server.served import Served, Timings, compile_labelled, try_out
from nnrig.server.uploads import Sender, Upload, options_in
from nnrig.targets import Model

_ENGINE = f"nnrig {version('nnrig')}"


@dataclass(frozen=True)
class Wish:
    """What a request to run asks for."""

    kind: str
    names: list[str | int]
    repeats: int
    by_layer: bool
    pixel_range: tuple[float, float] | None
    shape_profile: int | None

    @staticmethod
    def read(query: QueryParams, accept: str) -> "Wish":
        names = [
            text if key == "output" else whole_number(key, text, 0, MAX_LAYERS)
            for key, text in query.multi_items()
            if key in ("output", "output_idx")
        ]
        repeats, kind = number(query, "run", 1, MAX_RUNS, "1"), negotiate(accept, (JSON, TEXT, BYTES))
        return Wish(kind, names, repeats, flag(query, "profile"), pair(query, "pixel_range"), _shape_profile(query))


async def get_server(exchange: Exchange) -> Response:
    service, limits = exchange.service, exchange.service.limits
    sizes = dict.fromkeys(("block_size", "max_input_size", "max_model_size"), limits.body)
    sizes["block_size"] -= min(limits.body // 2, 4096)  # room for the headers of its part
    return json_reply(
        {
            "engine": _ENGINE,
            "version": VERSION,
            "device": service.device,
            "model_limits": sizes | {"max_layers": MAX_LAYERS},
            "queue": service.turns.queue,
        }
    )


async def upload_model(exchange: Exchange) -> Response:
    service, request = exchange.service, exchange.request
    options = options_in(request.query_params)
    sender = Sender(request.client.host if request.client else None, request.headers.get(UPLOAD) or None)
    with service.uploads.taking(sender, exchange.body, single(request.query_params, "name", ""), options) as upload:
        if isinstance(upload, int):
            return json_reply({"reply": "success", "blocks_left": upload})
        async with exchange.compiling(lambda: _compile(upload, options, service.station.info.cpu)) as compiled:
            served = await exchange.in_turn(lambda: _replace(exchange, *compiled()))
    content = {"reply": "success", "blocks_left": 0, "model": served.file.name, "model_id": served.id}
    return json_reply(content, headers={MODEL: served.id})


def _compile(upload: Upload, options: CompileOptions, cpu: str) -> tuple[Model, Compiled]:
    model = Model.parse(upload.model.data, upload.model.name, None, options)  # no folder, so no file is read
    return model, compile_labelled(model, cpu, upload.labels)


def _replace(exchange: Exchange, model: Model, compiled: Compiled) -> Served:
    station = exchange.service.station
    had_state = station.has_state_of(exchange.lease)
    try:
        served = try_out(station, model, compiled)
    except NnrigError as error:
        if had_state and not station.has_state_of(exchange.lease):
            error.args = (f"{error} The old model goes on, from a fresh state.",)
        raise
    if exchange.gone.done():  # its client takes the upload to have failed
        raise ClientDisconnect
    exchange.service.served = served
    return served


async def get_model(exchange: Exchange) -> Response:
    served = _serving(exchange.service, exchange.model_id)
    return model_reply(
        served.at(_shape_profile(exchange.request.query_params)), exchange.service.station.info.time_unit
    )


async def run_model(exchange: Exchange) -> Response:
    service, request = exchange.service, exchange.request
    wish = Wish.read(request.query_params, request.headers.get("accept", ""))
    meant = _serving(service, exchange.model_id).at(wish.shape_profile)
    inner = (meant.tensors.keys() & wish.names) - {tensor.name for tensor in meant.outputs}
    async with exchange.compiling(lambda: meant.showing(inner)) if meant.needs_compiling(inner) else nullcontext():
        return await exchange.in_turn(lambda: _run(exchange, _serving(service, meant.id), wish))


def _run(exchange: Exchange, served: Served, wish: Wish) -> Response:
    station, most_bytes = exchange.service.station, exchange.service.limits.body
    inputs = read_inputs(served.at(wish.shape_profile), exchange.body, wish.pixel_range, most_bytes)
    served = served.profiles[served.model.for_shapes(inputs.samples.shapes).profile]
    asked = served.tensors_for(wish.names)
    samples, media, first = inputs.samples, inputs.media, [served.outputs[scores_index(served.outputs)]]

    wants_meaning = not asked and wish.kind != BYTES
    has_answers = wants_meaning and bool(media and media.app.file and media.app.postprocess)
    is_scores = len(samples) == 1 and any(1 < each.volume == max(each.shape) for each in first)
    has_label = wants_meaning and is_scores and not has_answers
    if not (asked or has_answers or has_label) and wish.kind != JSON:
        asked = served.outputs
    predicted = class_beside_scores(served.file, scores_index(served.outputs)) if has_label else None
    read = served.outputs if has_answers or predicted else first if has_label else asked

    order = Order(samples, read, wish.repeats, wish.by_layer, exchange.lease, exchange.gone.done)
    outcome = infer(station, served, order, most_bytes)
    layer_times = {name: time // outcome.runs for name, time in outcome.layer_times.items()}
    result = Result(
        time := outcome.time // outcome.runs,
        station.info.time_unit,
        Timings(inputs.decode_ns, outcome.input_ns // outcome.runs, outcome.output_ns // len(samples)),
        [(tensor, samples.in_same_form(outcome.values[tensor.name])) for tensor in asked],
        outcome.values[first[0].name][0] if has_label else None,
        predicted.index_of(outcome.values[read[0].name][0]) if predicted else None,
        media.answers([outcome.values[each.name] for each in read], time) if media and has_answers else [],
        layer_times if wish.by_layer else None,
        inputs.warnings,
    )
    served.time, served.timings = result.time, result.timings
    if wish.by_layer and layer_times.keys() == served.layer_times.keys():  # else other layers were fused
        served.layer_times = layer_times
    return run_reply(served, result, wish.kind)


def _shape_profile(query: QueryParams) -> int | None:
    return number(query, "shape_profile", 0, MAX_LAYERS) if "shape_profile" in query else None


def _serving(service: Service, meant: str | None) -> Served:
    if not (served := service.served):
        raise RefusalError(409, "The server has no model. Upload one with PUT /v1, or ModelClient's load_model.")
    if meant is not None and meant != served.id:
        raise RefusalError(
            409,
            f"The model {meant[:16]} has been replaced by {served.file.name} ({served.id}). Upload yours again, and "
            "hold a lease to keep it there.",
        )
    return served
