"""Running tests on a stage, in a process of their own, and reading what became of each."""

import json
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from workshop.course import children
from workshop.course.catalogue import LESSONS
from workshop.course.results import Blame, Breach, Result, Run
from workshop.course.stages import Stage, environment

LIMIT_S = 900  # the recorder's watchdog ends a stuck run long before this
LOOK_EVERY_S = 0.05

Event = dict[str, Any]


def run_tests(
    stage: Stage,
    files: Sequence[Path] = (),
    *,
    slow: bool = True,
    stop_at_red: bool = False,
    one_of_many: bool = False,
    progress: Callable[[], object] = lambda: None,
) -> Run:
    """Runs `files`, or else the lesson's own tests. On `mine`, its search follows them."""
    options = [
        *("-c", str(LESSONS / "pytest.ini"), "-q"),
        # A check tells the story instead, and pytest is slow to quote the source.
        "--tb=line" if stage.name == "mine" else "--tb=short",
        *("--disable-plugin-autoload", "-p", "no:cacheprovider"),
        *("-p", "no:unraisableexception"),  # which collects garbage five times at exit
        *(f"--lesson={stage.lesson.id}", f"--stage={stage.name}"),
        f"--ignore={stage.lesson.folder / 'further'}",  # these need more than the lesson does
        *(["--slow"] if slow else []),
        *(["--exitfirst"] if stop_at_red else []),
        *map(str, files or [stage.lesson.folder]),
    ]
    # The caller's pytest settings stay out: `-k` in one would hide a red test.
    variables = {k: v for k, v in environment(stage).items() if not k.startswith("PYTEST_")}
    start = children.fork if one_of_many and stage.lesson.number else children.spawn
    with TemporaryDirectory(prefix="sagashop-") as scratch:
        record, log = Path(scratch, "record"), Path(scratch, "log")
        record.touch()
        recording = ["-p", "workshop.course.recorder", f"--record={record}"]
        events = []
        with closing(_follow(start([*recording, *options], variables, log), record)) as news:
            for event in news:
                events.append(event)
                if event["kind"] == "progress":
                    progress()
        return _read(events, log.read_text("utf-8", "replace"))


def _follow(child: children.Child, record: Path) -> Generator[Event]:
    """Each event as it is written. However this ends, the child has ended too."""
    limit, unread, ended = time.monotonic() + LIMIT_S, b"", False
    try:
        with record.open("rb") as file:
            while not ended and time.monotonic() < limit:
                ended = child.has_ended(LOOK_EVERY_S)
                *lines, unread = (unread + file.read()).split(b"\n")
                yield from map(json.loads, lines)
        if not ended:
            yield {"kind": "broken", "why": f"The test run was stopped after {LIMIT_S} s."}
    except KeyboardInterrupt:
        child.has_ended(10)  # it had the Ctrl-C too, and is stopping its servers
        raise
    finally:
        child.kill()


def _read(events: list[Event], output: str) -> Run:
    tests: list[Result] = []
    stops: list[tuple[str, Blame | None]] = []
    finished, breach, schedules = False, None, 0
    for event in events:
        kind, blame = event.pop("kind"), event.pop("blame", None)
        blame = Blame(**blame) if blame else None
        if kind == "test":
            tests.append(Result(**event, blame=blame))
        elif kind == "broken":
            stops.append((event["why"], blame))
        elif kind == "breach":
            breach = Breach(**event)
        elif kind == "progress":
            schedules += 1
        finished = finished or kind == "finished"
    if not (finished and tests):
        stops.append(("The test run ended early.", None))
    why, blame = stops[0] if stops else ("", None)
    return Run(tests, why, blame, output, breach, schedules)
