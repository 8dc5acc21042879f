"""The webhook endpoint, and a shopper's way to the sandbox's bank and back."""

import hmac
import json
import time

import pytest
from pydantic import SecretStr

from tests.app.web.visitor import visit
from workshop.lab.outside import APPROVED

CARD, SECRET = "pm_card_threeDSecure2Required", "whsec_for_tests"


@pytest.fixture
def shop_settings():
    return {"stripe_webhook_secret": SecretStr(SECRET)}


@pytest.fixture
def order(shop):
    order = shop.buy(card=CARD)
    shop.run()
    return order


def event(subject, kind=APPROVED):
    return json.dumps({"id": "evt_1", "type": kind, "data": {"object": subject}}).encode()


def signature(body, secret=SECRET, age_s=0):
    """As Stripe's documentation gives it, without Stripe's library."""
    at = int(time.time()) - age_s
    return f"t={at},v1={hmac.new(secret.encode(), b'%d.%s' % (at, body), 'sha256').hexdigest()}"


def post(client, body, header=None):
    headers = {"Stripe-Signature": signature(body) if header is None else header}
    return client.post("/webhooks/stripe", data=body, headers=headers)


def read(shop, order):
    return shop.client.get(f"/api/orders/{order.id}").json


def test_only_a_fresh_signature_of_this_body_wakes_an_order(shop, order):
    shop.outside.approve(order, event=False)
    body = event({"id": shop.outside.payment(order)["id"]})
    wrong = signature(body, "whsec_other"), signature(body, age_s=301), signature(body + b" ")

    for header in (*wrong, "", "t=1", "t=x,v1", "t=1,v1=\xe9"):
        assert post(shop.client, body, header).status_code == 400, header
    shop.run()
    assert order.status == "pending"

    assert post(shop.client, body, signature(body, age_s=299)).status_code == 200
    shop.run()
    assert order.status == "confirmed"


@pytest.mark.parametrize("body", [b"", b"{", b"\xff"])
def test_a_signed_body_that_is_not_json_gets_400(shop, body):
    assert post(shop.client, body).status_code == 400


def test_an_event_that_is_not_ours_gets_200_and_changes_nothing(shop, order):
    before = shop.rows("orders", "outbox")
    subjects = [
        {"id": "pi_other", "metadata": {"sagashop_order_id": order.id}},
        {"id": "re_1", "payment_intent": None},
        {"id": "in_1", "lines": "x" * 200_000},
        {"id": "pi_\0"},
        {},
        None,
    ]

    for body in (*map(event, subjects), b"[]", b'{"object": "v2.core.event", "type": "v2.ping"}'):
        assert post(shop.client, body).status_code == 200, body[:80]

    assert shop.rows("orders", "outbox") == before


@pytest.mark.parametrize("database", ["orders", "payments"])
def test_an_event_that_cannot_be_stored_is_not_acknowledged(shop, order, database):
    with shop.database(database).down():
        assert shop.outside.webhook(order, APPROVED) == 503


def test_with_stripe_and_no_secret_no_event_is_taken_and_there_is_no_sandbox_bank(make_app):
    client = make_app(stripe_key=SecretStr("sk_test_1")).test_client()

    reply = post(client, event({}))

    assert reply.status_code == 400
    assert "SAGASHOP_STRIPE_WEBHOOK_SECRET" in reply.json["detail"]
    assert client.get("/sandbox/bank/pi_1/1").status_code == 404


@pytest.mark.parametrize(
    ("answer", "said"), [("approve", "Your order is confirmed"), ("fail", "3-D Secure failed")]
)
def test_the_order_page_leads_to_the_bank_and_back(shop, order, answer, said):
    links = visit(shop.client, f"/orders/{order.id}").links
    [url] = [link["href"] for link in links if link.get("id") == "next-action"]
    assert read(shop, order)["next_action"]["url"] == url

    bank = visit(shop.client, url)
    assert "Pay $18.00" in bank.text
    assert bank.submit("", answer="maybe").status == 422
    assert bank.submit("", answer=answer).path == f"/orders/{order.id}"
    bank.submit("", answer="fail" if answer == "approve" else "approve")  # too late to count
    shop.run()

    assert said in visit(shop.client, f"/orders/{order.id}").text
    assert read(shop, order)["next_action"] is None
    assert "This request is closed" in visit(shop.client, url).text
    shop.assert_books_balance()


def test_the_customer_is_no_longer_needed_once_they_have_answered_or_cancelled(shop, order):
    other = shop.buy(card=CARD)
    shop.run()

    with shop.workers("inventory").down():
        shop.outside.approve(order)
    shop.cancel(other)
    assert read(shop, other)["next_action"] is None
    with shop.workers("orders").down():
        shop.run()

    assert (order.status, read(shop, order)["next_action"]) == ("pending", None)


def test_an_order_that_waits_for_its_customer_needs_no_operator(shop, operator, order):
    shop.wait(400)
    token = {"Authorization": f"Bearer {shop.ops_token}"}

    metrics = shop.client.get("/metrics", headers=token).text

    assert "sagashop_open_challenges 1.0" in metrics
    assert "sagashop_oldest_unchallenged_saga_age_seconds 0.0" in metrics
    assert order.id not in visit(operator, "/ops/orders?show=attention").html
    assert "The customer has to confirm" in visit(operator, f"/ops/orders/{order.id}").text
