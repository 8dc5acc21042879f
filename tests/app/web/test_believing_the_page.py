"""What the operations pages say is what happened, and each of their forms may be sent twice."""

import re
from html import unescape

import pytest
from sqlalchemy import update

from app import audit as audits
from app import catalogue
from app.ops import pages, search
from steps.inventory.models import Stock, inventory
from steps.outcomes import PermanentError
from tasks import dead_letters
from tasks.services import SERVICES
from tests.app.web.test_ops_pages import change_ledger, listed
from tests.app.web.visitor import visit
from tests.workshop.lab.test_audit_rules import tamper
from workshop.lab import CARD_TRIED

AUTHORIZE, VOID, MAIL = "Authorize the card", "Void the payment", "Send the e-mail"
DISMISS = "/ops/dead-letters/dismiss"


def page_of(shop, order):
    return visit(shop.client, f"/ops/orders/{order.id}")


def cancel_during_the_authorization(shop, card):
    def cancel():
        change_ledger(shop, card=card)
        shop.cancel(order)
        shop.run()

    order = shop.buy()
    shop.stall(after=CARD_TRIED, meanwhile=cancel)
    shop.run()
    return order


def park(shop, order_id, task, cause):
    def write():
        with SERVICES["orders"].database.begin() as session:
            dead_letters.park(session, order_id, task, {"task": task}, cause)

    shop.do(write)


@pytest.fixture
def unmailed(shop, monkeypatch):
    """A confirmed order whose address the mail server refused, once."""

    def refuse(_mail):
        raise PermanentError("550 no such user")

    with monkeypatch.context() as patch:
        patch.setattr(shop.app.extensions["mailer"], "send", refuse, raising=False)
        order = shop.buy()
        shop.run()
    return order


def test_an_authorization_that_cannot_be_voided_is_shown_as_done(shop, operator):
    timeline = page_of(shop, cancel_during_the_authorization(shop, "pm_card_voidFail")).timeline

    assert (timeline[AUTHORIZE], timeline[VOID]) == ("done", "parked")


def test_an_authorization_that_its_void_overtook_is_not_shown_as_skipped(shop, operator):
    timeline = page_of(shop, cancel_during_the_authorization(shop, "pm_card_visa")).timeline

    assert (timeline[AUTHORIZE], timeline[VOID]) == ("done", "undone")


def test_the_shopper_hears_that_the_card_lacked_funds(shop):
    order = shop.buy(card="pm_card_visa_chargeDeclinedInsufficientFunds")
    shop.run()

    assert "does not have enough funds" in visit(shop.client, f"/orders/{order.id}").text


def test_a_void_of_no_payment_is_not_shown_as_done(shop, operator):
    order = shop.buy("POSTER", 2)
    shop.run()

    timeline = page_of(shop, order).timeline

    assert (timeline[AUTHORIZE], timeline[VOID]) == ("skipped", "unneeded")
    assert timeline["Cancel the order"] == "undone"


def test_an_expired_hold_is_shown(shop, operator):
    """With orders up, the sweep would release the stock at the same deadline."""
    with shop.workers("payments").down(), shop.workers("orders").down():
        order = shop.buy()
        shop.wait(shop.settings.hold_s + 2 * shop.settings.sweep_interval_s)
        assert page_of(shop, order).timeline["The hold expired"] == "undone"
    shop.settle()

    timeline = page_of(shop, order).timeline
    assert (timeline["The hold expired"], timeline["Put the stock back"]) == ("undone", "unneeded")


def test_a_dismissed_mail_is_not_waited_for(shop, operator, unmailed):
    page = page_of(shop, unmailed)
    assert "If the address is wrong, dismiss" in page.text

    page = page.submit("/replay", to=DISMISS)

    assert page.timeline[MAIL] == "skipped"
    assert "Nothing is left to do" in page.text
    assert "An operator dismissed orders.send_confirmation" in page.text


def test_a_dismissed_mail_is_not_sent_by_the_sweep_after_all(shop, operator):
    with shop.mail.down():
        order = shop.buy()
        shop.wait(600)
        park(shop, order.id, dead_letters.MAIL, "its worker died 4 times in a row")
        shop.broker.wipe()
        assert "will not be sent" in page_of(shop, order).submit("/replay", to=DISMISS).text
    shop.wait(600)

    assert shop.mails() == []


