"""The operations pages that only read."""

from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from app import catalogue
from app.ops import causes, figures, letters, replays, search
from app.ops.books import check_books
from app.ops.login import login_required
from app.ops.saga_figures import saga_figures
from app.orders import find_order
from app.progress import progress_of
from app.progress.challenges import next_action
from app.progress.money_back import unfinished
from app.stand_ins.models import MailRow, sandbox
from app.storefront.sandbox_views import mail_is_sandbox, provider_is_sandbox, statement
from app.web import paging
from app.web.outages import read_rows, unless_down
from app.web.problems import Problem
from steps.inventory import shelf
from steps.orders.models import Order, OutboxRow, orders

LETTERS_SHOWN = 50

blueprint = Blueprint("ops", __name__, url_prefix="/ops")
blueprint.before_request(login_required)
blueprint.add_app_template_global(mail_is_sandbox)
blueprint.add_app_template_global(causes.explain)
blueprint.add_app_template_global(causes.error_text)
blueprint.add_app_template_global(replays.outcome_of)
blueprint.add_app_template_global(unfinished)


@blueprint.get("/", strict_slashes=False)
def overview() -> str:
    report = check_books()
    return render_template(
        "ops/overview.html", report=report, recheck=provider_is_sandbox(), **_figures()
    )


@blueprint.get("/books")
def books() -> str:
    """One part of the overview, for its script. The audit is too dear to repeat every second."""
    return render_template("ops/books.html", report=check_books(), recheck=provider_is_sandbox())


@blueprint.get("/figures")
def live_figures() -> str:
    return render_template("ops/figures.html", **_figures())


@blueprint.get("/orders")
def order_list() -> ResponseReturnValue:
    text, show = request.args.get("q", ""), request.args.get("show", "")
    form = {"q": text, "show": show, "filters": search.FILTERS}
    try:
        edges = (request.args.get(name) for name in ("after", "before"))
        found, more = search.find(text, show, *(_order(each) if each else None for each in edges))
    except Problem as problem:
        return render_template("ops/orders.html", problem=problem, **form), problem.status
    page = paging.anchored(found, more, lambda progress: progress.order.id)
    return render_template("ops/orders.html", page=page, **form)


@blueprint.get("/orders/<order_id>")
def order(order_id: str) -> str:
    found = _order(order_id)
    if found is None:
        return render_template("ops/order.html", progress=None)
    unsent = select(OutboxRow.created_at).filter_by(order_id=order_id, sent_at=None)
    progress = progress_of(found)
    return render_template(
        "ops/order.html",
        progress=progress,
        next_action=next_action(found),
        dismissible=letters.dismissible(progress.records.letters.values()),
        unsent=read_rows(orders, unsent),
        payments=statement(order_id),
    )


@blueprint.get("/dead-letters")
def dead_letters() -> str:
    number = paging.number()
    oldest = letters.open_letters(number * LETTERS_SHOWN + 1)
    page = paging.numbered(oldest[(number - 1) * LETTERS_SHOWN :], number, LETTERS_SHOWN)
    return render_template(
        "ops/letters.html",
        page=page,
        total=letters.count_letters(),
        replays=list(replays.latest_replays()),
        dismissible=letters.dismissible(page.rows),
    )


@blueprint.get("/products")
def products(problem: Problem | None = None) -> str:
    text, number = request.args.get("q", ""), paging.number()
    page = unless_down("orders database", lambda: catalogue.search(text, number))
    skus = [product.sku for product in page.rows] if page else []
    levels = unless_down("inventory database", lambda: shelf.levels(skus)) or {}
    return render_template("ops/products.html", page=page, levels=levels, problem=problem)


@blueprint.get("/mailbox")
def mailbox() -> str:
    if not mail_is_sandbox():
        raise Problem(404, "path", "mail goes to an SMTP server, so the shop keeps no mailbox")
    nearest = select(MailRow).order_by(MailRow.id.desc())
    if before := _mail_number("before"):
        nearest = select(MailRow).where(MailRow.id > before).order_by(MailRow.id)
    elif after := _mail_number("after"):
        nearest = nearest.where(MailRow.id < after)
    found = read_rows(sandbox, nearest.limit(search.PAGE + 1)) or []
    mails = sorted(found[: search.PAGE], key=lambda mail: -mail.id)
    page = paging.anchored(mails, len(found) > search.PAGE, lambda mail: mail.id)
    return render_template("ops/mailbox.html", page=page)


def _mail_number(name: str) -> int:
    text = request.args.get(name) or "0"
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Problem(422, name, "it must be a mail's number")
    return int(text)


def _order(order_id: str) -> Order | None:
    return unless_down("orders database", lambda: find_order(order_id))


def _figures() -> dict[str, Any]:
    return {
        "most": figures.MOST,
        "oldest": search.OLDEST,
        **saga_figures(),
        "minutes": unless_down("orders database", figures.orders_by_minute),
        "parked": letters.count_letters(),
        "attention": len(search.needing_attention()),
        "waiting": search.waiting_by_step(),
    }
