"""What this lesson's button in `/lab` does to the running shop."""

from app.sandbox import events
from app.stand_ins import bank
from workshop.demos.shop import LiveShop

BUTTON = "Pay with a card that needs 3-D Secure"


def play(shop: LiveShop) -> None:
    order = shop.buy("pm_card_threeDSecure2Required")
    shop.tell("The bank wants to hear from the customer.", "fault")
    shop.run()
    for payment in order.payments:
        if payment.challenge and bank.answer(payment.id, payment.challenge, approved=True):
            shop.tell("The customer approves the payment, and the provider sends a webhook.")
            events.send(events.APPROVED, payment.id)
    shop.run()
    if order.status == "pending":
        shop.damage("not woken", "the webhook has come, and the order is still pending")
    shop.settle()
    shop.expect_confirmed(order, "its customer was willing to approve the payment")
