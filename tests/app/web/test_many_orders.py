"""The cost of a page is counted in SQLite's own instructions, so no clock is involved."""

from datetime import timedelta
from hashlib import sha256

from sqlalchemy import event, insert

from app.ops import books, figures
from app.stand_ins import models as sandbox
from steps.clock import now
from steps.database import db
from steps.inventory import models as inventory
from steps.orders import models as orders
from steps.payments import models as payments
from tasks.services import SERVICES


def id_of(number):
    return sha256(str(number).encode()).hexdigest()[:32]


def store_finished_orders(numbers):
    """One a minute, going back in time, all from one customer. The fifth is stuck."""
    rows = {}
    for number in numbers:
        id_, at = id_of(number), now() - timedelta(minutes=number)
        mine = {"order_id": id_}
        order = {"id": id_, "email": "ada@example.com", "key": id_, "payment_method": "pm"}
        order |= {"total_cents": 1800, "created_at": at, "mailed_at": at}
        order["status"] = "pending" if number == 5 else "confirmed"
        line = mine | {"sku": "MUG", "name": "Mug", "quantity": 1, "price_cents": 1800}
        payment = mine | {"id": id_, "amount_cents": 1800, "status": "captured", "created_at": at}
        letter = mine | {"task": "a", "message": {}, "cause": "", "closed_at": at}
        mail = dict.fromkeys(("message_id", "to", "subject", "body"), id_)
        for database, model, row in (
            (orders.orders, orders.Order, order | {"finished_at": at}),
            (orders.orders, orders.Line, line),
            (orders.orders, orders.Saga, mine | {"state": "COMPLETED", "deadline": at}),
            (orders.orders, orders.OutboxRow, mine | {"payload": {}, "sent_at": at}),
            (inventory.inventory, inventory.InboxRow, mine | {"step": "hold", "outcome": "done"}),
            (payments.payments, payments.InboxRow, mine | {"step": "capture", "outcome": "done"}),
            (payments.payments, payments.PaymentRow, mine | {"payment_id": id_}),
            (sandbox.sandbox, sandbox.LedgerRow, payment),
            (sandbox.sandbox, sandbox.MailRow, mail),
            *((each.database, each.dead_letters, letter) for each in SERVICES.values()),
        ):
            rows.setdefault((database, model), []).append(row)
    for (database, model), some in rows.items():
        with database.begin() as session:
            session.execute(insert(model), some)


def test_no_page_does_more_work_as_finished_orders_pile_up(make_app, monkeypatch):
    monkeypatch.setattr(figures, "MOST", 50)
    monkeypatch.setattr(books, "LATEST", 20)
    app, work, first = make_app(), [], id_of(1)
    searches = ["", "q=ada@example.com", f"q={first[:4]}", f"after={first}", "show=attention"]
    searches += ["show=confirmed", "show=pending", f"q={first[:4]}&show=confirmed"]
    searches += ["q=bob@example.com&show=confirmed", "q=ada@example.com&show=attention"]
    paths = ["/", f"/orders/{first}", "/ops", f"/ops/orders/{first}", "/ops/dead-letters"]
    paths += ["/ops/products", "/ops/mailbox", *(f"/ops/orders?{each}" for each in searches)]

    def count_work(connection, *_):
        connection.set_progress_handler(lambda: work.append(1), 10)

    def cost(path):
        work.clear()
        reply = app.test_client().get(path, headers={"Authorization": "Bearer token"})
        assert (reply.status_code, "database is not answering" in reply.text) == (200, False)
        return len(work)

    def costs_with(numbers):
        with app.app_context():
            store_finished_orders(numbers)
        return {path: cost(path) for path in paths}

    with app.app_context():
        for engine in db.engines.values():
            event.listen(engine, "checkout", count_work)
    few, many = costs_with(range(100)), costs_with(range(100, 1100))

    grown = {path: (few[path], many[path]) for path in paths if many[path] > few[path] + 100}
    assert grown == {}, "1,000 more rows cost 300 units or more to scan"
    assert few["/ops"] > 100
