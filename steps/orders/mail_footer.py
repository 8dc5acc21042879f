"""The end of every mail about an order: its id, and a link to its page."""

from urllib.parse import urlsplit

from flask import current_app

from steps.orders.models import Order

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def footer(order: Order) -> str:
    site = current_app.extensions["settings"].site_url or _if_loopback(order.site)
    link = f"{site.rstrip('/')}/orders/{order.id}\n" if site else ""
    return f"Order {order.id}\n{link}"


def _if_loopback(site: str | None) -> str | None:
    """The buyer chooses both the Host header and the recipient. A link to any other host would
    let a stranger send their own link in the shop's name."""
    return site if site and urlsplit(site).hostname in LOOPBACK else None
