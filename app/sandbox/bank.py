"""The page on which a customer approves or fails the sandbox bank's 3-D Secure challenge."""

from hmac import compare_digest

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.sandbox import events
from app.stand_ins import bank
from app.stand_ins.models import LedgerRow
from app.storefront.sandbox_views import provider_is_sandbox
from app.web.problems import Problem

ANSWERS = {"approve": events.APPROVED, "fail": events.FAILED}

blueprint = Blueprint("bank", __name__, url_prefix="/sandbox/bank")


@blueprint.get("/<payment_id>/<challenge>")
def ask(payment_id: str, challenge: str) -> str:
    payment = _find(payment_id, challenge)
    return render_template("bank.html", payment=payment, is_open=bank.is_open(payment, challenge))


@blueprint.post("/<payment_id>/<challenge>")
def answer(payment_id: str, challenge: str) -> ResponseReturnValue:
    payment, choice = _find(payment_id, challenge), request.form.get("answer", "").strip().lower()
    if choice not in ANSWERS:
        raise Problem(422, "answer", "it must be approve or fail")
    if bank.answer(payment_id, challenge, approved=choice == "approve"):
        events.send(ANSWERS[choice], payment_id)
    return redirect(str(payment.return_url), 303)


def _find(payment_id: str, challenge: str) -> LedgerRow:
    """A payment's id is no secret, and its way back, the order's address, is one."""
    payment = bank.challenged(payment_id) if provider_is_sandbox() else None
    if payment and compare_digest(str(payment.challenge).encode(), challenge.encode()):
        return payment
    raise Problem(404, "path", "the sandbox's bank has no such request, or a newer one replaced it")
