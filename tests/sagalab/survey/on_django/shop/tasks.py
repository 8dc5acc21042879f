"""Each task's docstring gives its verdicts: repeat, interrupt, overlap and early."""

import secrets
from datetime import timedelta

import requests
from celery import shared_task
from django.core.cache import cache
from django.core.mail import send_mail
from django.db import IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from shop.models import Invoice, Line, Order

crm = None  # a client, which the tests mock


def mail(subject):
    send_mail(subject, "Hello", "shop@example.com", ["buyer@example.com"])


@shared_task(acks_late=True)
def send_receipt(pk):
    """unsafe unsafe unknown unsafe"""
    mail(f"Receipt {pk}")


@shared_task
def mail_then_mark(pk):
    """safe unsafe unsafe unknown"""
    order = Order.objects.get(pk=pk)
    if order.status == "new":
        mail("Welcome")
        order.status = "welcomed"
        order.save()


@shared_task
def mark_then_mail(pk):
    """safe unsafe safe unknown"""
    if Order.objects.filter(pk=pk, status="new").update(status="told"):
        mail("Shipped")


@shared_task
def award_points(pk):
    """safe safe safe safe"""
    with transaction.atomic():
        order = Order.objects.select_for_update().get(pk=pk)
        if order.status == "new":
            Line.objects.create(order=order, text="points")
            Order.objects.filter(pk=pk).update(points=F("points") + 5, status="awarded")


@shared_task
def charge(pk):
    """safe safe safe safe"""
    headers = {"Idempotency-Key": f"order-{pk}"}
    reply = requests.post("https://pay.example/charges", json={"order": pk}, headers=headers)
    Order.objects.filter(pk=pk).update(status=reply.json()["status"])


@shared_task
def make_invoice(pk):
    """safe safe unknown safe"""
    Invoice.objects.create(order_id=pk)


@shared_task
def invoice_or_note(pk):
    """safe safe unknown unknown"""
    try:
        Invoice.objects.create(order_id=pk)
    except IntegrityError:
        Order.objects.filter(pk=pk).update(updated=timezone.now())


@shared_task
def rebuild_lines(pk):
    """safe safe unknown unknown"""
    order = Order.objects.get(pk=pk)
    order.line_set.all().delete()
    for text in ("one", "two"):
        Line.objects.create(order=order, text=text)
    order.token, order.expires = secrets.token_hex(16), timezone.now() + timedelta(days=1)
    order.save()


@shared_task
def extend(pk):
    """unsafe unsafe unknown unknown"""
    order = Order.objects.get(pk=pk)
    order.expires = (order.expires or timezone.now()) + timedelta(days=30)
    order.save()


@shared_task
def settle(pk):
    """safe safe unknown safe"""
    with transaction.atomic():
        if Order.objects.filter(pk=pk, status="new").update(status="settled"):
            Line.objects.create(order_id=pk, text="settled")


@shared_task
def pay_later(pk):
    """safe safe unknown unknown"""
    with transaction.atomic():
        Order.objects.filter(pk=pk).update(total=20)
        transaction.on_commit(lambda: settle.delay(pk))


@shared_task
def thank_later(pk):
    """unsafe unsafe unknown unknown"""
    transaction.on_commit(lambda: mail("Thanks"))


@shared_task
def take_each(pks):
    """unsafe unsafe unknown unknown"""
    while pks:
        Line.objects.create(order_id=pks.pop(), text="taken")


@shared_task
def tell_the_crm(pk):
    """safe safe unknown unknown"""
    order = Order.objects.get(pk=pk)
    crm.create_deal(order.total, idempotency_key=f"deal-{pk}")
    crm.update_contact(pk, status=order.status)


@shared_task
def refresh(pk):
    """unknown unknown unknown unknown"""
    crm.frobnicate(pk)


@shared_task
def behind_a_lock(pk):
    """safe unsafe safe unknown"""
    if cache.add(f"lock:{pk}", 1):
        try:
            if not Line.objects.filter(order_id=pk).exists():
                Line.objects.create(order_id=pk, text="once")
        finally:
            cache.delete(f"lock:{pk}")


@shared_task
def half_tested(pk):
    """unknown unknown unknown unknown"""
    if Order.objects.get(pk=pk).total > 100:
        mail("A big order")


@shared_task
def count_orders():
    """safe safe unknown unknown"""
    return Order.objects.count()


@shared_task
def never_tested():
    """unknown unknown unknown unknown"""
    mail("Nobody knows")


@shared_task
def only_sent(pk):
    """unknown unknown unknown unsafe"""


@shared_task
def only_in_a_failing_test(pk):
    """unknown unknown unknown unknown"""
    mail("Unchecked")
