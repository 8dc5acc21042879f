"""The `shop` of every test: buy things, break things, and look at the books."""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

from flask.testing import FlaskClient
from werkzeug.test import TestResponse

from app.audit import Finding, audit
from sagalab import Chooser, Part, Row, Simulation, Version, in_process
from steps.inventory import restock
from tasks.services import SERVICES
from workshop.lab import wiring
from workshop.lab.changes import movements
from workshop.lab.expectations import Expectations
from workshop.lab.outside import Outside


class Reply(NamedTuple):
    status: int
    body: Any
    replayed: bool


@dataclass(eq=False)
class Purchase:
    """A customer's view of one request. The order's fields are read afresh each time."""

    shop: "Shop"
    id: str | None  # None if no order was committed
    key: str = ""
    http_status: int | None = None  # None if the web process died
    body: Any = None
    replayed: bool = False
    email: str = ""
    wanted: Mapping[str, int] | None = None  # by SKU

    def __repr__(self) -> str:
        return f"<order {self.id and self.id[:8]}: {self.status}>"

    @property
    def status(self) -> str | None:
        return self.row.get("status")

    @property
    def reason(self) -> str | None:
        return self.row.get("reason")

    @property
    def row(self) -> Row:
        return next((row for row in self.shop.rows("orders", "orders") if row["id"] == self.id), {})


class Client(FlaskClient):
    """Each request is a process, so faults can hit it."""

    shop: "Shop"

    def open(self, *args: Any, **kwargs: Any) -> TestResponse:
        send = partial(super().open, *args, **kwargs | {"buffered": True})
        response = send() if in_process() else self.shop.request("request", send)
        if response is None:
            raise ConnectionResetError("The web process died before it answered.")
        return response


