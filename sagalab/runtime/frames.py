"""Finding the app's own lines in a stack that is mostly the lab's and the libraries'."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from inspect import CO_GENERATOR
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType

Frames = list[tuple[FrameType, int]]  # outermost first, each with its line

LAB = str(Path(__file__).parents[1] / "_")[:-1]
LIBRARIES = ("<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
FRAMEWORKS = ("celery", "kombu", "django", "flask", "werkzeug", "sqlalchemy", "_pytest", "pluggy")
# An app's code that runs below these wraps every query, and so is not the place of any.
QUERY_MAKERS = ("django.db.backends.utils", "django.db.models.sql.compiler")
# Further out than these, the stack is no longer this process's.
STARTERS = ("sagalab.scheduler.loop", "sagalab.scheduler.simulation")


def of_this_process() -> Frames:
    stack = _walk_through_greenlets(sys._getframe())
    inside = takewhile(lambda each: each[0].f_globals.get("__name__") not in STARTERS, stack)
    return list(inside)[::-1]


def of_error(error: BaseException) -> Frames:
    return list(walk_tb(error.__traceback__))


def of_the_app(frames: Frames) -> Frames:
    """If the app is itself installed as a library, then all that is no framework's."""
    not_ours = [each for each in frames if not _is_hidden(each[0])]
    own = [each for each in not_ours if not _in_a_library(each[0])]
    return own or [each for each in not_ours if not _in_a_framework(each[0])] or not_ours


def place(frames: Frames) -> str:
    """The app's innermost file and line, such as `billing/tasks.py:12`."""
    above = list(takewhile(lambda each: _module(each[0]) not in QUERY_MAKERS, frames))
    for frame, line in _innermost_first(of_the_app(above) or of_the_app(frames)):
        return file_and_line(frame.f_code.co_filename, line)
    return ""


def _walk_through_greenlets(frame: FrameType) -> Iterator[tuple[FrameType, int]]:
    """Async SQLAlchemy runs a statement on a stack of its own, apart from the app's coroutine."""
    yield from walk_stack(frame)
    greenlet = sys.modules.get("greenlet")
    caller = greenlet and greenlet.getcurrent().parent
    if caller and caller.gr_frame:
        yield from walk_stack(caller.gr_frame)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _in_a_framework(frame: FrameType) -> bool:
    package = _module(frame).partition(".")[0]
    return package in sys.stdlib_module_names or package in FRAMEWORKS


def _is_hidden(frame: FrameType) -> bool:
    """A test's helper can hide its frame in the way that pytest knows."""
    code = frame.f_code
    return code.co_filename.startswith(LAB) or "__tracebackhide__" in code.co_varnames


def file_and_line(name: str, line: int) -> str:
    file = Path(os.path.normpath(name))
    return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}:{line}"


def _in_a_library(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith(LIBRARIES) or "site-packages" in file


def _innermost_first(frames: Frames) -> Iterator[tuple[FrameType, int]]:
    """The line with the `with` says more than the one inside a context manager."""
    for frame, line in reversed(frames):
        is_managed = frame.f_back and frame.f_back.f_globals.get("__name__") == "contextlib"
        if not (is_managed and frame.f_code.co_flags & CO_GENERATOR):
            yield frame, line
    yield from reversed(frames)
