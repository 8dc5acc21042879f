"""Stripe's card field, against stand-ins. No request leaves this machine."""

from pathlib import Path

import pytest

from tests.browser.chromium import expect
from tests.browser.test_shopping import heading
from tests.parts import localstripe_url
from tests.workshop.stack.running import running

__all__ = ["localstripe_url"]

pytestmark = pytest.mark.slow

STRIPE = ("https://js.stripe.com/", "https://api.stripe.com/")
NUMBER = "4242424242424242"


@pytest.fixture(scope="module")
def up(browser, localstripe_url, tmp_path_factory):
    keys = {"stripe_key": "sk_test_local", "stripe_publishable_key": "pk_test_local"}
    folder = tmp_path_factory.mktemp("up")
    with running(folder, stripe_url=localstripe_url, **keys) as shop:
        yield shop


def open_cart(page, answer):
    page.context.route(lambda url: url.startswith("https://"), answer)
    page.goto("/")
    page.locator("#product-MUG").get_by_role("button").click()
    page.get_by_label("E-mail address").fill("ada@example.com")


def as_stripe(localstripe_url):
    def answer(route):
        path = route.request.url.split("/", 3)[3]
        if path == "v3/":
            route.fulfill(path=Path(__file__).with_name("stripe_stand_in.js"))
        elif path == "card":
            route.fulfill(content_type="text/html", body='<input><script src="/v3/"></script>')
        else:  # localstripe takes no publishable key for this call
            card = route.request.post_data.removeprefix("key=pk_test_local&")
            headers = route.request.headers | {"authorization": "Bearer sk_test_local"}
            url = f"{localstripe_url}/{path}"
            route.fulfill(response=route.fetch(url=url, post_data=card, headers=headers))

    return answer


def test_a_shopper_pays_by_card_and_no_card_number_reaches_the_shop(up, open_page, localstripe_url):
    page, requests = open_page(up.url, may_ask=STRIPE), []
    page.on("request", lambda request: requests.append(request))
    open_cart(page, as_stripe(localstripe_url))
    number = page.frame_locator("#card-field iframe").get_by_role("textbox")
    pay = page.get_by_role("button", name="Pay $")

    number.fill("4242")
    pay.click()
    expect(page.get_by_role("alert")).to_have_text("Your card number is incomplete.")
    number.fill(NUMBER)
    pay.dblclick()

    expect(heading(page)).to_have_text("Your order is confirmed")
    assert [each.url for each in requests if NUMBER in (each.post_data or "")] == [
        "https://api.stripe.com/v1/payment_methods"
    ]
    assert up.product("MUG")["sold"] == 1
    assert "stripe" not in page.reload().headers["content-security-policy"]


def test_a_card_field_that_cannot_load_says_so(up, open_page):
    page = open_page(up.url, may_ask=STRIPE)

    open_cart(page, lambda route: route.abort())

    expect(page.get_by_role("alert")).to_contain_text("could not be loaded")
    expect(page.get_by_role("button", name="Pay $")).to_be_disabled()
