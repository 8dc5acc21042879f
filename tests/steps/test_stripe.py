"""What localstripe cannot show, from a server that gives scripted answers."""

from datetime import UTC, datetime

import pytest

from steps.inventory import stock
from steps.inventory.models import inventory
from steps.payments import card
from steps.provider import Busy, Rejected, Status, Unclear
from steps.snapshot import OrderSnapshot
from tests.steps.scripted_stripe import HANG_UP, KEY, SILENCE, adapter, alerts, error, intent, page


@pytest.mark.parametrize(
    "answer",
    [
        error(429, code="rate_limit"),
        error(429, code="lock_timeout"),
        error(409, "idempotency_error", "idempotency_key_in_use"),
        error(500, "api_error"),
        (502, "<html>Bad gateway</html>"),
        error(401),
        error(403),
        HANG_UP,
    ],
)
def test_trouble_is_never_a_decline_and_the_client_does_not_retry_it(stripe, answer):
    provider = adapter(stripe, answer)
    calls = [
        lambda: provider.create("order1", 1800),
        lambda: provider.confirm("pi_1", "pm_card_visa"),
        lambda: provider.capture("pi_1"),
        lambda: provider.cancel("pi_1"),
        lambda: provider.refund_part("pi_1", 500, None),
        lambda: provider.find("order1", datetime.now(UTC), datetime.now(UTC)),
        lambda: provider.recent_refunds(datetime.now(UTC), None),
        lambda: provider.recent_disputes(datetime.now(UTC), None),
        lambda: provider.retrieve("pi_1"),
        lambda: list(provider.ledger(pages=1)),
    ]
    for call in calls:
        with pytest.raises(Unclear):
            call()
    assert len(stripe.requests) == len(calls)


def test_a_server_that_never_answers_is_unclear(stripe):
    with pytest.raises(Unclear, match="no answer"):
        adapter(stripe, SILENCE, timeout_s=0.1).capture("pi_1")


def test_a_bad_api_key_leaves_the_order_pending_and_raises_an_alert(stripe, open_store, caplog):
    stripe.answers = [error(401, message=f"Invalid API Key provided: {KEY}")]
    store = open_store(stripe_key=KEY, stripe_url=stripe.url)
    order = store.buy()

    store.work()

    assert store.outcome(order) == "pending"
    assert alerts(caplog) == {"Stripe refused the API key with 401"}
    assert KEY not in caplog.text


def test_a_400_that_the_payment_does_not_explain_is_no_decline(stripe):
    ready, refusal = intent("requires_confirmation"), error(400, code="testmode_charges_only")
    with pytest.raises(Unclear):
        adapter(stripe, refusal, ready).confirm("pi_1", "pm_card_visa")
    with pytest.raises(Unclear):
        adapter(stripe, refusal, intent("requires_capture")).capture("pi_1")


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, message="This PaymentMethod was previously used, and may not be used again."),
        error(400, code="resource_missing", param="payment_method"),
        error(400, code="payment_method_unexpected_state"),
        error(400, code="payment_intent_incompatible_payment_method"),
        error(400, code="payment_method_currency_mismatch"),
        error(400, code="payment_method_unsupported_type"),
        error(400, message="It belongs to a Customer.", param="payment_method"),
    ],
)
def test_a_card_that_cannot_be_used_is_a_definite_no(stripe, refusal):
    with pytest.raises(Rejected):
        adapter(stripe, refusal).confirm("pi_1", "pm_used")


def test_a_404_from_a_wrong_address_does_not_mean_that_the_payment_is_gone(stripe):
    with pytest.raises(Unclear):
        adapter(stripe, error(404, message="Unrecognized request URL (GET: /x).")).retrieve("pi_1")


def test_the_reason_for_a_decline_is_read(stripe):
    why = {"code": "card_declined", "decline_code": "insufficient_funds"}
    provider = adapter(stripe, intent("requires_payment_method", last_payment_error=why))

    assert provider.retrieve("pi_1").decline_code == "insufficient_funds"


