"""The manual's client for a ModelRunner, such as `nnrig serve`."""

import base64
import secrets
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter_ns
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nnrig.client.connection import Connection
from nnrig.client.lease import leased
from nnrig.client.protocol import LEASE, MODEL, UPLOAD
from nnrig.client.upload import Callback, Labels, ModelSource, StoppedError, Upload
from nnrig.errors import InputError, TargetError
from nnrig.graph import Array


class ModelClient:
    """Keeps to the model that it uploaded, or else first met: once another replaces that, its calls raise.

    Times on the device are in `time_unit`, other times in nanoseconds, and time-outs in seconds.
    """

    default_input_quant_scale = 0.0078125
    default_input_zero_point = 128
    default_output_quant_scale = 0.00390625
    default_output_zero_point = 0

    def __init__(
        self,
        uri: str,
        rtm: ModelSource | None = None,
        timeout: float = 100,
        callback: Callback = print,
        upload_here: bool = True,
        *,
        token: str | None = None,
    ) -> None:
        """`rtm` is a .nnm, .tflite or .onnx model. Without `upload_here`, it waits for `upload_model`."""
        self.timeout, self._token = timeout, token
        self._connection = Connection(uri, token)
        self._headers: dict[str, str] = {}
        self._upload = None if rtm is None else Upload(rtm, timeout, callback)
        self._put_time = self._post_time = 0
        self._last_run: dict[str, Any] = {}
        if self._upload and upload_here:
            self.upload_model()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @property
    def uri(self) -> str:
        return self._connection.uri

    @uri.setter
    def uri(self, uri: str) -> None:
        if LEASE in self._headers:
            raise InputError(f"This client holds a lease at {self.uri}. Change its address after the `with` block.")
        earlier, self._connection = self._connection, Connection(uri, self._token)
        self._headers, self._last_run = {}, {}
        earlier.close()

    @property
    def time_unit(self) -> str | None:
        """`nanoseconds`, `cycles` or `instructions`; None if the server is not nnrig's, and does not say."""
        device: dict[str, str] = self._connection.json("GET", "", self.timeout).get("device", {})
        return device.get("time_unit")

    def load_model(
        self,
        rtm: ModelSource,
        uri: str | None = None,
        timeout: float = 100,
        callback: Callback = print,
        *,
        labels: Labels = None,
        **options: Any,
    ) -> None:
        """`labels` is a file or a list. `options` are the compiler's, as for `Rig.load`."""
        self._upload = Upload(rtm, timeout, callback, labels, options)
        if uri is not None:
            self.uri = uri
        self.upload_model()

    def upload_model(self) -> None:
        """Sends the model that was last given, also for a second time."""
        if not (upload := self._upload):
            raise InputError("This client has no model to upload. Call load_model with one.")
        upload.is_stopped.clear()
        start, headers = perf_counter_ns(), self._headers | {UPLOAD: secrets.token_hex(8)}
        upload.say(f"Uploading {upload.name} to {self.uri}")
        try:
            reply = self._connection.json(
                "PUT", "", upload.timeout, upload.timeout, files=upload.files(), params=upload.query, headers=headers
            )
        except StoppedError:
            upload.say("The upload was stopped.")
            return
        self._put_time, self._last_run = perf_counter_ns() - start, {}
        self._headers.pop(MODEL, None)
        self._keep_to(reply.get("model_id"))
        upload.say(f"Uploaded {upload.name}")

    def stop_uploading(self) -> None:
        """From the callback or another thread. Unless all was sent already, the server keeps its model."""
        if self._upload:
            self._upload.is_stopped.set()

    @contextmanager
    def lease(self) -> Iterator[Self]:
        """Inside the block no other client uses the device, and the model's state lasts from run to run."""
        if LEASE in self._headers:
            raise InputError("This client holds a lease already. Use one `with` block.")
        with leased(self._connection, self.timeout, self.timeout) as grant:
            self._headers[LEASE] = grant["lease"]
            try:
                yield self
            finally:
                del self._headers[LEASE]

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        outputs: Iterable[str] | None = None,
        timeout: float | None = None,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> dict[str, Array] | None:
        """Gives these layers' outputs by name. Arrays may hold many samples, or floats for a quantised input."""
        names = [outputs] if isinstance(outputs, str) else list(outputs or ())
        if inputs is not None and not isinstance(inputs, Mapping):
            raise InputError(f"The inputs are a {type(inputs).__name__}. Give a dict, such as {{'input_0': array}}.")
        files = {name: _part(name, values) for name, values in (inputs or {}).items()}
        query, timeout = {"run": 1, **(params or {}), "output": names}, self.timeout if timeout is None else timeout
        start, headers = perf_counter_ns(), {**(headers or {}), **self._headers}
        reply = self._connection.json("POST", "", timeout, timeout, files=files, params=query, headers=headers)
        self._post_time, self._last_run = perf_counter_ns() - start, reply
        self._keep_to(reply.get("model_id"))
        for warning in reply.get("warnings", ()):
            warnings.warn(warning, stacklevel=2)
        try:
            found = dict(zip(names, map(_array, reply.get("outputs", ())[-len(names) :]), strict=bool(names)))
        except (ValueError, TypeError, KeyError) as error:
            raise TargetError(f"{self.uri} did not send the outputs ({error!r}). Check the server.") from error
        return None if outputs is None else found

    def get_model(self) -> dict[str, Any]:
        """All that GET /v1/model says."""
        model = self._connection.json("GET", "/model", self.timeout, headers=self._headers)
        self._keep_to(model.get("id"))
        return model

    def get_model_name(self) -> str | None:
        return self.get_model().get("name")

    def get_layers(self) -> dict[str, dict[str, Any]]:
        """By name, each with `inputs`, `type`, `shape`, `datatype`, `timing` and `time_unit`."""
        model, own = self.get_model(), self._last_run.get("layer_timings", {})
        return {
            layer["name"]: layer
            | {"timing": own.get(layer["name"], layer["timing"]), "time_unit": model.get("time_unit")}
            for layer in model["layers"]
        }

    def get_io_quantization(self) -> dict[str, tuple[float, int] | None]:
        """The scale and zero point of each input and output by name, or None for one that is not quantised."""
        model = self.get_model()
        ends = [*model["inputs"], *model["outputs"]]
        return {end["name"]: (end["scale"], end["zero_points"]) if end["scale"] else None for end in ends}

    def get_labels(self, id: int | None = None) -> list[str] | str:
        labels: list[str] = self.get_model().get("labels", [])
        if id is not None and not 0 <= id < len(labels):
            raise InputError(f"The model has {len(labels):,} labels, so none has the number {id}. Upload it with some.")
        return labels if id is None else labels[id]

    def get_layer_timing_info(self) -> dict[str, int]:
        """By name. Measured on zeros at the upload, and again by a run with `params={"profile": 1}`."""
        return {name: layer["timing"] for name, layer in self.get_layers().items()}

    def get_op_timing_info(self) -> dict[str, list[float]]:
        """For each type of layer: the mean time, the total time, and how many there are."""
        by_type: dict[str, list[int]] = {}
        for layer in self.get_layers().values():
            by_type.setdefault(layer["type"], []).append(layer["timing"])
        return {kind: [sum(times) / len(times), sum(times), len(times)] for kind, times in by_type.items()}

    def get_timing_info(self) -> tuple[int, int, int]:
        """This client's last upload, its last run's request, and that run on the device; 0 for what it has not done."""
        return self._put_time, self._post_time, self._last_run.get("timing", 0)

    def get_runner_timings(self) -> dict[str, int]:
        """What the server spent on `decode`, `input` and `output` in this client's last run, or else in anyone's."""
        source = self._last_run if "decode" in self._last_run else self.get_model().get("timings", {})
        return {name: source.get(name, 0) for name in ("decode", "input", "output")}

    def _keep_to(self, model_id: str | None) -> None:
        if model_id:
            self._headers[MODEL] = model_id


def _part(name: str, given: ArrayLike) -> tuple[str, bytes, str]:
    """The type and shape let the server refuse what has only the right number of bytes."""
    try:
        values = np.asarray(given)
    except ValueError:
        raise InputError(f"The input '{name}' has rows of different lengths. Give an array of numbers.") from None
    if values.dtype.kind not in "biuf" or not values.size:
        raise InputError(f"The input '{name}' is {values.size} of {values.dtype.name}. Give an array of numbers.")
    kind = f"application/octet-stream; dtype={values.dtype.name}; shape={'x'.join(map(str, values.shape))}"
    return "tensor", values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes(), kind


def _array(output: dict[str, Any]) -> Array:
    dtype = np.dtype(output["datatype"].lower())
    return np.frombuffer(bytearray(base64.b64decode(output["data"])), dtype).reshape(output["shape"])
