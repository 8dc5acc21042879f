"""What Kafka needs from the machine: Java, a client library, and the jars that pom.xml lists.

Maven fetches the jars once, into Python's environment. Each function raises NotInstalled.
"""

import re
import subprocess
import sys
from collections.abc import Callable
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from workshop.needs import find_program
from workshop.servers import NotInstalled

POM = Path(__file__).with_name("pom.xml")
JARS = Path(sys.prefix) / f"kafka-{sha256(POM.read_bytes()).hexdigest()[:8]}"
OLDEST_JAVA = 17
GET_JAVA = f"install Java {OLDEST_JAVA} or later (apt install default-jre, or brew install openjdk)"
GET_MAVEN = "install Maven (apt or brew install maven), which fetches Kafka and Debezium"


def require_java() -> None:
    if not (java := find_program("java")):
        raise NotInstalled(f"java was not found: {GET_JAVA}")
    said = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace")
    version = re.search(r'version "(\d+)', said.stderr)
    if not version or int(version[1]) < OLDEST_JAVA:
        raise NotInstalled(f"{java} is too old for Kafka, or does not run: {GET_JAVA}")


def require_client() -> None:
    if not find_spec("confluent_kafka"):
        install = f"{sys.executable} -m pip install confluent-kafka"
        raise NotInstalled(f"confluent-kafka is not installed: run {install}")


def require_jars(show: Callable[[], object] = lambda: None) -> None:
    """Fetch them, unless they are there. `show` is called for each file that arrives."""
    if not JARS.is_dir():
        try:
            with FileLock(JARS.with_suffix(".lock")):
                if not JARS.is_dir():  # another process may have fetched them meanwhile
                    _fetch(show)
        except OSError as error:
            raise NotInstalled(f"Kafka cannot be saved in {JARS.parent}: {error}") from None


def _fetch(show: Callable[[], object]) -> None:
    """The folder gets its name last, so that a fetch which was cut short is never used."""
    if not (maven := find_program("mvn")):
        raise NotInstalled(f"mvn was not found: {GET_MAVEN}")
    with TemporaryDirectory(dir=JARS.parent) as scratch:
        Path(scratch, POM.name).write_bytes(POM.read_bytes())
        goal = "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars"
        lines = []
        with subprocess.Popen(
            [maven, "--batch-mode", *goal],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or ():
                    lines.append(line)
                    if "Downloaded from" in line:
                        show()
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            cause = next((line for line in lines if "ERROR" in line), "".join(lines[-5:]))
            raise NotInstalled(f"Maven could not fetch Kafka and Debezium: {cause.strip()}")
        Path(scratch, "jars").rename(JARS)
