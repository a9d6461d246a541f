import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig.checks.qualify.probe_models import Accumulator
from nnrig.errors import InputError, TargetError, UnsupportedError
from nnrig.link import wire
from nnrig.link.injector import FaultInjector
from nnrig.nnm.format import layout, read_structs
from support.bench.fake_board import GEOMETRIES, SMALL, boot_from, fake_agent
from support.bench.power_cuts import booted_with, count_operations, model_of_size, push_with_cut

OLD, NEW = model_of_size("old", 10000), model_of_size("new", 20000)


@pytest.fixture
def agent():
    with fake_agent() as agent:
        agent.push(OLD)
        yield agent


def listing(agent):
    return {model.name: "boots" if model.boots else model.whole for model in agent.store.models()}


def after_reset(agent):
    agent.reset()
    return booted_with(agent)


def test_a_push_lies_beside_the_old_model_and_erasing_it_goes_back(agent):
    agent.push(NEW)
    assert listing(agent) == {"old": True, "new": "boots"}
    assert after_reset(agent) == NEW
    assert [model.name for model in agent.store.erase(1)] == ["new"]
    assert after_reset(agent) == OLD
    with pytest.raises(InputError, match=r"Slot 1 .* holds no model"):
        agent.store.erase(1)
    agent.store.erase()
    with pytest.raises(TargetError, match="has no model"):
        agent.run()


def test_pushing_the_same_model_again_sends_and_wears_nothing(agent):
    before = agent.port.bytes_sent
    assert count_operations(agent, OLD) == 0
    assert agent.port.bytes_sent - before < 100


