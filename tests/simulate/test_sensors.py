"""The sensors' models, driven through their registers in the order that the makers' drivers use."""

import re

import numpy as np
import pytest
import soundfile
from PIL import Image

import nnrig
from simulate import motion, save_csv

pytestmark = pytest.mark.renode
MOTION, VOLTS = motion(100), 1 + motion(400, 2, seed=1) / 2
SOUND = np.random.default_rng(0).integers(-30000, 30000, (4000, 2)).astype(np.int16)
RAM, SPARE = 0x20008000, 0x2000F000


class Bus:
    def __init__(self, board):
        self.board = board

    def __getitem__(self, address):
        return int(self.board.monitor(f"sysbus ReadDoubleWord {address}"), 16)

    def write(self, base, *pairs):
        for offset, value in zip(pairs[::2], pairs[1::2], strict=True):
            self.board.monitor(f"sysbus WriteDoubleWord {base + offset} {value}")

    def array(self, address, count, dtype):
        said = self.board.monitor(f"sysbus ReadBytes {address} {count * np.dtype(dtype).itemsize}")
        return np.frombuffer(bytes.fromhex("".join(re.findall(r"0x(\w\w)", said))), dtype)


def twim(bus, address, written, count=0):
    bus.write(SPARE, 0, int.from_bytes(bytes(written), "little"))
    bus.write(0x40003000, 0x500, 6, 0x524, 0x06400000, 0x588, address, 0x544, SPARE, 0x548, len(written))
    bus.write(0x40003000, 0x534, SPARE + 16, 0x538, count, 0x200, 0x1080 if count else 0x200, 0x104, 0, 0x008, 1)
    bus.board.run_for(0.0002 + count / 40000)
    assert bus[0x40003104]
    return bus.array(SPARE + 16, count, np.uint8).tobytes() if count else b""


def twi(bus, address, written, count=0):
    bus.write(0x40003000, 0x500, 5, 0x588, address, 0x200, 0, 0x008, 1, *(x for byte in written for x in (0x51C, byte)))
    bus.write(0x40003000, *((0x000, 1) if count else ()))
    read = bytes(bus[0x40003518] for _ in range(count))
    bus.write(0x40003000, 0x014, 1)
    return read


def f4_i2c(bus, address, written, count=0):
    def start(reads):
        bus.write(0x40005400, 0x00, 0x501, 0x10, address << 1 | reads)
        assert bus[0x40005414] & 2 and bus[0x40005418] & 1

    start(0)
    bus.write(0x40005400, *(x for byte in written for x in (0x10, byte)))
    if count:
        bus.write(0x40026010, 4, count, 8, 0x40005410, 12, SPARE, 0, 1 << 25 | 0x401)
        bus.write(0x40005400, 0x04, 0x1800)
        start(1)
    bus.write(0x40005400, 0x00, 0x201, 0x04, 0)
    return bus.array(SPARE, count, np.uint8).tobytes() if count else b""


def h7_i2c(bus, address, written, count=0):
    bus.write(0x40005400, 0x00, 1, 0x04, (not count) << 25 | len(written) << 16 | 1 << 13 | address << 1)
    bus.write(0x40005400, *(x for byte in written for x in (0x28, byte)))
    bus.write(0x40005400, *((0x04, 1 << 25 | count << 16 | 0x2400 | address << 1) if count else ()))
    read = bytes(bus[0x40005424] for _ in range(count))
    assert bus[0x40005418] & 0x8030 == 0x20  # stopped, and not refused
    bus.write(0x40005400, 0x1C, 0x20)
    return read


def check_lis2dw12(board, i2c):
    bus = Bus(board)
    assert i2c(bus, 0x19, [0x0F], 1) == b"\x44"
    for register, value in ((0x25, 0x10), (0x2E, 0xD0), (0x20, 0x54)):  # 4 g, a FIFO, 100 Hz
        i2c(bus, 0x19, [register, value])
    board.run_for(0.052)
    assert i2c(bus, 0x19, [0x2F], 1) == b"\x05"
    g = np.frombuffer(i2c(bus, 0x19, [0x28], 30), "<i2").reshape(5, 3) / 4 * 0.000488
    np.testing.assert_allclose(g, MOTION[:5], atol=0.00025)
    board.run_for(0.4)
    g = np.frombuffer(i2c(bus, 0x19, [0x28], 6), "<i2") / 4 * 0.000488
    np.testing.assert_allclose(g, MOTION[13], atol=0.00025)
    assert board.report().feeds[0].lost == 8


