"""Without this, a dispute or a failed refund whose webhook is missed is never seen.

The job keeps no place in the provider's lists, so a lost message or a restore costs it nothing:
the next round finds the same differences. Like the audit, it only reads the databases.
"""

from steps.orders import book, refund_states
from steps.orders.models import Order, orders
from steps.payments import review
from tasks.base import Job, task
from tasks.refunds import read_statement


@task("payments", base=Job)
def review_account() -> None:
    _review("refunds", None)
    _review("disputes", None)


@task("payments", base=Job)
def review_page(kind: review.Kind, after: str) -> None:
    """A task for each further page, so that no task runs long."""
    _review(kind, after)


def _review(kind: review.Kind, after: str | None) -> None:
    page = review.read_page(kind, after)
    with orders.read() as session:
        ids = {order_id for order_id, seen in page.found if refund_states.is_news(session, seen)}
        behind = [order for order_id in sorted(ids) if (order := session.get(Order, order_id))]
    for order in behind:
        read_statement.delay(book.snapshot(order), None)
    if page.last:
        review_page.delay(kind, page.last)
