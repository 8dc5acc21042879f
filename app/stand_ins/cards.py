"""The sandbox's cards, each named by what it does. The first five are Stripe's test names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    label: str
    rejects: str | None = None  # the call that this card always says no to
    slow: bool = False  # the wait comes before the card is tried
    slow_reply: bool = False  # the wait comes after it
    loses_replies: bool = False
    processes: bool = False  # its payment is `processing` for a while before it is authorized
    challenges: bool = False  # its bank asks for 3-D Secure
    decline_code: str = "generic_decline"


CARDS = {
    "pm_card_visa": Card("Pays"),
    "pm_card_visa_chargeDeclined": Card("Is declined", rejects="confirm"),
    "pm_card_visa_chargeDeclinedInsufficientFunds": Card(
        "Has no funds", rejects="confirm", decline_code="insufficient_funds"
    ),
    "pm_card_threeDSecure2Required": Card(
        "Needs 3-D Secure",
        challenges=True,
        decline_code="payment_intent_authentication_failure",
    ),
    "pm_card_refundFail": Card("Pays, but cannot be refunded", rejects="refund"),
    "pm_card_slow": Card("Pays slowly", slow=True),
    "pm_card_processing": Card("Pays, after some time in processing", processes=True),
    "pm_card_lostReply": Card("Pays, but the provider's reply is lost", loses_replies=True),
    "pm_card_captureFail": Card("Is accepted, then refuses the capture", rejects="capture"),
    "pm_card_voidFail": Card("Is accepted slowly, and cannot be voided", "cancel", slow_reply=True),
}
