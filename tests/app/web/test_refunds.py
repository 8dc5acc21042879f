"""Refunds and disputes, as an operator and a customer meet them."""

from dataclasses import replace

import pytest

from steps.outcomes import PermanentError
from tasks import dead_letters
from tests.app.web.visitor import visit
from workshop.lab import MAIL_SENT, MONEY_RETURNED, STOCK_RETURNED


@pytest.fixture
def order(shop):
    order = shop.buy({"MUG": 2, "TEE": 1})  # $61.00
    shop.run()
    return order


def call(shop, order, method="POST", key="one", **options):
    headers = {"Authorization": f"Bearer {shop.ops_token}", "Idempotency-Key": key}
    path = f"/api/ops/orders/{order.id}/refunds"
    return shop.client.open(path, method=method, headers=headers, **options)


def listed(shop, order):
    refunds = call(shop, order, "GET").json["refunds"]
    return sorted((each["amount_cents"], each["state"], each["origin"]) for each in refunds)


def refunded(shop, order):
    reply = shop.client.get(f"/api/orders/{order.id}").json
    assert reply["status"] == "confirmed"
    return reply["refunded_cents"]


def damage(shop):
    return [finding.damage for finding in shop.findings()]


def test_by_default_all_that_is_left_is_refunded_and_nothing_restocked(shop, order):
    call(shop, order, json={"amount_cents": 100})

    reply = call(shop, order, key="two")
    assert (reply.status_code, reply.json["amount_cents"]) == (202, 6000)
    assert refunded(shop, order) == 0
    shop.settle()

    assert (refunded(shop, order), shop.paid(order), shop.stock("MUG").sold) == (6100, 0, 2)
    assert "We refunded $60.00" in shop.mails(order)[-1].body
    assert call(shop, order, key="three", json={}).status_code == 409
    shop.assert_books_balance()


def test_a_key_makes_one_refund_however_its_request_is_written(shop, order):
    mug = {"sku": "MUG", "quantity": 1}
    first = call(shop, order, json={"restock": [mug, mug]})
    shop.run()

    again = call(shop, order, key=' "one" ', json={"restock": [{"sku": " mug", "quantity": 2}]})
    other = call(shop, order, json={"amount_cents": 1})
    shop.redeliver_everything()
    shop.settle()

    assert (again.json, again.headers["Idempotent-Replayed"]) == (first.json, "true")
    assert (other.status_code, other.json["field"]) == (422, "Idempotency-Key")
    assert (refunded(shop, order), shop.stock("MUG").available) == (6100, 10)
    assert len(shop.mails(order)) == 2
    shop.assert_books_balance()


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ({"amount_cents": 6101}, 409, "amount_cents"),
        ({"amount_cents": 0}, 422, "amount_cents"),
        ({"amount_cents": "5"}, 422, "amount_cents"),
        ({"amount": 5}, 422, "amount"),
        ({"restock": [{"sku": "POSTER", "quantity": 1}]}, 422, "restock"),
        ({"restock": [{"sku": "MUG", "quantity": 3}]}, 409, "restock"),
    ],
)
def test_a_refused_request_stores_nothing_and_leaves_its_key_unused(
    shop, order, body, status, field
):
    reply = call(shop, order, json=body)

    assert (reply.status_code, reply.json["field"]) == (status, field)
    assert listed(shop, order) == []
    assert call(shop, order, json={}).status_code == 202


def test_only_a_confirmed_order_is_refunded_and_only_with_a_key(shop, order):
    assert call(shop, order, key="", json={}).status_code == 400
    assert call(shop, replace(order, id="nothing"), json={}).status_code == 404
    declined = shop.buy(card="pm_card_visa_chargeDeclined")
    assert shop.refund(declined) == 409
    shop.run()
    assert shop.refund(declined) == 409


def test_a_line_is_put_back_only_as_often_as_it_was_bought(shop, order):
    statuses = [shop.refund(order, 100, {"MUG": 1}) for _ in range(3)]
    shop.settle()

    assert (statuses, shop.stock("MUG").available) == ([202, 202, 409], 10)
    shop.assert_books_balance()


@pytest.mark.parametrize("effect", [MONEY_RETURNED, STOCK_RETURNED])
def test_the_sweep_finishes_a_refund_whose_message_is_lost(shop, order, effect):
    shop.lose(effect)
    shop.refund(order, 500, {"TEE": 1})
    shop.run()
    shop.assert_books_balance()

    shop.settle()

    assert (refunded(shop, order), shop.stock("TEE").sold, len(shop.mails(order))) == (500, 0, 2)


def test_a_refund_that_does_not_finish_is_reported(shop, order):
    with shop.workers("payments").down():
        shop.refund(order, 500)
        shop.wait(1000)

        token = {"Authorization": f"Bearer {shop.ops_token}"}
        assert "sagashop_late_refunds 1.0" in shop.client.get("/metrics", headers=token).text
        assert damage(shop) == ["stuck"]


def test_a_pending_refund_is_watched_until_it_ends(shop, operator, order):
    def needs_attention():
        return order.id in visit(operator, "/ops/orders?show=attention").html

    shop.outside.hold_refunds(order)
    shop.refund(order, 500)
    shop.wait(1000)
    assert (listed(shop, order), refunded(shop, order)) == ([(500, "pending", "shop")], 0)
    assert (damage(shop), len(shop.mails(order)), needs_attention()) == ([], 1, False)

    shop.outside.end_refund(order, "succeeded", event=False)
    shop.wait(3600)

    assert (refunded(shop, order), len(shop.mails(order))) == (500, 2)


