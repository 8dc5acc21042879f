"""Plausible mistakes, each put into the finished app, which the explorer must catch.

A test names a scenario and some kinds of fault only to save time. It is the explorer that
finds the point, and `test_explorer.py` shows that the unedited app passes the same schedules.
"""

import pytest

from sagalab.search.explorer import Search, explore, faults_in
from workshop.lab.scenarios import SCENARIOS, judge, open_shop

pytestmark = pytest.mark.slow


def damage(scenario, *only, faults=1, first=True):
    chosen = [each for each in SCENARIOS if each.name == scenario]
    report = explore(Search(open_shop, judge, faults, only=only, stop_at_first=first), chosen)
    assert report.schedules
    return {kind: faults_in(example) for kind, example in report.examples.items()}


def test_a_chain_that_carries_on_when_approve_has_lost_charges_a_cancelled_order(mutate):
    mutate("steps.orders.saga:approve", 'raise Undone("approve")', "return")

    assert damage("paid", "cancel", "lose", faults=2) == {"needlessly charged": 2}


def test_an_inbox_that_stores_only_seen_ships_an_order_whose_capture_was_refused(mutate):
    mutate(
        "steps.inbox:Inbox.record",
        "self.table, **row)\n",
        "self.table, **row | {'outcome': DONE})\n"
        "        if first and outcome != DONE:\n"
        "            raise Refused(Reason(outcome))\n",
    )

    assert damage("capture-refused", "crash") == {"not paid": 1}


def test_an_errback_that_compensates_undoes_a_step_that_succeeded(mutate):
    mutate(
        "tasks.chain:checkout",
        "        complete.si(order),\n    )",
        "        complete.si(order),\n"
        "    ).on_error(chain().app.signature(\n"
        "        'orders.step_refused', [order, 'errback', 'timed_out'], immutable=True))",
    )

    assert damage("paid", "fail") == {"wrongly cancelled": 1}


def test_a_void_that_trusts_its_own_tombstone_leaves_money_held(mutate):
    tombstone = '        inbox.leave_tombstone(session, order.id, "authorize")\n'
    done = '        session.add(inbox.table(order_id=order.id, step="void", outcome=DONE))\n'
    mutate("steps.payments.card:void", tombstone, tombstone + done)

    assert damage("customer-cancels", "crash") == {"money held": 1}


def test_a_release_of_only_held_stock_leaks_what_was_committed(mutate):
    mutate(
        "steps.inventory.holds:release",
        '_close(session, held, HoldState.RELEASED, "sold", "available")',
        "pass",
    )

    assert damage("capture-refused", "crash") == {"stock leaked": 0, "inconsistent": 0}


def test_counting_undos_takes_one_undo_twice_for_both(mutate):
    mutate(
        "steps.orders.saga:record_undo",
        "if undo not in saga.undone:",
        "if undo := Undo.PAYMENT if saga.undone else Undo.STOCK:",
    )

    found = damage("customer-cancels", "duplicate", "lose", faults=2)

    assert found == {"stock leaked": 2, "inconsistent": 2}


def test_learning_a_payments_fate_by_replaying_its_key_never_gets_past_a_500(mutate):
    mutate(
        "steps.payments.card:capture",
        "attempt(provider.capture, calls.existing_id(order), Status.CAPTURED)",
        "provider.capture(calls.existing_id(order), key=order.id)",
    )

    assert damage("paid", "store-500") == {"stuck": 1}


def test_a_sweep_that_ignores_unsent_mail_leaves_a_customer_untold(mutate):
    due = "Saga.due_at <= now()"
    mutate("tasks.sweep:_resend_stalled", due, f"{due}, Saga.state != State.COMPLETED")

    assert damage("paid", "lose") == {"not mailed": 1}


def test_without_the_outbox_a_message_leaves_for_an_order_that_is_never_saved(mutate, monkeypatch):
    # With the same id, the customer's next request would save the order after all.
    monkeypatch.setattr("app.checkout.id_for", lambda *_: None)
    rows = "rows = [OutboxRow(order_id=order_id, payload=message) for message in messages]"
    mutate("tasks.outbox:send", rows, "rows = [m for m in messages if not m.apply_async()]")

    assert (
        damage("paid", "crash", first=False).items() >= {"money held": 1, "stock leaked": 1}.items()
    )


def test_without_the_inbox_a_repeated_step_cancels_a_good_order(mutate):
    claim = "insert_new(session, self.table, order_id=order.id, step=step, outcome=DONE)"
    mutate("steps.inbox:Inbox.run", claim, "session")

    assert damage("paid", "crash", first=False)["wrongly cancelled"] == 1


def test_without_tombstones_a_late_authorization_holds_money_for_ever(mutate):
    mutate(
        "steps.payments.card:void",
        '        inbox.leave_tombstone(session, order.id, "authorize")\n'
        "        payment_id = calls.claim(session, order.id, forgotten_id)\n",
        "        row = session.get(calls.PaymentRow, order.id)\n"
        "        payment_id = row and row.payment_id\n",
    )

    assert damage("paid", "sweep", first=False)["money held"] == 1


def test_without_the_sweep_one_lost_message_strands_an_order(mutate):
    mutate("tasks.sweep:sweep", "def sweep() -> None:\n", "def sweep() -> None:\n    return\n")

    assert damage("paid", "lose").keys() & {"stuck", "not mailed"}


def test_without_the_door_a_cancel_undoes_an_order_that_is_paid_for(mutate):
    mutate(
        "steps.orders.saga:compensate",
        "return _move(session, order_id, source, State.COMPENSATING, **details)",
        "return _move(session, order_id, source, State.COMPENSATING, **details) or _move(\n"
        "        session, order_id, State.PAYMENT_APPROVED, State.COMPENSATING, **details)",
    )

    assert damage("paid", "cancel") == {"needlessly charged": 1}
