"""What counts as damage at the end of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import permutations
from typing import TYPE_CHECKING

from sagalab import Row, seconds

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

Findings = Iterator[tuple[str, str]]  # the kind of each piece of damage, and a sentence about it

DECLINED_CARD, UNCAPTURABLE_CARD = "pm_card_visa_chargeDeclined", "pm_card_captureFail"
REFUND_FAILED = "orders.refund_failed"

WRONGLY_CANCELLED = "wrongly cancelled"  # nothing refused, cancelled or expired it
CANCEL_IGNORED = "cancel ignored"  # the customer was told that it would be cancelled
NEEDLESSLY_CHARGED = "needlessly charged"  # the shop captured, and its void had to pay that back
ORDER_LOST = "order lost"  # a customer who kept asking has no order of their own
UPDATE_LOST = "update lost"  # a delivery or a count was accepted, and the stock does not show it
PARKED = "needs a person"  # a message is parked, though every fault was a passing one
WRONG_ENDING = "wrong ending"  # with no fault added, the scenario did not end as it should


def judge(shop: Shop) -> Findings:
    """The shop's audit, and what only the lab can ask, since it knows that every fault is over."""
    findings = shop.findings()
    yield from ((finding.damage, finding.text) for finding in findings)
    stuck = {finding.subject for finding in findings if finding.damage == "stuck"}
    orders = [row for row in shop.rows("orders", "orders") if seconds(row["created_at"]) >= 0]
    for order in orders:
        if order["status"] == "pending" and order["id"] not in stuck:
            yield "stuck", f"{_name(order)} is still pending, though nothing is wrong any more"
        yield from _cancellation(shop, order)
    yield from _mail(shop, orders)
    yield from _answers(shop, orders)
    yield from _shelf(shop)
    yield from _challenges(shop, orders)
    yield from _voids(shop)
    yield from _refunds(shop)
    if not any(order["status"] == "pending" for order in orders):  # or it is named as stuck
        for letter in shop.dead_letters():
            if letter.task == REFUND_FAILED and shop.expected.refund_fails:
                continue
            yield PARKED, f"{letter.task} is parked for a person, though no order needs one"
    if not shop.expected.faulted:
        yield from _ending(shop, orders)


def _name(order: Row) -> str:
    return f"order {order['id'][:8]}"


def _cancellation(shop: Shop, order: Row) -> Findings:
    name, status = _name(order), order["status"]
    answers = {answer for asked, answer in shop.cancels if asked.id == order["id"]}
    if status == "cancelled" and not _has_cause(shop, order):
        yield WRONGLY_CANCELLED, f"{name} was cancelled as {order['reason']}, for no such cause"
    elif status == "cancelled" and 409 in answers and not _was_approved(shop, order):
        yield WRONGLY_CANCELLED, f"{name} is cancelled, though its cancel was refused as too late"
    if status == "confirmed" and 202 in answers:
        yield CANCEL_IGNORED, f"{name} is confirmed, though its cancel was accepted"


def _was_approved(shop: Shop, order: Row) -> bool:
    """It was then too late to cancel, though a refused capture could still undo the order."""
    sagas = shop.rows("orders", "sagas")
    approved = any(saga["order_id"] == order["id"] and saga["approved_at"] for saga in sagas)
    return approved and order["reason"] != "customer_cancelled"


def _has_cause(shop: Shop, order: Row) -> bool:
    match order["reason"]:
        case reason if reason in shop.expected.causes:
            return True
        case "card_declined":
            card = shop.scheduler.facts.get("card", order["payment_method"])
            return card in (DECLINED_CARD, UNCAPTURABLE_CARD)
        case "customer_cancelled":
            return any(asked.id == order["id"] for asked, _ in shop.cancels)
        case "out_of_stock":
            wanted = Counter[str]()
            for line in shop.rows("orders", "order_lines"):
                wanted[line["sku"]] += line["quantity"]
            return any(units > shop.stock(sku).stocked for sku, units in wanted.items())
        case "timed_out":
            took = seconds(order["finished_at"]) - seconds(order["created_at"])
            limit: float = min(shop.settings.hold_s, shop.settings.saga_timeout_s)
            return took >= limit
    return False


