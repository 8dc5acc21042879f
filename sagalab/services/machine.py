"""Files, programs and sockets, as Python's audit events report them.

An audit hook cannot be removed, so it is added at the first search, and does nothing between two.
"""

import os
import socket
import sys
from contextlib import ExitStack, suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from unittest.mock import patch

from sagalab.databases.real import permission
from sagalab.runtime import frames
from sagalab.runtime.watch import Watch, exposed

FILES = ("os.remove", "os.rename", "os.mkdir", "os.link", "os.symlink", "shutil.rmtree")
OTHERS = {
    "subprocess.Popen": ("another program", "program"),
    "os.system": ("another program", "program"),
    "os.posix_spawn": ("another program", "program"),
    "os.fork": ("another process", "process"),
    "fcntl.flock": ("a file lock", "file-lock"),
    "fcntl.lockf": ("a file lock", "file-lock"),
    "sqlite3.connect": ("a SQLite connection that is neither SQLAlchemy's nor Django's", "sqlite"),
}
LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname")
CONNECTS = ("socket.connect", "socket.sendto")
EVENTS = frozenset(["open", *FILES, *OTHERS, *LOOK_UPS, *CONNECTS])
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
HARMLESS = (
    *("importlib", "_frozen_importlib", "_pytest.assertion", "logging", "coverage", "bdb"),
    "django.core.mail.backends.filebased",  # its files are put back
)

_watching: list[Watch] = []


def intercept(watch: Watch, stack: ExitStack) -> None:
    _add_hook()
    _watching.append(watch)
    stack.callback(_watching.pop)
    if any(name.lower().endswith("_proxy") for name in os.environ):  # it would carry a request out
        stack.enter_context(patch.dict(os.environ, no_proxy="*"))


def is_local(host: object) -> bool:
    name = (host.decode() if isinstance(host, bytes) else str(host or "localhost")).lower()
    with suppress(ValueError):
        return ip_address(name).is_loopback or ip_address(name).is_unspecified
    return name in ("localhost", socket.gethostname().lower()) or name.endswith(".localhost")


@cache
def _add_hook() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, args: tuple[Any, ...]) -> None:
    if not (_watching and event in EVENTS):
        return
    watch = _watching[-1]
    if event in LOOK_UPS:
        _refuse_if_far(watch, args[0])
    elif event in CONNECTS:
        address = args[1]
        if isinstance(address, tuple):
            _refuse_if_far(watch, address[0])
            address = f"{address[0]}:{address[1]}"
        _name(watch, f"what is sent to {address}", "socket")
    elif event in OTHERS:
        if event == "sqlite3.connect" and exposed():
            _check_sqlite(watch, os.fsdecode(args[0]))
        _name(watch, *OTHERS[event])
    elif event != "open" or (args[2] & WRITING and not isinstance(args[0], int)):
        _name(watch, "a file that the code changes", "file")


def _refuse_if_far(watch: Watch, host: object) -> None:
    if not is_local(host):
        watch.stop(f"A request to {host!s} would leave this machine, and was refused. Mock it.")


def _check_sqlite(watch: Watch, name: str) -> None:
    """The lab would not put it back, but it would run the code on it many times."""
    if name and ":memory:" not in name and "mode=memory" not in name and "mode=ro" not in name:
        permission.check_file(Path(name.removeprefix("file:").partition("?")[0]), watch)


def _name(watch: Watch, what: str, name: str) -> None:
    if exposed():
        modules = (each.f_globals.get("__name__", "") for each, _ in frames.of_this_process())
        if not any(module.startswith(HARMLESS) for module in modules):
            watch.meets_unseen(what, name)
