"""What customers, operators and banks do to a shop that runs on real SQLite files."""

from secrets import token_hex

from sqlalchemy import select

from app.audit import audit
from app.sandbox import events
from app.stand_ins import refunds
from app.stand_ins.models import LedgerRow, sandbox
from steps.context import provider
from steps.provider import Status

TOKEN = {"Authorization": "Bearer the-ops-token"}
CHALLENGED = "pm_card_threeDSecure2Required"


def audited(store):
    with store.app.app_context():
        return audit(live=False)


def paid(store, card="pm_card_visa", key=None):
    order = store.buy(card, key)
    store.work()
    return order


def work_until(store, task):
    """Returns the messages for `task`, which are taken off the queue and not handled."""
    taken = []
    for message in store.messages():
        (taken.append if message.headers["task"].endswith(f".{task}") else store.handle)(message)
    return taken


def ask_for_refund(store, order, cents=500, restock=False, key=None):
    body = {"amount_cents": cents, "restock": [{"sku": "MUG", "quantity": 1}] * restock}
    headers = TOKEN | {"Idempotency-Key": key or token_hex(8)}
    return store.client.post(f"/api/ops/orders/{order}/refunds", json=body, headers=headers)


def refund(store, order, *amount, **options):
    reply = ask_for_refund(store, order, *amount, **options)
    store.work()
    return reply


def payments_of(store, order):
    with store.app.app_context(), sandbox.read() as session:
        return session.scalars(select(LedgerRow).filter_by(order_id=order)).all()


def at_the_provider(store, order, action, event):
    (payment,) = payments_of(store, order)
    with store.app.app_context():
        action(payment.id)
        if event:
            events.send(event, payment.id)
    store.work()


def dispute(store, order, event="charge.dispute.created"):
    at_the_provider(store, order, refunds.dispute, event)


def refund_in_the_dashboard(store, order, cents, event="refund.created"):
    at_the_provider(store, order, lambda id: provider.refund_part(id, cents, None), event)


def give_all_back(store, order):
    """In the provider's dashboard."""
    (payment,) = payments_of(store, order)
    with store.app.app_context():
        if payment.status is Status.CAPTURED:
            provider.refund_part(payment.id, payment.amount_cents - payment.refunded_cents, None)
        elif payment.status is not Status.CANCELLED:
            provider.cancel(payment.id)


def one_order_of_each_kind(store):
    """The orders' ids, by what became of each."""
    made = {name: paid(store) for name in ("paid", "refunded", "sent back", "disputed", "staff")}
    refund(store, made["refunded"], restock=True)
    refund(store, made["sent back"])
    at_the_provider(store, made["sent back"], refunds.fail_latest, "refund.failed")
    dispute(store, made["disputed"])
    refund_in_the_dashboard(store, made["staff"], 100)
    made["refund failed"] = paid(store, "pm_card_refundFail")
    refund(store, made["refund failed"])
    made["declined"] = paid(store, "pm_card_visa_chargeDeclined")
    made["capture refused"] = paid(store, "pm_card_captureFail")
    made["waiting"] = paid(store, CHALLENGED)
    made["approved"] = store.buy()
    work_until(store, "capture_card")
    return made
