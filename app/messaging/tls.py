"""TLS to the broker. Left to itself, Kombu encrypts, but accepts any server's certificate."""

import ssl
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import kombu


class Connection(kombu.Connection):
    """Checks a RabbitMQ server's certificate against the name of the address in use.

    Kombu writes the first name that it tries into options that every connection shares, and would
    go on expecting that name after a failover.
    """

    hostname: str
    ssl: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(self.ssl, dict) and not self.ssl.get("server_hostname"):  # a clone has one
            self._name_the_server()

    def switch(self, conn_str: str) -> None:
        super().switch(conn_str)
        self._name_the_server()

    def _name_the_server(self) -> None:
        if isinstance(self.ssl, dict) and "server_hostname" in self.ssl:
            self.ssl = self.ssl | {"server_hostname": self.hostname}


def split_tls_options(urls: str, ca_file: Path | None) -> tuple[str, dict[str, Any] | bool]:
    """The addresses without their `ssl_` parameters, and Celery's `broker_use_ssl` for them.

    Kombu would drop all of our options for an address that brought one of its own.
    """
    addresses: list[str] = []
    given: dict[str, str] = {}
    for url in urls.split(";"):
        address, _, query = url.partition("?")
        parameters = dict(parse_qsl(query))
        given |= {name: parameters.pop(name) for name in list(parameters) if name[:4] == "ssl_"}
        addresses.append(f"{address}?{urlencode(parameters)}" if parameters else address)
    if not given and not urls.startswith(("rediss:", "amqps:")):
        return urls, False
    verify = given.get("ssl_cert_reqs", "").lower() not in ("none", "cert_none")
    check_name = verify and given.get("ssl_check_hostname", "").lower() != "false"
    options: dict[str, Any] = {"ssl_ca_certs": ca_file and str(ca_file), **given}
    options["ssl_cert_reqs"] = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    options["ssl_check_hostname"] = check_name
    return ";".join(addresses), options if urls.startswith("redis") else _for_amqp(options)


def _for_amqp(options: dict[str, Any]) -> dict[str, Any]:
    """The AMQP client checks the server's name if it is given one. `Connection` fills it in."""
    renamed = {name.removeprefix("ssl_"): value for name, value in options.items()}
    return renamed | {"server_hostname": None} if renamed.pop("check_hostname") else renamed
