"""Whom the shop will tell its broker's password to. The server here only listens."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from app import create_app
from app.settings import Settings
from workshop.needs import missing

try:
    import trustme
except ImportError:
    missing("trustme is not installed: pip install trustme")

NAMES = ("127.0.0.1", "localhost")

pytestmark = [
    pytest.mark.parametrize("scheme", ["rediss", "amqps"]),
    # The AMQP client leaves its socket to the garbage collector when a handshake fails.
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


@pytest.fixture
def trusts(authority, scheme):
    """Whether the shop says anything to a server that has a certificate for `name`."""

    def hear(listener, context):
        plain, _ = listener.accept()
        with plain, suppress(OSError), context.wrap_socket(plain, server_side=True) as client:
            return client.recv(100)

    def try_it(name="127.0.0.1", query="", before="", host="127.0.0.1", **settings):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
            listener.settimeout(60)
            url = f"{before}{scheme}://shop:plum@{host}:{listener.getsockname()[1]}/0{query}"
            chosen = Settings(broker_url=url, refuse_fallbacks=False, **settings)
            celery = create_app(chosen, worker=True).extensions["celery"]
            heard = pool.submit(hear, listener, context)
            with celery.connection_for_write() as connection, suppress(Exception):
                connection.ensure_connection(max_retries=len(before) and 1, interval_start=0)
            return bool(heard.result())

    return try_it


def test_a_server_that_nobody_vouches_for_is_refused(trusts):
    assert not trusts()


def test_a_private_authority_can_vouch_but_only_for_the_right_name(trusts):
    assert trusts(broker_ca_file="ca.pem")
    assert trusts(query="?ssl_ca_certs=ca.pem")
    assert not trusts("another.test", broker_ca_file="ca.pem")


def test_the_systems_authorities_can_vouch(trusts, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert trusts()


def test_the_address_can_say_what_not_to_check(trusts):
    assert trusts("another.test", "?ssl_cert_reqs=CERT_NONE")
    assert trusts("another.test", "?ssl_check_hostname=false", broker_ca_file="ca.pem")
    assert not trusts(query="?ssl_check_hostname=false")


@pytest.mark.parametrize(("first", "second"), [NAMES, NAMES[::-1]])
def test_after_a_failover_the_name_is_that_of_the_server_in_use(trusts, scheme, first, second):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"{scheme}://shop:plum@{first}:{closed.getsockname()[1]}/0;"
        failing_over = {"before": down, "host": second, "broker_ca_file": "ca.pem"}

        assert trusts(second, **failing_over)
        assert not trusts(first, **failing_over)
