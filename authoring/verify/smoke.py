"""The one test that every stage must pass, before its lesson and after."""

from typing import Any


def test_the_stage_serves_a_page_and_completes_a_checkout(shop: Any) -> None:
    assert shop.client.get("/").status_code == 200, "the storefront does not open"

    order = shop.buy("MUG")
    shop.settle()

    assert order.status == "confirmed", "a good card does not get its order"
    shop.assert_books_balance()
