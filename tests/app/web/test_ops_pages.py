import re

import pytest
from pydantic import SecretStr
from sqlalchemy import update

from app.ops import search
from app.stand_ins.models import LedgerRow, sandbox
from steps.provider import Unclear
from tasks import dead_letters
from tasks.services import SERVICES
from tests.app.web.visitor import visit
from workshop.lab import CARD_TRIED

PAGES = ["", "/orders", "/orders?show=attention", "/dead-letters", "/products", "/mailbox"]


def listed(page):
    return re.findall(r'href="/ops/orders/(\w+)"', page.html)


def change_ledger(shop, **values):
    def change():
        with sandbox.begin() as session:
            session.execute(update(LedgerRow).values(**values))

    shop.do(change)


@pytest.fixture
def parked(shop):
    """It was cancelled just after its card was authorized, and the provider will not void."""
    order = shop.buy(card="pm_card_visa")
    shop.stall(after=CARD_TRIED, meanwhile=lambda: _cancel_with_no_void(shop, order))
    shop.run()
    return order


def _cancel_with_no_void(shop, order):
    change_ledger(shop, card="pm_card_voidFail")
    shop.cancel(order)


def test_the_overview_counts_orders_by_state_and_by_minute(shop, operator):
    shop.buy(), shop.buy(), shop.buy("POSTER", 2)
    shop.wait(180)
    shop.buy()

    page = visit(operator, "/ops")

    assert "The books balance Checked 4 orders" in page.text
    assert "1STARTED 0PAYMENT_APPROVED 2COMPLETED 0COMPENSATING 1CANCELLED" in page.text
    bars = re.findall(r'<rect class="(\w+)" x="(\d+).*?height="(\d+)"', page.html)
    assert bars == [("confirmed", "26", "2"), ("cancelled", "26", "1"), ("pending", "29", "1")]


def test_the_overview_says_what_is_wrong_with_the_books(shop, operator):
    order = shop.buy()
    shop.run()
    change_ledger(shop, refunded_cents=1800)

    text = visit(operator, "/ops").text

    assert "The books do not balance" in text
    assert f"Order {order.id[:8]} costs $18.00, and the card paid $0.00." in text


def test_with_a_worker_stopped_the_pages_say_where_orders_wait_and_since_when(shop, operator):
    with shop.workers("inventory").down():
        slow = shop.buy()
        shop.wait(300)
        shop.buy()
        overview, page = visit(operator, "/ops"), visit(operator, f"/ops/orders/{slow.id}")
        assert listed(visit(operator, "/ops/orders?show=attention")) == [slow.id]

    assert f"inventoryHold the stock 2 {slow.id[:8]} 5 min" in overview.text
    assert "Waiting for inventory: hold the stock. Nothing has happened for 5 min" in page.text
    assert "The sweep has sent it again" in page.text
    shop.settle()
    assert "Where pending orders wait" not in visit(operator, "/ops").text
    assert listed(visit(operator, "/ops/orders?show=attention")) == []


def test_with_the_broker_down_the_pages_show_the_outbox_backlog(shop, operator):
    with shop.broker.down():
        order = shop.buy()
        shop.wait(20)
        overview, page = visit(operator, "/ops"), visit(operator, f"/ops/orders/{order.id}")

    assert "The broker is not answering" in overview.text
    assert "1Unsent in the outbox, for up to 20 s" in overview.text
    assert "The books balance" in overview.text
    assert "still in the outbox" in page.text


def test_a_confirmation_that_cannot_be_sent_needs_attention(shop, operator):
    with shop.mail.down():
        order = shop.buy()
        shop.wait(120)

        assert listed(visit(operator, "/ops/orders?show=attention")) == [order.id]


@pytest.mark.parametrize("service", SERVICES)
def test_every_page_stays_up_and_names_the_database_that_is_down(shop, operator, parked, service):
    with shop.database(service).down():
        pages = {path: visit(operator, f"/ops{path}") for path in [*PAGES, f"/orders/{parked.id}"]}

    assert {page.status for page in pages.values()} == {200}
    for path in ("", "/orders", "/dead-letters", f"/orders/{parked.id}"):
        assert re.findall(r"The (\w+) database is not answering\.", pages[path].text) == [service]
    assert "The books cannot be checked" in pages[""].text
    assert ("undo_payment" in pages["/dead-letters"].text) == (service != "payments")


def test_the_overview_stays_up_when_the_provider_is_down(shop, operator, monkeypatch):
    def unreachable(_since):
        raise Unclear("timed out")

    monkeypatch.setattr(shop.app.extensions["provider"], "ledger", unreachable, raising=False)
    shop.buy()

    text = visit(operator, "/ops").text

    assert "No answer from the payment provider" in text
    assert "1STARTED" in text


