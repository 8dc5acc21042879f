"""What is the same for an HTTP request from any library."""

from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from sagalab.faults import Fault
from sagalab.services.calls import Call

VERBS = ("request", "get", "post", "put", "patch", "delete", "head")
# With these, a test client calls the app itself.
IN_PROCESS = ("WSGITransport", "ASGITransport", "_TestClientTransport", "DjangoTestAdapter")
REFUSALS = (Fault.TOO_MANY, Fault.SERVER_ERROR)
BODIES = ("body", "content", "json", "data", "params")
HEADERS = {"Retry-After": "1", "Content-Type": "application/json"}
BODY = b'{"error": "try again"}'

Error = Callable[[], BaseException]


def call(
    method: str,
    url: object,
    given: Mapping[str, Any],
    unreachable: Error,
    timed_out: Error,
    refusal: Callable[[int], Any],
) -> Call:
    """`given` has the request's headers and its body, under any of their usual names."""
    parts = urlsplit(str(url))
    host = parts.hostname or "server"
    method, headers = method.upper(), dict(given.get("headers") or {})
    body = next((given[name] for name in BODIES if given.get(name) is not None), None)
    sent = {"method": method, "url": str(url), "headers": headers, "body": body}
    name, reads = f"{method} {host}{parts.path}", method in ("GET", "HEAD", "OPTIONS")
    return Call(host, name, "", unreachable, timed_out, REFUSALS, refusal, _status, reads, sent)


def is_mocked(owner: Any, name: str, library: ModuleType) -> bool:
    """Whether the test has replaced a function such as `requests.post` with its own."""
    code = getattr(getattr(owner, name), "__code__", None)
    return not (
        code and code.co_filename.startswith(str(Path(str(library.__file__)).parent / "_")[:-1])
    )


def method_and_url(verb: str, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[str, str]:
    """Of a call such as `post(url)` or `session.request("POST", url=url)`."""
    texts = [str(each) for each in args if isinstance(each, str) or type(each).__name__ == "URL"]
    method = named.get("method") or (texts.pop(0) if verb == "request" and texts else verb)
    return str(method), str(named.get("url") or next(iter(texts), ""))


def _status(response: Any) -> str:
    status = getattr(response, "status_code", None) or getattr(response, "status", None)
    return str(status) if isinstance(status, int) else "a response"
