import pytest

from nnrig.ops.custom import SOURCES
from nnrig.ops.registry import OPERATORS
from support.debugging import firmware, qemu
from support.debugging.fragile import write_fragile_model


@pytest.fixture
def running_board():
    """The port of a QEMU that was left running its own firmware."""
    with qemu("mps2-an386", "-kernel", firmware()) as port:
        yield port


@pytest.fixture
def fragile(tmp_path):
    """The path of a model whose one layer fails as its input says."""
    yield write_fragile_model(tmp_path)
    del SOURCES["Fragile"], OPERATORS["CUSTOM:Fragile"]
