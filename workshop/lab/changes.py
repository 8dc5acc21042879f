"""What a commit meant, read from the rows before and after it, so on any stage's code."""

from collections.abc import Iterator

from sagalab import Change, Row, Version
from steps.money import dollars
from steps.tables import InboxColumns
from tasks.services import SERVICES
from workshop.lab import effects

REASONS = {"out_of_stock": "out of stock", "customer_cancelled": "the customer asked"}
TURNS = {"PAYMENT_APPROVED": "is approved", "COMPENSATING": "is being undone"}
MOVES = {
    ("available", "reserved"): "held",
    ("available", "sold"): "sold",
    ("reserved", "sold"): "sold",
    ("reserved", "available"): "released",
    ("sold", "available"): "put back on the shelf",
}
MONEY = {
    "authorized": "provider authorized {}",
    "captured": "provider charged {}",
    "refunded": "provider refunded {}",
    "voided": "provider voided the hold on {}",
}
COUNTS = ("available", "reserved", "sold")


def describe(old: Version, new: Version) -> list[Change]:
    readers = (_orders, _sagas, _stock, _outcomes, _added_steps, _payments, _mail, _refunds)
    changes = [change for reader in readers for change in reader(old, new)]
    return sorted(changes, key=lambda change: change.effect == effects.ORDER_CONFIRMED)


def movements(old: Version, new: Version) -> Iterator[tuple[str, Row]]:
    """What a card statement would show for this change to the provider's ledger."""
    for was, row in _changed(old, new, "sandbox_payments", "id"):
        if row["refunded_cents"] > was.get("refunded_cents", 0):
            yield (
                "refunded",
                row | {"amount_cents": row["refunded_cents"] - was.get("refunded_cents", 0)},
            )
        elif row["status"] == "cancelled" and was.get("status") == "authorized":
            yield "voided", row
        elif row["status"] in ("authorized", "captured") and row["status"] != was.get("status"):
            yield row["status"], row


def _changed(old: Version, new: Version, table: str, *key: str) -> Iterator[tuple[Row, Row]]:
    """Each row that is new or different, after what it was: {} if it is new."""
    if old.contents.get(table) is new.contents.get(table):
        return
    before = {tuple(row[name] for name in key): row for row in old.table(table)}
    for row in new.table(table):
        if (was := before.get(tuple(row[name] for name in key), {})) != row:
            yield was, row


def _because(reason: str | None) -> str:
    return f": {REASONS.get(reason, reason.replace('_', ' '))}" if reason else ""


def _orders(old: Version, new: Version) -> Iterator[Change]:
    for was, row in _changed(old, new, "orders", "id"):
        order, name = row["id"], f"order {row['id'][:8]}"
        if not was:
            text = f"{name} accepted, {dollars(row['total_cents'])}"
            yield Change(text, effects.ORDER_SAVED, order)
        if row["status"] == "confirmed" != was.get("status"):
            yield Change(f"{name} confirmed", effects.ORDER_CONFIRMED, order)
        if row["status"] == "cancelled" != was.get("status"):
            text = f"{name} cancelled{_because(row['reason'])}"
            yield Change(text, effects.ORDER_CANCELLED, order)


def _sagas(old: Version, new: Version) -> Iterator[Change]:
    for was, row in _changed(old, new, "sagas", "order_id"):
        order, name = row["order_id"], f"order {row['order_id'][:8]}"
        if row["state"] != was.get("state") and row["state"] in TURNS:
            yield Change(f"{name} {TURNS[row['state']]}{_because(row['reason'])}", None, order)
        elif row["resends"] > was.get("resends", 0):
            yield Change(f"{name} has stopped moving, so its message is sent again", None, order)


def _stock(old: Version, new: Version) -> Iterator[Change]:
    expired = [
        row for _, row in _changed(old, new, "holds", "order_id") if row["state"] == "expired"
    ]
    for was, row in _changed(old, new, "stock", "sku"):
        moved = {count: row[count] - was.get(count, 0) for count in COUNTS}
        if not any(moved.values()):
            continue
        source, target = min(COUNTS, key=moved.__getitem__), max(COUNTS, key=moved.__getitem__)
        if sum(moved.values()) == 0 and (verb := MOVES.get((source, target))):
            text = f"{moved[target]} {row['sku']} {verb}{': the hold expired' if expired else ''}"
        else:
            text = f"{row['sku']} set to {row['available']} available, {row['sold']} sold"
        effect = effects.STOCK_TAKEN if moved["available"] < 0 else effects.STOCK_RETURNED
        subject = expired[0]["order_id"] if expired else ""
        yield Change(text, effect if moved["available"] else None, subject)


def _outcomes(old: Version, new: Version) -> Iterator[Change]:
    for _, row in _changed(old, new, "inventory_inbox", "order_id", "step"):
        if row["outcome"] in ("out_of_stock", "timed_out") and not row["undone_at"]:
            why = "out of stock" if row["outcome"] == "out_of_stock" else "the hold has expired"
            yield Change(f"refused: {why}", None, row["order_id"])


def _added_steps(old: Version, new: Version) -> Iterator[Change]:
    """A step of a service that this file does not know is told by its key in the inbox."""
    for name in sorted(SERVICES.keys() - {"orders", "inventory", "payments"}):
        inbox = SERVICES[name].database.model_with(InboxColumns).__tablename__  # type: ignore[attr-defined]
        for was, row in _changed(old, new, inbox, "order_id", "step"):
            if row["outcome"] != was.get("outcome"):
                yield Change(f"{row['step']}: {row['outcome']}", None, row["order_id"])


def _payments(old: Version, new: Version) -> Iterator[Change]:
    for movement, row in movements(old, new):
        text = MONEY[movement].format(dollars(row["amount_cents"]))
        yield Change(text, None, row["order_id"], "provider")
    for was, row in _changed(old, new, "sandbox_payments", "id"):
        if row["challenge"] != was.get("challenge"):
            asks = "starts a new challenge" if was.get("challenge") else "asks for the customer"
            yield Change(f"the bank {asks}", None, row["order_id"], "provider")


def _mail(old: Version, new: Version) -> Iterator[Change]:
    for _, row in _changed(old, new, "sandbox_mail", "id"):
        what = "refund" if "refund" in row["subject"] else "confirmation"
        yield Change(f"{what} mailed", peer="mail server")


def _refunds(old: Version, new: Version) -> Iterator[Change]:
    for was, row in _changed(old, new, "refunds", "id"):
        if row["state"] != was.get("state"):
            state = "accepted" if row["state"] == "requested" else f"recorded as {row['state']}"
            text = f"refund of {dollars(row['amount_cents'])} {state}"
            yield Change(text, None, row["order_id"])
