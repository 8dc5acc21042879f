"""TLS to PostgreSQL. Left to itself, libpq accepts any server's certificate, or none at all."""

import os
import ssl
import sys
from pathlib import Path
from typing import Any

from sqlalchemy import make_url

from app.addresses import is_this_computer


def verifying(address: str) -> dict[str, str]:
    """What to add to this address, so that a server on another host has to prove its name."""
    url = make_url(address)
    given = dict(url.get_dialect()().create_connect_args(url)[1])
    if given.get("sslmode", "verify-full" if _is_remote(given) else None) != "verify-full":
        return {}
    if "sslrootcert" in given or _libpq_has_an_authority():
        return {"sslmode": "verify-full"}
    # psycopg's wheels bring their own OpenSSL, which may not find the system's authorities.
    authorities = ssl.get_default_verify_paths().cafile or "system"
    return {"sslmode": "verify-full", "sslrootcert": authorities}


def _is_remote(given: dict[str, Any]) -> bool:
    """libpq takes what the address leaves out from its variables, or from a service file."""
    hosts, addresses, service = (
        given.get(name) or os.environ.get(f"PG{name.upper()}", "")
        for name in ("host", "hostaddr", "service")
    )
    if service and "host" not in given:
        return True
    return not all(map(is_this_computer, f"{hosts},{addresses}".split(",")))


def _libpq_has_an_authority() -> bool:
    folder = "$APPDATA/postgresql" if sys.platform == "win32" else "$HOME/.postgresql"
    return "PGSSLROOTCERT" in os.environ or Path(os.path.expandvars(folder), "root.crt").is_file()
