"""A plug-in for the real pyOCD: the probe `simulated:PORT` is the modelled debug port, over the QEMU at that port."""

import os
from contextlib import ExitStack

from pyocd.core.exceptions import TransferFaultError
from pyocd.core.plugin import Plugin
from pyocd.probe.debug_probe import DebugProbe

from support.debugging import attached
from support.debugging.debug_port import Bus, DebugPort


def answer(value, now):
    return value if now else lambda: value


class SimulatedProbe(DebugProbe):
    vendor_name, product_name = "nnrig", "Simulated probe"
    supported_wire_protocols = (DebugProbe.Protocol.DEFAULT, DebugProbe.Protocol.SWD)
    wire_protocol = DebugProbe.Protocol.SWD
    capabilities = frozenset({DebugProbe.Capability.BANKED_DP_REGISTERS})
    unique_id, is_open = "", False

    @classmethod
    def get_all_connected_probes(cls, unique_id=None, is_explicit=False):
        return [probe] if (probe := cls.get_probe_with_id(unique_id, is_explicit)) else []

    @classmethod
    def get_probe_with_id(cls, unique_id, is_explicit=False):
        if not (is_explicit and unique_id.isdigit()):
            return None
        probe = cls()
        probe.unique_id = unique_id
        return probe

    def open(self):
        self._stack, self.is_open = ExitStack(), True
        bus = Bus(self._stack.enter_context(attached(int(self.unique_id))))
        self._port = DebugPort(bus, is_locked="CHIP_IS_LOCKED" in os.environ)

    def close(self):
        self._stack.close()

    def connect(self, protocol=None):
        pass

    def disconnect(self):
        pass

    def set_clock(self, frequency):
        pass

    def reset(self):
        self._port.bus.reset()

    def read_dp(self, addr, now=True):
        return answer(self._port.read_dp(addr), now)

    def write_dp(self, addr, data):
        self._port.write_dp(addr, data)

    def read_ap(self, addr, now=True):
        return answer(self._checked(self._port.read_ap(addr & 0xC)), now)

    def write_ap(self, addr, data):
        self._checked(self._port.write_ap(addr & 0xC, data))

    def read_ap_multiple(self, addr, count=1, now=True):
        return answer([self.read_ap(addr) for _ in range(count)], now)

    def write_ap_multiple(self, addr, values):
        for value in values:
            self.write_ap(addr, value)

    def _checked(self, value):
        if self._port.has_error:
            raise TransferFaultError()
        return value


class SimulatedProbePlugin(Plugin):
    name, description = "simulated", "A debug port over QEMU"

    def load(self):
        return SimulatedProbe
