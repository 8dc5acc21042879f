"""Django's cache and its mail backends, and the place of a query's fault."""

import time
from smtplib import SMTPResponseException

import pytest
from bank.celery import app
from bank.models import Account
from django.core import mail
from django.core.cache import cache
from django.core.mail.backends.base import BaseEmailBackend
from django.db import connection
from fakeredis import FakeRedis

from sagalab import LabError


@pytest.fixture(params=[False, True], ids=["faulty", "mended"])
def mended(request):
    return request.param


@pytest.fixture
def check(sagalab, mended):
    def explore(red, **arguments):
        if mended:
            assert sagalab.explore(app, **arguments).complete
        else:
            with pytest.raises(AssertionError, match=red):
                sagalab.explore(app, **arguments)

    return explore


@pytest.fixture(params=["locmem.LocMemCache", "redis.RedisCache"])
def any_cache(request, settings):
    backend = {"BACKEND": f"django.core.cache.backends.{request.param}"}
    if "redis" in request.param:
        options = {"connection_class": FakeRedis().connection_pool.connection_class}
        backend |= {"LOCATION": "redis://localhost", "OPTIONS": options}
    settings.CACHES = {"default": backend}


def test_a_lock_in_the_cache_must_expire(any_cache, mended, check):
    def export():
        if cache.add("lock", 1, timeout=300 if mended else None):
            try:
                cache.set("exported", 1, timeout=None)
            finally:
                cache.delete("lock")

    def then():
        assert cache.get("exported"), "never exported"

    cache.set("older", 1, timeout=5)
    options = {"periodic": {export: 600}, "horizon": 1800, "only": "crash"}
    check("never exported", when=[lambda: cache.set("asked", 1)], then=then, **options)

    assert cache.get_many(["lock", "exported", "asked"]) == {}


def test_a_get_and_then_a_set_loses_a_count(any_cache, mended, check):
    def count():
        cache.incr("n") if mended else cache.set("n", cache.get("n") + 1)

    def then():
        assert cache.get("n") == 2, "lost"

    cache.set("n", 0)
    check("lost", when=[count] * 2, then=then, only="next-request")


def test_a_cache_that_cannot_be_put_back_is_a_gap(sagalab, settings, tmp_path):
    backend = "django.core.cache.backends.filebased.FileBasedCache"
    settings.CACHES = {"default": {"BACKEND": backend, "LOCATION": tmp_path}}

    def request():
        cache.get("n")
        send()

    with pytest.raises(LabError, match="unseen:cache"):
        sagalab.explore(app, [request], lambda: None, faults=0)


class Own(BaseEmailBackend):
    def send_messages(self, messages):
        mail.outbox.extend(messages)
        return len(messages)


class IntoATable(BaseEmailBackend):
    def send_messages(self, messages):
        Account.objects.create()
        return 1


def send(**options):
    return mail.send_mail("Hi", "", "a@example.com", ["b@example.com"], **options)


@pytest.mark.parametrize("backend", ["locmem", "console", "filebased", "dummy", "own"])
def test_any_backend_can_say_try_later(settings, tmp_path, backend, mended, check):
    path = f"django.core.mail.backends.{backend}.EmailBackend"
    settings.EMAIL_BACKEND = f"{__name__}.Own" if backend == "own" else path
    settings.EMAIL_FILE_PATH = tmp_path

    def request():
        try:
            return send(fail_silently=not mended)
        except SMTPResponseException:
            time.sleep(60)
            return send()

    def then(results):
        assert results == [1], "never sent"

    check("gets a 451", when=[request], then=then, only="451")

    assert (mail.outbox, list(tmp_path.iterdir())) == ([], [])


def test_a_backend_that_stores_the_mail_has_no_mail_servers_errors(
    sagalab, settings, transactional_db
):
    settings.EMAIL_BACKEND, seen = f"{__name__}.IntoATable", set()

    sagalab.explore(app, [send], lambda got: seen.add(type(got[0]).__name__), without="crash")

    assert seen == {"int", "OperationalError"}


def test_a_fault_is_placed_at_the_query_and_not_at_its_wrapper(sagalab, transactional_db):
    def tagged(execute, *arguments):
        return execute(*arguments)

    def request():
        with connection.execute_wrapper(tagged):
            Account.objects.create()

    def then():
        assert Account.objects.exists()

    line = request.__code__.co_firstlineno + 2
    with pytest.raises(AssertionError, match=rf"Fault: .*test_services\.py:{line}\n"):
        sagalab.explore(app, [request], then)
