"""Tasks whose tests could mislead the survey. Each docstring gives the right verdicts."""

from pathlib import Path

import requests
from celery import chain, shared_task
from django.conf import settings
from django.core.cache import cache
from django.core.mail import send_mail
from django.db import transaction
from django.utils import timezone

from shop.models import Line, Order


class Courier:
    def submit(self, order):
        requests.post("https://ship.example/jobs")
        order.status = "submitted"
        order.save()


class Sandbox:
    def __init__(self):
        self.charges = []

    def charge(self, pk):
        self.charges.append(pk)


sandbox = Sandbox()
producer = None  # of Kafka; the tests mock it


def charge_card(pk):
    requests.post("https://pay.example/charges", headers={"Idempotency-Key": str(pk)})


def ring_the_bell(pk):
    requests.post("https://bell.example/rings")


def fetch_stock(pk):
    Line.objects.create(order_id=pk)


def expire_old_orders():
    for order in Order.objects.filter(status="old"):
        Line.objects.create(order=order, text="expired")


def place(task):
    with transaction.atomic():
        order = Order.objects.create()
        transaction.on_commit(lambda: task.delay(order.pk))


def place_unless_testing(task):
    with transaction.atomic():
        order = Order.objects.create()
        if settings.CELERY_TASK_ALWAYS_EAGER:
            chain(task.si(order.pk), task.si(order.pk)).delay()
        else:
            transaction.on_commit(lambda: task.delay(order.pk))


def send(task, pk):
    task.delay(pk)


@shared_task
def mock_hides_the_mark(pk):
    """unknown unknown unknown unknown"""
    order = Order.objects.get(pk=pk)
    if order.status == "new":
        Courier().submit(order)


@shared_task
def mock_hides_the_key(pk):
    """unknown unknown unknown unknown"""
    charge_card(pk)


@shared_task
def mock_hides_a_write(pk):
    """unknown unknown unknown unknown"""
    fetch_stock(pk)


@shared_task
def mock_hides_a_post(pk):
    """unsafe unsafe unknown unknown"""
    ring_the_bell(pk)


@shared_task
def answer_is_used_up(pk):
    """unsafe unsafe unknown unknown"""
    requests.post("https://pay.example/charges")


@shared_task
def hook_is_called_at_once(pk):
    """safe safe unknown safe"""
    Order.objects.filter(pk=pk).update(status="placed")


@shared_task
def helper_has_a_transaction(pk):
    """safe safe unknown safe"""
    Order.objects.filter(pk=pk).update(status="helped")


@shared_task
def hook_is_dropped(pk):
    """unknown unknown unknown unknown"""
    transaction.on_commit(lambda: ring_the_bell(pk))


@shared_task
def cache_forgets_the_mark(pk):
    """unknown unknown unknown unknown"""
    if not cache.get(f"done:{pk}"):
        Line.objects.create(order_id=pk)
        cache.set(f"done:{pk}", True)


@shared_task
def fake_lives_in_the_app(pk):
    """unknown unknown unknown unknown"""
    sandbox.charge(pk)


@shared_task
def overwrites_a_file(path):
    """safe safe unknown unknown"""
    Path(path).write_text("report")


@shared_task
def mails_by_smtp(pk):
    """unsafe unsafe unknown unknown"""
    send_mail("Hello", "Hello", "shop@example.com", ["buyer@example.com"])


@shared_task
def takes_the_next_batch():
    """unknown unknown unknown unknown"""
    order = Order.objects.filter(expires=None).first()
    Order.objects.filter(pk=order.pk).update(expires=timezone.now())


@shared_task
def has_nothing_to_do():
    """unknown unknown unknown unknown"""
    expire_old_orders()


@shared_task
def has_a_partition_key(pk):
    """unsafe unsafe unknown unknown"""
    producer.send("orders", key=pk)


@shared_task
def sender_has_a_branch_for_tests(pk, other=None):
    """safe safe unknown unknown"""
    if other:
        order = Order.objects.get(token=other)
    Order.objects.filter(pk=order.pk if other else pk).update(status="placed")


@shared_task
def only_caches(pk):
    """unsafe unsafe unknown unknown"""
    mail_to = cache.get_or_set("address", "buyer@example.com")
    send_mail("Hello", "Hello", "shop@example.com", [mail_to])


@shared_task
def keeps_an_id_in_text(pk):
    """safe safe unknown unknown"""
    Line.objects.filter(order_id=pk).delete()
    line = Line.objects.create(order_id=pk)
    Order.objects.filter(pk=pk).update(token=f'{{"line": {line.pk}}}')


@shared_task
def fake_has_a_global(pk):
    """safe unsafe unknown unknown"""
    if Order.objects.filter(pk=pk, status="new").update(status="rung"):
        ring_the_bell(pk)


@shared_task
def mails_early_in_tests(pk):
    """unknown unknown unknown unknown"""
    with transaction.atomic():
        if Order.objects.filter(pk=pk, status="new").update(status="told"):
            if "locmem" in settings.EMAIL_BACKEND:
                mails_by_smtp.delay(pk)
            else:
                transaction.on_commit(lambda: mails_by_smtp.delay(pk))


@shared_task
def runs_under_coverage(pk, paid):
    """safe safe unknown unknown"""
    if paid:
        Order.objects.filter(pk=pk).update(status="paid")
    else:
        Order.objects.filter(pk=pk).update(status="unpaid")
