"""Reconciling the latest orders from the operations pages: first the plan, and then its button."""

from flask import Blueprint, render_template, request

from app.audit import recent
from app.ops.books import LATEST
from app.ops.login import login_required
from app.reconcile import WrongAccount, command, reconcile
from app.web.problems import Problem
from steps.provider import TooMany

blueprint = Blueprint("reconcile", __name__, cli_group=None)
blueprint.before_request(login_required)
blueprint.add_app_template_global(lambda: True, "can_reconcile")
blueprint.cli.add_command(command.reconcile)


@blueprint.route("/ops/reconcile", methods=["GET", "POST"])
def plan() -> str:
    account = recent(LATEST)
    try:
        result = reconcile(apply=request.method == "POST", account=account)
    except WrongAccount as error:
        raise Problem(409, "provider", str(error)) from None
    except TooMany:
        cause = "its account has too many payments for a page. Run the `reconcile` command"
        raise Problem(409, "provider", cause) from None
    return render_template("ops/reconcile.html", result=result, complete=account.since is None)
