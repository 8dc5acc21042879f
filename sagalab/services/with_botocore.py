"""Each attempt that boto3 makes is a fault point: below its retries, and in front of moto."""

from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any

from botocore.awsrequest import AWSResponse
from botocore.client import BaseClient
from botocore.endpoint import Endpoint
from botocore.exceptions import EndpointConnectionError, ReadTimeoutError
from botocore.retries.quota import RetryQuota

from sagalab.runtime.watch import Watch, exposed, installed, replace, wrap
from sagalab.services import http, with_urllib3

READS = ("Get", "Head", "List", "Describe", "Query", "Scan", "BatchGet")
CODES = {429: "ThrottlingException", 500: "InternalError"}


def intercept(watch: Watch, stack: ExitStack) -> None:
    wrap(stack, BaseClient, "_make_api_call", partial(_api_call, watch))
    wrap(stack, Endpoint, "_do_get_response", _attempt)
    # A client that is shared would use up its retries in one schedule, and have none in the next.
    replace(stack, RetryQuota, "acquire", lambda *_: True)
    if installed("s3transfer"):
        wrap(stack, import_module("s3transfer.manager").TransferManager, "__init__", _no_threads)


def _api_call(watch: Watch, original: Any, client: Any, operation: str, parameters: Any) -> Any:
    before = watch.contacts
    answer = original(client, operation, parameters)
    if exposed() and watch.contacts == before:
        what = f"what {operation} does, since a stub answers it; use moto, or `sagalab.remote`"
        watch.meets_unseen(what, "aws-stub")
    return answer


def _attempt(original: Any, endpoint: Any, request: Any, operation: Any, context: Any) -> Any:
    """The result is a response with what was parsed from it, or else an exception."""
    if not exposed():
        return original(endpoint, request, operation, context)

    def send() -> Any:
        response, error = original(endpoint, request, operation, context)
        if error:
            raise error
        return response

    errors = EndpointConnectionError, ReadTimeoutError
    unreachable, timed_out = (partial(each, endpoint_url=request.url) for each in errors)
    given = {"headers": request.headers, "body": request.body}
    call = http.call(
        request.method, request.url, given, unreachable, timed_out, partial(_refusal, request)
    )
    call.service = operation.service_model.service_name
    call.name, call.arguments = (
        f"{call.service}.{operation.name}",
        f"({request.url.split('/', 3)[-1][:70]})",
    )
    call.reads, call.words = operation.name.startswith(READS), lambda got: str(got[0].status_code)
    call.sent["operation"] = operation.name
    try:
        return call.make(send), None
    except Exception as error:
        return None, error


def _refusal(request: Any, status: int) -> Any:
    raw = with_urllib3.answer(status, preload_content=False)
    parsed = {
        "Error": {"Code": CODES[status], "Message": "Try again."},
        "ResponseMetadata": {"HTTPStatusCode": status, "HTTPHeaders": {}},
    }
    return AWSResponse(request.url, status, {}, raw), parsed


def _no_threads(original: Any, manager: Any, /, *args: Any, **more: Any) -> None:
    """`upload_file` and its like use the process's own thread, as with `use_threads=False`."""
    if exposed():
        args = args[:3]
        more["executor_cls"] = import_module("s3transfer.futures").NonThreadedExecutor
    original(manager, *args, **more)
