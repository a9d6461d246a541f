"""The store in an export, as firmware in the field uses it. tests/agent/test_power_cuts.py cuts its power."""

import gzip
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.nnm.format import CHECKED_FROM, kernel_numbers, layout, read_structs
from nnrig.rt.library import runtime
from support.bench.fake_board import SMALL, Geometry, boot_from, fake_agent
from support.bench.field_device import ARENA_SIZE, BUILT_IN, field_device, identity, signed
from support.bench.power_cuts import booted_with, model_of_size
from support.generated.builder import Builder

pytestmark = pytest.mark.slow
FIRST, SECOND, THIRD = (model_of_size(name, 5000) for name in ("first", "second", "third"))
STORED = Path(__file__).parents[1] / "compatibility/stored"


@pytest.fixture(params=[0, 1 << 16], ids=["mapped", "copied to RAM"])
def device(request):
    with field_device(SMALL, request.param) as opened:
        yield opened


def after_boot(device):
    return device.order("boot").model


def calling_kernel(number):
    """A model whose one kernel call has this number instead."""
    blob = bytearray(FIRST)
    head = layout().unpack("NnmHeader", blob)
    at = read_structs(blob, "NnmLayer", head.layers)[-1].steps.offset
    blob[at : at + 4] = number.to_bytes(4, "little")
    blob[CHECKED_FROM - 4 : CHECKED_FROM] = zlib.crc32(blob[CHECKED_FROM:]).to_bytes(4, "little")
    return bytes(blob)


def test_each_update_runs_at_once_and_after_a_restart(device):
    assert device.booted.model == identity(BUILT_IN) and device.booted.operations == 0

    for model, piece in ((FIRST, 1), (SECOND, 61), (THIRD, 1 << 20)):
        answer = device.update(signed(model), piece)
        assert (answer.result, answer.model, after_boot(device)) == ("OK", identity(model), identity(model))


def test_reverting_goes_back_to_the_spare_and_then_to_the_built_in_model(device):
    for model in (FIRST, SECOND, THIRD):
        device.update(signed(model))

    assert device.order("revert").model == after_boot(device) == identity(SECOND)
    assert device.order("revert").model == after_boot(device) == identity(BUILT_IN)
    assert device.order("revert").result == "EMPTY"


def test_clearing_leaves_the_built_in_model_and_all_the_room(device):
    for model in (FIRST, SECOND):
        device.update(signed(model))

    answer = device.order("clear")

    assert (answer.model, after_boot(device), answer.room) == (*[identity(BUILT_IN)] * 2, SMALL.store_size - 128)


TOO_HUNGRY = Accumulator(length=8, arena_size=ARENA_SIZE + 64).compile()
REFUSALS = [
    (SECOND, "BAD_SIGNATURE", "the model's signature, of 0 bytes, was refused"),
    (SECOND + signed(FIRST)[-4:], "BAD_SIGNATURE", "the model's signature, of 4 bytes, was refused"),
    (signed(SECOND)[:-100], "BAD_MODEL", "the model is cut short"),
    (b"<html>" * 50, "BAD_MODEL", "this is not a .nnm model"),
    (b"404", "BAD_MODEL", "the model is cut short"),
    (signed(SECOND[:-1] + bytes([SECOND[-1] ^ 1])), "BAD_MODEL", "the model's checksum is wrong"),
    (
        signed(calling_kernel(kernel_numbers()["softmax_s8"])),
        "BAD_MODEL",
        "the model needs the kernel softmax_s8, which is not linked",
    ),
    (signed(calling_kernel(9999)), "BAD_MODEL", "the model needs kernel number 9999, which is from a later nnrig"),
    (
        signed(TOO_HUNGRY),
        "NO_MEMORY",
        f"the model needs {ARENA_SIZE + 64 + 2 * runtime()[1].nn_tensor_sizeof()} bytes of memory, more than the "
        "context has",
    ),
    (bytes(SMALL.store_size - 8192 - 64 + 7), "NO_ROOM", "the update is 7 bytes too large: see nn_store_room()"),
]


