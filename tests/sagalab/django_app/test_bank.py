"""Django's ORM under pytest-django. `../test_distribution.py` runs this in a process of its own."""

import pytest
from bank import tasks
from bank.celery import app
from bank.models import Account, Transfer
from django.contrib.auth.models import User
from django.core import mail
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from sagalab.runtime.watch import LabError


def post(view):
    return lambda: Client().post(f"/{view}").status_code


@pytest.fixture(params=[False, True], ids=["faulty", "mended"])
def check(request, sagalab, settings, transactional_db):
    settings.MENDED = request.param
    Account.objects.create(pk=1)

    def explore(red, **arguments):
        if settings.MENDED:
            report = sagalab.explore(app, **arguments)
            assert (report.broken, report.complete) == (0, True), str(report)
        else:
            with pytest.raises(AssertionError, match=red):
                sagalab.explore(app, **arguments)
        assert (Account.objects.get().balance, Transfer.objects.count()) == (100, 0)

    return explore


def test_a_task_sent_before_the_commit_can_miss_its_row(check):
    def then():
        assert not Transfer.objects.filter(done=False)

    without = ["lose", "crash", "fail", "outage", "lose-reply"]
    check("DoesNotExist(.|\n)*on_commit", when=[post("transfer")], then=then, without=without)


def test_a_deposit_is_lost_without_select_for_update(check):
    def then(results):
        assert Account.objects.get().balance >= 100 + 10 * results.count(200), "lost"

    check(r"bank/views\.py:\d+", when=[post("deposit")] * 2, then=then)


def test_two_writes_come_apart_without_atomic(check):
    def then():
        assert Account.objects.get().balance + 10 * Transfer.objects.count() == 100

    check("update bank_account set balance=90", when=[post("move")], then=then)


def test_a_failed_insert_needs_a_savepoint(check):
    def then(results):
        assert "aborted" not in str(results)

    check("transaction is aborted", when=[post("welcome")] * 2, then=then)


def test_a_mail_goes_out_twice_unless_it_is_claimed_first(check):
    def given():
        Transfer.objects.create(account_id=1)

    def then():
        assert len(mail.outbox) < 2

    check("called send_mail", given=given, when=[tasks.remind.delay], then=then)


def test_beat_deletes_by_the_databases_own_clock(check, settings, monkeypatch):
    after_s = 3600 if settings.MENDED else 3600 * 1000
    entry = {"task": "bank.tasks.expire", "schedule": 60, "args": [after_s]}
    monkeypatch.setitem(app.conf.beat_schedule, "expire", entry)

    def hold():
        Transfer.objects.create(account_id=1, made_at=timezone.now())

    def then():
        assert not Transfer.objects.exists()

    check("No fault at all", when=[hold], then=then)


def test_a_test_inside_a_transaction_is_told_what_to_change(sagalab, db):
    with pytest.raises(LabError, match="transaction=True"):
        sagalab.explore(app, [post("move")], lambda: None)


def test_atomic_requests_the_shared_client_and_delay_on_commit(
    sagalab, transactional_db, client, monkeypatch
):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    client.force_login(User.objects.create(username="customer"))
    Account.objects.create(pk=1)

    def book():
        with transaction.atomic():
            tasks.credit.delay_on_commit(Transfer.objects.create(account_id=1).pk)

    def then():
        assert Account.objects.get().balance != 90 or Transfer.objects.filter(done=False)

    assert sagalab.explore(app, [lambda: client.post("/move"), book], then).complete