class Shop(Simulation):
    """Keyword arguments change settings, as in `Shop(publish_after_commit=False)`."""

    ops_token = wiring.OPS_TOKEN

    def __init__(self, **settings: Any) -> None:
        self.app, harness = wiring.build(**settings)
        super().__init__(harness)
        self.settings = self.app.extensions["settings"]
        self.provider, self.mail = (
            Part(self.scheduler, "provider"),
            Part(self.scheduler, "mail server"),
        )
        self.outside = Outside(self, self.app, lambda: self.expected)

    def reset(self, chooser: Chooser | None = None, told: bool = True) -> None:
        self.expected = Expectations()
        super().reset(chooser and self.expected.watching(chooser), told)
        self.purchases: list[Purchase] = []
        self.cancels: list[tuple[Purchase, int | None]] = []  # each with its HTTP status
        self.backups: list[dict[str, Version]] = []  # those that a scenario may yet restore
        self.was_restored = False
        self._keys = 0

    def memories(self) -> Hashable:
        answered = tuple(each.id for each in self.purchases if each.http_status == 202)
        cancels = frozenset((order.id, status) for order, status in self.cancels)
        return answered, cancels, self.was_restored, self.expected.memories()

    @cached_property
    def client(self) -> Client:
        client = Client(self.app, self.app.response_class, use_cookies=True)
        client.shop = self
        return client

    # What people do

    def buy(
        self,
        items: str | Mapping[str, int] = "MUG",
        quantity: int = 1,
        card: str = "pm_card_visa",
        key: str | None = None,
        email: str = "customer@example.com",
        total: int | None = None,
    ) -> Purchase:
        """Only the HTTP request: nothing is delivered until `run`, `wait` or `settle`."""
        self._keys += 1
        key = f"key-{self._keys}" if key is None else key
        wanted = {items: quantity} if isinstance(items, str) else items
        lines = [{"sku": sku, "quantity": units} for sku, units in wanted.items()]
        body: dict[str, object] = {"email": email, "items": lines, "payment_method": card}
        body |= {"expected_total_cents": total} if total else {}
        earlier = len(self.rows("orders", "orders"))
        reply = self._post("buy", "/api/orders", body, {"Idempotency-Key": key})
        if reply and reply.status == 202:
            order_id = reply.body["id"]
        else:
            made = self.rows("orders", "orders")[earlier:]
            order_id = next((row["id"] for row in made if row["key"] == key), None)
        purchase = Purchase(self, order_id, key, *reply or ())
        purchase.email, purchase.wanted = email, wanted
        self.purchases.append(purchase)
        if reply and (reply.replayed or reply.status != 202):
            said = "the first reply is sent again" if reply.replayed else f"answered {reply.status}"
            self.scheduler.tell("web", said, "event", subject=order_id or "")
        return purchase

    def cancel(self, order: Purchase) -> int | None:
        """The HTTP status, or None if the web process died."""
        self.scheduler.tell("web", "the customer asks to cancel", "event", subject=order.id or "")
        reply = self._post("cancel", f"/api/orders/{order.id}/cancel", None, {})
        if reply:
            verdict = "accepted" if reply.status == 202 else f"refused with {reply.status}"
            self.scheduler.tell("web", f"the cancel is {verdict}", "event", subject=order.id or "")
        self.cancels.append((order, reply and reply.status))
        return reply and reply.status

    def refund(
        self,
        order: Purchase,
        cents: int | None = None,
        restock: Mapping[str, int] | None = None,
        key: str | None = None,
    ) -> int | None:
        """An operator's request. Gives the HTTP status, or None if the web process died."""
        self._keys += 1
        lines = [{"sku": sku, "quantity": units} for sku, units in (restock or {}).items()]
        headers = {"Idempotency-Key": key or f"key-{self._keys}"}
        headers["Authorization"] = f"Bearer {self.ops_token}"
        body = {"amount_cents": cents, "restock": lines}
        reply = self._post("refund", f"/api/ops/orders/{order.id}/refunds", body, headers)
        if reply and reply.status != 202:
            said = f"the refund is refused with {reply.status}"
            self.scheduler.tell("web", said, "event", subject=order.id or "")
        return reply and reply.status

    def restock(self, sku: str, quantity: int) -> None:
        self.scheduler.tell("web", f"a delivery of {quantity} {sku} is entered", "event")
        self.do(partial(restock.restock, sku, quantity))

    def recount(self, sku: str, available: int, version: int) -> None:
        self.scheduler.tell("web", f"a count of {available} {sku} is entered", "event")
        self.do(partial(restock.recount, sku, available, version))

    def backup(self) -> dict[str, Version]:
        """Each service's database, at one instant."""
        self.scheduler.tell("lab", "the databases are backed up", "event")
        return {name: self.scheduler.stores[self.under_test.databases[name]] for name in SERVICES}

    def restore(self, backup: dict[str, Version], *names: str) -> None:
        """Put these databases back, or all. The broker and the provider stay as they are."""
        for name in names or backup:
            self.scheduler.stores[self.under_test.databases[name]] = backup[name]
        self.was_restored = True
        which = ", ".join(names) or "every database"
        self.scheduler.tell("lab", f"restored from the backup: {which}", "fault")

    def reconcile(self) -> set[str]:
        """`reconcile --apply`. Gives the orders and products that it leaves to a person."""
        from app.reconcile import reconcile  # only now: earlier lessons lack what it imports

        self.scheduler.tell("web", "an operator runs reconcile --apply", "event")
        runs = (self.do(partial(reconcile, apply=True, live=False)) for _ in range(3))
        result = next(filter(None, runs), None)  # a run that dies is started again
        return {item.subject for item in result.undecided} if result else set()

    def do(self, action: Callable[[], Any]) -> Any:
        """Call the app's own code as a web process would, so that faults can hit it."""

        def in_app() -> Any:
            with self.app.app_context():
                return action()

        return self.request("staff", in_app)

    def send(self, task: str, *args: Any, **kwargs: Any) -> None:
        """Put a message on the queue, as another program might."""
        self.under_test.celery.send_task(task, args, kwargs)

    # What people see

    def orders(self) -> list[Purchase]:
        return [Purchase(self, row["id"], row["key"]) for row in self.rows("orders", "orders")]

    def stock(self, sku: str) -> SimpleNamespace:
        """`available`, `reserved`, `sold` and `version`, as they are now."""
        return SimpleNamespace(**{row["sku"]: row for row in self.rows("inventory", "stock")}[sku])

    def paid(self, order: Purchase | None = None) -> int:
        """Cents taken and not refunded, for one order or for all."""
        taken = self._payments(order, "captured")
        return sum(row["amount_cents"] - row["refunded_cents"] for row in taken)

    def held(self, order: Purchase | None = None) -> int:
        return sum(row["amount_cents"] for row in self._payments(order, "authorized"))

    def statement(self, order: Purchase | None = None) -> list[str]:
        """Each of "authorized", "captured", "refunded" and "voided", as it happened."""
        ledger = self.under_test.databases["sandbox"]
        versions = [
            self.under_test.stores[ledger],
            *(each.stores[ledger] for each in self.history.entries),
        ]
        changes = (pair for pair in pairwise(versions) if pair[0] is not pair[1])
        found = (each for old, new in changes for each in movements(old, new))
        return [what for what, row in found if order is None or row["order_id"] == order.id]

    def mails(self, order: Purchase | None = None) -> list[SimpleNamespace]:
        """Each has `message_id`, `to`, `subject` and `body`."""
        mails = [SimpleNamespace(**row) for row in self.rows("sandbox", "sandbox_mail")]
        return [mail for mail in mails if order is None or (order.id and order.id in mail.body)]

    def dead_letters(self) -> list[SimpleNamespace]:
        """The open ones. Each has `order_id`, `task` and `cause`."""
        rows = (row for name in SERVICES for row in self.rows(name, f"{name}_dead_letters"))
        parked = (row for row in rows if not row["closed_at"])
        return [SimpleNamespace(**row | {"task": row["task"].partition(" ")[0]}) for row in parked]

    def findings(self) -> list[Finding]:
        return self.scheduler.observe("audit", self._audit)  # type: ignore[no-any-return]

    def assert_books_balance(self) -> None:
        __tracebackhide__ = True
        if findings := self.findings():
            told = "; ".join(finding.text for finding in findings)
            raise AssertionError(f"The books do not balance: {told}.")

    def has_reason_to_go_on(self) -> bool:
        unfinished = any(row["status"] == "pending" for row in self.rows("orders", "orders"))
        return bool(
            unfinished or super().has_reason_to_go_on() or self.dead_letters() or self.findings()
        )

    def _audit(self) -> list[Finding]:
        with self.app.app_context():
            return audit(live=False).findings

    def _payments(self, order: Purchase | None, status: str) -> list[Row]:
        rows = [row for row in self.rows("sandbox", "sandbox_payments") if row["status"] == status]
        return [row for row in rows if order is None or row["order_id"] == order.id]

    def _post(self, name: str, path: str, body: Any, headers: dict[str, str]) -> Reply | None:
        def post() -> Reply:
            response = self.app.test_client().post(path, json=body, headers=headers)
            replayed = response.headers.get("Idempotent-Replayed") == "true"
            return Reply(response.status_code, response.get_json(silent=True), replayed)

        return self.request(name, post, key=json.dumps([path, body, headers]))
