"""Each request that `httpx` makes is a fault point, in front of whatever mocks it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import httpx

from sagalab.runtime.watch import Watch, exposed, wrap
from sagalab.services import http
from sagalab.services.calls import Call


def intercept(watch: Watch, stack: ExitStack) -> None:
    """This private method lies below a client's hooks and redirects, and above its transport."""
    wrap(stack, httpx.Client, "_send_single_request", partial(_send, Call.make))
    wrap(stack, httpx.AsyncClient, "_send_single_request", partial(_send, Call.make_async))
    for owner in (httpx, httpx.Client, httpx.AsyncClient):
        make = Call.make_async if owner is httpx.AsyncClient else Call.make
        for verb in http.VERBS:
            if http.is_mocked(owner, verb, httpx):
                wrap(stack, owner, verb, partial(_mocked, make, verb))


def _send(make: Callable[..., Any], original: Any, client: Any, request: httpx.Request) -> Any:
    send = partial(original, client, request)
    if not exposed() or type(client._transport_for_url(request.url)).__name__ in http.IN_PROCESS:
        return send()
    given = {"headers": request.headers, "body": vars(request).get("_content")}
    return make(_call(request, given), send)


def _mocked(make: Callable[..., Any], verb: str, original: Any, /, *args: Any, **named: Any) -> Any:
    if not exposed():
        return original(*args, **named)
    request = httpx.Request(*http.method_and_url(verb, args, named))
    return make(_call(request, named), partial(original, *args, **named))


def _call(request: httpx.Request, given: dict[str, Any]) -> Call:
    unreachable = partial(httpx.ConnectError, "Connection refused", request=request)
    timed_out = partial(httpx.ReadTimeout, "Read timed out", request=request)
    answer = partial(httpx.Response, headers=http.HEADERS, content=http.BODY, request=request)
    return http.call(request.method, request.url, given, unreachable, timed_out, answer)
