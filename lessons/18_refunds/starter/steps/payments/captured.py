"""What a void does about a payment that is already captured. Lesson 18's shop refunds it."""

from steps.outcomes import PermanentError
from steps.provider import Payment


def give_back(payment: Payment) -> None:
    raise PermanentError(f"the provider will not cancel {payment.id}, which is captured")
