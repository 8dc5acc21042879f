"""Throw-away PostgreSQL and Redis servers, on free loopback ports, that can be made to fail.

Each lives for one `with` block, in a temporary folder, and touches no other server.
"""

import ctypes
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import psutil
import psycopg
import redis
from psycopg import sql
from redis.backoff import NoBackoff
from redis.retry import Retry

from workshop.needs import find_program

HOST = "127.0.0.1"
PORTS = range(20_000, 32_000)  # below those of outgoing connections, which could take ours
PATIENCE_S = 90

T = TypeVar("T")


class NotInstalled(Exception):
    """A server's program is not on this machine, or cannot run. The message says what to do."""


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port := secrets.choice(PORTS)))
            except OSError:
                continue
        return port


def wait_until(check: Callable[[], T | None], what: str, timeout_s: float = PATIENCE_S) -> T:
    """Poll until `check` gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}")
        time.sleep(0.05)
    return result


class Server:
    PROGRAM: ClassVar[str]
    HOW_TO_GET_IT: ClassVar[str]
    STARTS_WITHIN_S: ClassVar[float] = PATIENCE_S

    folder: Path
    process: subprocess.Popen[bytes]

    def __init__(self, **settings: object) -> None:
        """`settings` are the server's own, such as `wal_level="logical"`."""
        if not (found := find_program(self.PROGRAM)):
            raise NotInstalled(f"{self.PROGRAM} was not found: {self.HOW_TO_GET_IT}")
        self.program, self.settings, self.port = Path(found), settings, free_port()

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="sagashop-"))
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if hasattr(self, "process"):
            self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    def start(self) -> None:
        """Return once it answers. After a crash, it comes back on the same port."""
        with self.log.open("ab") as output:
            self.process = self._spawn(self._command(), stdout=output, stderr=output)
        wait_until(
            lambda: self.process.poll() is not None or self._answers(),
            self.PROGRAM,
            self.STARTS_WITHIN_S,
        )
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.PROGRAM} stopped:\n{self.log.read_text(errors='replace')}")

    def crash(self) -> None:
        """Stop at once, with no chance to save anything."""
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.crash()
        self.start()

    @contextmanager
    def down(self) -> Iterator[None]:
        self.crash()
        try:
            yield
        finally:
            self.start()

    def _spawn(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, **options)

    def _prepare(self) -> None:
        """Fill the empty folder, before the first start."""

    def _command(self) -> list[str]:
        raise NotImplementedError

    def _answers(self) -> bool:
        raise NotImplementedError


class Postgres(Server):
    PROGRAM = "initdb"
    HOW_TO_GET_IT = "install the PostgreSQL server (apt or brew install postgresql)"

    def __init__(self, **settings: object) -> None:
        if _is_windows_administrator():
            raise NotInstalled("PostgreSQL refuses an administrator: use an ordinary terminal")
        super().__init__(**settings)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://sagashop:{self.password}@{HOST}:{self.port}/{database}"

    def create_database(self, name: str, template: str = "template1") -> str:
        """Returns its address."""
        names = sql.Identifier(name), sql.Identifier(template)
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*names))
        return self.url(name)

    def crash(self) -> None:
        """An immediate shutdown: no checkpoint, so the next start has to replay the log."""
        if self.process.poll() is None:
            self._run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate", "--no-wait")
        self.process.wait()

    def _prepare(self) -> None:
        self.password = secrets.token_hex(12)
        (self.folder / "password").write_text(self.password)
        for path in (self.folder, self.folder / "password"):
            if account := _account():
                shutil.chown(path, account["user"])
        login = "--username=sagashop", "--pwfile=password", "--auth=scram-sha-256"
        self._run("initdb", "data", *login, "--encoding=UTF8", "--no-locale", "--no-sync")

    def _command(self) -> list[str]:
        ours = {"port": self.port, "listen_addresses": HOST, "unix_socket_directories": ""}
        options = [f"--{name}={value}" for name, value in (ours | self.settings).items()]
        return [self._tool("postgres"), "-D", "data", *options]

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url(), connect_timeout=3).close()
        except psycopg.OperationalError:
            return False
        return True

    def _tool(self, name: str) -> str:
        return str(self.program.resolve().with_name(name))  # of the same version as initdb

    def _run(self, name: str, *arguments: str) -> None:
        command = [self._tool(name), *arguments]
        tool = self._spawn(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = tool.communicate()
        if tool.returncode:
            raise RuntimeError(f"{name} failed:\n{output.decode(errors='replace')}")

    def _spawn(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        return super()._spawn(command, **options, **_account())


def _is_windows_administrator() -> bool:
    windows = getattr(ctypes, "windll", None)
    return bool(windows and windows.shell32.IsUserAnAdmin())


def _account() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return {"user": "nobody", "extra_groups": []} if is_root else {}


class Redis(Server):
    """It keeps nothing on disk, so a restart loses everything, unless `appendonly="yes"`."""

    PROGRAM = "redis-server"
    HOW_TO_GET_IT = "install Redis (apt install redis-server, or brew install redis)"

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def client(self) -> redis.Redis:
        return redis.Redis(HOST, self.port, socket_timeout=PATIENCE_S, retry=Retry(NoBackoff(), 0))

    def wipe(self) -> None:
        """Lose every message, and keep every connection."""
        with self.client() as client:
            client.flushall()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Connections stay open and new ones are accepted, but nothing is answered."""
        process = psutil.Process(self.process.pid)
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def _command(self) -> list[str]:
        settings = {"port": self.port, "bind": HOST, "save": ""} | self.settings
        pairs = [(f"--{name.replace('_', '-')}", str(value)) for name, value in settings.items()]
        return [str(self.program), *(word for pair in pairs for word in pair)]

    def _answers(self) -> bool:
        try:
            with self.client() as client:
                return bool(client.ping())
        except redis.ConnectionError:
            return False
