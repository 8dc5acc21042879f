"""A dead letter's stored cause is an exception's text. This says what it means, and what to do."""

import re
from typing import NamedTuple

from steps.tables import DeadLetterColumns


class Explanation(NamedTuple):
    what: str
    mend: str
    may_replay: bool = True


# The first pattern that is found in "<task> <cause>" gives the explanation.
EXPLANATIONS = {
    r"^\S+ its worker died": Explanation(
        "This task stopped its worker several times in a row, so it is no longer run.",
        "Look in the worker's log for a crash or a lack of memory. Mend that, then replay.",
    ),
    r"^\S+ this worker has no task of that name": Explanation(
        "The worker does not know this task. It is probably older than the sender.",
        "Upgrade the worker, then replay.",
    ),
    r"^\S+ unreadable: ": Explanation(
        "This is not one of the shop's messages, so no task can read it.",
        "Find what else writes to the queue, then dismiss it. A replay would be parked again.",
    ),
    r"^orders\.outbox_row_": Explanation(
        "The relay could not publish this row of the outbox.",
        "Mend the code that wrote it. If its order is unfinished, the sweep sends a new message.",
    ),
    r"^\S+ (TypeError|\d+ validation error)": Explanation(
        "The task cannot use this message's arguments, or has a bug.",
        "Check that the sender and the worker run the same release. Mend that, then replay.",
    ),
    r"^orders\.send_confirmation ": Explanation(
        "The confirmation cannot be delivered. The order itself is paid for and complete.",
        "If the mail server was at fault, mend it and replay. If the address is wrong, dismiss.",
    ),
    r"^orders\.refund_failed ": Explanation(
        "A refund was rejected, or the customer's bank sent it back. The customer is still owed.",
        "Make a new refund, which closes this once it is paid. Or pay another way, and dismiss.",
        may_replay=False,
    ),
    r"^orders\.send_refund_mail ": Explanation(
        "The mail about a refund cannot be delivered. The refund itself does not wait for it.",
        "If the mail server was at fault, mend it and replay. If the address is wrong, dismiss.",
    ),
    r"the provider will (not|neither) ": Explanation(
        "The payment provider refuses to close this payment, so it may still tie up money.",
        "Cancel or refund the payment in the provider's dashboard, or ask them to. Then replay.",
    ),
    r"UnknownPayment": Explanation(
        "The provider's account does not know this payment. It may belong to an earlier account.",
        "Give a payments worker that account's key, then replay.",
    ),
    r"": Explanation(
        "The task met an error that trying again cannot mend.",
        "Mend what the error below names, then replay.",
    ),
}


def explain(letter: DeadLetterColumns) -> Explanation:
    text = f"{letter.task_name} {letter.cause}"
    return next(each for pattern, each in EXPLANATIONS.items() if re.search(pattern, text))


def error_text(letter: DeadLetterColumns) -> str:
    """The cause without Python's wrapping: `Error('no')` becomes `no`."""
    wrapped = re.fullmatch(r"""\w+\((['"])(.*)\1\)""", letter.cause, re.DOTALL)
    return wrapped[2] if wrapped else letter.cause
