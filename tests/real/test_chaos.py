"""A short chaos run, with each kind of fault once."""

import pytest

from tests.real import chaos, people


@pytest.mark.slow
def test_every_order_ends_as_it_should_with_no_operator(folder, postgres, redis):
    orders = 8 * len(chaos.FAULTS)

    figures, wrongs = chaos.run(folder, postgres, redis, orders, seed=1, orders_per_fault=8)

    assert wrongs == []
    assert set(figures["Faults"]) == set(chaos.FAULTS)
    assert figures["Provider faults"]
    assert figures["Mends after a restore"]
    assert set(figures["Orders"]) == {"confirmed", "card_declined", "out_of_stock", "timed_out"}
    assert set(figures["At the bank"]) == set(people.AT_THE_BANK)
    assert set(figures["Afterwards"]) == set(people.AFTERWARDS)
