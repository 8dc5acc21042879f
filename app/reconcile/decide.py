"""Which record is the truth for which fact, when the databases and the provider disagree.

A restore makes a database forget, and never invent. So the provider is the truth about money. A
finished order is the truth about what its customer was told. Inventory and payments follow those
two. Where the two contradict each other, nothing is certain, and a person decides.
"""

from app.reconcile.facts import Facts, Mend
from steps.orders.models import State


def decide(order: Facts) -> list[Mend]:
    """The mends that are certain, in the order in which to make them."""
    if order.captures > 1:  # a person chooses which charge to give back
        return []
    if order.state is State.COMPENSATING:  # its saga is still undoing it, and will finish
        return [Mend.LINK_PAYMENT]
    if order.state in (None, State.CANCELLED):
        if order.kept_cents:  # its goods may have left, so a person chooses whether to refund
            return [Mend.LINK_PAYMENT]
        if order.state is None and order.paid_cents:  # refunded, but its goods may not be back
            return [Mend.LINK_PAYMENT, Mend.WRITE_OFF]
        return [Mend.LINK_PAYMENT, Mend.VOID_PAYMENT, Mend.RELEASE_STOCK, Mend.WRITE_OFF]
    if order.undone and order.state is not State.COMPLETED:
        return [Mend.LINK_PAYMENT, Mend.CANCEL]
    if order.paid_cents == order.total_cents:  # past the pivot, so it only goes forward
        sale = [Mend.LINK_PAYMENT, Mend.CONFIRM, Mend.RECORD_REFUNDS]
        return [*sale, Mend.SELL_STOCK, Mend.RETURN_STOCK]
    if order.state is State.PAYMENT_APPROVED:  # its saga will capture, but not take stock again
        return [Mend.LINK_PAYMENT, Mend.SELL_STOCK]
    return [Mend.LINK_PAYMENT]  # either still on its way, or confirmed and not paid