def test_a_push_resumes_after_a_power_cut_from_the_last_whole_block(agent):
    assert push_with_cut(agent, NEW, 15000 // SMALL.unit_size, seed=0)
    assert len(NEW) - 15000 < agent.push(NEW) < len(NEW) - 15000 + SMALL.block_size + 200
    assert after_reset(agent) == NEW


def test_a_push_carries_on_by_itself_when_the_board_comes_back(agent):
    FaultInjector(agent).cut_power_at(100)
    agent.push(NEW)
    assert after_reset(agent) == NEW


def test_an_interrupted_push_of_another_model_is_not_built_upon(agent):
    def interrupt(task, done, total):
        if done > 6000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        agent.push(model_of_size("abc", 20000), interrupt)
    assert agent.push(NEW) >= len(NEW)
    assert after_reset(agent) == NEW


def test_a_trial_in_ram_leaves_the_flash_alone(agent):
    before = agent.simulator.flash_operations()
    agent.load(NEW)
    agent.run()
    assert agent.simulator.flash_operations() == before
    assert after_reset(agent) == OLD


def test_a_trial_too_large_for_ram_does_not_boot_and_spares_its_push_the_sending(agent):
    large = model_of_size("large", 40000)
    with pytest.raises(UnsupportedError, match="does not fit in the RAM"):
        agent.load_into_ram(large)
    agent.load(large)
    agent.run()
    assert after_reset(agent) == OLD
    assert listing(agent) == {"old": "boots"}
    assert agent.push(large) < SMALL.block_size
    assert after_reset(agent) == large


def test_a_model_too_large_to_lie_beside_the_old_replaces_it_only_when_told(agent):
    room = SMALL.store_size - 3 * SMALL.block_size - 64
    large, before = model_of_size("large", room + 40), agent.simulator.flash_operations()
    with pytest.raises(UnsupportedError, match=rf"beside old.* {len(large) - room} too few.*--replace"):
        agent.push(large)
    assert agent.simulator.flash_operations() == before
    agent.push(large, replace=True)
    assert listing(agent) == {"large": "boots"}
    assert after_reset(agent) == large


def test_a_model_too_large_for_the_store_is_refused_before_anything_is_erased(agent):
    large = model_of_size("large", SMALL.store_size)
    with pytest.raises(UnsupportedError, match=f"{len(large) - SMALL.store_size + 128} too few"):
        agent.push(large, replace=True)
    assert after_reset(agent) == OLD


@pytest.mark.parametrize("offset", [0, 5000, len(NEW) - 1])
def test_a_flipped_bit_makes_the_board_boot_with_its_last_good_model(agent, offset):
    agent.push(NEW)
    FaultInjector(agent).flip_stored_bit(offset, bit=3)
    assert after_reset(agent) == OLD
    assert listing(agent) == {"old": "boots", "": False}
    agent.push(NEW)
    assert after_reset(agent) == NEW


def test_worn_flash_fails_the_push_and_keeps_the_old_model(agent):
    agent.simulator.order("wear", SMALL.store_size - 64)  # under the record's magic, whose low bit is 0
    with pytest.raises(TargetError, match=r"flash of fake-board failed at offset 65,472"):
        agent.push(NEW)
    assert after_reset(agent) == OLD


def test_the_agent_itself_guards_the_booting_model_and_the_flashs_rules(agent):
    def refusal(command, body):
        with pytest.raises(TargetError) as caught:
            agent.session.request(command, body)
        return caught.value.status

    word = wire.number(8 * 4096) + bytes(32)
    assert refusal("STORE_ERASE", wire.pack("WireErase", block=2)) == "PROTECTED"
    assert refusal("STORE_WRITE", word) == "NOT_ERASED"
    agent.request("STORE_ERASE", wire.pack("WireErase", block=8))
    agent.request("STORE_WRITE", word)
    assert refusal("STORE_WRITE", word) == "NOT_ERASED"
    agent.request("STORE_ERASE", wire.pack("WireErase", block=15))
    assert refusal("STORE_COMMIT", wire.pack("WireCommit", slot=1, boots=1, range=(8 * 4096, 999))) == "BAD_MODEL"
    assert after_reset(agent) == OLD


@pytest.fixture(scope="module")
def tiny_store():
    with fake_agent(GEOMETRIES["nrf52840-dk"].shrunk(512), ram_size=2048) as agent:
        yield agent


@pytest.mark.slow
@given(st.lists(st.tuples(st.sampled_from(["push", "load", "replace"]), st.integers(8, 130)), max_size=6))
def test_after_any_history_the_board_boots_with_the_last_model_pushed(tiny_store, history):
    tiny_store.store.erase()
    tiny_store.push(expected := model_of_size("first", 600))
    for action, size in history:
        model, before = model_of_size("model", size * 64 - 4), tiny_store.store.models()
        kept = [each for each in before if action == "load" or (action == "push" and each.boots)]
        try:
            tiny_store.load(model) if action == "load" else tiny_store.push(model, replace=action == "replace")
        except UnsupportedError:
            assert len(model) + sum(each.size + 64 + 512 for each in kept) > 16 * 512 - 128
        else:
            expected = expected if action == "load" else model
        assert after_reset(tiny_store) == expected
        assert action != "load" or tiny_store.store.models() == before


def test_a_model_loads_at_every_size_around_the_end_of_ram(tiny_store):
    needed_flash = []
    for size in range(1400, 2100, 16):
        boot_from(tiny_store, b"\xff" * tiny_store.greeting.store_size)
        before = tiny_store.simulator.flash_operations()
        tiny_store.load(model_of_size("model", size))
        needed_flash.append(tiny_store.simulator.flash_operations() > before)

        assert Accumulator(length=8).count_wrong_results(tiny_store, runs=2) == 0, size
        assert tiny_store.store.models() == []
    assert needed_flash == sorted(needed_flash) and (needed_flash[0], needed_flash[-1]) == (False, True)


def resealed(data, at, crc_at, covered):
    """With the word at `at` raised to 999, under a right CRC-32."""
    data = bytearray(data)
    data[at : at + 4] = wire.number(999)
    data[crc_at : crc_at + 4] = wire.number(zlib.crc32(data[covered]))
    return data


def later_record(image):
    return resealed(image[:64], 4, 60, slice(60)) + image[64:]


def later_model(image):
    return resealed(image[:64], 40, 60, slice(60)) + image[64:68] + wire.number(999) + image[72:]


def later_kernel(image):
    head = layout().unpack("NnmHeader", OLD)
    step = next(each.steps.offset for each in read_structs(OLD, "NnmLayer", head.layers) if each.steps.count)
    model = resealed(OLD, step, 8, slice(12, None))
    record = image[:20] + model[8:12] + image[24:60]
    return record + wire.number(zlib.crc32(record)) + model + image[64 + len(OLD) :]


def flash_of(agent):
    return agent.store.read(range(SMALL.store_size))


@pytest.fixture(params=[later_record, later_model, later_kernel])
def downgraded(request, agent):
    """A board whose only model is a later release's."""
    boot_from(agent, bytes(request.param(flash_of(agent))))
    return agent


def test_a_later_releases_model_is_refused_with_advice_and_left_alone(downgraded):
    before = flash_of(downgraded)

    for use in (
        downgraded.run,
        downgraded.store.models,
        lambda: downgraded.push(NEW),
        lambda: downgraded.load(model_of_size("too large for RAM", 40000)),
    ):
        with pytest.raises(UnsupportedError, match=r"Slot 0 .* later nnrig.* `nnrig flash`.* --erase all"):
            use()
    with pytest.raises(UnsupportedError, match="too few"):
        downgraded.push(model_of_size("too large for flash", SMALL.store_size), replace=True)
    with pytest.raises(TargetError, match="PROTECTED"):
        downgraded.request("STORE_ERASE", wire.pack("WireErase", block=8))
    downgraded.load(NEW)
    downgraded.run()

    assert flash_of(downgraded) == before


@pytest.mark.parametrize("replace", [False, True])
def test_a_later_releases_model_goes_when_it_is_erased_or_replaced(downgraded, replace):
    if not replace:
        assert [model.slot for model in downgraded.store.erase()] == [0]
    downgraded.push(NEW, replace=replace)

    assert (after_reset(downgraded), listing(downgraded)) == (NEW, {"new": "boots"})


def test_the_other_slot_boots_beside_a_later_releases_model(agent):
    agent.push(NEW)
    boot_from(agent, bytes(later_record(flash_of(agent))))
    agent.run()
    agent.store.erase(0)

    assert booted_with(agent) == NEW


@pytest.mark.parametrize(("at", "left"), [(4, {}), (64 + 4, {"": False})], ids=["record", "model"])
def test_a_damaged_version_does_not_pass_for_a_later_one(agent, at, left):
    image = flash_of(agent)
    boot_from(agent, image[:at] + b"\x03" + image[at + 1 :])

    assert listing(agent) == left
