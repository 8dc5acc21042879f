"""Calls to other services. No test here opens a socket to anything but its own server."""

import asyncio
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import requests

from sagalab.runtime.watch import LabError
from sagalab.services import machine

pytestmark = pytest.mark.slow
httpx, requests_mock, responses, respx = map(
    pytest.importorskip, ["httpx", "requests_mock", "responses", "respx"]
)


@pytest.fixture
def server():
    """It keeps the idempotency key of each request."""
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            keys.append(self.headers["Key"])
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{running.server_port}/charges", keys=keys)
        running.shutdown()


@pytest.fixture(
    params=["responses", "requests-mock", "monkeypatch", "respx", "transport", "async", "server"]
)
def http(request, server, monkeypatch):
    """A way to post, mocked in one of the usual ways."""
    url, keys = server.url, []

    def answer(sent):
        keys.append(sent.headers["Key"])
        return httpx.Response(200)

    def fake_post(url, headers):
        keys.append(headers["Key"])
        return SimpleNamespace(status_code=200, raise_for_status=lambda: None)

    async def post_async(headers):
        async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as client:
            return await client.post(url, headers=headers)

    made = SimpleNamespace(keys=keys, post=lambda headers: requests.post(url, headers=headers))
    if request.param == "responses":
        with responses.RequestsMock() as mock:
            mock.add_callback("POST", url, lambda sent: (answer(sent).status_code, {}, ""))
            yield made
    elif request.param == "requests-mock":
        with requests_mock.Mocker() as mock:
            mock.post(url, text=lambda sent, _: answer(sent).text)
            yield made
    elif request.param == "respx":
        with respx.mock() as mock, httpx.Client() as client:
            mock.post(url).mock(side_effect=answer)
            made.post = lambda headers: client.post(url, headers=headers)
            yield made
    else:
        if request.param == "monkeypatch":
            monkeypatch.setattr(requests, "post", fake_post)
        elif request.param == "transport":
            client = httpx.Client(transport=httpx.MockTransport(answer))
            made.post = lambda headers: client.post(url, headers=headers)
        elif request.param == "async":
            made.post = lambda headers: asyncio.run(post_async(headers))
        else:
            made.keys = server.keys
        yield made


def test_a_post_that_is_retried_needs_the_same_key(http, celery, mended, check):
    errors = (requests.RequestException, httpx.HTTPError)

    @celery.task(bind=True, shared=False, autoretry_for=errors, retry_backoff=60)
    def charge(task):
        http.post({"Key": "once" if mended else str(task.request.retries)}).raise_for_status()

    def then(results):
        assert len(set(http.keys)) < 2, "charged twice"
        assert http.keys or isinstance(results[0], Exception), "not charged"

    red = "charged twice(.|\n)*lose-reply@charge.call.1"
    check(red, given=http.keys.clear, when=[charge.delay], then=then, without=["lose"])


@pytest.mark.parametrize("status", ["429", "500"])
def test_an_error_status_that_nobody_reads_passes_for_a_payment(server, status, mended, check):
    def pay():
        response = requests.post(server.url, headers={"Key": "once"})
        return "paid" if response.ok or not mended else "refused"

    def then(results):
        assert results != ["paid"] or server.keys

    other = {"429": "500", "500": "429"}[status]
    check(f"gets a {status}", given=server.keys.clear, when=[pay], then=then, without=[other])


@pytest.mark.parametrize("again", ["as a second copy", "in a loop"])
def test_a_key_made_from_the_time_is_new_at_each_attempt(celery, services, again, mended, check):
    @celery.task(shared=False)
    def charge():
        for _ in range(2):
            with suppress(OSError):
                return services.gateway.charge(1, key=1 if mended else time.time())

    def then():
        assert len(services.gateway.charges) < 2, "charged twice"

    only = "duplicate" if again == "as a second copy" else "lose-reply"
    check("charged twice", given=services.reset, when=[charge.delay], then=then, only=only)


def test_a_request_to_another_machine_is_refused(sagalab, celery, server, monkeypatch):
    monkeypatch.setattr(machine, "is_local", lambda host: False)  # the test's server counts as far

    with pytest.raises(LabError, match="would leave this machine"):
        sagalab.explore(celery, [lambda: requests.post(server.url)], lambda: None)

    assert server.keys == []


def test_only_loopback_addresses_are_local():
    assert all(map(machine.is_local, ["127.0.0.1", "::1", "LocalHost", b"localhost", None]))
    assert not any(map(machine.is_local, ["192.0.2.1", "example.com", "localhost.example.com"]))


class Declined(Exception):
    pass


class Client:
    Error = Declined

    def __init__(self):
        self.made = []
        self.charges = SimpleNamespace(create=self.made.append)


@pytest.mark.parametrize(
    ("raises", "errors"),
    [(None, {ConnectionError, TimeoutError}), (Declined, {Declined}), (Declined(1), {Declined})],
)
def test_a_nested_call_fails_before_or_after_its_effect(sagalab, celery, raises, errors):
    app, seen = SimpleNamespace(), set()

    def given():
        app.client = sagalab.remote(Client(), raises=raises)

    def then(results):
        seen.add((type(results[0]), len(app.client.made)))

    sagalab.explore(celery, [lambda: app.client.charges.create(5)], then, given, without="crash")

    assert seen == {(type(None), 1), ((raises and Declined) or ConnectionError, 0)} | {
        (each, 1) for each in errors - {ConnectionError}
    }
    assert isinstance(app.client, Client)
    assert app.client.Error is Declined


@pytest.mark.parametrize("kind", ["function", "mock", "method", "class"])
def test_any_fake_can_be_remote(sagalab, celery, kind):
    app, calls = SimpleNamespace(), []

    class Mailer:
        def send(self):
            calls.append(1)

    def given():
        calls.clear()
        if kind == "method":
            app.send = type("Patched", (), {"send": sagalab.remote(Mailer.send)})().send
        elif kind == "class":
            app.send = lambda: sagalab.remote(Mailer)().send()
        else:
            send = Mailer().send
            app.send = sagalab.remote(Mock(side_effect=send) if kind == "mock" else lambda: send())

    def then(results):
        assert not (calls and isinstance(results[0], TimeoutError))

    with pytest.raises(AssertionError, match="its reply was lost"):
        sagalab.explore(celery, [lambda: app.send()], then, given)


def test_a_call_can_land_after_its_caller_has_looked(sagalab, celery):
    app = SimpleNamespace()

    def pay():
        try:
            app.client.charges.create(5)
        except TimeoutError:
            return "paid" if app.client.made else "not paid"

    def then(results):
        assert not (results == ["not paid"] and app.client.made)

    def explore(**options):
        given = lambda: setattr(app, "client", sagalab.remote(Client(), **options))  # noqa: E731
        return sagalab.explore(celery, [pay], then, given)

    assert explore().complete
    with pytest.raises(AssertionError, match="land-late"):
        explore(lands_late=True)
