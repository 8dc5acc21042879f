"""What is the same for an HTTP request from any library."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from sagalab.services.calls import STATUSES, Call

VERBS = ("request", "get", "post", "put", "patch", "delete", "head")
# With these, a test client calls the app itself.
IN_PROCESS = ("WSGITransport", "ASGITransport", "_TestClientTransport", "DjangoTestAdapter")
HEADERS = {"Retry-After": "1", "Content-Type": "application/json"}
BODY = b'{"error": "try again"}'

Error = Callable[[], BaseException]


def call(
    method: str, url: object, unreachable: Error, timed_out: Error, refusal: Callable[[int], Any]
) -> Call:
    parts = urlsplit(str(url))
    host = parts.hostname or "server"
    name = f"{method.upper()} {host}{parts.path}"
    return Call(host, name, "", unreachable, timed_out, tuple(STATUSES), refusal, _status)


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
    status = getattr(response, "status_code", None)
    return str(status) if isinstance(status, int) else "a response"