def test_dismiss_says_so_if_a_colleague_has_replayed_the_letter(shop, operator, unmailed):
    mine, theirs = page_of(shop, unmailed), page_of(shop, unmailed)
    theirs.submit("/replay")

    assert "it was already replayed" in mine.submit("/replay", to=DISMISS).text
    shop.run()
    assert len(shop.mails()) == 1


def test_a_letter_that_the_sweep_would_send_again_cannot_be_dismissed(shop, operator):
    page = page_of(shop, cancel_during_the_authorization(shop, "pm_card_voidFail"))

    assert "Dismiss" not in page.text
    assert "in the provider's dashboard" in page.text
    assert "Nothing was dismissed" in page.submit("/replay", to=DISMISS).text
    assert len(shop.dead_letters()) == 1


def test_an_operator_re_sends_a_lost_message_and_a_double_click_counts_once(shop, operator):
    order = shop.buy()
    shop.broker.wipe()
    page = page_of(shop, order)

    page.submit("/resend"), page.submit("/resend")
    shop.run()

    assert order.status == "confirmed"
    assert page_of(shop, order).text.count("An operator re-sent the order") == 1
    assert "Nothing is left to send" in page.submit("/resend").text


def test_an_operators_cancel_is_not_put_down_to_the_customer(shop, operator):
    order = shop.buy()
    page = page_of(shop, order)

    assert "You cancelled the order" in page.submit("/cancel").text
    assert "cancelled already" in page.submit("/cancel").text
    shop.run()

    assert order.status == "cancelled"
    assert "An operator cancelled it" in page_of(shop, order).text
    assert "Our staff cancelled it" in visit(operator, f"/orders/{order.id}").text
    shop.assert_books_balance()


def test_an_operator_cannot_cancel_an_approved_order(shop, operator):
    order = shop.buy()
    page = page_of(shop, order)
    shop.run()

    after = page.submit("/cancel")

    assert "too late to cancel" in after.text
    assert "An operator" not in after.text


@pytest.mark.parametrize("action", ["resend", "cancel"])
def test_only_an_operator_can_act_on_an_order(shop, operator, action):
    order = shop.buy()
    page = page_of(shop, order)
    page.submit("/logout")

    page.submit(f"/{action}")

    assert shop.rows("orders", "interventions") == []


@pytest.mark.parametrize(
    "change", ["order_lines SET quantity = 2", "orders SET total_cents = 900"], ids=str
)
def test_a_changed_order_is_named_and_linked(shop, operator, change):
    order = shop.buy()
    shop.run()
    tamper(shop, "orders", f"UPDATE {change}")

    page = visit(operator, "/ops/books")

    assert "charged twice" not in page.text
    assert "and its lines add up to" in page.text
    assert set(listed(page)) == {order.id}


def test_every_finding_can_be_opened(shop, operator):
    ids = {shop.buy().id for _ in range(10)}
    shop.run()
    change_ledger(shop, refunded_cents=1800)

    assert set(listed(visit(operator, "/ops/books"))) == ids


def test_a_miscount_is_found_on_a_product_that_is_selling(shop, monkeypatch):
    def sell_one_and_look(**options):
        with inventory.begin() as session:
            sale = update(Stock).values(available=Stock.available - 1, sold=Stock.sold + 1)
            session.execute(sale.filter_by(sku="MUG"))
        return look(**options)

    look = audits.stock_findings
    monkeypatch.setattr(audits, "stock_findings", sell_one_and_look)
    tamper(shop, "inventory", "UPDATE stock SET stocked = 99 WHERE sku = 'MUG'")

    assert "miscounted" in [each.damage for each in shop.do(audits.audit).findings]


def test_a_double_click_on_restock_or_recount_counts_once(shop, operator):
    page = visit(operator, "/ops/products")
    page.submit("/MUG/restock", quantity="5")
    page = page.submit("/MUG/restock", quantity="5")
    assert "added once. MUG now has 15 available" in page.text

    page.submit("/MUG/recount", available="2")
    assert "MUG now has 2 available" in page.submit("/MUG/recount", available="2").text