def fed(elf, platform, folder, **files):
    save_csv(folder / "motion.csv", MOTION)
    save_csv(folder / "volts.csv", VOLTS, "a,b")
    soundfile.write(folder / "sound.wav", SOUND, 16000)
    board = nnrig.Simulation(elf, platform)
    board.run_for(0.001)
    for part, file in files.items():
        board.feed(part, folder / file)
    return board


def test_the_nrf52840_has_twim_an_adc_under_a_timer_and_stereo_pdm(idle, tmp_path):
    files = {"accelerometer": "motion.csv", "adc": "volts.csv", "microphone": "sound.wav"}
    with fed(idle(), "nrf52840-dk", tmp_path, **files) as board:
        check_lis2dw12(board, twim)
        bus = Bus(board)
        assert twi(bus, 0x18, [0x0F], 1) == b"\x44"
        bus.write(0x40007000, 0x500, 1, 0x510, 4, 0x520, 2, 0x5F0, 2, 0x62C, RAM + 4000, 0x630, 40, 0x000, 1)
        bus.write(0x4001F000, 0x510, 0x40008140, 0x514, 0x40007004, 0x504, 1)
        bus.write(0x40008000, 0x540, 1000, 0x200, 1, 0x000, 1)
        bus.write(0x4001D000, 0x500, 1, 0x560, RAM, 0x564, 1000, 0x000, 1)
        board.run_for(0.0305)
        assert not bus[0x4001D108]
        board.run_for(0.0007)

        assert bus[0x4001D108] and np.array_equal(bus.array(RAM, 1000, "<i2")[20:], SOUND[10:500].ravel())
        np.testing.assert_allclose(bus.array(RAM + 4000, 40, "<i2") * 3.6 / 4096, VOLTS[:20, ::-1].ravel(), atol=0.0005)
        assert [round(feed.rate) for feed in board.report().feeds] == [100, 1000, 16129]
        for part, file, words in [
            ("mic", "sound.wav", "no peripheral 'mic'. It has microphone, "),
            ("uart0", "sound.wav", r"uart0 \(NrfUart\) is no sensor"),
            ("microphone", "motion.csv", "microphone senses sound, and cannot take .* Give a .wav"),
            ("accelerometer", "volts.csv", "has 2 columns. An accelerometer takes x, y and z"),
            ("adc", "none.csv", "is missing"),
        ]:
            with pytest.raises(nnrig.InputError, match=words):
                board.feed(part, tmp_path / file)


def test_the_f429_has_i2c_with_dma_an_adc_under_a_timer_and_i2s_of_24_bits(idle, tmp_path):
    files = {"accelerometer": "motion.csv", "adc": "volts.csv", "microphone": "sound.wav"}
    with fed(idle(0x08000000), "nucleo-f429zi", tmp_path, **files) as board:
        check_lis2dw12(board, f4_i2c)
        bus = Bus(board)
        bus.write(0x40026410, 4, 40, 8, 0x4001204C, 12, RAM + 4000, 0, 0x2C01)
        bus.write(0x40012000, 0x04, 0x100, 0x2C, 1 << 20, 0x34, 3 | 10 << 5, 0x08, 1 << 28 | 8 << 24 | 0x301)
        bus.write(0x40000400, 0x28, 89, 0x2C, 1000, 0x14, 1, 0x00, 1)
        bus.write(0x40023800, 0x84, 256 << 6 | 5 << 28, 0x00, 1 << 26 | 1)
        bus.write(0x40026058, 4, 400, 8, 0x4000380C, 12, RAM, 16, RAM + 800, 0, 1 << 18 | 0x2C01)
        bus.write(0x40003800, 0x20, 25, 0x04, 1, 0x1C, 0xF03)
        board.run_for(0.0126)

        assert np.array_equal(bus.array(RAM, 800, "<i2").reshape(-1, 2), [(x, 0) for x in SOUND[:200].ravel()])
        np.testing.assert_allclose(bus.array(RAM + 4000, 20, "<u2") * 3.3 / 4096, VOLTS[:10].ravel(), atol=0.0005)


