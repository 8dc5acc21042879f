"""One cart is one order, whatever a shopper does with tabs, the Back button or a lost reply."""

import pytest

from tests.browser.chromium import PHONE, expect
from tests.browser.test_shopping import fill_cart, heading, log_in, pay, sql
from tests.workshop.stack.running import running

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def up(browser, tmp_path_factory):
    with running(tmp_path_factory.mktemp("up")) as shop:
        yield shop


@pytest.fixture
def page(up, open_page):
    return open_page(up.url)


@pytest.fixture
def new_orders(up):
    earlier = sql(up, "orders", "SELECT count(*) FROM orders")[0][0]
    return lambda: sql(up, "orders", "SELECT count(*) FROM orders")[0][0] - earlier


def another_tab(page):
    tab = page.context.new_page()
    tab.goto("/")
    return tab


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


@pytest.mark.parametrize("change", ["address", "card"])
def test_paying_in_two_tabs_makes_one_order(page, new_orders, change):
    fill_cart(page, "DUCK")
    other = another_tab(page)
    if change == "address":
        other.get_by_label("E-mail address").fill("ada@example.com")
    else:
        other.get_by_label("Is declined", exact=True).check()

    assert pay(page) == pay(other)

    expect(other.get_by_text("already ordered")).to_be_visible()
    assert new_orders() == 1


def test_a_lost_reply_to_pay_leads_to_its_order(page, new_orders):
    fill_cart(page, "DUCK")
    page.get_by_label("E-mail address").fill("ada@example.com")
    cookies = page.context.cookies()
    order_id = pay(page)
    page.context.add_cookies(cookies)  # as if the reply, with its new cookie, had never come

    page.goto("/")

    expect(page.get_by_role("link", name=f"See order {order_id[:8]}")).to_be_visible()
    expect(page.get_by_role("button", name="Pay $")).to_have_count(0)
    assert new_orders() == 1


@pytest.mark.parametrize(
    ("action", "total"),
    [("Add to cart: Commit", "Pay $49.00"), ("Remove Idempotent", "Pay $18.00")],
)
def test_a_cart_that_another_tab_changed_is_shown_before_it_is_paid(
    page, new_orders, action, total
):
    fill_cart(page, "DUCK")
    fill_cart(page, "MUG")
    other = another_tab(page)
    press(other, action)

    press(page, "Pay $24.00")

    expect(page.get_by_role("alert")).to_contain_text("changed in another tab")
    expect(page.get_by_role("button", name=total)).to_be_visible()
    assert new_orders() == 0
    page.get_by_label("I agree to the total").check()
    assert pay(page) == pay(other)
    assert new_orders() == 1


def test_putting_back_keeps_the_address_and_counts_once(page):
    fill_cart(page, "DUCK", card="Has no funds")
    page.get_by_label("E-mail address").fill("ada@example.com")
    pay(page)
    expect(heading(page)).to_have_text("Your order is cancelled")
    expect(page.locator("#order")).to_contain_text("does not have enough funds")

    press(page, "Put back in the cart")
    page.go_back()
    press(page, "Put back in the cart")

    expect(page.get_by_role("button", name="Pay $6.00")).to_be_visible()
    expect(page.get_by_label("E-mail address")).to_have_value("ada@example.com")


def test_a_quantity_is_changed_in_the_cart_and_the_focus_stays(page, new_orders):
    fill_cart(page, "DUCK")
    quantity = page.get_by_label("In the cart: Idempotent")
    quantity.fill("3")
    with page.expect_navigation():
        quantity.press("Enter")
    expect(quantity).to_be_focused()

    quantity.fill("2")
    press(page, "Pay $18.00")

    expect(page.get_by_role("button", name="Pay $12.00")).to_be_visible()
    assert new_orders() == 0


def test_a_price_raised_under_the_pay_button_is_not_charged(up, page, open_page, new_orders):
    fill_cart(page, "SOCKS")
    operator = open_page(up.url)
    log_in(operator, up, "/ops/products")
    row = operator.locator("#product-SOCKS")
    row.get_by_text("Change name or price").click()
    row.get_by_label("New price in dollars").fill("25")
    press(operator, "Save SOCKS")

    press(page, "Pay $12.00")

    expect(page.get_by_role("alert")).to_contain_text("from $12.00 to $25.00")
    assert new_orders() == 0
    assert page.goto(page.url).status == 200, "the refused form's address can be opened"


def test_a_double_click_on_restock_adds_once(up, page):
    log_in(page, up, "/ops/products")
    before = up.product("TOTE")["available"]

    page.get_by_role("button", name="Restock TOTE").dblclick(delay=20)

    expect(page.get_by_text("TOTE now has").first).to_be_visible()  # one for each click
    assert up.product("TOTE")["available"] == before + 10


def test_a_long_address_does_not_scroll_sideways(up, open_page):
    page = open_page(up.url, viewport=PHONE)
    fill_cart(page, "DUCK")
    page.get_by_label("E-mail address").fill(f"{'a' * 60}@{'b' * 60}.example.com")
    order_id = pay(page)
    expect(page.locator("#order")).to_contain_text("We sent a confirmation")
    log_in(page, up)

    for path in (f"/orders/{order_id}", f"/ops/orders/{order_id}", "/ops/orders", "/ops/mailbox"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
