"""A refund's last step: its mail, sent at least once. If the money comes back, a second follows."""

from sqlalchemy import update

from steps.clock import now
from steps.context import mailer
from steps.mailer import Mail
from steps.money import dollars
from steps.orders.mail_footer import footer
from steps.orders.models import Order, Refund, RefundState, orders
from steps.outcomes import PermanentError


def send(refund_id: str) -> None:
    with orders.read() as session:
        refund = session.get_one(Refund, refund_id)
        order = session.get_one(Order, refund.order_id)
    if refund.mailed_at or not refund.paid_at:
        return _finish(refund)
    try:
        mailer.send(_write(order, refund))
    except PermanentError:  # mail servers ban a sender who keeps trying a dead address
        _finish(refund)
        raise
    _finish(refund, mailed_at=now())


def _finish(refund: Refund, **also: object) -> None:
    """If the refund has failed since it was read, the mail that says so is still to be sent."""
    unchanged = update(Refund).filter_by(id=refund.id, state=refund.state)
    with orders.begin() as session:
        session.execute(unchanged.values(due_at=None, **also))


def _write(order: Order, refund: Refund) -> Mail:
    amount = dollars(refund.amount_cents)
    if refund.state is RefundState.FAILED:
        return Mail(
            message_id=f"<refund-{refund.id}-failed@sagashop.invalid>",
            to=order.email,
            subject=f"A refund of {amount} for your order {order.id[:8]} did not reach you",
            body=f"Your bank sent the refund of {amount} back to us, so it is not on your card.\n"
            f"Our staff have been told, and will arrange to pay you.\n\n{footer(order)}",
        )
    return Mail(
        message_id=f"<refund-{refund.id}@sagashop.invalid>",
        to=order.email,
        subject=f"A refund of {amount} for your order {order.id[:8]}",
        body=f"We refunded {amount} to your card. It can take some days to show there.\n\n"
        f"{footer(order)}",
    )