@pytest.mark.parametrize(
    "mistake",
    [
        error(400, code="parameter_unknown", param="payment_method"),
        error(400, code="testmode_charges_only"),
        error(400, code="payment_method_unactivated"),
        error(400, message="Invalid Stripe API version."),
    ],
)
def test_our_own_mistake_while_setting_the_card_raises_an_alert_and_declines_nobody(
    stripe, open_store, caplog, mistake
):
    new = intent("requires_payment_method")
    stripe.answers = [page(), new, mistake, new]
    store = open_store(stripe_key=KEY, stripe_url=stripe.url)
    with store.app.app_context(), pytest.raises(Unclear):
        card.authorize(OrderSnapshot(id="1", quantities={}, total_cents=50, payment_method="pm_1"))

    assert alerts(caplog) == {f"Stripe refused a request: {mistake[1]['error']['message']}"}


def test_a_partial_capture_counts_for_what_was_received(stripe):
    provider = adapter(stripe, intent("succeeded", amount_received=1000))

    assert provider.retrieve("pi_1").amount_cents == 1000


def test_every_parameter_exists_in_the_api_version_that_the_client_was_made_for(stripe):
    import stripe as client
    from stripe import params

    provider = adapter(stripe, intent("requires_payment_method"), intent("requires_capture"))
    provider.create("order1", 1800)
    provider.confirm("pi_1", "pm_card_visa", return_url="https://shop.example/back")
    provider.retrieve("pi_1")
    stripe.answers = [page()]
    provider.find("order1", datetime.now(UTC), datetime.now(UTC))
    list(provider.ledger(datetime.now(UTC)))

    calls = "Create", "Confirm", "Retrieve", "List", "List"
    for call, request in zip(calls, stripe.requests, strict=True):
        known = getattr(params, f"PaymentIntent{call}Params").__annotations__
        assert {name.partition("[")[0] for name in request.fields} <= known.keys()
        assert request.headers["Stripe-Version"].endswith(client.api_version.partition(".")[2])


def test_an_authorization_that_has_lapsed_is_a_definite_no(stripe):
    lapsed = error(400, code="charge_expired_for_capture")
    with pytest.raises(Rejected):
        adapter(stripe, lapsed, intent("canceled")).capture("pi_1")


def test_a_challenge_with_no_page_to_go_to_is_declined_and_its_payment_closed(stripe, open_store):
    stripe.answers = [
        intent("requires_payment_method"),
        *[intent("requires_action")] * 3,
        intent("canceled"),
    ]
    store = open_store(stripe_key=KEY, stripe_url=stripe.url)
    order = store.buy("pm_card_threeDSecure2Required")

    store.work()

    assert store.outcome(order) == "card_declined"
    assert stripe.requests[-1].path == "/v1/payment_intents/pi_1/cancel"


@pytest.mark.parametrize("status", ["processing", "a_status_of_the_future"])
def test_a_status_that_decides_nothing_is_still_processing(stripe, status):
    assert adapter(stripe, intent(status)).capture("pi_1").status is Status.PROCESSING


def test_a_payment_is_opened_for_cards_only_and_takes_nothing_by_itself(stripe):
    adapter(stripe, intent("requires_payment_method")).create("order1", 1800)

    assert stripe.requests[0].fields == {
        "amount": "1800",
        "currency": "usd",
        "capture_method": "manual",
        "allowed_payment_method_types[0]": "card",
        "metadata[sagashop_order_id]": "order1",
    }


def test_a_key_is_sent_again_as_it_was_and_no_key_means_a_new_attempt(stripe):
    provider = adapter(stripe, intent("requires_capture"))
    for key in ("k" * 255, "k" * 255, None, None):
        provider.confirm("pi_1", "pm_card_visa", key)

    keys = [request.headers["Idempotency-Key"] for request in stripe.requests]
    assert keys[:2] == ["k" * 255] * 2
    assert len(set(keys)) == 3


def test_the_ledger_reads_every_page_and_only_this_shops_payments(stripe):
    first = page(intent("succeeded"), intent("succeeded", id="pi_other", metadata={}), more=True)
    provider = adapter(stripe, first, page(intent("canceled", id="pi_3"), more=False))

    payments = list(provider.ledger(datetime.fromtimestamp(1_700_000_000.9, UTC)))

    assert [payment.id for payment in payments] == ["pi_1", "pi_3"]
    assert stripe.requests[1].fields["starting_after"] == "pi_other"
    assert stripe.requests[1].fields["created[gte]"] == "1700000000"


