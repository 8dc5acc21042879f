import random
import string

import pytest
from pydantic import SecretStr

from app.catalogue import NewProduct, add_product
from app.storefront import cart
from tests.app.web.visitor import visit
from workshop.lab import CARD_TRIED, MONEY_TAKEN, ORDER_CANCELLED, STOCK_RETURNED

FORWARD = [
    "Accept the order",
    "Hold the stock",
    "Authorize the card",
    "Commit the hold",
    "Approve",
    "Capture the payment",
    "Confirm the order",
    "Send the e-mail",
]
UNDOS = ["Start undoing", "Put the stock back", "Void the payment", "Cancel the order"]


def fill_cart(shop, sku="MUG", quantity=1):
    return visit(shop.client, "/").submit("/cart", sku=sku, quantity=quantity)


def page_of(shop, order):
    return visit(shop.client, f"/orders/{order.id}")


def marks(page, labels):
    return " ".join(page.timeline[label] for label in labels)


def test_a_cart_becomes_an_order_and_is_emptied(shop):
    fill_cart(shop, "MUG", 1)
    fill_cart(shop, "POSTER", 1).submit("/remove", remove="POSTER")
    page = fill_cart(shop, " mug", " 2 ")
    assert "Pay $54.00" in page.text

    page = page.submit("/checkout")
    assert "We are working on your order" in page.text
    assert 'http-equiv="refresh"' in page.html
    shop.run()

    page = visit(shop.client, page.path)
    assert "Your order is confirmed" in page.text
    assert "$54.00 Charged" in page.text
    assert page.timeline == dict.fromkeys(FORWARD, "done")
    assert "refresh" not in page.html
    front = visit(shop.client, "/")
    assert "It is empty" in front.text
    assert page.path in [link["href"] for link in front.links]
    shop.assert_books_balance()


def test_a_double_click_places_one_order(shop):
    form = fill_cart(shop)

    first, second = form.submit("/checkout"), form.submit("/checkout")

    assert first.path == second.path == f"/orders/{shop.orders()[0].id}"
    assert len(shop.orders()) == 1


def test_paying_again_after_the_reply_was_lost_places_one_order(shop):
    form = fill_cart(shop)
    cookie = shop.client.get_cookie("sagashop").value
    form.submit("/checkout")
    shop.client.set_cookie("sagashop", cookie)  # the browser never heard of the order

    form.submit("/checkout")

    assert len(shop.orders()) == 1


def test_buying_the_same_again_is_a_second_order(shop):
    fill_cart(shop).submit("/checkout")
    fill_cart(shop).submit("/checkout")

    assert len(shop.orders()) == 2


def test_an_old_form_neither_orders_again_nor_empties_a_new_cart(shop):
    old = fill_cart(shop)
    old.submit("/checkout")
    fill_cart(shop, "TEE")

    old.submit("/checkout")
    changed = old.submit("/checkout", payment_method="pm_card_slow")

    assert "already ordered" in changed.text
    assert "Pay $25.00" in visit(shop.client, "/").text
    assert len(shop.orders()) == 1


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"email": "ada.example.com"}, "Check the e-mail address: an email address must have"),
        ({"payment_method": "pm_unknown"}, "knows no card"),
        ({"quantity": "many"}, "Check the quantity: it must be a whole number"),
        ({"sku": [], "quantity": []}, "Check the cart: there must be at least 1"),
        ({"key": ""}, "Check the form"),
    ],
)
def test_a_refused_checkout_says_why_and_keeps_the_cart(shop, typed, said):
    page = fill_cart(shop).submit("/checkout", **{"email": "ada@example.com"} | typed)

    assert page.status in (400, 422)
    assert said in page.text
    assert "Pay $18.00" in page.text
    assert typed.get("email", "ada@example.com") in page.html
    assert shop.orders() == []


@pytest.mark.parametrize(
    ("sku", "quantity", "said"),
    [("HAT", 1, "no product"), ("MUG", 0, "quantity"), ("MUG", 1000, "at most 1,000")],
)
def test_a_refused_line_leaves_the_cart_as_it_was(shop, sku, quantity, said):
    fill_cart(shop)

    page = fill_cart(shop, sku, quantity)

    assert (page.status, said in page.text, "Pay $18.00" in page.text) == (422, True, True)


def test_the_fullest_cart_fits_in_a_cookie_and_one_more_is_refused(shop, operator):
    letters, alphabet = random.Random(1), string.ascii_uppercase + string.digits
    skus = ["".join(letters.choices(alphabet, k=40)) for _ in range(cart.MAX_PRODUCTS)]
    for sku in skus:
        shop.do(
            lambda sku=sku: add_product(NewProduct(sku=sku, name="A", price_cents=1, quantity=1))
        )
    for _ in range(6):
        fill_cart(shop).submit("/checkout")

    page = fill_cart(shop, skus, [letters.randint(100, 1000) for _ in skus])

    assert len(shop.client.get_cookie("sagashop").value) < 3500
    assert "at most 40 different products" in fill_cart(shop, "MUG").text
    assert page.submit("/checkout").path.startswith("/orders/")


