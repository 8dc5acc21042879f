"""Nothing that the shop owes goes out of an operator's sight."""

import re

import pytest

from steps.outcomes import PermanentError
from tests.browser.chromium import expect
from tests.browser.site import LAPTOP, photograph, press, says
from tests.browser.test_shopping import fill_cart, log_in, pay, step

pytestmark = pytest.mark.slow

FAILS_REFUNDS = "pm_card_refundFail"


@pytest.fixture
def page(site, open_page):
    page = open_page(site.url, viewport=LAPTOP)
    log_in(page, site, "/ops/dead-letters")
    return page


@pytest.fixture
def refuse(site, monkeypatch):
    """`refuse("mailer", "send")` makes that call fail for good, until `monkeypatch.undo()`."""

    def fail(*_, **__):
        raise PermanentError("550 no such user")

    return lambda part, call: monkeypatch.setattr(site.app.extensions[part], call, fail, False)


def letters(page):
    page.goto("/ops/dead-letters")
    return page.locator(".letter").count()


def needing_attention(page):
    page.goto("/ops/orders?show=attention")
    return page.locator("table a.id").all_inner_texts()


def review_a_refund(page, typed):
    page.get_by_label("Amount").fill(typed)
    press(page, "Review the refund")


def test_each_refund_that_fails_has_its_own_letter(site, page):
    order_id = site.order(card=FAILS_REFUNDS)
    site.refund(order_id, 2500)
    site.refund(order_id, 300)

    assert letters(page) == 2
    says(page, re.compile(r"\$25.00.*\$3.00", re.S))
    photograph(page, "two-letters")


def test_each_mail_that_is_refused_has_its_own_letter(site, page, refuse, monkeypatch):
    order_id = site.order()
    refuse("mailer", "send")
    site.refund(order_id, 2500)
    site.refund(order_id, 300)
    monkeypatch.undo()
    assert letters(page) == 2

    with page.expect_navigation():
        page.get_by_role("button", name="Replay").first.click()
    site.work()

    assert letters(page) == 1
    assert ["$25.00" in mail for mail in site.mails()[1:]] == [True]


def test_a_dismissed_refund_stays_dismissed_until_it_is_sent_again(site, page, refuse, monkeypatch):
    order_id = site.order()
    refuse("provider", "refund_part")
    site.refund(order_id, 500)
    assert letters(page) == 1

    press(page, "Dismiss")
    site.skip(600)

    assert letters(page) == 0
    page.goto(f"/ops/orders/{order_id}")
    says(page, "The refund of $5.00 was dismissed, and the shop has not seen it paid", "#where")
    monkeypatch.undo()
    press(page, "Send again")
    site.work()
    assert site.refunds(order_id) == [(500, "succeeded")]


def test_a_refund_can_be_dismissed_while_the_confirmation_is_retried(site, page):
    order_id = site.order(card=FAILS_REFUNDS)
    site.sql("orders", "UPDATE orders SET mailed_at = NULL")
    site.sql("orders", "UPDATE sagas SET due_at = deadline")
    site.refund(order_id, 500)
    assert letters(page) == 1

    press(page, "Dismiss")

    assert letters(page) == 0


def test_money_is_shown_as_owed_until_new_refunds_have_paid_it(site, page):
    order_id = site.order(card=FAILS_REFUNDS)
    site.refund(order_id, 2500)
    site.refund(order_id, 300)
    page.goto(f"/ops/orders/{order_id}")
    says(page, "The customer is still owed $28.00", "#where")
    photograph(page, "owed")
    site.sql("sandbox", "UPDATE sandbox_payments SET card = 'pm_card_visa'")

    for cents, said, parked in [(300, "$25.00", 1), (1000, "$15.00", 1), (1500, "Nothing", 0)]:
        site.refund(order_id, cents)
        says(page, said, "#where")
        expect(page.locator(".letter")).to_have_count(parked)


def test_a_dispute_needs_attention(site, page):
    order_id, _ = site.order(), site.order()
    page.goto(f"/ops/orders/{order_id}")
    press(page, "Open a dispute")
    site.work()

    assert needing_attention(page) == [order_id[:8]]
    says(page, "A dispute of $36.00 is open")
    photograph(page, "attention")


def test_a_stuck_refund_needs_attention_and_can_be_sent_again(site, page):
    order_id = site.order()
    site.api(f"/ops/orders/{order_id}/refunds", {"amount_cents": 500})
    site.store.lose_messages()
    site.sql("orders", "UPDATE refunds SET due_at = '2999-01-01 00:00:00'")  # no sweep will help
    assert needing_attention(page) == []
    site.skip(600)

    assert needing_attention(page) == [order_id[:8]]
    page.get_by_role("link", name=order_id[:8]).click()
    press(page, "Send again")
    site.work()

    assert site.refunds(order_id) == [(500, "succeeded")]
    assert needing_attention(page) == []


@pytest.mark.parametrize("typed", ["18.00", " $18 "])
def test_a_refund_is_typed_in_dollars_and_shown_before_it_is_paid(site, page, typed):
    order_id = site.order()
    page.goto(f"/ops/orders/{order_id}")

    review_a_refund(page, typed)

    assert site.refunds(order_id) == []
    photograph(page, "review")
    press(page, "Refund $18.00")
    assert site.refunds(order_id) == [(1800, "requested")]