def test_a_refund_that_fails_is_parked_and_restocks_nothing(shop, operator):
    order = shop.buy(card="pm_card_refundFail")
    shop.run()

    shop.refund(order, restock={"MUG": 1})
    shop.settle()

    assert (refunded(shop, order), shop.stock("MUG").sold, len(shop.mails(order))) == (0, 1, 1)
    assert "The customer is still owed" in visit(operator, f"/ops/orders/{order.id}").text
    [parked] = shop.rows("orders", "orders_dead_letters")
    assert shop.do(lambda: dead_letters.replay(order.id, parked["task"]))
    shop.run()
    assert ["$18.00 failed" in letter.cause for letter in shop.dead_letters()] == [True]
    shop.assert_books_balance()


def test_a_late_duplicate_does_not_pay_a_refund_that_was_rejected(shop, order):
    shop.outside.dispute(order, event=False)
    shop.refund(order, 500)
    shop.run()
    assert listed(shop, order) == [(500, "failed", "shop")]

    shop.outside.dispute(order, "won")
    shop.wait(2 * 24 * 3600)
    shop.redeliver_everything()
    shop.settle()

    assert shop.paid(order) == 6100
    shop.assert_books_balance()


def test_an_old_statement_does_not_revive_a_failed_refund_or_a_won_dispute(shop, order):
    shop.refund(order, 500)
    shop.run()
    shop.outside.dispute(order)
    shop.run()
    old = [each for each in shop.scheduler.sent if each.content.name.endswith("record_statement")]
    shop.outside.fail_refund(order)
    shop.outside.dispute(order, "won")
    shop.run()

    shop.scheduler.queue += old
    shop.run()

    assert len(old) == 2
    assert (refunded(shop, order), order.row["disputed_cents"]) == (0, 0)
    shop.assert_books_balance()


def test_a_refund_or_dispute_made_at_the_provider_shows_on_the_order(shop, operator, order):
    shop.outside.refund(order, 700)
    shop.outside.dispute(order)
    shop.broker.wipe()
    shop.settle()

    assert listed(shop, order) == [(700, "succeeded", "provider")]
    for page in (f"/ops/orders/{order.id}", f"/orders/{order.id}"):
        assert "Refunded$7.00 Disputed at the bank$61.00" in visit(operator, page).text
    assert ["is disputed" in alert for alert in shop.alerts] == [True]
    shop.assert_books_balance()


def test_with_no_webhook_the_audit_notices_and_an_operator_can_ask(shop, operator, order):
    shop.outside.refund(order, 700, event=False)
    shop.outside.dispute(order, event=False)
    assert damage(shop) == ["not paid", "inconsistent"]

    visit(operator, f"/ops/orders/{order.id}").submit("/statement")
    shop.run()

    assert (refunded(shop, order), damage(shop)) == (700, [])


def test_an_address_that_is_refused_is_tried_once(shop, order, monkeypatch):
    def refuse(mail):
        raise PermanentError("550 no such user")

    monkeypatch.setattr(shop.app.extensions["mailer"], "send", refuse)
    shop.refund(order, 500)
    shop.settle()

    assert len(shop.calls(MAIL_SENT)) == 2  # the confirmation, and this one
    assert [letter.task for letter in shop.dead_letters()] == ["orders.send_refund_mail"]
    assert refunded(shop, order) == 500


def test_the_form_is_safe_to_send_twice_and_keeps_what_was_refused(shop, operator, order):
    page = visit(operator, f"/ops/orders/{order.id}")

    refused = page.submit("/review", amount="99.99", **{"restock-MUG": "2"})
    assert (refused.status, "only $61.00 is left" in refused.text) == (409, True)
    review = refused.submit("/review", amount=" 5 ")
    done, again = review.submit("/refunds"), review.submit("/refunds")
    shop.run()

    assert "A refund of $5.00 was accepted" in done.text
    assert "A refund was already made" in again.text
    assert (refunded(shop, order), shop.stock("MUG").sold) == (500, 0)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        *((each, "Refund $18.50?") for each in ("18.5", "$18.50", " $ 18.50 ", "018.50")),
        (".5", "Refund $0.50?"),
        ("", "Refund $61.00?"),
        ("1,000", "only $61.00 is left"),
        *((each, "write it in dollars") for each in ("18,50", "18.505", "-1", "1e3", "9" * 5000)),
        *((each, "must be from $0.01") for each in ("0", "$", "1000000")),
    ],
    ids=lambda value: value[:12],
)
def test_an_amount_is_read_as_people_type_it(shop, operator, order, typed, said):
    assert said in visit(operator, f"/ops/orders/{order.id}").submit("/review", amount=typed).text
    assert listed(shop, order) == []


def test_a_refund_made_before_another_came_back_does_not_settle_it(shop, operator, order):
    for _ in range(2):
        shop.refund(order, 500)
        shop.wait(1)
    shop.outside.fail_refund(order)
    shop.settle()

    assert "still owed $5.00" in visit(operator, f"/ops/orders/{order.id}").text
    shop.assert_books_balance()


def test_a_refund_that_comes_back_while_its_mail_is_sent_is_corrected(shop, order):
    def come_back():
        shop.outside.fail_refund(order)
        shop.lose(MAIL_SENT)
        shop.run()

    shop.stall(after=MAIL_SENT, meanwhile=come_back)
    shop.refund(order, 500)
    shop.settle()

    assert "did not reach you" in shop.mails(order)[-1].subject


def test_the_sandboxs_buttons_act_at_the_provider_and_send_webhooks(shop, operator, order):
    for action in ("refund", "refund", "fail", "dispute"):
        visit(operator, f"/ops/orders/{order.id}").submit("/sandbox", action=action)
        shop.wait(1)

    assert listed(shop, order) == [(100, "failed", "provider"), (100, "succeeded", "provider")]
    assert call(shop, order, "GET").json["disputes"][0]["status"] == "open"
    shop.assert_books_balance()
