from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.compiler.planner import Block, Sharing, extent, plan, widest_gap

sizes = st.integers(1, 50).map(lambda words: 4 * words)
blocks = st.builds(
    lambda size, first, span: Block(size, first, first + span), sizes, st.integers(0, 8), st.integers(0, 4)
)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(blocks, max_size=14), st.data())
def test_blocks_alive_together_overlap_only_as_allowed(blocks, data):
    sharings = {
        (source, output): Sharing(
            source, output, data.draw(sizes) - 4, data.draw(st.booleans()), data.draw(st.none() | sizes)
        )
        for source in blocks
        for output in blocks
        if source.first < source.last == output.first and data.draw(st.booleans())
    }

    at = plan(blocks, sharings.values())

    assert all(offset >= 0 and offset % 4 == 0 for offset in at.values())
    assert extent(at) <= sum(block.size for block in blocks)
    for a, b in combinations(blocks, 2):
        together = a.first <= b.last and b.first <= a.last
        if together and at[a] < at[b] + b.size and at[b] < at[a] + a.size:
            sharing = sharings.get((a, b)) or sharings[b, a]
            lead = at[sharing.source] - at[sharing.output]
            lags = sharing.lag is not None and -lead >= sharing.lag
            assert lead == 0 if sharing.exact else lead >= sharing.lead or lags


def test_a_chain_needs_two_buffers_and_one_if_it_works_in_place():
    chain = [Block(100, step, step + 1) for step in range(10)]
    in_place = [Sharing(chain[i], chain[i + 1], 0, True) for i in range(9)]

    assert (extent(plan(chain, [])), extent(plan(chain, in_place))) == (200, 100)


def test_the_widest_gap_is_found_between_overlapping_blocks():
    assert widest_gap([(60, 20), (0, 30), (10, 8)], 100) == (30, 30)