def test_a_refused_update_says_why_and_leaves_the_current_model(device):
    device.update(signed(FIRST))

    for content, result, explanation in REFUSALS:
        answer = device.update(content)
        assert (answer.result, answer.explanation) == (result, explanation)
        assert answer.model == after_boot(device) == identity(FIRST), explanation


def test_a_model_that_fills_the_reserved_arena_loads(device):
    assert device.update(signed(Accumulator(length=8, arena_size=ARENA_SIZE).compile())).result == "OK"


def test_calls_out_of_order_are_refused(device):
    update = signed(FIRST)
    assert device.order("write", 100, content=update).result == device.order("commit").result == "NOT_BEGUN"

    device.order("begin", len(update) - 1)
    assert [device.order("write", 100).result, device.order("commit").result] == ["WRONG_SIZE", "NOT_BEGUN"]
    device.order("begin", len(update) + 1)
    assert [device.order("write", 100).result, device.order("commit").result] == ["OK", "WRONG_SIZE"]
    assert after_boot(device) == identity(BUILT_IN)


@pytest.mark.parametrize("place", ["model", "record"])
def test_a_worn_cell_fails_the_update_and_the_current_model_stays(device, place):
    device.update(signed(FIRST))
    start = SMALL.store_size - 64 - (len(signed(SECOND)) + 63) // 64 * 64 if place == "model" else SMALL.store_size - 64
    device.order("wear", start)

    answer = device.update(signed(SECOND))

    assert (answer.result, answer.model, after_boot(device)) == ("FLASH_FAILED", identity(FIRST), identity(FIRST))
    assert answer.explanation.endswith(f"at offset {start}")


def test_an_update_after_a_mount_that_could_not_read_outranks_what_the_flash_held(device):
    for model in (FIRST, SECOND):
        device.update(signed(model))
    device.order("fail", 1)
    booted = device.order("boot")
    device.order("fail", 0)

    assert device.update(signed(THIRD)).model == after_boot(device) == identity(THIRD)
    assert (booted.result, booted.model) == ("UNREADABLE", identity(BUILT_IN))


@pytest.mark.parametrize("order", ["update", "revert", "clear"])
@pytest.mark.parametrize("failing", [(1, 0), (0, 1)], ids=["reads", "erases"])
def test_a_driver_that_fails_leaves_a_model_that_runs_and_the_next_update_works(device, failing, order):
    for model in (FIRST, SECOND):
        device.update(signed(model))
    device.order("fail", *failing)

    answer = device.order(order, 1000, content=signed(THIRD))
    device.order("fail", 0, 0)

    assert answer.result == "FLASH_FAILED" and answer.model in map(identity, (BUILT_IN, FIRST, SECOND))
    assert device.update(signed(THIRD)).model == after_boot(device) == identity(THIRD)


def test_mounting_again_never_takes_a_stored_model_for_the_built_in_one(device):
    device.update(signed(FIRST))

    assert device.order("mount").model == identity(FIRST)
    assert device.order("clear").model == (0, 0)


def test_a_model_that_was_put_into_the_flash_without_a_signature_does_not_boot(device):
    with field_device(SMALL, checks_signatures=False) as trusting:
        trusting.update(signed(FIRST))
        trusting.update(SECOND)
        device.order("put", content=trusting.image())

    booted = device.order("boot")
    assert (booted.result, booted.model) == ("BAD_SIGNATURE", identity(FIRST))


def test_a_spare_that_is_not_signed_is_no_error(device):
    with field_device(SMALL, checks_signatures=False) as trusting:
        trusting.update(FIRST)
        trusting.update(signed(SECOND))
        device.order("put", content=trusting.image())

    booted = device.order("boot")
    assert (booted.result, booted.model, booted.explanation) == ("OK", identity(SECOND), "success")


