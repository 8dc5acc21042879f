from types import SimpleNamespace

import pytest
import time_machine

from app.stand_ins import provider as sandbox
from app.stand_ins import refunds
from app.stand_ins.models import RefundState
from steps.clock import from_now


def test_a_cancel_while_the_card_that_cannot_be_voided_is_slow_parks_the_undo(store, monkeypatch):
    order = store.buy("pm_card_voidFail")

    def cancel_meanwhile(_seconds):
        store.client.post(f"/api/orders/{order}/cancel")
        store.work()

    monkeypatch.setattr(sandbox, "time", SimpleNamespace(sleep=cancel_meanwhile))
    store.work()

    metrics = store.client.get("/metrics", headers={"Authorization": "Bearer the-ops-token"})
    assert 'sagashop_dead_letters{service="payments"} 1.0' in metrics.text
    assert store.outcome(order) == "pending"


@pytest.mark.parametrize("waits_as", ["pending", "requires_action"])
@pytest.mark.parametrize(
    ("ends_as", "listed", "refunded"),
    [("succeeded", "succeeded", 500), ("failed", "failed", 0), ("canceled", "failed", 0)],
)
def test_a_refund_can_wait_and_end_in_each_of_stripes_states(
    store, waits_as, ends_as, listed, refunded
):
    provider = store.app.extensions["provider"]

    def seen():
        [refund] = provider.refunds(paid.id)
        return refund.status, provider.retrieve(paid.id).refunded_cents

    with store.app.app_context():
        paid = provider.charge("order1", 1800, "pm_card_visa")
        refunds.hold(paid.id, RefundState(waits_as))
        provider.refund_part(paid.id, 500, "ours")
        assert seen() == ("pending", 500)
        refunds.move_latest(paid.id, RefundState(ends_as))
        assert seen() == (listed, refunded)


def test_a_payment_in_processing_is_neither_declined_nor_confirmed_until_it_is_known(store):
    order = store.buy("pm_card_processing")
    store.work()
    assert store.outcome(order) == "pending"

    with time_machine.travel(from_now(61)):
        store.run_job("orders.sweep")

    assert store.outcome(order) == "confirmed"
