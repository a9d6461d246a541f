"""Tells whether a device runs the same code as it did before."""

import hashlib

from nnrig.device import Device
from nnrig.rt.library import library_path, user_library_path
from nnrig.targets.native import NativeDevice


def code_id(device: Device) -> str | None:
    """Changes with the runtime and the custom operators that run its present model. None if there is no telling."""
    if isinstance(device, NativeDevice):
        libraries = filter(None, [library_path(), user_library_path()])
        return hashlib.sha256(b"".join(path.read_bytes() for path in libraries)).hexdigest()
    # Imported late, so that `native` needs nothing of serial ports or HTTP.
    from nnrig.debugger.device import DebuggedDevice
    from nnrig.link.agent import Agent
    from nnrig.targets.http import ServedDevice

    if isinstance(device, DebuggedDevice):
        return device.build_id
    if isinstance(device, Agent):
        return device.greeting.build_id if device.greeting.build_id.strip("0") else None
    return device.code_id if isinstance(device, ServedDevice) else None
