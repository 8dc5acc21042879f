"""An operator refunds an order under `up`, and the page follows the refund."""

import pytest

from tests.browser.chromium import PHONE, expect
from tests.browser.test_shopping import log_in
from tests.workshop.stack.running import running

pytestmark = pytest.mark.slow


def test_a_double_click_makes_one_refund_and_the_page_follows_it(open_page, tmp_path):
    with running(tmp_path) as up:
        order_id, page = up.buy("MUG", 2), open_page(up.url, viewport=PHONE)
        assert up.outcome(order_id) == "confirmed"
        log_in(page, up, f"/ops/orders/{order_id}")

        page.get_by_label("Amount in dollars").fill("5")
        page.get_by_label("Put back in stock").fill("1")
        page.get_by_role("button", name="Review the refund").click()
        with page.expect_navigation():
            page.get_by_role("button", name="Refund $5.00").dblclick()
        page.goto(f"/ops/orders/{order_id}")

        expect(page.locator("#refunds .badge")).to_have_text(["succeeded"])
        expect(page.locator("#where")).to_contain_text("Nothing is left to do")
        assert up.api(f"/api/orders/{order_id}")["refunded_cents"] == 500
        assert up.product("MUG")["sold"] == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
