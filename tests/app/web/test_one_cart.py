"""One cart is one order, whatever tabs and lost replies do. Each page of a client is a tab."""

import pytest

from app.storefront import cart
from tests.app.web.visitor import visit

DECLINED = "pm_card_visa_chargeDeclined"


def add(shop, sku="MUG", quantity=1):
    return visit(shop.client, "/").submit("/cart", sku=sku, quantity=quantity)


def bought(shop):
    return sorted((row["sku"], row["quantity"]) for row in shop.rows("orders", "order_lines"))


def pay_and_lose_the_reply(shop, page, **typed):
    cookie = shop.client.get_cookie("sagashop").value
    path = page.submit("/checkout", **typed).path
    shop.client.set_cookie("sagashop", cookie)
    return path


@pytest.mark.parametrize(
    "typed", [{"email": "ada@example.com"}, {"payment_method": DECLINED}, {"email": "nonsense"}]
)
def test_the_second_tab_to_pay_is_shown_the_order_of_the_first(shop, typed):
    tab = add(shop)

    first, second = tab.submit("/checkout"), tab.submit("/checkout", **typed)

    assert (second.path, second.status) == (first.path, 200)
    assert "This cart was already ordered" in second.text
    assert bought(shop) == [("MUG", 1)]


def test_two_tabs_that_pay_at_the_same_moment_with_two_addresses_place_one_order(shop, monkeypatch):
    tab, order_of, looks = add(shop), cart.order_of, []
    first = pay_and_lose_the_reply(shop, tab)

    def not_yet_committed_at_the_first_look(key):
        looks.append(key)
        return order_of(key) if len(looks) > 1 else None

    monkeypatch.setattr(cart, "order_of", not_yet_committed_at_the_first_look)

    assert tab.submit("/checkout", email="ada@example.com").path == first
    assert bought(shop) == [("MUG", 1)]


def test_after_a_lost_reply_the_shop_leads_to_the_order_and_offers_no_second_payment(shop):
    path = pay_and_lose_the_reply(shop, add(shop), email="ada@example.com")

    front = visit(shop.client, "/")

    assert "Your cart was already ordered" in front.text
    assert path in [link["href"] for link in front.links]
    assert "Pay $" not in front.text


def test_what_is_added_after_a_lost_reply_is_a_new_cart(shop):
    tab = add(shop)
    pay_and_lose_the_reply(shop, tab)

    tab.submit("/cart", sku="TEE").submit("/checkout")

    assert bought(shop) == [("MUG", 1), ("TEE", 1)]


def test_what_is_added_while_a_payment_is_on_its_way_stays_in_the_cart(shop):
    tab = add(shop)
    before = shop.client.get_cookie("sagashop").value
    add(shop, "TEE")
    after = shop.client.get_cookie("sagashop").value
    shop.client.set_cookie("sagashop", before)
    tab.submit("/checkout")
    shop.client.set_cookie("sagashop", after)

    assert "Pay $25.00" in visit(shop.client, "/").text


@pytest.mark.parametrize("first_to_pay", [0, 1])
def test_a_line_that_two_tabs_show_is_bought_once(shop, first_to_pay):
    tabs = [add(shop), add(shop, "TEE")]

    tabs[first_to_pay].submit("/checkout")
    tabs[1 - first_to_pay].submit("/checkout")

    assert (bought(shop), len(shop.orders())) == ([("MUG", 1), ("TEE", 1)], 1)


def test_a_line_removed_in_one_tab_is_not_charged_by_another(shop):
    add(shop)
    tab = add(shop, "TEE")
    tab.submit("/remove", remove="TEE")

    asked = tab.submit("/checkout", email="ada@example.com")

    assert (asked.status, bought(shop)) == (409, [])
    assert "changed in another tab" in asked.text
    asked.submit("/checkout")
    assert (bought(shop), shop.orders()[0].row["email"]) == ([("MUG", 1)], "ada@example.com")


def test_a_key_that_is_not_this_browsers_reveals_no_order(shop):
    theirs = shop.buy(key="cart-1", email="bob@example.com")

    page = add(shop).submit("/checkout", key="cart-1")

    assert page.path.startswith("/orders/")
    assert theirs.id not in page.html


def test_putting_an_order_back_twice_fills_the_cart_once_and_keeps_the_address(shop):
    order = shop.buy("MUG", 2, card=DECLINED, email="ada@example.com")
    shop.run()
    page = visit(shop.client, f"/orders/{order.id}")

    page.submit("/cart")
    page.submit("/cart").submit("/checkout")
    shop.run()

    assert (shop.paid(), [mail.to for mail in shop.mails()]) == (3600, ["ada@example.com"])


@pytest.mark.parametrize(
    ("typed", "said"),
    [(" 3 ", "Pay $54.00"), ("0", "It is empty"), ("1001", "it must be at most 1,000")],
)
def test_a_quantity_is_changed_in_the_cart(shop, typed, said):
    assert said in add(shop).submit("/quantity", quantity=typed).text


def test_an_update_does_not_undo_what_another_tab_did_to_another_line(shop):
    add(shop)
    tab = add(shop, "TEE")
    tab.submit("/quantity", quantity=["2", "1"])

    assert "Pay $111.00" in tab.submit("/quantity", quantity=["1", "3"]).text


def test_a_new_total_is_not_ordered_unless_its_box_is_ticked(shop):
    asked = add(shop).submit("/checkout", quantity=3)

    assert (asked.submit("/checkout", expected_total_cents=[]).status, bought(shop)) == (409, [])
    asked.submit("/checkout")
    assert bought(shop) == [("MUG", 3)]


def test_an_old_tab_cannot_bring_back_a_line_that_was_ordered(shop):
    tab = add(shop)
    tab.submit("/checkout")

    assert "It is empty" in tab.submit("/quantity", quantity=2).text


def test_the_address_of_every_form_leads_a_browser_back_to_a_page(shop, operator):
    order = shop.buy()
    forms = [
        rule.rule.replace("<order_id>", order.id)
        .replace("<sku>", "MUG")
        .replace("<refund_id>", "1")
        for rule in shop.app.url_map.iter_rules()
        if "POST" in rule.methods
        and rule.rule.startswith(("/cart", "/checkout", "/orders", "/ops"))
    ]

    pages = {form: visit(operator, form) for form in forms}

    assert {page.status for page in pages.values()} == {200}
    assert pages["/checkout"].path == "/"
    assert pages["/ops/products/MUG/restock"].path == "/ops/products"
    assert pages[f"/orders/{order.id}/cancel"].path == f"/orders/{order.id}"


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({"MUG": 1, "TEE": 11}, "T-shirt: only 10 left at the time."),
        ({"POSTER": 1}, "Poster was sold out."),
    ],
)
def test_the_shopper_hears_which_product_ran_out(shop, wanted, said):
    shop.buy("POSTER")
    shop.run()
    order = shop.buy(wanted)
    shop.run()

    assert f"as you ordered. {said} Put back" in visit(shop.client, f"/orders/{order.id}").text
