import re
import sqlite3
from contextlib import closing

import pytest

from app.stand_ins.cards import CARDS
from tests.browser.chromium import PHONE, expect
from tests.workshop.stack.running import running

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror=alert(1)><b>"Bold"</b>'
ADDRESS = "o'brien&lt@example.com"


@pytest.fixture(scope="module")
def up(browser, tmp_path_factory):
    """No sweep comes to the rescue, and a slow card outlasts any test."""
    times = {"provider_timeout_s": 500, "visibility_timeout_s": 600, "resend_after_s": 600}
    with running(tmp_path_factory.mktemp("up"), hold_s=900, saga_timeout_s=900, **times) as shop:
        yield shop


@pytest.fixture
def page(up, open_page):
    return open_page(up.url)


def fill_cart(page, sku, quantity=1, card="Pays"):
    page.goto("/")
    page.locator(f"#product-{sku}").get_by_role("spinbutton").fill(str(quantity))
    page.locator(f"#product-{sku}").get_by_role("button").click()
    page.get_by_label(card, exact=True).check()


def pay(page):
    page.get_by_role("button", name="Pay $").click()
    page.wait_for_url("**/orders/*")
    return page.url.rpartition("/")[2]


def log_in(page, up, path="/ops"):
    page.goto(path)
    page.get_by_label("Token").fill(up.token)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(f"{up.url}{path}")


def heading(page):
    return page.get_by_role("heading", level=1)


def step(page, label):
    return page.locator(".timeline li", has_text=label)


def sql(up, database, statement, *values):
    file = up.folder / "instance" / f"{database}.sqlite"
    with closing(sqlite3.connect(file, timeout=60)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def test_a_good_card_confirms_and_its_mail_arrives(up, page):
    fill_cart(page, "MUG", 2)
    order_id = pay(page)

    expect(heading(page)).to_have_text("Your order is confirmed")
    expect(page.locator(".timeline .done")).to_have_count(8)
    expect(page.locator("#statement")).to_contain_text(re.compile(r"\$36.00\s+Charged"))
    log_in(page, up, "/ops/mailbox")
    expect(page.locator("article", has_text=order_id)).to_contain_text("We charged $36.00")


@pytest.mark.parametrize(
    ("quantity", "card", "reason"),
    [
        (1, "Is declined", "Your card was declined."),
        (999, "Pays", "We did not have as many in stock as you ordered."),
    ],
)
def test_a_refused_order_cancels_with_the_stock_back_and_a_reason(up, page, quantity, card, reason):
    available = up.product("TEE")["available"]
    fill_cart(page, "TEE", quantity, card)
    pay(page)

    expect(heading(page)).to_have_text("Your order is cancelled")
    expect(page.locator(".verdict")).to_contain_text(reason)
    expect(step(page, "Put the stock back")).to_have_class(
        "undone" if quantity == 1 else "unneeded"
    )
    page.get_by_role("link", name="Back to the shop").click()
    expect(page.locator("#product-TEE")).to_contain_text(f"{available} in stock")


def test_the_page_follows_a_cancel_without_a_reload(up, page):
    fill_cart(page, "SOCKS", card="Pays slowly")
    order_id = pay(page)
    expect(step(page, "Authorize the card")).to_have_class("waiting")
    page.evaluate("window.neverReloaded = true")
    page.get_by_role("link", name="Back to the shop").focus()

    up.api(f"/api/orders/{order_id}/cancel", {})

    expect(heading(page)).to_have_text("Your order is cancelled")
    expect(page.locator("#announcer")).to_contain_text("You asked us to cancel it.")
    expect(page.get_by_role("link", name="Back to the shop")).to_be_focused()
    assert page.evaluate("window.neverReloaded")


def test_a_double_click_and_a_reload_place_one_order(up, page):
    fill_cart(page, "DUCK")
    page.get_by_label("E-mail address").fill("twice@example.com")
    # The browser drops the reply to a first click once the second is made.
    page.evaluate("""() => {
        const form = document.querySelector("[action='/checkout']");
        const body = new URLSearchParams(new FormData(form));
        return fetch(form.action, {method: "POST", body, redirect: "manual"}).then(() => null);
    }""")

    page.get_by_role("button", name="Pay $").dblclick()
    page.wait_for_url("**/orders/*")
    page.reload()

    expect(heading(page)).to_have_text("Your order is confirmed")
    assert sql(up, "orders", "SELECT count(*) FROM orders WHERE email LIKE 'twice@%'") == [(1,)]


def test_a_phone_with_no_javascript_can_buy_by_keyboard_alone(up, open_page):
    page = open_page(up.url, viewport=PHONE, java_script_enabled=False)

    def tab_to_and_press(name):
        wanted = page.get_by_role("button", name=name).first
        wanted.wait_for()
        for _ in range(40):
            page.keyboard.press("Tab")
            if wanted.and_(page.locator(":focus")).count():
                return page.keyboard.press("Enter")
        pytest.fail(f"the keyboard never reached {name}")

    page.goto("/")
    tab_to_and_press("Add to cart")
    tab_to_and_press("Pay $")

    expect(heading(page)).to_have_text("Your order is confirmed")


def test_an_operator_finds_a_parked_order_and_replays_it_to_its_end(up, page):
    fill_cart(page, "TOTE", card=CARDS["pm_card_voidFail"].label)
    order_id = pay(page)
    expect(page.locator("#statement")).to_contain_text("Set aside, not charged")
    page.get_by_role("button", name="Cancel the order").click()
    expect(step(page, "Void the payment")).to_have_class("parked")

    log_in(page, up)
    page.get_by_role("link", name="Need attention").click()
    page.get_by_role("row", name="Parked").get_by_role("link", name=order_id[:8]).click()
    expect(page.locator(".letter")).to_contain_text("the provider will not cancel")
    mend = "UPDATE sandbox_payments SET card = 'pm_card_visa' WHERE order_id = ?"
    sql(up, "sandbox", mend, order_id)  # as the provider's support would
    page.get_by_role("button", name="Replay").click(delay=2500)  # the page ticks meanwhile

    expect(heading(page)).to_have_text(f"Order {order_id[:8]} is cancelled")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#books")).to_contain_text("The books balance")


def test_markup_in_names_and_addresses_stays_text_and_every_page_fits_a_phone(up, open_page):
    page, name = open_page(up.url, viewport=PHONE), MARKUP + "W" * 100
    up.api("/api/ops/products", {"sku": "ODD", "name": name, "price_cents": 100, "quantity": 5})
    fill_cart(page, "ODD")
    page.get_by_label("E-mail address").fill(ADDRESS)
    order_id = pay(page)
    expect(page.locator(".verdict")).to_contain_text(ADDRESS)
    log_in(page, up)
    fill_cart(page, "ODD")

    for path, texts in {
        "/": [name],
        f"/orders/{order_id}": [name, ADDRESS],
        "/ops": [],
        "/ops/orders": [ADDRESS],
        f"/ops/orders?q={MARKUP}@": [],
        f"/ops/orders/{order_id}": [name, ADDRESS],
        "/ops/products": [name],
        "/ops/mailbox": [name, ADDRESS],
    }.items():
        page.goto(path)
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img, main b").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
