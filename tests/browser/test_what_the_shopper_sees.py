"""The shopper pays for what they saw, and is told what became of it."""

import re

import pytest
import time_machine

from steps.clock import now
from tests.browser.chromium import PHONE, expect
from tests.browser.site import LAPTOP, photograph, press, says
from tests.browser.test_shopping import fill_cart, heading, log_in, pay

pytestmark = pytest.mark.slow

WITH_AND_WITHOUT_SCRIPTS = pytest.mark.parametrize("scripts", [True, False], ids=["js", "no-js"])


@pytest.fixture
def scripts():
    return True


@pytest.fixture
def page(site, open_page, scripts):
    site.sell("TEE", "T-shirt", 2500)
    return open_page(site.url, viewport=LAPTOP, java_script_enabled=scripts)


def totals(site):
    return [cents for (cents,) in site.sql("orders", "SELECT total_cents FROM orders")]


@WITH_AND_WITHOUT_SCRIPTS
@pytest.mark.parametrize(("change", "cents"), [("price", 9900), ("quantity", 5400)])
def test_the_second_click_on_pay_does_not_accept_a_new_total(site, page, change, cents):
    fill_cart(page, "MUG")
    if change == "price":
        site.api("/ops/products/MUG", {"price_cents": cents}, "PATCH")
    else:
        page.get_by_label("In the cart: Mug").fill("3")
    press(page, "Pay $18.00")
    assert totals(site) == []

    page.get_by_role("button", name=f"Pay ${cents // 100}.00").click()  # on the page that came back

    assert totals(site) == []
    agreement = page.get_by_label(f"I agree to the total of ${cents // 100}.00")
    expect(agreement).to_be_focused()
    photograph(page, f"new-{change}")
    agreement.check()
    pay(page)
    assert totals(site) == [cents]


@WITH_AND_WITHOUT_SCRIPTS
@pytest.mark.parametrize("button", ["Update", "Pay $", "Remove Sock"])
def test_every_button_of_the_cart_keeps_all_that_was_typed(site, page, button):
    site.sell("SOCK", "Sock", 100)
    for sku in ("MUG", "TEE", "SOCK"):
        fill_cart(page, sku, card="Has no funds")
    page.get_by_label("In the cart: Mug").fill("2")
    page.get_by_label("In the cart: T-shirt").fill("3")
    page.get_by_label("E-mail address").fill("ada@example.com")

    with page.expect_navigation():
        page.get_by_role("button", name=button).first.click()

    assert totals(site) == []
    says(page, "Pay $111.00" if "Remove" in button else "Pay $112.00", "#cart")
    expect(page.get_by_label("E-mail address")).to_have_value("ada@example.com")
    expect(page.get_by_label("Has no funds")).to_be_checked()


def test_a_refund_that_the_bank_sends_back_is_corrected_to_the_shopper(site, page, open_page):
    order_id, operator = site.order(), open_page(site.url)
    site.refund(order_id, 500)
    page.goto(f"/orders/{order_id}")
    says(page, re.compile(r"Refunded\s+\$5.00"))
    log_in(operator, site, f"/ops/orders/{order_id}")

    press(operator, "Fail the latest refund")
    site.work()
    site.skip(600)

    assert ["sent the refund of $5.00 back" in mail for mail in site.mails()] == [0, 0, 1]
    says(page, "Your bank sent our refund of $5.00 back")
    photograph(page, "refund-sent-back")


@pytest.mark.parametrize("action", ["Update", "Remove", "Add to cart: T-shirt", "reload"])
def test_a_tab_is_told_that_its_cart_was_ordered_in_another(page, action):
    fill_cart(page, "MUG")
    other = page.context.new_page()
    other.goto("/")
    order_id = pay(other)

    page.reload() if action == "reload" else press(page, action)

    says(page, re.compile(f"ordered.*order {order_id[:8]}"))


def test_an_order_that_waits_for_the_bank_is_on_the_front_page_with_its_deadline(site, page):
    fill_cart(page, "MUG", card="Needs 3-D Secure")
    order_id = pay(page)
    site.work()
    by_then = re.compile(r"by \d\d:\d\d UTC, in \d+ min")

    says(page, by_then, ".verdict")
    photograph(page, "waiting-order")
    page.goto("/")

    says(page, f"Order {order_id[:8]} is waiting for you to confirm the payment")
    says(page, by_then)
    photograph(page, "waiting-front")


def test_a_sold_out_order_keeps_the_reason_that_it_had(site, page):
    order_id = site.order(mugs=101)
    site.api("/ops/products/MUG/restock", {"quantity": 50})

    page.goto(f"/orders/{order_id}")

    says(page, "Mug: only 100 left", ".verdict")


def test_nothing_covers_the_email_field_on_a_phone(page):
    page.set_viewport_size(PHONE | {"height": 500})  # the keyboard takes the rest
    fill_cart(page, "MUG")

    on_top = page.get_by_label("E-mail address").evaluate("""(field) => {
        const seen = new Set();
        for (let top = 0; top < document.body.scrollHeight; top += 10) {
            scrollTo(0, top);
            const {x, y, width, height} = field.getBoundingClientRect();
            seen.add(document.elementFromPoint(x + width / 2, y + height / 2)?.localName);
        }
        return [...seen].filter(Boolean);
    }""")

    assert on_top == ["input"], "at some scroll position, another element is on top"


def test_the_page_updates_while_the_order_number_is_selected(site, page):
    fill_cart(page, "MUG")
    order_id = pay(page)
    page.locator(".eyebrow .id").select_text()

    site.work()

    expect(heading(page)).to_have_text("Your order is confirmed")
    assert page.evaluate("String(getSelection())") == order_id[:8]


@WITH_AND_WITHOUT_SCRIPTS
def test_a_double_click_on_add_adds_one_and_a_later_click_another(page):
    page.goto("/")
    with time_machine.travel(now(), tick=False) as clock:
        press(page, "Add to cart: Mug")
        clock.shift(0.48)
        press(page, "Add to cart: Mug")
        assert page.get_by_label("In the cart: Mug").input_value() == "1"

        clock.shift(2)
        press(page, "Add to cart: Mug")
        assert page.get_by_label("In the cart: Mug").input_value() == "2"


def test_each_mail_links_to_its_order(site, page):
    fill_cart(page, "MUG")
    order_id = pay(page)
    site.work()
    site.refund(order_id, 500)

    assert [page.url in mail for mail in site.mails()] == [True, True]


def test_the_bank_tells_nothing_to_a_wrong_challenge(site, page):
    fill_cart(page, "MUG", card="Needs 3-D Secure")
    order_id = pay(page)
    site.work()
    wrong = page.get_by_role("link", name="Continue to your bank").get_attribute("href") + "0"

    shown = page.goto(wrong)
    answered = page.request.post(wrong, form={"answer": "approve"}, max_redirects=0)

    assert order_id not in f"{page.content()} {answered.headers} {answered.text()}"
    assert (shown.status, answered.status) == (404, 404)
