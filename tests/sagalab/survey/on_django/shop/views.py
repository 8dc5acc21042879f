from functools import partial

from django.db import transaction

from shop import tasks
from shop.models import Order


@transaction.atomic
def buy():
    order = Order.objects.create()
    tasks.send_receipt.delay(order.pk)


def reward():
    with transaction.atomic():
        order = Order.objects.create()
        transaction.on_commit(lambda: tasks.award_points.delay(order.pk))


def pay():
    with transaction.atomic():
        order = Order.objects.create()
    tasks.charge.delay(order.pk)


def bill():
    with transaction.atomic():
        order = Order.objects.create()
        transaction.on_commit(partial(tasks.make_invoice.delay, order.pk))


def export():
    with transaction.atomic():
        tasks.only_sent.delay(Order.objects.create().pk)
