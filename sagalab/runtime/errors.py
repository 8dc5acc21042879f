"""Exceptions that the lab did not cause. A retry or a 500 would otherwise hide a plain bug."""

from traceback import StackSummary, format_exception_only
from typing import NamedTuple

from sagalab.faults import is_injected
from sagalab.runtime import frames
from sagalab.runtime.execution import alive, ask, in_process


class Raised(NamedTuple):
    summary: str  # "KeyError: 'sku'"
    where: str  # the app's file and line
    traceback: str  # through the app's own code


def keep(error: BaseException | None) -> None:
    """Add an error to this run's, unless the lab caused it or has it already."""
    if (
        error is None
        or is_injected(error)
        or _is_set_aside(error)
        or not (in_process() and alive())
    ):
        return
    stack = frames.of_error(error) or frames.of_this_process()
    lines = StackSummary.extract(iter(frames.of_the_app(stack))).format()
    text = "".join(["Traceback (most recent call last):\n", *lines, *format_exception_only(error)])
    set_aside(error)  # or it would be kept again by each layer that it passes
    ask("raised", Raised(summary(error), frames.place(stack), text.rstrip()))


def set_aside(error: BaseException) -> None:
    """`keep` passes over it from now on, though it is the app's own error and not the lab's."""
    vars(error)["set_aside_by_the_lab"] = True


def _is_set_aside(error: BaseException | None) -> bool:
    if error is None:
        return False
    return "set_aside_by_the_lab" in vars(error) or _is_set_aside(error.__cause__)


def where() -> str:
    """The line of the app that is running, or nothing between two processes."""
    return frames.place(frames.of_this_process())


def summary(error: BaseException) -> str:
    error = getattr(error, "orig", None) or error  # SQLAlchemy's wrapper adds the statement
    first_line = str(error).partition("\n")[0][:100]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__
