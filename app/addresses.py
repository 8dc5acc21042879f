"""Checking the addresses of servers. No message repeats one, since it may hold a password."""

import re
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

CERTIFICATE_CHECKS = ("required", "optional", "none")


def is_this_computer(host: str) -> bool:
    """A loopback address or a Unix socket, whose traffic no other computer can read."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() in ("", "localhost") or host.startswith(("/", "@"))


def database_url(text: str) -> str:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ValueError("write it as postgresql://user:password@host/name") from None
    if "@" in (url.host or ""):  # the rest of the password, which an error would then print
        raise ValueError("write any @ in the password as %40")
    driver = url.drivername.lower()
    if driver in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)
    if driver != "sqlite":
        raise ValueError("use a postgresql:// or sqlite:// address")
    return driver + text[len(driver) :]


def address(text: str, *schemes: str) -> str:
    """The address with its scheme in lower case, if it has one of these, a host and a sane port."""
    try:
        url = urlsplit(text)
        # A / ? or # in the password ends the host early, and its first half is read as the port.
        whole = "@" in url.netloc or "@" not in text
        if url.scheme in schemes and url.hostname and url.port != 0 and whole:
            return url.scheme + text[len(url.scheme) :]
    except ValueError:
        pass
    forms = " or ".join(f"{scheme}://host:port" for scheme in schemes)
    raise ValueError(f"write it as {forms}, with any / ? or # in a password percent-encoded")


def kafka_servers(text: str) -> str:
    servers = text.replace(",", " ").split()
    found = [re.fullmatch(r"(?:[\w.-]+|\[[\w:]+\]):(\d{1,5})", each, re.ASCII) for each in servers]
    if not (found and all(each and 0 < int(each[1]) < 2**16 for each in found)):
        raise ValueError("write it as host:port, with a comma before each further one")
    return ",".join(servers)


def broker_url(text: str) -> str:
    """Kombu takes every semicolon for the start of another address to fail over to."""
    if text.startswith("memory://"):
        return text
    urls = [_one_broker(each) for each in re.split(r";\s*(?=\w+://)", text.rstrip(";"))]
    if len(set(map(_protection, urls))) > 1:  # Kombu has one set of TLS options for them all
        raise ValueError("give every address the same scheme, ssl_cert_reqs and ssl_check_hostname")
    return ";".join(urls)


def _protection(text: str) -> tuple[str, bool, bool]:
    url = urlsplit(text.lower())
    given = dict(parse_qsl(url.query))
    verify = given.get("ssl_cert_reqs") not in ("none", "cert_none")
    return url.scheme, verify, given.get("ssl_check_hostname") != "false"


def _one_broker(text: str) -> str:
    login, at, server = address(text, "redis", "rediss", "amqp", "amqps").rpartition("@")
    url = urlsplit(text)
    if ";" in server:
        raise ValueError("after a semicolon, write another whole address to fail over to")
    if url.scheme.startswith("redis") and not re.fullmatch(r"/*\d*", url.path, re.ASCII):
        raise ValueError("end it with the number of a Redis database, such as /0")
    check = dict(parse_qsl(url.query)).get("ssl_cert_reqs", "required")
    if check.lower().removeprefix("cert_") not in CERTIFICATE_CHECKS:
        raise ValueError("ssl_cert_reqs must be required or none")
    return login.replace(";", "%3B") + at + server
