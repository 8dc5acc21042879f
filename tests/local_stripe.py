"""`python tests/local_stripe.py` serves localstripe on loopback, and prints its port.

localstripe's own command listens on every interface and keeps its data in a shared file. It also
follows an older API, so this adds what the adapter uses of the current one.
"""

import socket

from aiohttp import web
from localstripe import resources
from localstripe.resources import PaymentIntent, PaymentMethod, Refund

create, list_all = PaymentIntent._api_create, PaymentIntent._api_list_all
confirm, find_card = PaymentIntent._api_confirm, PaymentMethod._api_retrieve
list_refunds = Refund._api_list_all


def create_for_cards(allowed_payment_method_types, **fields):
    return create(payment_method_types=allowed_payment_method_types, **fields)


def by_time(list_them):
    def list_between(url, created=None, **more):
        page, times = list_them(url, **more), created or {}
        first, last = int(times.get("gte", 0)), float(times.get("lte", "inf"))
        page._list = [each for each in reversed(page._list) if first <= each.created <= last]
        return page

    return staticmethod(list_between)


def set_card(id, payment_method):
    PaymentMethod._api_retrieve(payment_method)  # 404 if there is no such card
    PaymentIntent._api_update(id, payment_method=payment_method)


def confirm_with_a_way_back(id, payment_method, return_url=None):
    if PaymentIntent._api_retrieve(id).status == "requires_payment_method":
        set_card(id, payment_method)
    intent = confirm(id)
    if intent.next_action and return_url:
        page = {"url": f"https://hooks.stripe.invalid/{id}", "return_url": return_url}
        intent.next_action = {"type": "redirect_to_url", "redirect_to_url": page}
    return intent


def find_test_card(id):
    if id != "pm_card_threeDSecure2Required":
        return find_card(id)
    card = {"number": "4000000000003220", "exp_month": "12", "exp_year": "2099", "cvc": "123"}
    return PaymentMethod(type="card", card=card)


def amount_received(intent):
    return intent.amount if intent.status == "succeeded" else 0


async def no_disputes(request):
    return web.json_response({"object": "list", "data": [], "has_more": False})


def main():
    resources.Store.dump_to_disk = lambda store: None
    PaymentIntent._api_create = staticmethod(create_for_cards)
    PaymentIntent._api_list_all = by_time(list_all)
    Refund._api_list_all = by_time(list_refunds)
    PaymentIntent.amount_received = property(amount_received)
    PaymentMethod._api_retrieve = staticmethod(find_test_card)
    resources.extra_apis[:] = [
        (method, path, confirm_with_a_way_back if handler == confirm else handler)
        for method, path, handler in resources.extra_apis
    ]
    from localstripe import server  # it makes its routes on import, from the classes above

    server.app.router.add_get("/v1/disputes", no_disputes)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(server.app, sock=listener, print=None)


if __name__ == "__main__":
    main()