def _mail(shop: Shop, orders: list[Row]) -> Findings:
    """The audit believes `mailed_at`. This looks in the mailbox."""
    mails = shop.mails()
    strays = [mail for mail in mails if all(order["id"] not in mail.body for order in orders)]
    if strays and not shop.was_restored:
        yield "wrongly mailed", "a confirmation arrived for an order that does not exist"
    for order in orders:
        name = _name(order)
        mailed = any(order["id"] in mail.body and "refund" not in mail.subject for mail in mails)
        if order["status"] == "confirmed" and order["mailed_at"] and not mailed:
            yield "not mailed", f"{name} counts as mailed, and no mail arrived"
        if shop.was_restored:  # no restore can take back a mail that was true when it was sent
            continue
        if order["status"] == "pending" and mailed:
            yield "wrongly mailed", f"{name} is not confirmed, and a confirmation arrived"
        if order["status"] == "cancelled" and mailed and not order["mailed_at"]:
            yield "wrongly mailed", f"{name} is cancelled, and a confirmation arrived"


def _answers(shop: Shop, orders: list[Row]) -> Findings:
    owners = {order["id"]: order["email"] for order in orders}
    given = {(each.id, each.email) for each in shop.purchases if each.http_status == 202}
    for order_id, email in sorted(given):
        forgotten = shop.was_restored and order_id not in owners  # the audit follows its money
        if order_id and owners.get(order_id) != email and not forgotten:
            whose = "is someone else's" if order_id in owners else "does not exist"
            yield ORDER_LOST, f"{email} was given order {order_id[:8]}, which {whose}"
    lines = shop.rows("orders", "order_lines")
    for each in shop.purchases:
        got = {line["sku"]: line["quantity"] for line in lines if line["order_id"] == each.id}
        if each.http_status == 202 and got and got != each.wanted:
            yield ORDER_LOST, f"{each.email} was given order {each.id:.8}, which is for other goods"
    keys = {(each.id, each.key) for each in shop.purchases if each.http_status == 202}
    for order_id, times in sorted(Counter(str(order_id) for order_id, _ in keys).items()):
        if times > 1:
            yield ORDER_LOST, f"requests with different keys were all given order {order_id[:8]}"
    for email in shop.expected.turned_away:
        yield ORDER_LOST, f"{email} asked again and again, and the order was never accepted"


def _shelf(shop: Shop) -> Findings:
    """An update that overwrites another can leave counts that still add up."""
    for sku, due in shop.expected.stocked.items():
        if (stocked := shop.stock(sku).stocked) != due:
            accepted = "the deliveries and counts that were accepted"
            yield UPDATE_LOST, f"{sku} has {stocked} stocked, and {accepted} make {due}"


def _challenges(shop: Shop, orders: list[Row]) -> Findings:
    """An open challenge holds no money yet, but its customer could still approve it."""
    cancelled = {order["id"] for order in orders if order["status"] == "cancelled"}
    for payment in shop.rows("sandbox", "sandbox_payments"):
        if payment["challenge"] and payment["status"] == "new" and payment["order_id"] in cancelled:
            name = f"order {payment['order_id'][:8]}"
            yield "money held", f"{name} is cancelled, and its challenge is still open"


def _voids(shop: Shop) -> Findings:
    """A void that refunds leaves the books balanced, and so would hide a capture past a cancel."""
    references = (row["reference"] or "" for row in shop.rows("sandbox", "sandbox_refunds"))
    is_explained = shop.expected.staff_captured or shop.was_restored
    if not is_explained and any(each.startswith("void-") for each in references):
        yield NEEDLESSLY_CHARGED, "the shop charged for a cancelled order, and had to refund it"


def _refunds(shop: Shop) -> Findings:
    """The audit believes the shop's own list of refunds. This knows what was asked for."""
    if (due := shop.expected.refunded) is None:
        return
    given = sum(row["refunded_cents"] for row in shop.rows("sandbox", "sandbox_payments"))
    if given != due:
        kind = "refunded too much" if given > due else "not refunded"
        yield kind, f"the card got {given} cents back, and {due} were due"
    if due and not any("refund" in mail.subject for mail in shop.mails()):
        yield "not mailed", "the customer was never told of the refund"
    if shop.expected.refund_fails and not shop.dead_letters():
        yield "not refunded", "a refund failed, and nobody was told"


def _ending(shop: Shop, orders: list[Row]) -> Findings:
    """Without this, a shop that takes no order, or cancels every one, would be called sound."""
    yield from ((WRONG_ENDING, text) for text in shop.expected.missed)
    due, ends = shop.expected.ends, [order["reason"] or order["status"] for order in orders]
    fits = len(ends) == len(due) and any(
        all(end in allowed.split(" or ") for end, allowed in zip(each, due, strict=True))
        for each in permutations(ends)
    )
    if due and not fits:
        happened = f"the orders ended {', '.join(ends)}" if ends else "no order was placed"
        yield WRONG_ENDING, f"{happened} (expected: {', '.join(due)})"
