"""The pages on PostgreSQL and Redis, where two operators' requests really run at once."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import requests

from tests.browser.chromium import expect
from tests.browser.site import press, says
from tests.browser.test_shopping import log_in
from tests.browser.test_what_is_owed import needing_attention, review_a_refund
from tests.real.conftest import postgres, redis
from tests.workshop.stack.running import running

__all__ = ["postgres", "redis"]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def up(browser, postgres, redis, tmp_path_factory):
    names = ("orders", "inventory", "payments", "sandbox")
    urls = {f"{name}_db_url": postgres.create_database(name) for name in names}
    with running(tmp_path_factory.mktemp("up"), broker_url=redis.url, **urls) as shop:
        yield shop


@pytest.fixture
def operator_at(up, open_page):
    def open_it(order_id):
        assert up.outcome(order_id) == "confirmed"
        log_in(page := open_page(up.url), up, f"/ops/orders/{order_id}")
        return page

    return open_it


def submit_at_once(pages):
    """Playwright drives one page at a time, so the forms are sent from threads."""
    read = "form => [form.action, [...new FormData(form)]]"
    forms = [page.locator("section form").evaluate(read) for page in pages]
    cookies = [{each["name"]: each["value"] for each in page.context.cookies()} for page in pages]
    together = Barrier(len(pages))

    def send(form, cookie):
        together.wait()
        return requests.post(*form, cookies=cookie, allow_redirects=False, timeout=60).status_code

    with ThreadPoolExecutor(len(pages)) as pool:
        return sorted(pool.map(send, forms, cookies))


@pytest.mark.parametrize("amounts", [("5", "5"), ("5", "7")], ids="-and-".join)
def test_two_operators_who_saw_one_page_make_one_refund(up, operator_at, amounts):
    order_id = up.buy()
    pages = [operator_at(order_id) for _ in amounts]
    for page, amount in zip(pages, amounts, strict=True):
        review_a_refund(page, amount)

    assert submit_at_once(pages) == [303, 409]

    press(pages[0], "Refund $")
    says(pages[0], "A refund was already made")
    pages[0].get_by_role("link", name="Back to the order").click()
    expect(pages[0].locator("#refunds .badge")).to_have_text(["succeeded"])


def test_failed_refunds_are_followed_until_they_are_dismissed(up, operator_at):
    order_id = up.buy("TEE", 2, "pm_card_refundFail")
    page = operator_at(order_id)
    for amount, owed in [("25", "$25.00"), ("3", "$28.00")]:
        review_a_refund(page, amount)
        press(page, "Refund $")
        says(page, f"The customer is still owed {owed}", "#where")
    assert order_id[:8] in needing_attention(page)

    page.goto("/ops/dead-letters")
    for left in (1, 0):
        with page.expect_navigation():
            page.get_by_role("button", name="Dismiss").first.click()
        expect(page.locator(".letter")).to_have_count(left)

    assert order_id[:8] not in needing_attention(page)
    for path in ("/ops/products", "/ops/mailbox", "/ops/orders?q=ada@example.com", "/ops"):
        assert page.goto(path).status == 200, path
    says(page, "The books balance", "#books")


def test_the_lab_kills_the_worker_and_leaves_servers_that_are_not_its_own_alone(up, open_page):
    page, order_id = open_page(up.url), up.buy()
    page.goto("/lab")
    expect(page.get_by_role("button", name="Wipe the broker")).to_have_count(0)

    page.get_by_label("Demonstration").select_option("06_idempotent_steps")
    press(page, "Run")
    expect(page.locator("#demonstration h2")).not_to_contain_text("running", timeout=240_000)
    expect(page.locator("#demonstration h2")).to_have_text("No damage")

    press(page, "Reset")
    assert up.status(order_id) == "confirmed"
