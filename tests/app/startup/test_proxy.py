import pytest
from flask import request

FORWARDED = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "forged.test"}


@pytest.mark.parametrize(
    ("settings", "headers", "secure"),
    [
        ({}, {}, False),
        ({}, FORWARDED, True),
        ({}, {"X-Forwarded-Proto": "HTTPS, http"}, True),
        ({}, {"Forwarded": 'for=192.0.2.1;proto="https"'}, True),
        ({}, {"X-Forwarded-Ssl": "on"}, True),
        ({}, {"X-Forwarded-Proto": "http"}, False),
        ({"trusted_proxies": 1}, {}, False),
        ({"trusted_proxies": 1}, FORWARDED, True),
        ({"trusted_proxies": 2}, FORWARDED, True),
        ({"secure_cookies": True}, {}, True),
    ],
)
def test_the_cookie_is_secure_behind_a_proxy_that_ends_tls(open_store, settings, headers, secure):
    reply = open_store(secret_key="s", **settings).client.get("/", headers=headers)

    assert ("; Secure" in reply.headers["Set-Cookie"]) == secure


def test_a_client_cannot_choose_its_own_address_or_the_host(open_store):
    store = open_store(trusted_proxies=1)
    with store.client as client:
        client.get("/healthz", headers=FORWARDED | {"X-Forwarded-For": "192.0.2.66, 192.0.2.1"})

        assert (request.remote_addr, request.host) == ("192.0.2.1", "localhost")
