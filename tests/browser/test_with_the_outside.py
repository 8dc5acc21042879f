"""The pages, with a slow provider, a stand-in for Stripe, and a real mail server on loopback."""

import json

import pytest
import requests
from stripe import WebhookSignature

from app.stand_ins import refunds
from app.stand_ins.models import RefundState
from tests.browser.chromium import expect
from tests.browser.site import press, says
from tests.browser.test_card_field import STRIPE, as_stripe, open_cart
from tests.browser.test_shopping import heading, log_in, pay
from tests.browser.test_what_is_owed import needing_attention
from tests.parts import localstripe_url
from tests.steps.test_smtp import inbox, mail_server

__all__ = ["inbox", "localstripe_url", "mail_server"]

pytestmark = pytest.mark.slow

KEY, SECRET, BANK = "sk_test_local", "whsec_local", "https://hooks.stripe.invalid/"
NEEDS_3D_SECURE = "4000000000003220"


def test_a_refund_that_stays_pending_is_shown_and_needs_attention_after_a_day(site, open_page):
    order_id, page = site.order(), open_page(site.url)
    [(payment_id,)] = site.sql("sandbox", "SELECT id FROM sandbox_payments")
    with site.app.app_context():
        refunds.hold(payment_id)
    site.refund(order_id, 500)
    site.skip(3600)
    log_in(page, site, "/ops/orders")
    assert needing_attention(page) == []

    site.skip(24 * 3600)
    page.context.clear_cookies()  # a login does not last that long
    log_in(page, site, "/ops/orders")
    assert needing_attention(page) == [order_id[:8]]
    page.get_by_role("link", name=order_id[:8]).click()
    says(page, "The refund of $5.00 has been pending at the provider for 25 h", "#where")
    assert len(site.mails()) == 1

    with site.app.app_context():
        refunds.move_latest(payment_id, RefundState.SUCCEEDED)
    press(page, "Ask again")
    site.work()
    says(page, "Nothing is left to do", "#where")
    assert (site.refunds(order_id), len(site.mails())) == ([(500, "succeeded")], 2)


def test_a_card_goes_through_stripes_field_its_challenge_and_its_webhooks(
    open_site, open_page, localstripe_url
):
    def at_stripe(path, method="POST", **fields):
        url = f"{localstripe_url}/v1/{path}"
        reply = requests.request(method, url, data=fields, auth=(KEY, ""), timeout=60)
        assert reply.ok, reply.text
        return reply.json()

    def post_event(kind, subject, secret=SECRET):
        body = json.dumps({"object": "event", "type": kind, "data": {"object": subject}})
        signed = {"Stripe-Signature": WebhookSignature.generate_signature_header(body, secret)}
        reply = requests.post(f"{site.url}/webhooks/stripe", body, headers=signed, timeout=60)
        site.work()
        return reply.status_code

    keys = {"stripe_key": KEY, "stripe_publishable_key": "pk_test_local"}
    site = open_site(stripe_url=localstripe_url, stripe_webhook_secret=SECRET, **keys)
    page = open_page(site.url, may_ask=STRIPE)
    open_cart(page, as_stripe(localstripe_url))
    press(page, "Update")  # it needs no card, though it sends the same form
    page.frame_locator("#card-field iframe").get_by_role("textbox").fill(NEEDS_3D_SECURE)
    order_id = pay(page)
    site.work()

    bank = page.get_by_role("link", name="Continue to your bank").get_attribute("href")
    intent = f"payment_intents/{bank.removeprefix(BANK)}"
    secret = at_stripe(intent, "GET")["client_secret"]
    passed = at_stripe(f"{intent}/_authenticate", client_secret=secret, success="true")
    approved = "payment_intent.amount_capturable_updated"
    assert post_event(approved, passed, secret="whsec_other") == 400
    assert site.store.outcome(order_id) == "pending"
    assert post_event(approved, passed) == 200
    expect(heading(page)).to_have_text("Your order is confirmed")

    log_in(page, site, f"/ops/orders/{order_id}")
    post_event("refund.created", at_stripe("refunds", payment_intent=passed["id"], amount=700))
    says(page, "Refund of $7.00", "#refunds")
    says(page, "Made at the provider", "#refunds")


def test_a_mail_that_the_server_refuses_is_replayed_and_links_to_the_public_address(
    open_site, open_page, mail_server, inbox
):
    site = open_site(smtp_url=f"smtp://{mail_server()}", site_url="https://shop.example/")
    inbox.refusals["RCPT"] = "550 5.1.1 No such user"
    order_id, page = site.order(email="ada@bücher.de"), open_page(site.url)
    log_in(page, site, f"/ops/orders/{order_id}")
    says(page, "5.1.1 No such user", ".letter")

    inbox.refusals.clear()
    press(page, "Replay")
    site.work()

    says(page, "It went through", "#interventions")
    [mail] = inbox.mails
    assert mail.rcpt_tos == ["ada@xn--bcher-kva.de"]
    assert f"https://shop.example/orders/{order_id}" in mail.message.get_content()
