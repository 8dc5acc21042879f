"""The tests of `shop/habits.py`, with the habits of suites in public projects."""

import sys
from unittest import mock

import pytest
import responses
from django.db import transaction
from responses.registries import OrderedRegistry
from shop import habits
from shop.models import Order

RUNG = []


@pytest.fixture(autouse=True)
def pk(db):
    return Order.objects.create().pk


def record_the_ring(pk):
    RUNG.append(pk)


def make_an_order_for(task):
    with transaction.atomic():
        habits.send(task, Order.objects.create().pk)


@pytest.mark.parametrize("target", ["Courier", "Courier.submit"])
@pytest.mark.parametrize("autospec", [None, True])
def test_a_method_is_mocked(pk, target, autospec):
    with mock.patch(f"shop.habits.{target}", autospec=autospec):
        habits.mock_hides_the_mark(pk)


def test_functions_are_replaced(pk, monkeypatch):
    charged = []
    monkeypatch.setattr(habits, "charge_card", lambda pk: charged.append(pk))
    monkeypatch.setattr("shop.habits.fetch_stock", mock.Mock())
    monkeypatch.setattr(habits, "ring_the_bell", mock.Mock())
    habits.mock_hides_the_key(pk)
    habits.mock_hides_a_write(pk)
    habits.mock_hides_a_post(pk)
    assert charged == [pk]


@responses.activate(registry=OrderedRegistry)
def test_one_answer(pk):
    responses.post("https://pay.example/charges")
    habits.answer_is_used_up(pk)


@pytest.mark.parametrize("double", [lambda hook: hook(), mock.Mock(side_effect=lambda f: f())])
def test_hooks_are_called_at_once(double):
    with mock.patch("django.db.transaction.on_commit", double):
        habits.place(habits.hook_is_called_at_once)
    assert Order.objects.last().status == "placed"


def test_a_fake_with_a_global(pk, monkeypatch):
    monkeypatch.setattr(habits, "ring_the_bell", record_the_ring)
    habits.fake_has_a_global(pk)
    assert RUNG[-1] == pk


def test_hooks_are_dropped(pk):
    with mock.patch("django.db.transaction.on_commit") as on_commit:
        habits.hook_is_dropped(pk)
    on_commit.assert_called_once()


def test_a_helper_opens_a_transaction():
    make_an_order_for(habits.helper_has_a_transaction)


def test_no_cache(pk, settings):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}}
    habits.cache_forgets_the_mark(pk)
    habits.only_caches(pk)


def test_smtp(pk, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    with mock.patch("smtplib.SMTP"):
        habits.mails_by_smtp(pk)


def test_the_rest(pk, tmp_path):
    Order.objects.create()
    habits.fake_lives_in_the_app(pk)
    habits.overwrites_a_file(str(tmp_path / "report"))
    habits.has_nothing_to_do()
    habits.mails_early_in_tests(Order.objects.create().pk)
    habits.keeps_an_id_in_text(pk)
    habits.place_unless_testing(habits.sender_has_a_branch_for_tests)
    habits.takes_the_next_batch()
    with mock.patch("shop.habits.producer"):
        habits.has_a_partition_key(pk)


@pytest.mark.parametrize("paid", [True, False])
def test_under_coverage(pk, paid, request):
    request.addfinalizer(lambda: sys.settrace(None))
    sys.settrace(lambda *_: None)
    habits.runs_under_coverage(pk, paid)
