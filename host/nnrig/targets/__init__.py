"""The places where a model can run, behind one interface. `__all__` has what a target of your own needs."""

from nnrig.device import Device, DeviceInfo
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.model import Model as Model
from nnrig.targets.names import open_target
from nnrig.targets.target import LayerTrace as LayerTrace
from nnrig.targets.target import Run as Run
from nnrig.targets.target import Session as Session
from nnrig.targets.target import Target

__all__ = ["Device", "DeviceInfo", "DeviceTarget", "Target", "open_target"]
