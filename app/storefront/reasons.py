"""Why an order was cancelled, in words for its customer."""

from app.progress.records import Records
from app.progress.timeline import CHALLENGE_FAILED
from steps.outcomes import Reason

# Other codes, such as the one for a stolen card, must not be passed on to whoever holds the card.
DECLINES = {
    "insufficient_funds": ": it does not have enough funds",
    "expired_card": ": it has expired",
    CHALLENGE_FAILED: ": 3-D Secure failed",
}


def why_cancelled(records: Records) -> str:
    match records.reason:
        case Reason.OUT_OF_STOCK:
            return f"We did not have as many in stock as you ordered. {_shortages(records)}"
        case Reason.CARD_DECLINED:
            code = records.payment.decline_code if records.payment else None
            return f"Your card was declined{DECLINES.get(code or '', '')}."
        case Reason.AMOUNT_REFUSED:
            return "Our payment provider does not take this amount in one payment."
        case Reason.NOT_PAID_IN_FULL:
            return "It was not paid in full, through no fault of your card."
        case Reason.TIMED_OUT:
            return "We could not finish it in time."
        case Reason.CUSTOMER_CANCELLED if records.cancelled_by_operator:
            return "Our staff cancelled it."
        case Reason.CUSTOMER_CANCELLED:
            return "You asked us to cancel it."
    return "Something went wrong on our side."


def _shortages(records: Records) -> str:
    """As inventory stored them when it refused. The stock may have changed since."""
    left = records.shortages
    return " ".join(
        f"{line.name}: only {left[line.sku]:,} left at the time."
        if left[line.sku]
        else f"{line.name} was sold out."
        for line in records.order.lines
        if line.sku in left
    )
