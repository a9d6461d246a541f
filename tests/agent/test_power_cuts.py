"""The power fails at every flash operation of an update, and again while the update resumes.

NNRIG_CAMPAIGN=1 (`make power-cuts`) tries larger models, and more pairs of cuts.
"""

import random

import pytest

from nnrig.link.fault import BoardResetError
from support.bench import BOARDS
from support.bench.fake_board import GEOMETRIES, fake_agent
from support.bench.field_device import BUILT_IN, field_device, identity, signed
from support.bench.power_cuts import booted_with, count_operations, model_of_size, push_with_cut
from support.campaign import CAMPAIGN

pytestmark = pytest.mark.slow


def restore(agent):
    agent.simulator.order("restore")
    with pytest.raises(BoardResetError):
        agent.request("ECHO")


def cut_everywhere(geometry, size, history, second_cuts, first_cuts=range):
    """`history` models are pushed first, which decides the slot, and whether an older model lies in it."""
    random.seed(history)
    new = model_of_size("new", size)
    cuts = switched = 0
    with fake_agent(geometry) as agent:
        for index in range(history):
            agent.push(old := model_of_size(f"old{index}", size))
        agent.simulator.order("save")
        operations = count_operations(agent, new)
        assert operations > size // geometry.unit_size

        for first in first_cuts(operations):
            for second in second_cuts(operations):
                restore(agent)
                assert push_with_cut(agent, new, first, seed=cuts)
                booted = booted_with(agent)
                assert booted in (old, new), first
                switched += booted == new
                cut_again = push_with_cut(agent, new, second, seed=cuts + 1)
                assert booted_with(agent) in (booted, new), (first, second)
                if agent.push(new) or (booted == old and not cut_again):
                    agent.simulator.order("age")  # an update that ran to its end rests on no torn unit
                assert booted_with(agent) == new, (first, second)
                cuts += 1 + cut_again
                if not cut_again:
                    break
    print(f"{geometry}: {size} bytes, {operations} operations, {cuts} cuts, {switched} first cuts left the new model")


def one_at_random(operations):
    return [random.randrange(operations)]


@pytest.mark.parametrize("history", [1, 2])
@pytest.mark.parametrize("board", BOARDS)
def test_a_board_boots_with_the_old_model_or_the_new_one(board, history):
    cut_everywhere(GEOMETRIES[board], 4500 if CAMPAIGN else 520, history, one_at_random)


@pytest.mark.long
@pytest.mark.parametrize("history", [2, 3])
@pytest.mark.parametrize("board", ["nucleo-f429zi", "nucleo-h743zi"])
def test_so_it_does_when_the_model_spans_blocks(board, history):
    geometry = GEOMETRIES[board].shrunk(256)

    def every_32_bytes(operations):
        return range(0, operations, 32 // geometry.unit_size)

    thorough = history == 2 and (CAMPAIGN or geometry.has_ecc)
    cut_everywhere(geometry, 600, history, every_32_bytes if thorough else one_at_random)


@pytest.mark.parametrize("board", ["nucleo-f429zi", "nucleo-h743zi"])
def test_so_it_does_around_the_edges_of_real_sectors(board):
    geometry, size = GEOMETRIES[board], 131072 + 1024

    def near_edges(operations):
        edges = (0, operations - 131072 // geometry.unit_size - 1, operations - 1)
        reach = 8 if CAMPAIGN else 1
        return sorted({at for edge in edges for at in range(edge - reach, edge + reach + 1)} & set(range(operations)))

    cut_everywhere(geometry, size, 2, one_at_random, near_edges)


def test_a_cut_while_replacing_leaves_the_old_model_the_new_one_or_none_but_never_an_older():
    geometry = GEOMETRIES["nucleo-h743zi"].shrunk(256, blocks=8)
    older, old, new = model_of_size("older", 600), model_of_size("old", 600), model_of_size("new", 1500)
    with fake_agent(geometry) as agent:
        agent.push(older)
        agent.push(old)
        agent.simulator.order("save")
        seen = set()
        for seed in range(1000):
            restore(agent)
            if not push_with_cut(agent, new, seed // 5, seed, replace=True):
                break
            seen.add(booted_with(agent) if any(model.boots for model in agent.store.models()) else None)
            agent.push(new, replace=True)
            assert booted_with(agent) == new
    assert {old, None} <= seen <= {old, None, new}


FIELD_GEOMETRIES = {
    **GEOMETRIES,
    "small blocks": GEOMETRIES["nucleo-f429zi"].shrunk(256),
    "small blocks with ECC": GEOMETRIES["nucleo-h743zi"].shrunk(256),
}


@pytest.mark.parametrize("history", [0, 1, 2, 3])
@pytest.mark.parametrize("flash", FIELD_GEOMETRIES)
def test_an_export_in_the_field_boots_with_the_old_model_or_the_new_one(flash, history):
    geometry, size = FIELD_GEOMETRIES[flash], 4500 if CAMPAIGN and flash in BOARDS else 600
    random.seed(history)
    old, new, cuts = BUILT_IN, model_of_size("new", size), 0
    with field_device(geometry, ram_size=8192 if history == 3 else 0) as device:
        for index in range(history):
            device.update(signed(old := model_of_size(f"old{index}", size)))
        operations = -device.order("save").operations + device.update(signed(new)).operations
        assert operations > size // geometry.unit_size
        is_quick = CAMPAIGN or geometry.block_size <= 4096 or geometry.has_ecc

        for first in range(operations) if is_quick else (0, 1, *range(operations - 18, operations)):
            device.order("restore")
            assert device.order("boot").model == identity(old)
            device.order("cut", first, cuts)
            booted = device.update(signed(new))
            assert booted.result == "RESTARTED" and booted.model in map(identity, (old, new)), first
            device.order("cut", second := random.randrange(operations - 1), cuts + 1)
            again = device.update(signed(new))
            assert again.result == "RESTARTED" and again.model in (booted.model, identity(new)), (first, second)
            assert device.update(signed(new)).result == "OK"
            device.order("age")  # an update that ran to its end rests on no torn unit
            assert device.order("boot").model == identity(new), (first, second)
            cuts += 2
    print(f"export, {flash}, after {history}: {size} bytes, {operations} operations, {cuts} cuts")


@pytest.mark.parametrize("order", ["revert", "clear"])
def test_a_cut_while_an_export_erases_leaves_a_whole_model_and_never_an_older_one_than_was_asked_for(order):
    older, old = model_of_size("older", 600), model_of_size("old", 600)
    wanted = identity(older if order == "revert" else BUILT_IN)
    with field_device(FIELD_GEOMETRIES["small blocks with ECC"]) as device:
        device.update(signed(older))
        device.update(signed(old))
        device.order("save")
        seen = set()
        for seed in range(60):
            device.order("restore")
            device.order("boot")
            device.order("cut", seed % 2 if order == "clear" else 0, seed)
            seen.add(device.order(order).model)
    assert seen == {identity(old), wanted}
