"""An Arm debug port, with the debug registers of a Cortex-M4 and the flash controller of an nRF52, over QEMU's core.

It lets the real OpenOCD and pyOCD run without a board. QEMU's RAM at 0 stands for the flash.
"""

from contextlib import suppress

from nnrig.debugger.server import RefusedError

IDCODE, AP_ID, ROM_TABLE = 0x4BA00477, 0x24770011, 0xE00FF000
DHCSR, DCRSR, DCRDR, DEMCR, AIRCR, DFSR = 0xE000EDF0, 0xE000EDF4, 0xE000EDF8, 0xE000EDFC, 0xE000ED0C, 0xE000ED30
FP_COMP0, NVMC_CONFIG, NVMC_ERASE_PAGE = 0xE0002008, 0x4001E504, 0x4001E508
FLASH_SIZE, PAGE = 1 << 20, 4096
PARKED = bytes.fromhex("00befde7")
"""A BKPT and the branch back to it. QEMU would fault there, so it gets a breakpoint."""
REGISTERS = {13: "sp", 14: "lr", 15: "pc", 16: "xpsr", 17: "sp"}
WRITTEN_THROUGH = range(0x20000000, 0x20400000)


def identity(base, part, kind):
    """The registers by which a debugger knows a part of CoreSight."""
    words = {0xFD0: 4, 0xFE0: part & 0xFF, 0xFE4: 0xB0 | part >> 8, 0xFE8: 0x0B}
    return {base + at: word for at, word in (words | {0xFF0: 13, 0xFF4: kind << 4, 0xFF8: 5, 0xFFC: 0xB1}).items()}


FIXED = {
    ROM_TABLE: 0xFFF0F003,
    ROM_TABLE + 4: 0xFFF02003,
    ROM_TABLE + 8: 0xFFF03003,
    **identity(ROM_TABLE, 0x4C4, 1),
    **identity(0xE000E000, 0x00C, 14),
    **identity(0xE0001000, 0x002, 14),
    **identity(0xE0002000, 0x003, 14),
    0xE0001000: 0x42000000,  # four comparators, and no cycle counter
    0xE0002000: 0x11,  # one breakpoint
    0x4001E400: 1,  # the flash is ready
    0x10000010: PAGE,
    0x10000014: FLASH_SIZE // PAGE,
    0x10000100: 0x52840,
    0x1000010C: 256,
    0x10000110: FLASH_SIZE >> 10,
}


