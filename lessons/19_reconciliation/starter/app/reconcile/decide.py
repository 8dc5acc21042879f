"""Which record is the truth for which fact, when the databases and the provider disagree."""

from app.reconcile.facts import Facts, Mend
from steps.orders.models import State


def decide(order: Facts) -> list[Mend]:
    """The mends that are certain, in the order in which to make them."""
    # The saga's row is the truth, so everything else is made to agree with it.
    if order.state is State.COMPLETED:
        return [Mend.LINK_PAYMENT, Mend.SELL_STOCK]
    if order.state in (None, State.CANCELLED):
        return [Mend.LINK_PAYMENT, Mend.VOID_PAYMENT, Mend.RELEASE_STOCK, Mend.WRITE_OFF]
    return []