def test_the_h743_has_i2c_an_adc_and_a_camera(idle, tmp_path):
    colours = np.array([[(248, 0, 0), (0, 252, 0)], [(0, 0, 248), (128, 128, 128)]], np.uint8)
    Image.fromarray(colours.repeat(240, axis=0).repeat(320, axis=1)).save(tmp_path / "scene.png")
    files = {"accelerometer": "motion.csv", "adc": "volts.csv", "camera": "scene.png"}
    with fed(idle(0x08000000), "nucleo-h743zi", tmp_path, **files) as board:
        check_lis2dw12(board, h7_i2c)
        bus, volts = Bus(board), []
        bus.write(0x40022000, 0x30, 1 | 3 << 6 | 5 << 12, 0x08, 1 << 28 | 1)
        for _ in range(3):
            bus.write(0x40022000, 0x08, 1 << 28 | 4)
            volts.append([bus[0x40022040] * 3.3 / 65536 for _ in range(2)])
        assert h7_i2c(bus, 0x21, [0x0A], 1) == b"\x76"
        for register, value in ((0x12, 0x04), (0x40, 0xD0), (0x0C, 0x04), (0x72, 0x22), (0x1E, 0x20)):  # mirrored QQVGA
            h7_i2c(bus, 0x21, [register, value])
        bus.write(0x40020800, 0, 75)
        bus.write(0x40020010, 4, 2, 8, 0x48020028, 12, 0x24000000, 0, 0x5401)
        bus.write(0x48020000, 0x20, 59 << 16 | 2 * 79, 0x24, 1 << 16 | 3, 0x00, 0x4007)  # the four in the middle
        board.run_for(0.04)

        assert bus[0x48020008] & 3 == 1 and bus.array(0x24000000, 4, ">u2").tolist() == [0x07E0, 0xF800, 0x8410, 0x001F]
        np.testing.assert_allclose(volts, VOLTS[:3], atol=0.0001)


def test_renodes_own_models_are_fed_in_time_on_a_users_platform(idle, tmp_path):
    (tmp_path / "my chip.repl").write_text('using "platforms/cpus/nrf52840.repl" // with an SVD file from the web\n')
    lines = ['using "./my chip.repl"', "imu: Sensors.LSM9DS1_IMU @ twi0 0x6b", "adxl: Sensors.ADXL345 @ twi0 0x53"]
    lines += [
        "lis: Sensors.LIS2DW12 @ twi0 0x19",
        "adc: Analog.STM32_ADC @ sysbus 0x40012000",
        "warmth: Sensors.TMP103 @ twi0 0x70",
    ]
    lines += [
        "flip: Python.PythonPeripheral @ sysbus 0x60000000\n    size: 4\n    initable: true",
        '    filename: "scripts/pydev/flipflop.py"',
    ]
    (tmp_path / "mine.repl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    save_csv(tmp_path / "warmth.csv", [(100 * row, 20 + row) for row in range(30)], "time_ms,celsius")
    files = {
        "lis": "motion.csv",
        "sysbus.twi0.imu": "motion.csv",
        "adxl": "motion.csv",
        "pdm": "sound.wav",
        "warmth": "warmth.csv",
    }
    board = fed(idle(), tmp_path / "mine.repl", tmp_path, **files)
    try:
        bus = Bus(board)
        check_lis2dw12(board, twi)
        assert float(board.monitor("sysbus.twi0.warmth Temperature")) == 24
        twi(bus, 0x6B, [0x20, 0x40])  # 50 Hz
        rows = []
        for wait in (0, 0.021, 0.04):
            board.run_for(wait)
            assert twi(bus, 0x6B, [0x27], 1)[0] & 1
            rows.append(
                [
                    np.frombuffer(twi(bus, *where, 6), "<i2") / one
                    for *where, one in ((0x6B, [0x28], 16384), (0x53, [0x32], 256))
                ]
            )
            assert not twi(bus, 0x6B, [0x27], 1)[0] & 1
        np.testing.assert_allclose(rows, MOTION[[[0, 0], [1, 2], [3, 6]]], atol=0.002)
        bus.write(0x4001D000, 0x500, 1, 0x508, 1, 0x560, RAM, 0x564, 1500, 0x000, 1)
        board.run_for(0.187)
        assert np.array_equal(bus.array(RAM, 1500, "<i2"), SOUND[1500:3000, 0])
        assert bus[0x60000000] != bus[0x60000000]
        with pytest.raises(nnrig.InputError, match="does not say how often adc samples"):
            board.feed("adc", tmp_path / "volts.csv")

        with pytest.raises(nnrig.TargetError, match=r"Renode died in its model STM32_ADC of adc, in .*divide by zero"):
            bus.write(0x40012000, 0x08, 1, 0x08, 1 << 30 | 1)
            board.run_for(0.01)
    finally:
        board.close()
