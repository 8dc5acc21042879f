"""Stripe's objects, in the provider's terms."""

from dataclasses import replace

import stripe

from steps.provider import Dispute, DisputeStatus, Payment, Refund, RefundStatus, Status

ORDER_ID = "sagashop_order_id"  # the metadata that marks a payment as this shop's
REFUND_ID = "sagashop_refund_id"

STATUSES = {
    "requires_payment_method": Status.NEW,  # or declined, if it has a last error
    "requires_confirmation": Status.NEW,
    "requires_action": Status.REQUIRES_ACTION,
    "requires_capture": Status.AUTHORIZED,
    "succeeded": Status.CAPTURED,
    "canceled": Status.CANCELLED,
}
REFUND_ENDS = {
    "succeeded": RefundStatus.SUCCEEDED,
    "failed": RefundStatus.FAILED,
    "canceled": RefundStatus.FAILED,
}
DISPUTES = {
    "warning_needs_response": DisputeStatus.INQUIRY,
    "warning_under_review": DisputeStatus.INQUIRY,
    "warning_closed": DisputeStatus.WON,  # an inquiry that never became a chargeback
    "prevented": DisputeStatus.PREVENTED,
    "lost": DisputeStatus.LOST,
    "appeal_needs_response": DisputeStatus.LOST,
    "appeal_under_review": DisputeStatus.LOST,
    "won": DisputeStatus.WON,
}


def payment_of(intent: stripe.PaymentIntent) -> Payment:
    status = STATUSES.get(intent.status, Status.PROCESSING)
    payment = Payment(intent.id, intent.metadata[ORDER_ID], intent.amount, status)
    if status is Status.CAPTURED:  # perhaps only in part, from Stripe's dashboard
        charge = intent.latest_charge
        refunded = charge.amount_refunded if isinstance(charge, stripe.Charge) else 0
        return replace(payment, amount_cents=intent.amount_received, refunded_cents=refunded)
    if status is Status.REQUIRES_ACTION:  # with no return_url, Stripe gives no page to go to
        url = getattr(getattr(intent.next_action, "redirect_to_url", None), "url", None)
        return replace(payment, action_url=url, status=status if url else Status.DECLINED)
    if intent.status == "requires_payment_method" and (error := intent.last_payment_error):
        code = getattr(error, "decline_code", None) or getattr(error, "code", None)
        return replace(payment, status=Status.DECLINED, decline_code=code)
    return payment


def refund_of(refund: stripe.Refund) -> Refund:
    status = REFUND_ENDS.get(refund.status or "", RefundStatus.PENDING)
    reference = getattr(refund.metadata, REFUND_ID, None)
    failure = getattr(refund, "failure_reason", None)
    return Refund(refund.id, reference, refund.amount, status, failure)


def dispute_of(dispute: stripe.Dispute) -> Dispute:
    status = DISPUTES.get(dispute.status, DisputeStatus.OPEN)
    return Dispute(dispute.id, dispute.amount, status, dispute.is_charge_refundable)