class Bus:
    """What the debugger sees at each address."""

    def __init__(self, qemu):
        self.qemu, self.erased_pages, self.writes = qemu, [], []
        self.dma_address = None
        """It changes whenever the core is started."""
        self._kept, self._breakpoints, self._was_reset = {DFSR: 1}, {}, False
        self._pending, self._pending_at, self._cached = bytearray(), 0, {}
        qemu.resume()

    def read(self, address):
        if address == DHCSR:
            is_halted = not self.qemu.is_running or self.qemu.wait(0.002)
            was_reset, self._was_reset = self._was_reset, False
            return self._kept.get(DHCSR, 0) & 0xD | 1 << 16 | is_halted * (1 << 17 | 2) | was_reset << 25
        if address in FIXED or address in self._kept:
            return FIXED.get(address, self._kept.get(address))
        if address >> 12 != 0xE000E and address >= FLASH_SIZE and address not in WRITTEN_THROUGH:
            if address >> 28 == 2:
                raise RefusedError("bus error")
            return 0
        if address >> 28 == 0xE:
            return self._stopped(lambda: self.qemu.word_or_zero(address))
        if (line := address & ~1023) not in self._cached or self.qemu.is_running:
            self._cached = {line: self._stopped(lambda: self.qemu.read(line, 1024))}
        return int.from_bytes(self._cached[line][address - line :][:4], "little")

    def write(self, address, data):
        value, self._cached = int.from_bytes(data, "little"), {}
        if address in WRITTEN_THROUGH or (address < FLASH_SIZE and self._kept.get(NVMC_CONFIG) == 1):
            if address != self._pending_at + len(self._pending) or len(self._pending) > 4096:
                self._stopped(lambda: None)
                self._pending_at = address
            self._pending += data
            if data == PARKED:
                self._stopped(lambda: self._break_at("parked", address))
            return
        if address >> 28 == 2:
            raise RefusedError("bus error")
        self.writes.append((address, value))
        if address in (DHCSR, DCRDR, DEMCR, NVMC_CONFIG, FP_COMP0):
            self._kept[address] = value
        if address == DHCSR:
            self._control(value)
        elif address == DCRSR:
            self._move_register(REGISTERS.get(value & 0x7F), value >> 16)
        elif address == AIRCR and value & 5:
            self.reset()
        elif address == FP_COMP0:
            place = value & 0x1FFFFFFC | 2 * (value >> 30 == 2)
            self._stopped(lambda: self._break_at("comparator", place if value & 1 else None))
        elif address == NVMC_ERASE_PAGE and self._kept.get(NVMC_CONFIG) == 2:
            self.erased_pages.append(value)
            self._stopped(lambda: self.qemu.write(value, b"\xff" * PAGE))

    def reset(self):
        self._stopped(lambda: None)
        self.qemu.halt()
        self.qemu.reset()
        self._was_reset, self._cached = True, {}
        if not self._kept.get(DEMCR, 0) & 1:
            self.qemu.resume()

    def _control(self, value):
        if value & 3 == 3:
            self.qemu.halt()
        elif not self.qemu.is_running:
            self._stopped(lambda: self.dma_address and self.qemu.set_word(self.dma_address, len(self.writes)))
            self.qemu.resume()

    def _move_register(self, name, is_write):
        if not is_write:
            self._kept[DCRDR] = self.qemu.register(name) if name else 0
        elif name:
            self.qemu.set_register(name, self._kept[DCRDR])

    def _break_at(self, purpose, address):
        if (old := self._breakpoints.pop(purpose, None)) is not None:
            self.qemu.clear_breakpoint(old)
        if address is not None:
            self.qemu.set_breakpoint(address)
            self._breakpoints[purpose] = address

    def _stopped(self, action):
        """A chip's bus works while its core runs, and QEMU's does not."""
        was_running = self.qemu.is_running
        self.qemu.halt()
        self.qemu.write(self._pending_at, bytes(self._pending))
        self._pending.clear()
        result = action()
        if was_running:
            self.qemu.resume()
        return result


class DebugPort:
    """With an access port for memory, and an nRF52's for unlocking. The registers' addresses are in bytes."""

    def __init__(self, bus, is_locked=False):
        self.is_locked = is_locked
        self.bus, self.select, self.has_error = bus, 0, False
        self._control, self._csw, self._tar = 0, 2, 0

    def read_dp(self, address):
        status = self._control | (self._control & 0x50000000) << 1 | self.has_error << 5
        return {0: 0x2BA01477, 4: status, 8: self.select}.get(address, 0)

    def write_dp(self, address, value):
        if address == 8:
            self.select = value
        elif address == 4:
            self._control = value & 0x50000000
        self.has_error &= not (address == 0 or (address == 4 and value & 0x20))

    def read_ap(self, address):
        if self.select >> 24 == 1:
            return {0xC: int(not self.is_locked), 0xFC: 0x02880000}.get(self.select & 0xF0 | address, 0)
        if self.select >> 24:
            return 0
        if 0xC <= (register := self.select & 0xF0 | address) <= 0x1C:
            return self._transfer(register, lambda at, size: self.bus.read(at & ~3))
        return {0: self._csw | 0x40, 4: self._tar, 0xF8: ROM_TABLE | 3, 0xFC: AP_ID}.get(register, 0)

    def write_ap(self, address, value):
        register = None if self.select >> 24 else self.select & 0xF0 | address
        if self.select >> 24 == 1 and address == 4:  # ERASEALL
            self.is_locked = False
        if register == 0:
            self._csw = value & ~0x20  # no packed transfers
        elif register == 4:
            self._tar = value
        elif register in range(0xC, 0x20):
            self._transfer(register, lambda at, size: self.bus.write(at, value.to_bytes(4, "little")[at % 4 :][:size]))

    def _transfer(self, register, access):
        address, size = (self._tar, 1 << (self._csw & 7)) if register == 0xC else (self._tar & ~15 | register & 15, 4)
        self._tar += size * (register == 0xC and bool(self._csw & 0x10))
        with suppress(RefusedError):
            if not self.is_locked:
                return access(address, size)
        self.has_error = True
        return 0
