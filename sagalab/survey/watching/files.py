"""The files that a trial writes, as one more table. Python's audit events name them."""

import os
import sys
from collections import Counter
from contextlib import suppress
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Any

from sagalab.runtime.watch import shielded
from sagalab.services.machine import HARMLESS, WRITING
from sagalab.survey.watching import source
from sagalab.survey.watching.copy import current_copy
from sagalab.survey.watching.rows import Row, Table
from sagalab.survey.watching.run import running

NAME, CHANGE = "the disk", "changing a file"
PATHS = {"open": 1, "os.remove": 1, "os.rename": 2, "os.link": 2, "shutil.rmtree": 1}


@cache
def listen() -> None:
    """An audit hook cannot be removed. It does nothing outside a trial."""
    sys.addaudithook(_hear)


def table(before: dict[Path, Row | None]) -> Table:
    rows = before.values(), map(_row, before)
    was, now = (Counter(filter(None, each)) for each in rows)
    return Table(("path", "size", "content"), was, now, "")


def _hear(event: str, args: tuple[Any, ...]) -> None:
    if not (running and event in PATHS) or (event == "open" and not args[2] & WRITING):
        return
    if not (copy := current_copy()) or not (scene := copy.scene) or copy.in_double:
        return
    if any(source.module(frame).startswith(HARMLESS) for frame, _ in source.of_the_test()):
        return
    named = [Path(os.fsdecode(each)) for each in args[: PATHS[event]] if type(each) is not int]
    if named:
        copy.before("call", CHANGE)
        for path in (each.absolute() for each in named):
            for file in path.rglob("*") if event == "shutil.rmtree" else [path]:
                scene.files.setdefault(file, _row(file))
        copy.did(f"changed the file {named[-1].name}", "disk")


def _row(file: Path) -> Row | None:
    with shielded(), suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return str(file), file.stat().st_size, file_digest(opened, "sha1").hexdigest()[:8]
    return None