def test_a_challenge_offers_stripes_page_and_is_not_started_again(stripe, open_store):
    action = {"type": "redirect_to_url", "redirect_to_url": {"url": "https://bank.example/1"}}
    stripe.answers = [
        intent("requires_payment_method"),
        intent("requires_action", next_action=action),
    ]
    store = open_store(stripe_key=KEY, stripe_url=stripe.url)
    order = store.buy("pm_card_threeDSecure2Required")
    store.work()

    assert stripe.requests[-1].fields["return_url"] == f"http://localhost/orders/{order}"
    reply = store.client.get(f"/api/orders/{order}").json
    assert reply["next_action"]["url"] == "https://bank.example/1"

    stripe.answers, stripe.requests = [intent("requires_capture")], []
    with store.app.app_context():
        card.authorize(OrderSnapshot(id=order, quantities={}, total_cents=1, payment_method="pm_1"))
    assert [each.path.partition("?")[0] for each in stripe.requests] == ["/v1/payment_intents/pi_1"]


def test_a_refund_carries_its_reference_and_key_and_a_400_is_a_no(stripe):
    from stripe import params

    made = {"object": "refund", "id": "re_1", "amount": 500, "status": "pending", "metadata": {}}
    provider = adapter(stripe, (200, made), error(400, code="charge_disputed"), error(500))

    assert provider.refund_part("pi_1", 500, "ours", "key").status == "pending"
    for outcome in (Rejected, Unclear):
        with pytest.raises(outcome):
            provider.refund_part("pi_1", 500, "ours", "key")

    request = stripe.requests[0]
    assert request.headers["Idempotency-Key"] == "key"
    assert request.fields == {
        "payment_intent": "pi_1",
        "amount": "500",
        "metadata[sagashop_refund_id]": "ours",
    }
    assert {
        "payment_intent",
        "amount",
        "metadata",
    } <= params.RefundCreateParams.__annotations__.keys()


def test_refunds_are_read_from_every_page_with_the_oldest_first(stripe):
    def refund(name, status, **more):
        fields = {"object": "refund", "id": name, "amount": 1, "status": status, "metadata": None}
        return 200, fields | more

    newest = page(refund("re_3", "failed", failure_reason="declined"), more=True)
    ours = refund("re_1", "succeeded", metadata={"sagashop_refund_id": "ours"})

    refunds = adapter(stripe, newest, page(refund("re_2", "requires_action"), ours)).refunds("pi_1")

    assert [(each.reference, each.status, each.failure) for each in refunds] == [
        ("ours", "succeeded", None),
        (None, "pending", None),
        (None, "failed", "declined"),
    ]


@pytest.mark.parametrize(
    ("theirs", "refundable", "ours", "withheld"),
    [
        ("warning_needs_response", True, "inquiry", 0),
        ("warning_under_review", True, "inquiry", 0),
        ("warning_closed", True, "won", 0),
        ("needs_response", False, "open", 1800),
        ("needs_response", True, "open", 0),
        ("under_review", False, "open", 1800),
        ("prevented", False, "prevented", 1800),
        ("prevented", True, "prevented", 0),
        ("lost", False, "lost", 1800),
        ("appeal_under_review", False, "lost", 1800),
        ("won", True, "won", 0),
    ],
)
def test_a_disputed_payment_comes_with_its_dispute(stripe, theirs, refundable, ours, withheld):
    charge = {"object": "charge", "id": "ch_1", "amount_refunded": 0, "disputed": True}
    dispute = {"object": "dispute", "id": "du_1", "amount": 1800, "status": theirs}
    dispute["is_charge_refundable"] = refundable
    provider = adapter(stripe, intent("succeeded", latest_charge=charge), page((200, dispute)))

    [read] = provider.retrieve("pi_1").disputes

    assert (read.status, read.withheld_cents) == (ours, withheld)
    assert stripe.requests[-1].fields == {"payment_intent": "pi_1"}


