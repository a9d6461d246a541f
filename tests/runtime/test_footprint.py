"""What the runtime costs a firmware, from the Arm compiler's own accounts."""

import re

import pytest
from elftools.elf.elffile import ELFFile

from nnrig.compiler.footprint import STACK_RESERVE
from support.api_pages.pages import C_PAGE, PYTHON_PAGE, c_page, python_page
from support.api_pages.stack import compile_runtime, stack_use
from support.symbols import global_symbols

pytestmark = pytest.mark.slow
STACK_LIMIT = 2048
CONTEXT_SIZE = 56
"""NN_CONTEXT_SIZEOF on a Cortex-M."""


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    compile_runtime(folder)
    return folder


def test_the_runtime_has_no_global_state_no_heap_and_no_double_arithmetic(objects):
    for path in objects.glob("*.o"):
        with path.open("rb") as file:
            elf = ELFFile(file)
            writable = [s.name for s in elf.iter_sections() if s.name.startswith((".data", ".bss")) and s.data_size]
            names = {symbol.name for symbol in elf.get_section_by_name(".symtab").iter_symbols()}
        assert not writable, path.name
        assert not [n for n in names if re.fullmatch(r"(m|c|re)alloc|free|__aeabi_(d\w+|\w+2d)", n)], path.name


def test_every_symbol_that_a_firmware_can_get_has_a_reserved_prefix(objects):
    names = set().union(*map(global_symbols, objects.glob("*.o")))

    assert {"nn_context_run", "nn_conv_panel_s8_packed"} <= names
    assert not [name for name in names if not name.startswith(("nn_", "nnm_"))]


def test_no_chain_of_calls_takes_2_kb_of_stack(objects):
    stack = stack_use(objects)

    assert 256 < stack["nn_context_run"] <= max(stack.values()) < STACK_LIMIT
    assert (
        max(stack[f"nn_context_{name}"] for name in ("run", "model_load", "profile_select")) + CONTEXT_SIZE
        <= STACK_RESERVE
    )


def test_the_reference_pages_are_current(objects):
    def without_figures(page):
        return re.sub(r"stack: \d+", "", page)

    assert without_figures(C_PAGE.read_text()) == without_figures(c_page(stack_use(objects))), "Run `make api-pages`."
    assert PYTHON_PAGE.read_text() == python_page(), "Run `make api-pages`."
