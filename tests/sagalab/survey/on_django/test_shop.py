"""A suite as people write one. It knows nothing of the lab."""

from unittest import mock

import pytest
import responses
from django.core import mail
from django.test import TestCase
from shop import tasks, views
from shop.models import Invoice, Order

commits = pytest.mark.django_db(transaction=True)


@pytest.fixture
def order():
    return Order.objects.create()


class ShopTest(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.order = Order.objects.create()

    def test_buying_sends_a_receipt(self):
        for times in (1, 2):
            with self.subTest(times):
                views.buy()
                assert len(mail.outbox) == times

    def test_billing_waits_for_the_commit(self):
        views.bill()
        assert not Invoice.objects.exists()

    @mock.patch("shop.tasks.crm")
    def test_the_crm(self, crm):
        tasks.tell_the_crm(self.order.pk)
        tasks.refresh.run(self.order.pk)
        crm.create_deal.assert_called_once()

    @mock.patch("shop.tasks.only_sent.delay")
    def test_export(self, delay):
        views.export()
        delay.assert_called_once()

    def test_a_task_that_empties_its_argument(self):
        tasks.take_each([self.order.pk])
        assert self.order.line_set.count() == 1


@pytest.mark.django_db
@pytest.mark.parametrize(
    "name",
    ["invoice_or_note", "rebuild_lines", "extend", "pay_later", "thank_later", "half_tested"],
)
def test_in_a_transaction(name, order, tmp_path):
    assert getattr(tasks, name).apply([order.pk]).successful()


@commits
@pytest.mark.parametrize("name", ["mail_then_mark", "mark_then_mail", "behind_a_lock"])
def test_with_real_commits(name, order):
    assert getattr(tasks, name).delay(order.pk).successful()


@commits
def test_reward():
    views.reward()
    assert Order.objects.get().points == 5


@commits
@responses.activate
def test_pay():
    responses.post("https://pay.example/charges", json={"status": "paid"})
    views.pay()
    assert Order.objects.get().status == "paid"


@pytest.mark.django_db
def test_count(order):
    assert tasks.count_orders() == 1


@pytest.mark.xfail
def test_that_fails():
    tasks.only_in_a_failing_test(1)
    assert not mail.outbox