def test_a_parked_order_is_found_and_replayed_to_its_end(shop, operator, parked):
    assert listed(visit(operator, "/ops/orders?show=attention")) == [parked.id]
    page = visit(operator, f"/ops/orders/{parked.id}")
    assert "Parked in payments: void the payment" in page.text
    assert "the provider will not cancel" in page.text
    change_ledger(shop, card="pm_card_visa")

    assert "was sent again" in page.submit("/replay").text
    assert "no longer parked" in page.submit("/replay").text
    shop.run()

    assert parked.status == "cancelled"
    assert "Nothing is parked" in visit(operator, "/ops/dead-letters").text
    shop.assert_books_balance()


def test_a_replay_that_cannot_be_sent_leaves_the_letter_parked(shop, operator, parked):
    with shop.broker.down():
        page = visit(operator, "/ops/dead-letters").submit("/replay")

    assert "did not answer, so the message is still parked" in page.text
    assert len(shop.dead_letters()) == 1


def test_a_message_of_no_order_stays_text_and_can_be_dismissed(shop, operator):
    def park():
        with SERVICES["orders"].database.begin() as session:
            dead_letters.park(session, "<i>/id", "<i>task", {"<i>": 1}, "<i>cause")

    shop.do(park)
    page = visit(operator, "/ops/dead-letters")
    assert "<i>" not in page.html
    assert "<i>cause" in page.text
    assert "cannot be sent, so it is still parked" in page.submit("/replay").text

    assert "Nothing is parked" in page.submit("/replay", to="/ops/dead-letters/dismiss").text


@pytest.mark.parametrize("path", ["/ops/orders", "/ops/orders?show=confirmed", "/ops/mailbox"])
def test_paging_shows_everything_once_even_if_it_came_in_one_instant(
    shop, operator, monkeypatch, path
):
    monkeypatch.setattr(search, "PAGE", 2)
    ids, pages = [], []
    for batch in (3, 2):
        ids += [shop.buy().id for _ in range(batch)]
        shop.wait(1)

    while path:
        page = visit(operator, path)
        pages.append(listed(page) or re.findall(r"Order (\w{32})", page.text))
        path = page.next_page

    assert [len(page) for page in pages] == [2, 2, 1]
    assert {each for page in pages for each in page} == set(ids)
    assert set(pages[0]) == set(ids[3:]), "the newest come first"


def test_an_order_is_found_by_its_address_or_the_start_of_its_id(shop, operator):
    ada, _ = shop.buy(email="ada@example.com"), shop.buy(email="bob@example.com")

    for text in (" Ada@Example.com ", ada.id[:8].upper(), ada.id):
        assert listed(visit(operator, f"/ops/orders?q={text}")) == [ada.id]
    for query in ("q=%25@example.com", "q=%00@", "q=ada@example.com&show=cancelled"):
        assert "No order matches" in visit(operator, f"/ops/orders?{query}").text


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("orders?q=ada", "whole e-mail address"),
        ("orders?show=lost", "choose one of"),
        ("orders?after=nothing", "no such order"),
        ("mailbox?after=" + "9" * 30, "a mail's number"),
    ],
)
def test_a_search_that_cannot_be_made_says_why(operator, path, said):
    page = visit(operator, f"/ops/{path}")

    assert page.status in (404, 422)
    assert said in page.text


def test_products_are_added_restocked_and_recounted_by_form(shop, operator):
    page = visit(operator, "/ops/products")
    hat = {"sku": "hat", "name": "Hat", "price": "9", "quantity": "3"}

    assert "HAT now has 3 available" in page.submit("/ops/products", **hat).text
    assert "exists already" in page.submit("/ops/products", **hat).text
    assert "Check the price" in page.submit("/ops/products", **hat | {"price": "9,5"}).text
    fresh = page.submit("/MUG/restock", quantity="5")
    assert "MUG now has 15 available" in fresh.text
    assert "changed while you counted" in page.submit("/MUG/recount", available="2").text
    assert "MUG now has 2 available" in fresh.submit("/MUG/recount", available="2").text


def test_with_a_real_mail_server_there_is_no_mailbox(shop, operator, monkeypatch):
    monkeypatch.setattr(shop.settings, "smtp_url", SecretStr("smtp://localhost"))

    assert "Mailbox" not in visit(operator, "/ops").text
    assert visit(operator, "/ops/mailbox").status == 404
