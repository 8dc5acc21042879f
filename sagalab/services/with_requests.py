"""Each request that `requests` makes is a fault point, in front of whatever mocks it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from io import BytesIO
from typing import Any

import requests
from requests.hooks import dispatch_hook
from urllib3 import HTTPResponse, Retry
from urllib3.exceptions import MaxRetryError, NewConnectionError, ReadTimeoutError

from sagalab.faults import injected
from sagalab.runtime.watch import Watch, exposed, wrap
from sagalab.services import http, with_urllib3
from sagalab.services.calls import Call


def intercept(watch: Watch, stack: ExitStack) -> None:
    wrap(stack, requests.Session, "send", _send)
    for owner in (requests, requests.Session):
        for verb in http.VERBS:
            if http.is_mocked(owner, verb, requests):
                wrap(stack, owner, verb, partial(_mocked, verb))


def _send(original: Any, session: Any, request: Any, **options: Any) -> Any:
    send = partial(original, session, request, **options)
    adapters = [each for at, each in session.adapters.items() if request.url.startswith(at)]
    if not exposed() or any(type(each).__name__ in http.IN_PROCESS for each in adapters):
        return send()
    call = _call(request, vars(request))
    retries = getattr(adapters[0], "max_retries", None) if adapters else None
    if isinstance(retries, Retry) and retries.total != 0:
        return _with_retries(call, send, request, retries)
    return call.make(send)


def _with_retries(call: Call, send: Callable[[], Any], request: Any, retries: Any) -> Any:
    """The adapter's own retries lie below the mocks, so they are made here for the lab's faults."""
    pool: Any = None
    call.unreachable = partial(NewConnectionError, pool, "Connection refused")
    call.timed_out = partial(ReadTimeoutError, pool, request.url, "Read timed out.")
    call.refusal = with_urllib3.answer
    while True:
        try:
            answer = call.make(send)
        except (NewConnectionError, ReadTimeoutError) as error:
            try:
                retries = retries.increment(request.method, request.url, error=error)
            except MaxRetryError as last:
                raise injected(requests.ConnectionError(last, request=request)) from None
            except ReadTimeoutError:
                raise injected(requests.ReadTimeout(error, request=request)) from None
            retries.sleep()
            continue
        if not isinstance(answer, HTTPResponse):
            return answer
        if not retries.is_retry(request.method, answer.status, has_retry_after=True):
            return _answer(request, answer.status)
        try:
            retries = retries.increment(request.method, request.url, response=answer)
        except MaxRetryError as last:
            if retries.raise_on_status:
                raise injected(requests.exceptions.RetryError(last, request=request)) from None
            return _answer(request, answer.status)
        retries.sleep(answer)


def _mocked(verb: str, original: Callable[..., Any], *args: Any, **named: Any) -> Any:
    if not exposed():
        return original(*args, **named)
    request = requests.PreparedRequest()
    request.method, request.url = http.method_and_url(verb, args, named)
    return _call(request, named).make(partial(original, *args, **named))


def _call(request: Any, given: dict[str, Any]) -> Call:
    unreachable = partial(requests.ConnectionError, "Connection refused", request=request)
    timed_out = partial(requests.ReadTimeout, "Read timed out", request=request)
    return http.call(
        request.method, request.url, given, unreachable, timed_out, partial(_answer, request)
    )


def _answer(request: Any, status: int) -> Any:
    response = requests.Response()
    response.status_code, response.reason = status, HTTPStatus(status).phrase
    response.request, response.url, response.raw = request, request.url, BytesIO(http.BODY)
    response.headers.update(http.HEADERS)
    return dispatch_hook("response", request.hooks, response)  # type: ignore[no-untyped-call]