def test_going_back_and_submitting_makes_no_second_refund(site, page):
    order_id = site.order()
    page.goto(f"/ops/orders/{order_id}")
    review_a_refund(page, "5")
    press(page, "Refund $5.00")

    page.go_back()

    says(page, "A refund was already made")
    expect(page.get_by_role("button", name="Refund")).to_have_count(0)
    page.go_back()
    review_a_refund(page, "5")
    says(page, re.compile(r"Its refunds so far\s+Refund of \$5.00"))
    assert len(site.refunds(order_id)) == 1


def test_a_price_is_typed_in_dollars(site, page):
    page.goto("/ops/products")
    page.get_by_text("Change name or price").click()
    page.get_by_label("New price").fill("25.00")

    press(page, "Save MUG")

    assert site.api("/products", method="GET")["products"][0]["price_cents"] == 2500


def test_an_open_order_page_follows_what_happens_later_and_keeps_what_is_typed(
    site, page, open_page
):
    order_id, colleague = site.order(), open_page(site.url)
    site.refund(order_id, 500)
    page.goto(f"/ops/orders/{order_id}")
    page.get_by_label("Amount").fill("12")
    log_in(colleague, site, f"/ops/orders/{order_id}")

    for button, said in [("Fail the latest", "still owed $5.00"), ("Open a dispute", "Disputed")]:
        press(colleague, button)
        site.work()
        says(page, said)

    expect(page.get_by_label("Amount")).to_have_value("12")
    expect(page.get_by_label("Amount")).to_be_focused()


def test_the_refund_form_appears_when_the_order_is_confirmed(site, page):
    order_id = site.store.buy()
    page.goto(f"/ops/orders/{order_id}")

    site.work()

    expect(page.get_by_label("Amount")).to_be_visible()


def test_no_page_polls_the_address_of_a_form(site, page):
    order_id = site.order()
    site.api(f"/ops/orders/{order_id}/refunds", {"amount_cents": 500})
    page.goto(f"/ops/orders/{order_id}")

    review_a_refund(page, "9999")

    says(page, "only $31.00 is left to refund")
    for address in page.locator("[data-live]").evaluate_all("all => all.map(e => e.dataset.live)"):
        assert page.request.get(address, max_redirects=0).status == 200


@pytest.mark.parametrize(
    ("path", "said"),
    [("dead-letters", "$5.00"), ("orders", "ada@example.com"), ("products", re.compile(r"\b98\b"))],
)
def test_each_list_updates_by_itself_and_says_when_it_cannot(site, page, path, said):
    page.goto(f"/ops/{path}")

    site.refund(site.order(card=FAILS_REFUNDS), 500)
    says(page, said)

    page.route("**/ops/**", lambda route: route.abort())
    says(page, "this page may be out of date")


def test_a_recount_is_not_made_current_by_the_pages_own_update(site, page):
    page.goto("/ops/products")
    site.order()
    says(page, re.compile(r"\b98\b"))

    page.get_by_label("Units of MUG counted").fill("99")
    press(page, "Recount MUG")

    says(page, "the stock changed while you counted")


def test_a_replay_says_what_came_of_it(site, page, refuse, monkeypatch):
    refuse("mailer", "send")
    site.order()
    assert letters(page) == 1

    press(page, "Replay")
    site.work()
    says(page, "It failed again")

    monkeypatch.undo()
    press(page, "Replay")
    says(page, "It has not finished yet")
    site.work()
    says(page, "It went through")
    photograph(page, "replayed")


@pytest.mark.parametrize(
    "change",
    ["orders SET status", "orders SET reason", "sagas SET state", "refunds SET state"],
)
def test_an_unknown_status_is_shown_and_breaks_no_page(site, page, change):
    order_id = site.order()
    site.refund(order_id, 500)
    site.sql("orders", f"UPDATE {change} = 'shipped'")

    for path in ("/ops", "/ops/orders", f"/orders/{order_id}", f"/ops/orders/{order_id}"):
        assert page.goto(path).status == 200, path
    says(page, "shipped")


def test_a_failed_challenge_is_in_the_history(site, page):
    fill_cart(page, "MUG", card="Needs 3-D Secure")
    order_id = pay(page)
    site.work()
    page.get_by_role("link", name="Continue to your bank").click()
    press(page, "Fail")
    site.work()

    page.goto(f"/ops/orders/{order_id}")

    expect(step(page, "Authorize the card")).to_contain_text("3-D Secure failed")


def test_the_largest_count_fits_its_box(site, page):
    site.sell("PIN", "Pin", 100, quantity=1_000_000_000)
    page.goto("/ops/products")

    box = page.get_by_label("Units of PIN counted")

    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")
    photograph(page, "products")


@pytest.mark.parametrize(
    "typed", ["ada@bücher.de", "ada@bu\u0308cher.de", "ada@xn--bcher-kva.de", "ada@straße.de"]
)
def test_an_address_is_found_as_it_was_typed(page, typed):
    fill_cart(page, "MUG")
    page.get_by_label("E-mail address").fill(typed)
    order_id = pay(page)
    page.goto("/ops/orders")

    page.get_by_role("searchbox").fill(typed)
    press(page, "Search")

    assert page.locator("table a.id").all_inner_texts() == [order_id[:8]]
