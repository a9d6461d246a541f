"""Every operation, once: the router, the check of a query's names and the OpenAPI description all read this table."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from starlette.responses import Response

from nnrig.client.protocol import LEASE, MODEL, UPLOAD, VERSION
from nnrig.compiler.options import Optimize
from nnrig.server import device_routes, model_routes, schemas
from nnrig.server.bodies import MULTIPART, RAW_TYPES
from nnrig.server.exchange import Exchange
from nnrig.server.limits import MAX_LAYERS, MAX_RUNS
from nnrig.server.media import MEDIA_TYPES
from nnrig.server.query import PAIR
from nnrig.server.replies import BYTES, JSON, TEXT, json_reply
from nnrig.server.schemas import BINARY, BOOLEAN, COUNT, STRING, Schema, array, record
from nnrig.server.uploads import MAX_BLOCKS

_STATUSES = {
    400: "The request, the model or an input is not what it should be.",
    401: "The token is missing or wrong.",
    403: "The Host is foreign, or another site's page sent this.",
    404: "There is no such tensor or route.",
    406: "No type that the client accepts is on offer.",
    408: "The body paused for too long.",
    409: "There is no model, or another than was meant; or two uploads overlapped.",
    410: "The lease has ended.",
    413: "The request or its reply would be too large.",
    415: "The body's type is unknown.",
    422: "The model is not supported, or does not fit.",
    429: "The device is busy. Nothing was done.",
    502: "The device failed. The next request starts it again.",
    503: "The server is stopping, or has too many connections.",
}


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    handler: Callable[[Exchange], Awaitable[Response]]
    summary: str
    reply: Mapping[str, Schema]
    """By media type, as is `body`."""
    body: Mapping[str, Schema] = field(default_factory=dict)
    query: Mapping[str, Schema] = field(default_factory=dict)
    headers: Mapping[str, Schema] = field(default_factory=dict)
    required: tuple[str, ...] = ()


def _said(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}


async def _get_description(exchange: Exchange) -> Response:
    return json_reply(openapi())


_LEASE = {LEASE: _said(STRING, "From POST /v1/lease.")}
_MODEL = {MODEL: _said(STRING, "The id of the model that is meant. Any other is refused.")}
_SHAPE_PROFILE = {"shape_profile": _said(COUNT, "By default the first. Inputs that state their shapes select one.")}
_BLOCK_COUNT = {"type": "integer", "minimum": 1, "maximum": MAX_BLOCKS}
_SUCCESS = {JSON: schemas.SUCCESS}


def _leased(
    method: str,
    route: str,
    handler: Callable[[Exchange], Awaitable[Response]],
    summary: str,
    reply: Mapping[str, Schema] = _SUCCESS,
    *,
    needs: tuple[str, ...] = (),
    may_have: tuple[str, ...] = (),
) -> Operation:
    body = {BYTES: BINARY} if method == "PUT" and route in ("device/model", "device/arena") else {}
    query = dict.fromkeys(needs + may_have, COUNT)
    return Operation(method, f"/v1/{route}", handler, summary, reply, body, query, _LEASE, (LEASE, *needs))


OPERATIONS = (
    Operation("GET", "/", model_routes.get_server, "As GET /v1", {JSON: schemas.SERVER}),
    Operation("GET", "/v1", model_routes.get_server, "The device, the limits and the queue", {JSON: schemas.SERVER}),
    Operation("GET", "/v1/openapi.json", _get_description, "This description", {JSON: {"type": "object"}}),
    Operation(
        "PUT",
        "/v1",
        model_routes.upload_model,
        "Replace the model with a .nnm, .tflite or .onnx file; the query holds the compiler's options",
        {JSON: schemas.UPLOADED},
        body={
            BYTES: BINARY,
            MULTIPART: record({"block_count": _BLOCK_COUNT, "block_content": BINARY, "labels": BINARY}),
            RAW_TYPES[1]: record(block_count=_BLOCK_COUNT),
        },
        query={
            "name": _said(STRING, "What to call a source model; by default its part's file name."),
            "optimize": {"enum": list(get_args(Optimize))},
            "keep_inputs": BOOLEAN,
            "keep_tensor": array(STRING),
            "tie_state": _said(array(STRING), "OUTPUT=INPUT"),
            "slide": _said(STRING, "The axis of the input along which each run takes one frame."),
            "input_shape": _said(array(STRING), "NAME=1x3x96x96"),
            "dynamic_dims": _said(array(STRING), "The sizes for each -1, as in 20,20;40,40"),
            "end_at": _said(array(STRING), "The tensors that become the outputs."),
            "ram_budget": _said(STRING, "Bytes, such as 48K."),
            "flash_budget": _said(STRING, "Bytes, such as 256K."),
            "fast_ram": _said(STRING, "Bytes, such as 56K."),
        },
        headers=_LEASE | {UPLOAD: _said(STRING, "A name of your own, to keep these blocks apart from others'.")},
    ),
    Operation(
        "POST",
        "/v1",
        model_routes.run_model,
        "Run the model on raw little-endian values or a picture; with no body, on zeros",
        {JSON: schemas.RUN, TEXT: STRING, BYTES: BINARY},
        body={
            MULTIPART: _said(record({"input_idx_0": BINARY}), "A part for each input, by its name or input_idx_N."),
            BYTES: BINARY,
            **dict.fromkeys(("image/png", "image/jpeg", *MEDIA_TYPES), BINARY),
        },
        query={
            "run": {"type": "integer", "minimum": 1, "maximum": MAX_RUNS, "default": 1, "description": "Repeats."},
            "output": _said(array(STRING), "The layers to read; `output` stands for the first output."),
            "output_idx": _said(array(COUNT | {"maximum": MAX_LAYERS}), "The model's outputs to read."),
            "pixel_range": _said(STRING | {"pattern": f"^{PAIR}$"}, "Black and white, for a model without an app."),
            **_SHAPE_PROFILE,
            "profile": _said(BOOLEAN, "Time each layer."),
        },
        headers=_LEASE | _MODEL,
    ),
    Operation(
        "GET",
        "/v1/model",
        model_routes.get_model,
        "Its tensors, labels and layers",
        {JSON: schemas.MODEL},
        query=_SHAPE_PROFILE,
        headers=_MODEL,
    ),
    Operation("POST", "/v1/lease", device_routes.take_lease, "Keep the device and its state", {JSON: schemas.GRANT}),
    _leased("PUT", "lease", device_routes.renew_lease, "Renew the lease, as any request under it does"),
    _leased("DELETE", "lease", device_routes.end_lease, "Give the device back"),
    _leased(
        "PUT", "device/model", device_routes.load_file, "Load a .nnm file for this lease only", {JSON: schemas.LOADED}
    ),
    _leased(
        "PUT", "device/shape-profile", device_routes.select_profile, "Select one of that model's", needs=("index",)
    ),
    _leased("DELETE", "device/state", device_routes.reset_state, "Reset that model's state"),
    _leased("PUT", "device/arena", device_routes.write_arena, "Write to its arena", needs=("offset",)),
    _leased("GET", "device/arena", device_routes.read_arena, "Read it", {BYTES: BINARY}, needs=("offset", "size")),
    _leased(
        "POST", "device/run", device_routes.run_file, "Run it, or a layer", {JSON: schemas.TIMING}, may_have=("layer",)
    ),
    _leased("GET", "device/memory", device_routes.get_memory, "What its runs touched", {JSON: schemas.MEMORY}),
    _leased("GET", "device/log", device_routes.get_log, "The last fault, and a simulator's log", {JSON: schemas.LOG}),
)


def openapi() -> Schema:
    paths: dict[str, Schema] = {}
    for operation in OPERATIONS:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _described(operation)
    errors = {
        str(status): {"description": meaning, "content": {JSON: {"schema": schemas.ERROR}}}
        for status, meaning in _STATUSES.items()
    }
    errors["503"]["content"] = _content({JSON: schemas.ERROR, TEXT: STRING})
    return {
        "openapi": "3.1.0",
        "info": {"title": "nnrig ModelRunner", "version": str(VERSION)},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {"responses": errors, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _content(by_type: Mapping[str, Schema]) -> Schema:
    return {kind: {"schema": schema} for kind, schema in by_type.items()}


def _described(operation: Operation) -> Schema:
    parameters = [
        {"name": name, "in": place, "required": name in operation.required, "schema": schema}
        for place, given in (("query", operation.query), ("header", operation.headers))
        for name, schema in given.items()
    ]
    errors = {str(status): {"$ref": f"#/components/responses/{status}"} for status in _STATUSES}
    return {
        "operationId": operation.handler.__name__.lstrip("_") + "_at_root" * (operation.path == "/"),
        "summary": operation.summary,
        "parameters": parameters,
        **({"requestBody": {"content": _content(operation.body)}} if operation.body else {}),
        "responses": {"200": {"description": "Done.", "content": _content(operation.reply)}, **errors},
    }
