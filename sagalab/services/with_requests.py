"""Each request that `requests` makes is a fault point, in front of whatever mocks it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from io import BytesIO
from typing import Any

import requests
from requests.hooks import dispatch_hook

from sagalab.runtime.watch import Watch, exposed, wrap
from sagalab.services import http
from sagalab.services.calls import Call


def intercept(watch: Watch, stack: ExitStack) -> None:
    wrap(stack, requests.Session, "send", partial(_send, watch))
    for owner in (requests, requests.Session):
        for verb in http.VERBS:
            if http.is_mocked(owner, verb, requests):
                wrap(stack, owner, verb, partial(_mocked, verb))


def _send(watch: Watch, original: Any, session: Any, request: Any, **options: Any) -> Any:
    send = partial(original, session, request, **options)
    adapters = [each for at, each in session.adapters.items() if request.url.startswith(at)]
    if not exposed() or any(type(each).__name__ in http.IN_PROCESS for each in adapters):
        return send()
    if any(getattr(getattr(each, "max_retries", None), "total", 0) for each in adapters[:1]):
        watch.cannot_see("the retries that urllib3 makes inside one request")
    return _call(request).make(send)


def _mocked(verb: str, original: Callable[..., Any], *args: Any, **named: Any) -> Any:
    if not exposed():
        return original(*args, **named)
    request = requests.PreparedRequest()
    request.method, request.url = http.method_and_url(verb, args, named)
    return _call(request).make(partial(original, *args, **named))


def _call(request: Any) -> Call:
    unreachable = partial(requests.ConnectionError, "Connection refused", request=request)
    timed_out = partial(requests.ReadTimeout, "Read timed out", request=request)
    return http.call(request.method, request.url, unreachable, timed_out, partial(_answer, request))


def _answer(request: Any, status: int) -> Any:
    response = requests.Response()
    response.status_code, response.reason = status, HTTPStatus(status).phrase
    response.request, response.url, response.raw = request, request.url, BytesIO(http.BODY)
    response.headers.update(http.HEADERS)
    return dispatch_hook("response", request.hooks, response)  # type: ignore[no-untyped-call]
