"""How the processes of one `up` talk to each other: a flag is up while its file exists.

Files need no port and no lock, so a process can be killed at any moment without harm.
"""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

VARIABLE = "SAGASHOP_FLAGS"

# What the supervisor says.
OWN_BROKER = "own-broker"  # the broker is the embedded one, so the switches can reach it

# What the supervisor is asked.
WORKER_DEAD = "worker-dead"
BROKER_DOWN = "broker-down"
BROKER_WIPE = "broker-wipe"
ASKED = "asked"  # lowered once the three above have been acted on

# What the worker and the web server look at.
PROVIDER_SLOW = "provider-slow"
LOSE_REPLY = "lose-reply"
DUPLICATE = "duplicate"
STRUCK = "struck"  # a line for each time that one of the two above has acted

# What a process says as it fails to start. It holds the error, with its file and line.
MISTAKE = "mistake"


def stopped(service: str) -> str:
    return f"{service}-stopped"


def ready(role: str) -> str:
    return f"{role}-ready"


@dataclass(frozen=True)
class Flags:
    folder: Path

    @classmethod
    def fresh(cls, folder: Path) -> "Flags":
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        return cls(folder)

    @classmethod
    def inherited(cls) -> "Flags":
        return cls(Path(os.environ[VARIABLE]))

    def __contains__(self, name: str) -> bool:
        return (self.folder / name).exists()

    def hoist(self, name: str) -> None:
        (self.folder / name).touch()

    def lower(self, name: str) -> bool:
        """True for the one caller that found the flag up."""
        with suppress(FileNotFoundError, PermissionError):  # Windows: another is deleting it
            (self.folder / name).unlink()
            return True
        return False

    def starting_with(self, prefix: str) -> list[str]:
        return sorted(file.name for file in self.folder.glob(f"{prefix}*"))

    def write(self, name: str, line: str) -> None:
        """Raises the flag, and adds a line to what it holds."""
        with (self.folder / name).open("a", encoding="utf-8") as file:
            file.write(" ".join(line.splitlines()) + "\n")

    def strike(self, told: str) -> None:
        """A shop that survives a fault shows no sign of it, so `/lab` lists these."""
        self.write(STRUCK, f"{time.strftime('%H:%M:%S')} {told}")

    def lines(self, name: str) -> list[str]:
        """A line that is still being written has no end yet, and is left out."""
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text("utf-8", "replace").split("\n")[:-1]
        return []

    def ask_supervisor(self, patience_s: float = 20) -> None:
        """Returns once the supervisor has acted on the flags as they are now."""
        self.hoist(ASKED)
        deadline = time.monotonic() + patience_s
        while ASKED in self and time.monotonic() < deadline:
            time.sleep(0.02)
