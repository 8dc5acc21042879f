"""An account that other software uses too, and a shop that moves to another account."""

import time

import pytest

from app.audit import Damage, audit
from tests.steps.scripted_stripe import KEY, alerts, error, intent, page

NO_SUCH_PAYMENT = error(404, code="resource_missing", param="intent")
AUTHORIZING = [intent("requires_payment_method"), intent("requires_confirmation")]
PAYING = [*AUTHORIZING, intent("requires_capture"), intent("succeeded")]


@pytest.fixture
def open_on_stripe(stripe, open_store):
    return lambda: open_store(stripe_key=KEY, stripe_url=stripe.url)


def account(ours, others_at):
    """Lists, newest first, our one payment and 3,000 of another shop's."""
    others = [
        intent("succeeded", id=f"pi_x{n}", metadata={}, created=others_at) for n in range(3000)
    ]
    payments = sorted([ours, *others], key=lambda each: -each[1]["created"])

    def answer(request):
        if request.path.startswith("/v1/payment_intents/pi_1"):
            return ours
        since = int(request.fields.get("created[gte]", 0))
        listed = [each for each in payments if each[1]["created"] >= since]
        ids = [None, *(fields["id"] for _, fields in listed)]
        rest = listed[ids.index(request.fields.get("starting_after")) :]
        return page(*rest[:100], more=len(rest) > 100)

    return answer


def audited(store, **options):
    with store.app.app_context():
        return audit(**options)


@pytest.mark.parametrize(("others_age_s", "requests"), [(3600, 1), (-5, 4)])
@pytest.mark.parametrize("received", [1800, 1000])
def test_a_page_does_not_read_the_other_payments_of_the_account(
    stripe, open_on_stripe, others_age_s, requests, received
):
    stripe.answers, store = list(PAYING), open_on_stripe()
    order = store.buy()
    store.work()
    now, metadata = int(time.time()), {"sagashop_order_id": order}
    ours = intent("succeeded", metadata=metadata, created=now, amount_received=received)
    stripe.answers, stripe.requests = [account(ours, now - others_age_s)], []

    report = audited(store, latest=1000, live=False)

    assert len(stripe.requests) == requests
    assert report.orders == 1
    assert [each.damage for each in report.findings] == [Damage.NOT_PAID] * (received < 1800)


def test_after_a_move_to_stripe_the_audit_says_what_it_could_not_check(
    stripe, open_store, open_on_stripe
):
    before = open_store()
    before.buy()
    before.work()
    stripe.answers = [page()]

    after = open_on_stripe()

    report = audited(after)
    assert (report.findings, report.elsewhere) == ([], 1)
    assert "1 paid through another" in after.app.test_cli_runner().invoke(args="audit").output


def test_after_a_move_back_to_the_sandbox_it_counts_what_stripe_took_as_unchecked(
    stripe, open_store, open_on_stripe
):
    stripe.answers, before = list(PAYING), open_on_stripe()
    before.buy()
    before.work()

    report = audited(open_store())

    assert (report.findings, report.elsewhere) == ([], 1)


def test_a_payment_that_the_account_does_not_know_ends_its_order_with_an_alert(
    stripe, open_on_stripe, caplog
):
    stripe.answers, store = [*AUTHORIZING, NO_SUCH_PAYMENT], open_on_stripe()
    order = store.buy()
    store.work()
    assert store.outcome(order) == "pending"
    assert any("parked 'payments.authorize_card'" in each for each in alerts(caplog))

    store.client.post(f"/api/orders/{order}/cancel")
    store.work()

    assert store.outcome(order) == "customer_cancelled"
    assert any("pi_1" in each and "cancel it" in each for each in alerts(caplog))


def test_a_capture_that_the_account_does_not_know_is_parked_and_not_undone(
    stripe, open_on_stripe, caplog
):
    stripe.answers, store = [*PAYING[:3], NO_SUCH_PAYMENT], open_on_stripe()
    order = store.buy()

    store.work()

    assert store.outcome(order) == "pending"
    assert any("parked 'payments.capture_card'" in each for each in alerts(caplog))
