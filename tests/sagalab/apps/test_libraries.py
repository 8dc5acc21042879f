"""boto3, urllib3 and smtplib. Each talks to a mock, or to a server that the test starts."""

import smtplib
import subprocess
import sys
import time
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread
from unittest.mock import MagicMock

import pytest
import requests
import urllib3

from sagalab import LabError

pytestmark = pytest.mark.slow


@pytest.fixture
def aws(monkeypatch):
    """`aws("s3")` is a client that moto answers."""
    boto3, moto = map(pytest.importorskip, ["boto3", "moto"])
    from botocore.config import Config

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def client(service, attempts=1):
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        config = Config(retries={"total_max_attempts": attempts})
        return boto3.client(service, "us-east-1", config=config, **keys)

    with moto.mock_aws():
        yield client


def test_an_upload_that_is_retried_needs_the_same_key(aws, celery, mended, check):
    s3 = aws("s3")
    s3.create_bucket(Bucket="invoices")
    s3.put_object(Bucket="invoices", Key="older", Body=b"kept")

    @celery.task(shared=False, autoretry_for=(Exception,))
    def upload():
        s3.upload_fileobj(BytesIO(b"invoice"), "invoices", "7" if mended else str(time.time()))

    def then():
        assert s3.list_objects_v2(Bucket="invoices")["KeyCount"] <= 2, "stored twice"

    only = ["lose-reply", "429", "500"]
    check("called s3.PutObject(.|\n)*lose-reply@", when=[upload.delay], then=then, only=only)

    assert s3.list_objects_v2(Bucket="invoices")["KeyCount"] == 1
    assert s3.get_object(Bucket="invoices", Key="older")["Body"].read() == b"kept"


def test_botos_own_retry_sends_a_message_twice(aws, mended, check):
    sqs = aws("sqs", attempts=1 if mended else 3)
    url = sqs.create_queue(QueueName="orders")["QueueUrl"]

    def then():
        assert len(sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=9).get("Messages", [])) < 2

    check("lose-reply@", when=[lambda: sqs.send_message(QueueUrl=url, MessageBody="7")], then=then)


def test_a_stubbed_boto_call_is_a_gap(sagalab, aws, celery, sqlite):
    from botocore.stub import Stubber

    s3 = aws("s3")

    def request():
        s3.list_buckets()
        sqlite.run("DELETE FROM accounts")

    def given():
        stub.add_response("list_buckets", {})

    with Stubber(s3) as stub, pytest.raises(LabError, match="unseen:aws-stub"):
        sagalab.explore(celery, [request], lambda: None, given, faults=0)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            running.posts.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.posts, running.url = [], f"http://127.0.0.1:{running.server_port}/charges"
        Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("library", ["urllib3", "requests"])
def test_a_retry_inside_the_library_repeats_a_post(server, library, mended, check):
    retries = urllib3.Retry(
        3, read=0 if mended else 3, allowed_methods=None, status_forcelist=[500]
    )

    def pay():
        if library == "urllib3":
            with urllib3.PoolManager(retries=retries) as pool:
                return pool.request("POST", server.url).status
        with requests.Session() as session:
            session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
            return session.post(server.url).status_code

    def then(results):
        assert len(server.posts) < 2, "charged twice"
        assert results[0] not in (429, 500), "it was not tried again"

    check("charged twice(.|\n)*lose-reply@", given=server.posts.clear, when=[pay], then=then)


def test_a_function_in_place_of_urlopen_is_a_fault_point(celery, monkeypatch, mended, check):
    posts = []
    monkeypatch.setattr(urllib3.PoolManager, "urlopen", lambda *args, **_: posts.append(args))

    @celery.task(shared=False, autoretry_for=() if mended else (Exception,))
    def pay():
        urllib3.PoolManager().request("POST", "http://localhost/charges")

    def then():
        assert len(posts) < 2, "charged twice"

    only = ["fail", "lose-reply"]
    check("lose-reply@pay.call", given=posts.clear, when=[pay.delay], then=then, only=only)


@pytest.fixture(params=["server", "mock", "mocked methods"])
def smtp(request, monkeypatch):
    """The port to send to, and the mails that have arrived."""
    mails = []
    if request.param == "mock":
        client = MagicMock()
        client.return_value.__enter__.return_value.send_message = mails.append
        monkeypatch.setattr(smtplib, "SMTP", client)
        yield 0, mails
        return
    if request.param == "mocked methods":
        monkeypatch.setattr(smtplib.SMTP, "connect", MagicMock(return_value=(220, b"Ready")))
        monkeypatch.setattr(smtplib.SMTP, "send_message", MagicMock(side_effect=mails.append))
        yield 0, mails
        return
    controller = pytest.importorskip("aiosmtpd.controller")

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mails.append(envelope)
            return "250 OK"

    with HTTPServer(("127.0.0.1", 0), None) as spare:
        port = spare.server_port
    running = controller.Controller(Handler(), "127.0.0.1", port, server_hostname="localhost")
    running.start()
    yield port, mails
    running.stop()


def test_a_mail_server_says_try_later(smtp, celery, mended, check):
    port, mails = smtp
    again = (ConnectionError, smtplib.SMTPServerDisconnected, *[smtplib.SMTPDataError] * mended)

    @celery.task(shared=False, autoretry_for=again)
    def remind():
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = "a@example.com", "b@example.com", "Hi"
        with smtplib.SMTP("127.0.0.1", port, local_hostname="localhost") as client:
            client.send_message(message)

    def then(results):
        assert mails or isinstance(results[0], Exception), "never sent"

    check("451@remind", given=mails.clear, when=[remind.delay], then=then, only=["451", "fail"])


def test_a_library_that_a_task_imports_is_a_fault_point_in_the_first_run(server):
    script = f"""
import sys
from celery import Celery
from sagalab import Lab

def pay():
    import urllib3
    urllib3.PoolManager().request("POST", "{server.url}")

assert "urllib3" not in sys.modules
print(Lab("late").explore(Celery(), [pay], lambda: None, only="500"))
assert not {{"redis", "botocore", "httpx"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (done.returncode, done.stdout[:22]) == (0, "2 schedules: 0 broken "), done.stderr