def test_a_model_whose_kernel_new_firmware_lacks_does_not_block_updates(device):
    builder = Builder()
    builder.dense(builder.input(1, 9), 3)
    dense = builder.model().compile("cortex-m4").file.blob
    with field_device(SMALL, kernels=frozenset({"dense_s8"})) as earlier:
        assert [earlier.update(signed(dense)).model for _ in range(2)] == [identity(dense)] * 2
        device.order("put", content=earlier.image())
        booted = device.order("boot")
        assert booted.model == identity(BUILT_IN) and "the kernel dense_s8" in booted.explanation

        assert device.update(signed(FIRST)).result == "OK"

        earlier.order("put", content=device.image())
        assert after_boot(device) == after_boot(earlier) == identity(FIRST)


def test_the_agent_and_an_export_read_what_the_other_wrote():
    with fake_agent() as agent, field_device(SMALL, checks_signatures=False) as device:
        agent.push(FIRST)
        device.order("put", content=agent.store.read(range(SMALL.store_size)))
        assert after_boot(device) == identity(FIRST)

        device.update(SECOND)
        boot_from(agent, device.image())

        assert booted_with(agent) == SECOND
        assert [(each.name, each.whole) for each in agent.store.models()] == [("first", True), ("second", True)]


@pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_store_that_an_earlier_release_wrote_is_read(release):
    image = gzip.decompress((release / "store.bin.gz").read_bytes())
    with field_device(SMALL, checks_signatures=False) as device:
        device.order("put", content=image)

        answer = device.order("boot")

        assert answer.room < SMALL.store_size - 4096 and "from an earlier nnrig" in answer.explanation
        assert device.update(FIRST).model == after_boot(device) == identity(FIRST)


@settings(max_examples=25)
@given(
    st.sampled_from([64, 192, 256, 1024]),
    st.sampled_from([1, 4, 16, 64]),
    st.lists(st.tuples(st.integers(500, 2500), st.integers(1, 700)), min_size=3, max_size=6),
)
def test_any_update_within_the_room_is_taken_and_any_beyond_it_changes_nothing(block_size, unit_size, updates):
    with field_device(Geometry(3072, block_size, unit_size, False)) as device:
        before = device.booted
        for index, (size, piece) in enumerate(updates):
            content = signed(model := model_of_size(f"model {index}", size))
            answer = device.update(content, piece)
            if len(content) <= before.room:
                assert (answer.result, answer.model) == ("OK", identity(model))
            else:
                assert (answer.result, answer[1:4]) == ("NO_ROOM", before[1:4])
            assert after_boot(device) == answer.model
            before = answer


SOUND = {"size": 8192, "block_size": 4096, "unit_size": 4}


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"verify": None}, "`verify`"),
        ({"erase": None}, "`erase`"),
        ({"unit_size": 0}, "`unit_size`"),
        ({"unit_size": 128}, "`unit_size`"),
        ({"block_size": 0}, "`block_size`"),
        ({"size": 4096}, "`size`"),
        ({"size": 8200}, "`size`"),
        ({"address": None}, "`address`"),
        ({"ram_size": 64}, "`ram_size`"),
    ],
)
def test_a_wrong_configuration_is_named_and_no_flash_is_touched(changes, field):
    ffi, lib = runtime()
    kinds, calls = dict(ffi.typeof("NNStoreConfig").fields), []
    functions = {
        name: ffi.callback(kinds[name].type, lambda *arguments: calls.append(arguments) or -1)
        for name in ("read", "program", "erase", "verify")
    }
    fields = SOUND | functions | {"address": ffi.cast("void *", 0x1000)} | changes
    config = ffi.new("NNStoreConfig *", {name: value for name, value in fields.items() if value is not None})
    store, text, context = (
        ffi.new("NNStore *"),
        ffi.new("char[96]"),
        lib.nn_context_init(ffi.NULL, 0, ffi.NULL, 0, ffi.NULL),
    )

    results = [lib.nn_store_mount(store, config, context), lib.nn_store_begin(store, 500), lib.nn_store_clear(store)]
    lib.nn_context_release(context)

    assert results == [lib.NN_STORE_BAD_CONFIG] * 3 and not calls
    assert field in ffi.string(lib.nn_store_explain(store, text, len(text))).decode()
    assert ffi.string(lib.nn_store_explain(store, text, 4)) in (b"the", b"`un", b"`bl")
