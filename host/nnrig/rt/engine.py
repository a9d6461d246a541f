"""Engines: other devices to keep tensors on, and to compute on."""

import os
from pathlib import Path
from typing import Any

from nnrig.rt.binding import owned, text
from nnrig.rt.errors import check
from nnrig.rt.library import opencl_plugin, runtime

_OPENCL_NAMES = ("opencl", "nnrig-opencl.so", "deepview-rt-opencl.so")


class Engine:
    """Stands for the CPU until a plug-in is loaded. It serves one thread at a time, with its tensors and contexts."""

    def __init__(self, plugin: str | Path | None = None) -> None:
        ffi, self._lib = runtime()
        self.handle: Any = owned(self._lib.nn_engine_init(ffi.NULL), self._lib.nn_engine_release)
        if plugin:
            self.load(plugin)

    def load(self, plugin: str | Path) -> None:
        """Loads a plug-in by its path, or nnrig's own by the name "opencl"."""
        path = opencl_plugin() if plugin in _OPENCL_NAMES else plugin
        if Path(path).is_file():
            path = Path(path).resolve()  # A bare name would be sought in the system's folders alone.
        check(self._lib.nn_engine_load(self.handle, os.fsencode(path)), f"load the engine {plugin}")

    def unload(self) -> None:
        """Tensors that are on the device keep working."""
        self._lib.nn_engine_unload(self.handle)

    def name(self) -> str | None:
        """What the plug-in calls itself; None without one."""
        return text(self._lib.nn_engine_name(self.handle))

    def kernel_count(self) -> int:
        """How many kernels have run on the device, and were not left to the CPU."""
        return int(self._lib.nn_engine_kernel_count(self.handle))

    def version(self) -> str | None:
        """The plug-in's version; None without one."""
        return text(self._lib.nn_engine_version(self.handle))
