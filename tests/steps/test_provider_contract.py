"""What the saga assumes of a provider, held against the sandbox and against the Stripe adapter."""

from secrets import token_hex

import pytest

from app.audit import audit
from steps.clock import from_now
from steps.provider import Rejected, Status

GOOD = "pm_card_visa"


@pytest.fixture(params=["sandbox", "stripe"])
def store(request, open_store):
    if request.param == "sandbox":
        store = open_store()
        store.bad_card = "pm_card_visa_chargeDeclined"
        return store
    import requests

    url = request.getfixturevalue("localstripe_url")
    requests.delete(f"{url}/_config/data", timeout=60).raise_for_status()
    store = open_store(stripe_key="sk_test_local", stripe_url=url, provider_timeout_s=50)
    store.bad_card = "pm_card_chargeCustomerFail"
    return store


@pytest.fixture
def provider(store):
    with store.app.app_context():
        yield store.app.extensions["provider"]


@pytest.fixture
def payment(provider):
    return provider.create(token_hex(16), 1800)


def test_money_moves_only_at_the_capture_and_only_once(provider, payment):
    assert (payment.status, payment.amount_cents) == (Status.NEW, 1800)
    assert provider.confirm(payment.id, GOOD).status is Status.AUTHORIZED
    with pytest.raises(Rejected):
        provider.confirm(payment.id, GOOD)
    assert provider.capture(payment.id).status is Status.CAPTURED
    for again in (provider.capture, provider.cancel, lambda id: provider.confirm(id, GOOD)):
        with pytest.raises(Rejected):
            again(payment.id)

    [line] = provider.ledger()
    assert line == provider.retrieve(payment.id)
    assert (line.order_id, line.status, line.refunded_cents) == (payment.order_id, "captured", 0)


def test_a_declined_payment_reads_declined_and_can_be_closed(store, provider, payment):
    with pytest.raises(Rejected):
        provider.confirm(payment.id, store.bad_card)
    with pytest.raises(Rejected):
        provider.confirm(payment.id, store.bad_card)

    assert provider.retrieve(payment.id).status is Status.DECLINED
    assert provider.cancel(payment.id).status is Status.CANCELLED


def test_a_card_that_does_not_exist_is_a_definite_no(provider, payment):
    assert provider.accepts(GOOD)
    assert not provider.accepts("4242424242424242")
    with pytest.raises(Rejected):
        provider.confirm(payment.id, "pm_nothing")


def test_a_late_confirm_cannot_revive_a_cancelled_payment(provider, payment):
    provider.cancel(payment.id)

    with pytest.raises(Rejected):
        provider.confirm(payment.id, GOOD)
    assert provider.retrieve(payment.id).status is Status.CANCELLED


def test_a_voided_authorization_cannot_be_captured_or_voided_again(provider, payment):
    provider.confirm(payment.id, GOOD)
    provider.cancel(payment.id)

    for call in (provider.capture, provider.cancel):
        with pytest.raises(Rejected):
            call(payment.id)
    assert provider.retrieve(payment.id).status is Status.CANCELLED


@pytest.fixture
def charge(provider, payment):
    provider.confirm(payment.id, GOOD)
    return provider.capture(payment.id)


def test_an_orders_payments_are_found_at_once_and_as_they_are_now(provider, payment):
    def found(since_s, until_s):
        payments = provider.find(payment.order_id, from_now(since_s), from_now(until_s))
        return [(each.id, each.status) for each in payments]

    provider.create("another", 1800)
    assert found(-600, -300) == []
    assert found(-600, 60) == [(payment.id, Status.NEW)]
    provider.confirm(payment.id, GOOD)
    assert found(-300, 60) == [(payment.id, Status.AUTHORIZED)]


def test_the_accounts_refunds_are_listed_with_their_payments(provider, charge):
    made = provider.refund_part(charge.id, 1800, "ours")

    [(payment_id, listed)] = provider.recent_refunds(from_now(-600), None)

    assert (payment_id, listed.id, listed.status) == (charge.id, made.id, "succeeded")
    assert provider.recent_refunds(from_now(-600), made.id) == []
    assert [line.refunded_cents for line in provider.ledger()] == [1800]


def test_each_partial_refund_is_paid_and_can_be_found_by_its_reference(provider, charge):
    provider.refund_part(charge.id, 500, "ours")
    provider.refund_part(charge.id, 500, None)

    found = {
        (each.reference, each.amount_cents, each.status) for each in provider.refunds(charge.id)
    }
    assert found == {("ours", 500, "succeeded"), (None, 500, "succeeded")}
    assert provider.retrieve(charge.id).refunded_cents == 1000


def test_a_payment_that_does_not_exist_is_a_definite_no(provider):
    with pytest.raises(Rejected):
        provider.retrieve("pi_nothing")


def test_whole_checkouts_end_right_and_the_books_balance(store):
    paid, declined, cancelled = store.buy(), store.buy(store.bad_card), store.buy()
    store.client.post(f"/api/orders/{cancelled}/cancel")

    store.work()

    outcomes = [store.outcome(order) for order in (paid, declined, cancelled)]
    assert outcomes == ["confirmed", "card_declined", "customer_cancelled"]
    with store.app.app_context():
        ledger = list(store.app.extensions["provider"].ledger())
        assert audit().findings == []
    still_open = [(p.order_id, p.status) for p in ledger if p.status is not Status.CANCELLED]
    assert still_open == [(paid, Status.CAPTURED)]