@pytest.mark.parametrize(
    ("quantity", "card", "said", "steps"),
    [
        (
            11,
            "pm_card_visa",
            "did not have as many",
            "done refused skipped skipped skipped skipped",
        ),
        (1, "pm_card_visa_chargeDeclined", "declined", "done done refused skipped skipped skipped"),
        (1, "pm_card_captureFail", "declined", "done done done done done refused"),
    ],
)
def test_a_cancelled_order_shows_which_step_refused_and_each_undo(
    shop, quantity, card, said, steps
):
    path = fill_cart(shop, "MUG", quantity).submit("/checkout", payment_method=card).path

    shop.run()

    page = visit(shop.client, path)
    assert "Your order is cancelled" in page.text
    assert said in page.text
    assert "Nothing is charged or set aside" in page.text
    assert marks(page, FORWARD[:6]) == steps
    needed = ["undone" if mark == "done" else "unneeded" for mark in steps.split()[1:3]]
    assert marks(page, UNDOS).split() == ["undone", *needed, "undone"]
    assert ("There was nothing to undo" in page.text) == ("Fail" not in card)
    assert f"Pay ${18 * quantity}.00" in page.submit("/cart").text


def test_the_page_shows_the_step_that_the_order_has_reached(shop):
    order, seen = shop.buy(), []
    for effect in (CARD_TRIED, MONEY_TAKEN):
        shop.stall(before=effect, meanwhile=lambda: seen.append(page_of(shop, order)))

    shop.run()

    assert marks(seen[0], FORWARD) == "done done waiting ahead ahead ahead ahead ahead"
    assert marks(seen[1], FORWARD) == "done done done done done waiting ahead ahead"
    assert [len(page.forms) for page in seen] == [1, 0], "only the first may offer a cancel"
    assert "Set aside, not charged" in seen[1].text


def test_the_page_shows_each_undo_as_it_happens(shop):
    order, seen = shop.buy(card="pm_card_visa_chargeDeclined"), []
    for effect in (STOCK_RETURNED, ORDER_CANCELLED):
        shop.lose(effect)

    with shop.workers("orders").down():
        shop.run()
        seen.append(page_of(shop, order))
    shop.run()
    seen.append(page_of(shop, order))
    shop.wait(shop.settings.resend_after_s + shop.settings.sweep_interval_s)
    seen.append(page_of(shop, order))

    assert [marks(page, UNDOS) for page in seen] == [
        "waiting ahead ahead ahead",
        "undone waiting unneeded ahead",
        "undone undone unneeded waiting",
    ]
    assert all("We are cancelling your order" in page.text for page in seen)


def test_a_shopper_can_cancel_until_it_is_too_late(shop):
    early, late = shop.buy(), shop.buy()
    stale = page_of(shop, late)
    page_of(shop, early).submit("/cancel")

    shop.run()

    assert "You asked us to cancel it" in page_of(shop, early).text
    assert "It is too late to cancel: your payment" in stale.submit("/cancel").text
    assert (early.status, late.status) == ("cancelled", "confirmed")


def test_an_order_that_ran_out_of_time_says_so(shop):
    order = shop.buy()
    with shop.workers("payments").down():
        shop.wait(shop.settings.saga_timeout_s + 60)
    shop.settle()

    assert "We could not finish it in time" in page_of(shop, order).text


def test_with_inventory_down_a_shopper_can_order_and_is_told_no_more_than_is_known(shop):
    done = shop.buy()
    shop.run()

    with shop.database("inventory").down():
        form = fill_cart(shop)
        new, old = form.submit("/checkout"), page_of(shop, done)

    assert "Stock unknown" in form.text
    assert marks(new, FORWARD[:3]) == "done waiting ahead"
    assert marks(old, FORWARD[:5]) == "done unknown done unknown done"


def test_with_a_real_provider_the_shopper_types_a_payment_method(shop, monkeypatch):
    monkeypatch.setattr(shop.settings, "stripe_key", SecretStr("sk_test_x"))
    form = fill_cart(shop)
    assert 'type="radio"' not in form.html

    page = form.submit("/checkout", email="ada@example.com", payment_method="pm_card_visa")

    assert "We are working on your order" in page.text
    assert "On the card" not in page.text


def test_a_mail_does_not_link_to_a_host_that_the_buyer_named(shop):
    order = {"email": "ada@example.com", "items": [{"sku": "MUG", "quantity": 1}]}
    headers = {"Idempotency-Key": "one", "Host": "stranger.example"}
    shop.client.post(
        "/api/orders", json=order | {"payment_method": "pm_card_visa"}, headers=headers
    )
    shop.run()

    assert ["http" in mail.body for mail in shop.mails()] == [False]


def test_a_browser_gets_its_errors_as_a_page(shop):
    page = visit(shop.client, "/orders/nothing")

    assert (page.status, "There is no such order." in page.text) == (404, True)
