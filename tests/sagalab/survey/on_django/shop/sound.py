"""Tasks that are safe, and a request that sends them. Faults are planted in copies of this."""

from functools import partial

import httpx
import requests
from celery import chain, shared_task
from django.db import IntegrityError, transaction
from django.db.models import F

from shop.models import Invoice, Line, Order

gateway = ledger = redis = None  # a mock, a hand-written fake, and fakeredis


def request(task):
    with transaction.atomic():
        order = Order.objects.create()
        transaction.on_commit(partial(task.delay, order.pk))


@shared_task
def locks_the_row(pk):
    with transaction.atomic():
        order = Order.objects.select_for_update().get(pk=pk)
        if order.status == "new":
            Line.objects.create(order=order)
            order.status = "done"
            order.save()


@shared_task
def claims_the_row(pk):
    with transaction.atomic():
        claimed = Order.objects.filter(pk=pk, status="new").update(status="done")
        if claimed:
            Order.objects.filter(pk=pk).update(points=F("points") + 5)


@shared_task
def has_an_inbox(pk):
    try:
        with transaction.atomic():
            Invoice.objects.create(order_id=pk)
            Order.objects.filter(pk=pk).update(total=F("total") * 2)
    except IntegrityError:
        pass


@shared_task
def posts_with_a_key(pk):
    headers = {"Idempotency-Key": f"order-{pk}"}
    requests.post("https://pay.example/charges", json={"order": pk}, headers=headers)
    Order.objects.filter(pk=pk).update(status="paid")


@shared_task(bind=True)
def keys_by_its_id(self, pk):
    body = {"order": pk, "idempotency_key": self.request.id}
    httpx.Client(transport=httpx.MockTransport(answer)).post("https://ship.example/jobs", json=body)


def answer(request):
    return httpx.Response(201)


@shared_task
def puts_a_document(pk):
    requests.put(f"https://files.example/receipts/{pk}", data=b"paid")


@shared_task
def calls_a_mock(pk):
    order = Order.objects.get(pk=pk)
    gateway.refunds.create(amount=order.total, idempotency_key=f"refund-{pk}")
    order.status = "refunded"
    order.save()


@shared_task
def calls_a_fake(pk):
    ledger.record(10, f"entry-{pk}")


@shared_task
def locks_in_redis(pk):
    with redis.lock(f"order:{pk}", timeout=60):
        Line.objects.get_or_create(order_id=pk, text="one")


@shared_task
def replaces_its_rows(pk):
    with transaction.atomic():
        Order.objects.select_for_update().get(pk=pk)
        Line.objects.filter(order_id=pk).delete()
        Line.objects.bulk_create([Line(order_id=pk, text=text) for text in "ab"])


@shared_task
def sends_a_safe_task(pk):
    with transaction.atomic():
        Order.objects.filter(pk=pk).update(total=3)
        transaction.on_commit(lambda: claims_the_row.delay(pk))


@shared_task
def sends_a_chain(pk):
    with transaction.atomic():
        Order.objects.filter(pk=pk).update(total=4)
    chain(puts_a_document.si(pk), calls_a_fake.si(pk)).delay()