def test_a_paid_checkout_makes_three_requests(stripe, open_store):
    stripe.answers = [*map(intent, ("requires_payment_method", "requires_capture", "succeeded"))]
    store = open_store(stripe_key=KEY, stripe_url=stripe.url)
    order = store.buy()

    store.work()

    paths = [each.path.removeprefix("/v1/payment_intents") for each in stripe.requests]
    assert (store.outcome(order), paths) == ("confirmed", ["", "/pi_1/confirm", "/pi_1/capture"])


def test_an_order_for_what_is_sold_out_makes_none(stripe, open_store):
    stripe.answers = [error(500)]
    store = open_store(stripe_key=KEY, stripe_url=stripe.url)
    with store.app.app_context(), inventory.begin() as session:
        stock.move(session, {"MUG": 100}, "available", "sold")
    order = store.buy()

    store.work()

    assert (store.outcome(order), stripe.requests) == ("out_of_stock", [])


@pytest.mark.parametrize("code", ["amount_too_small", "amount_too_large"])
@pytest.mark.parametrize("opened", [False, True], ids=["create", "confirm"])
def test_an_amount_that_stripe_refuses_ends_the_order_at_once(stripe, open_store, code, opened):
    new, refusal = intent("requires_payment_method"), error(400, code=code)
    stripe.answers = [new, refusal, new, intent("canceled")] if opened else [refusal]
    store = open_store(stripe_key=KEY, stripe_url=stripe.url)
    order = store.buy()

    store.work()

    assert (store.outcome(order), len(stripe.requests)) == ("amount_refused", 4 if opened else 1)


def test_a_backlog_of_orders_reads_the_list_once(stripe):
    def at(second):
        return datetime.fromtimestamp(second, UTC)

    def opened(number):
        metadata = {"sagashop_order_id": f"order{number}"}
        return intent("succeeded", id=f"pi_{number}", created=number, metadata=metadata)

    provider = adapter(stripe, page(opened(1500), more=True), page(opened(1100)), page())
    assert provider.find("order1", at(1000), at(2000)) == []

    stripe.answers, stripe.requests = [page(opened(1500)), opened(1100)], []
    [found] = provider.find("order1100", at(1010), at(2010))

    assert (found.id, stripe.requests[0].fields["created[gte]"]) == ("pi_1100", "1495")


def test_a_look_that_is_cut_short_goes_on_from_the_page_that_it_had_reached(stripe):
    """In a busy account, one task has no time to read all the pages."""
    times = datetime.fromtimestamp(1000, UTC), datetime.fromtimestamp(2000, UTC)
    other = intent("succeeded", id="pi_2", created=1900, metadata={})
    ours = intent("succeeded", created=1001)
    provider = adapter(stripe, page(other, more=True), error(429), page(ours), page(other), ours)
    with pytest.raises(Unclear):
        provider.find("order1", *times)

    assert [each.id for each in provider.find("order1", *times)] == ["pi_1"]
    cursors = [each.fields.get("starting_after") for each in stripe.requests]
    assert cursors[:3] == [None, "pi_2", "pi_2"]


@pytest.mark.parametrize("trouble", [error(429), error(500, "api_error"), HANG_UP], ids=str)
def test_the_whole_ledger_outlasts_trouble_on_a_later_page(stripe, monkeypatch, trouble):
    monkeypatch.setattr("steps.provider.PAUSES_S", (0,))
    first, last = page(intent("succeeded"), more=True), page(intent("succeeded", id="pi_2"))

    assert [each.id for each in adapter(stripe, first, trouble, last).ledger()] == ["pi_1", "pi_2"]


def test_it_outlasts_trouble_with_a_payments_disputes_too(stripe, monkeypatch):
    monkeypatch.setattr("steps.provider.PAUSES_S", (0,))
    charge = {"object": "charge", "id": "ch_1", "amount_refunded": 0, "disputed": True}
    dispute = {"object": "dispute", "id": "du_1", "amount": 1800, "status": "lost"}
    disputes = page((200, dispute | {"is_charge_refundable": False}))
    provider = adapter(
        stripe, page(intent("succeeded", latest_charge=charge)), error(429), disputes
    )

    [payment] = provider.ledger()

    assert [each.id for each in payment.disputes] == ["du_1"]


def test_a_few_pages_for_someone_who_is_waiting_are_asked_for_once(stripe):
    with pytest.raises(Busy):
        list(adapter(stripe, error(429), page()).ledger(pages=3))
