"""What `pytest --sagalab` costs: `python -m benchmarks.survey [FOLDER PYTEST [ARGUMENT]...]`

It finds the tests that reach a task, and runs those with the flag and without it. With no
arguments it measures the Django suite of the flag's own tests. It needs Linux or macOS.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
OWN = [
    str(ROOT / "tests/sagalab/survey/on_django"),
    sys.executable,
    "-m",
    "pytest",
    "-psagalab.plugin",
]
MOST_TIME, MOST_MEMORY = 5, 2


class Cost(NamedTuple):
    seconds: float  # of processor time, which a busy machine does not stretch
    memory: int  # at its peak


def cost_of(folder: str, command: list[str]) -> Cost:
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"pytest ended with status {process.returncode}.")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def as_typed_in(folder: str, test: str) -> str:
    """A test's name starts at pytest's root folder, which may lie further up."""
    file, colons, rest = test.partition("::")
    here = Path(folder).resolve()
    root = next(each for each in (here, *here.parents) if (each / file).exists())
    return f"{root / file}{colons}{rest}"


def main(folder: str, *command: str) -> int:
    with TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        cost_of(folder, [*command, f"--sagalab-report={report}"])
        tasks = json.loads(report.read_text("utf-8"))["tasks"].values()
    tests = sorted({test for task in tasks for test in task["tests"]})
    tests = [as_typed_in(folder, test) for test in tests]
    no_paths = [each for each in command[1:] if not Path(folder, each.split("::")[0]).exists()]
    chosen = [command[0], *no_paths, *tests]
    plain, flagged = cost_of(folder, chosen), cost_of(folder, [*chosen, "--sagalab"])
    time, memory = flagged.seconds / plain.seconds, flagged.memory / plain.memory
    print(f"{len(tests)} tests reach a task, in {plain.seconds:.1f} s of processor time.")
    print(f"With --sagalab: {time:.1f} times as long, and {memory:.2f} times the memory.")
    return int(time > MOST_TIME or memory > MOST_MEMORY)


if __name__ == "__main__":
    if not sys.argv[1:]:
        os.environ["PYTHONPATH"] = str(ROOT)
    sys.exit(main(*sys.argv[1:] or OWN))
