"""What happens to a purchase after it is placed: at the bank, in operations, at the provider."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from app.sandbox.events import APPROVED, FAILED, body_of
from app.stand_ins import bank, refunds
from app.webhooks import signatures
from steps.context import provider
from tests.real.shop import together
from workshop.servers import wait_until

# For a card that needs 3-D Secure: what its customer does, and how the order must then end.
AT_THE_BANK = {
    "approves": "confirmed",
    "approves, and no webhook comes": "confirmed",
    "approves, amid stale webhooks": "confirmed",
    "fails": "card_declined",
    "walks away": "timed_out",
}
AFTERWARDS = ("partial refund", "full refund", "two large refunds", "dashboard refund", "dispute")


@dataclass
class Purchase:
    basket: dict[str, int]
    card: str
    at_the_bank: str | None = None
    afterwards: str | None = None
    order_id: str | None = None
    refund_cents: int = 0  # what the shop has promised, or the provider has given


def answer_the_bank(shop, purchase):
    """Once, if the order asks for it now. A call that lands late can make the bank ask again."""
    reply = shop.http("GET", f"/api/orders/{purchase.order_id}")
    if not (action := reply.ok and reply.json()["next_action"]):
        return
    path = urlsplit(action["url"]).path
    payment_id, challenge = path.split("/")[-2:]
    match purchase.at_the_bank:
        case "approves" | "fails":
            answer = {"answer": purchase.at_the_bank.removesuffix("s")}
            shop.http("POST", path, data=answer, allow_redirects=False)
        case "approves, and no webhook comes":
            bank.answer(payment_id, challenge, approved=True)
        case "approves, amid stale webhooks":
            post_event(shop, APPROVED, payment_id)
            bank.answer(payment_id, challenge, approved=True)
            for kind in (FAILED, APPROVED, APPROVED):
                post_event(shop, kind, payment_id)
        case "walks away":  # rather than wait a quarter of an hour
            overdue = "UPDATE sagas SET deadline = now() WHERE order_id = :id"
            shop.sql("orders", overdue, id=purchase.order_id)


def follow_up(shop, purchase):
    """For an order that is confirmed."""
    order_id, total = purchase.order_id, shop.order(purchase.order_id).total_cents
    [payment_id] = shop.sql(
        "payments", "SELECT payment_id FROM payments WHERE order_id = :id", id=order_id
    )
    match purchase.afterwards:
        case "partial refund":
            assert [refund(shop, order_id, "one", amount_cents=123) for _ in range(2)] == [202, 202]
            purchase.refund_cents = 123
        case "full refund":
            lines = [{"sku": sku, "quantity": units} for sku, units in purchase.basket.items()]
            assert refund(shop, order_id, "one", restock=lines) == 202
            purchase.refund_cents = total
        case "two large refunds":
            cents = purchase.refund_cents = total * 2 // 3
            both = together(2, lambda n: refund(shop, order_id, str(n), amount_cents=cents))
            assert sorted(both) == [202, 409], both
        case "dashboard refund":
            purchase.refund_cents = provider.refund_part(payment_id, 77, None).amount_cents
            post_event(shop, "refund.created", payment_id)
        case "dispute":
            refunds.dispute(payment_id)
            post_event(shop, "charge.dispute.created", payment_id)


def refund(shop, order_id, key, **body):
    headers = {"Authorization": f"Bearer {shop.settings['ops_token']}", "Idempotency-Key": key}
    return _post(shop, f"/api/ops/orders/{order_id}/refunds", json=body, headers=headers)


def post_event(shop, kind, payment_id):
    body = body_of(kind, payment_id)
    headers = {signatures.HEADER: signatures.sign(body)}
    assert _post(shop, "/webhooks/stripe", data=body, headers=headers) == 200


def _post(shop, path, **options):
    """The first status that is not 503."""

    def post():
        status = shop.http("POST", path, **options).status_code
        return status != 503 and status

    return wait_until(post, f"an answer from {path}")