def test_the_api_restocks_once_for_each_key_and_every_time_without_one(shop):
    def restock(quantity, **key):
        headers = {"Authorization": f"Bearer {shop.ops_token}"} | key
        path = "/api/ops/products/MUG/restock"
        return shop.client.post(path, json={"quantity": quantity}, headers=headers)

    key = {"Idempotency-Key": "delivery-1"}
    first, again, other = restock(5, **key), restock(5, **key), restock(6, **key)
    restock(1), restock(1)

    assert [each.headers.get("Idempotent-Replayed") for each in (first, again)] == [None, "true"]
    assert other.status_code == 422
    assert shop.stock("MUG").available == 17


@pytest.mark.parametrize(
    ("form", "typed"),
    [
        ("/ops/products", {"sku": "a b", "name": "<Hat>", "price": "9.01", "quantity": "37"}),
        ("/MUG/restock", {"quantity": "-37"}),
        ("/MUG/recount", {"available": "-37"}),
        ("/MUG/edit", {"name": "<Cup>", "price": "-37"}),
    ],
)
def test_a_refused_form_keeps_what_was_typed(operator, form, typed):
    page = visit(operator, "/ops/products").submit(form, **typed)

    assert page.status == 422
    kept = next(fields for action, fields in page.forms if action.endswith(form))
    assert {name: kept[name] for name in typed} == typed


def test_a_new_price_holds_for_new_orders_only(shop, operator):
    earlier = shop.buy()
    token = {"Authorization": f"Bearer {shop.ops_token}"}

    reply = shop.client.patch("/api/ops/products/mug", json={"price_cents": 2500}, headers=token)
    later = shop.buy()
    shop.run()

    assert (reply.status_code, reply.json["price_cents"]) == (200, 2500)
    assert (shop.paid(earlier), shop.paid(later)) == (1800, 2500)
    shop.assert_books_balance()
    for path, body, headers, status in [
        ("MUG", {"price_cents": 0}, token, 422),
        ("MUG", {"sku": "CUP"}, token, 422),
        ("NONE", {"name": "None"}, token, 404),
        ("MUG", {"name": "Cup"}, {}, 401),
    ]:
        reply = shop.client.patch(f"/api/ops/products/{path}", json=body, headers=headers)
        assert reply.status_code == status


def test_a_new_name_does_not_undo_a_colleagues_new_price(operator):
    page = visit(operator, "/ops/products")
    page.submit("/MUG/edit", price="25")

    assert "MUG is now on sale as Cup, at $25.00" in page.submit("/MUG/edit", name="Cup").text


def test_a_form_returns_to_the_search_that_it_was_on(make_app):
    form = visit(make_app().test_client(), "/ops/products").submit("/login", token="token")
    form.submit("/ops/products", sku="HAT", name="Hat", price="9", quantity="3")

    page = visit(form.client, "/ops/products?q=mug").submit("/MUG/restock")

    assert re.findall(r'id="product-(\w+)"', page.html) == ["MUG"]


@pytest.mark.parametrize("path", ["orders", "mailbox", "dead-letters", "products"])
def test_a_list_pages_both_ways(shop, operator, monkeypatch, path):
    def rows(page):
        return re.findall(r'(?:Order |/ops/orders/|id="product-)(\w+)', unescape(page.html))

    for module, name in ((search, "PAGE"), (pages, "LETTERS_SHOWN"), (catalogue, "PAGE")):
        monkeypatch.setattr(module, name, 1)
    for _ in range(3):
        park(shop, shop.buy().id, "orders.anything", "a cause")
        shop.wait(1)

    forth = [visit(operator, f"/ops/{path}")]
    while forth[-1].next_page:
        forth.append(visit(operator, forth[-1].next_page))
    back = [forth[-1]]
    while back[-1].previous_page:
        back.append(visit(operator, back[-1].previous_page))

    assert len({tuple(rows(page)) for page in forth}) == len(forth) >= 3
    assert [rows(page) for page in reversed(back)] == [rows(page) for page in forth]


def test_signing_in_keeps_a_search(shop):
    ada, _ = shop.buy(email="ada@example.com"), shop.buy()

    form = visit(shop.client, "/ops/orders?q=ada@example.com&show=pending")

    assert listed(form.submit("/login", token=shop.ops_token)) == [ada.id]
