"""Each attempt that `urllib3` makes is a fault point. Its own retries and redirects lie above."""

from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from http.client import HTTPResponse as StandardResponse
from io import BytesIO
from types import SimpleNamespace
from typing import Any

import urllib3
from urllib3 import HTTPConnectionPool, HTTPResponse, PoolManager
from urllib3.exceptions import NewConnectionError, ReadTimeoutError

from sagalab.runtime.watch import Watch, exposed, wrap
from sagalab.services import http


def intercept(watch: Watch, stack: ExitStack) -> None:
    wrap(stack, HTTPConnectionPool, "_make_request", _attempt)
    for owner in (urllib3, PoolManager, HTTPConnectionPool):
        for name in ("request", "urlopen"):
            if callable(getattr(owner, name, None)) and http.is_mocked(owner, name, urllib3):
                wrap(stack, owner, name, _mocked)


def answer(status: int, **options: Any) -> HTTPResponse:
    reason = HTTPStatus(status).phrase
    return HTTPResponse(BytesIO(http.BODY), http.HEADERS, status, reason=reason, **options)


def _attempt(
    original: Any, pool: Any, connection: Any, method: str, url: str, /, **options: Any
) -> Any:
    send = partial(original, pool, connection, method, url, **options)
    if not exposed():
        return send()
    address = url if "://" in url else f"{pool.scheme}://{pool.host}:{pool.port}{url}"
    unreachable = partial(NewConnectionError, connection, "Connection refused")
    timed_out = partial(ReadTimeoutError, pool, url, "Read timed out.")

    def refusal(status: int) -> Any:
        if "response_conn" not in options:  # urllib3 1 expects the standard library's response
            return _standard(status, method)
        preload, held = options.get("preload_content", True), options["response_conn"]
        return answer(status, preload_content=preload, pool=pool, connection=held)

    call = http.call(method, address, options, unreachable, timed_out, refusal)
    return call.make(send)


def _mocked(original: Any, /, *args: Any, **named: Any) -> Any:
    """The test has replaced a function that lies above the attempts, and so above the retries."""
    send = partial(original, *args, **named)
    if not exposed():
        return send()
    method, url = http.method_and_url("request", args, named)
    pool: Any = None
    unreachable = partial(NewConnectionError, pool, "Connection refused")
    timed_out = partial(ReadTimeoutError, pool, url, "Read timed out.")
    return http.call(method, url, named, unreachable, timed_out, answer).make(send)


def _standard(status: int, method: str) -> Any:
    headers = "".join(f"{name}: {value}\r\n" for name, value in http.HEADERS.items())
    text = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n{headers}\r\n".encode() + http.BODY
    socket: Any = SimpleNamespace(makefile=lambda _: BytesIO(text))
    response = StandardResponse(socket, method=method)
    response.begin()
    return response
