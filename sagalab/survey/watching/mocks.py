"""A mock that a task calls stands for a service. One in place of `delay` stands for the broker."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import CallableMixin

from sagalab.runtime.watch import wrap
from sagalab.runtime.words import shortened
from sagalab.survey.watching import acts, messages, originals, source, tasks
from sagalab.survey.watching.acts import Act, Role
from sagalab.survey.watching.copy import Copy, current_copy
from sagalab.survey.watching.run import current_run

RAN_OUT = StopIteration, StopAsyncIteration, AssertionError

on_commit: dict[str, Callable[[], object]] = {}  # by ORM: told of a `commit` that is mocked


def listen(stack: ExitStack) -> None:
    wrap(stack, CallableMixin, "__call__", _call)


def told(name: str, arguments: dict[str, Any]) -> str:
    plain = (each for each in arguments.values() if isinstance(each, str | int | float))
    return f"called {name}({shortened(', '.join(map(repr, plain)), 60)})"


def task_sent_by(name: str, double: object) -> str | None:
    """The task whose `delay` or `apply_async` a call such as `ship.delay` stands for."""
    *owners, method = name.split(".")
    if method not in ("delay", "apply_async", "delay_on_commit"):
        return None
    known = tasks.registered()
    named = (key for key, task in known.items() if {task.__name__, tasks.short(key)} & {*owners})
    return originals.task_behind(double) or next(named, None) or ".".join(owners) or "a task"


def act_of(copy: Copy, name: str, arguments: dict[str, Any], double: object) -> Act:
    """By its name, unless the function that it replaces says more."""
    act = acts.of_function(name, arguments)
    if hidden := originals.hidden_by(double, copy.task):
        copy.blind = f"the test replaces {name}, and the real one {hidden}"
        return Act(act.subject, Role.ADDS)
    if act.role is Role.UNCLEAR and originals.sends(double, copy.task):
        return act._replace(role=Role.ADDS)
    return act


def _call(original: Callable[..., Any], mock: Any, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    copy, own = current_copy(), str(mock._extract_mock_name()).replace("()", "")
    if not current_run() or own.endswith("__") or (copy and copy.in_double):
        return original(mock, *args, **kwargs)
    site = source.call_site(source.caller("unittest.mock"))
    name = site.function if site and (site.function.count(".") or own == "mock") else own
    if name.endswith("on_commit") and not name.endswith("delay_on_commit"):
        return _as_a_hook(copy, name, partial(original, mock, *args, **kwargs))
    if name.endswith("commit") and not name.endswith("on_commit"):
        for listener in on_commit.values():
            listener()
    elif task := task_sent_by(name, mock):
        if not name.endswith("on_commit"):
            messages.note(task, kwargs)
        if copy:
            messages.not_run(copy, task)
    elif copy:
        names = site.arguments if site and len(site.arguments) == len(args) else range(len(args))
        arguments = dict(zip(map(str, names), args, strict=True)) | kwargs
        call = partial(original, mock, *args, **kwargs)
        return _as_a_service(copy, name, arguments, mock, call)
    return original(mock, *args, **kwargs)


def _as_a_hook(copy: Copy | None, name: str, call: Callable[[], Any]) -> Any:
    """The mock may call the hook, which is the app's own code again, or only record it."""
    __tracebackhide__ = True
    steps, answer = len(copy.steps) if copy else 0, call()
    if copy and len(copy.steps) == steps:
        copy.doubt(f"the test replaces {name}, so the hook never runs")
    return answer


def _as_a_service(
    copy: Copy, name: str, arguments: dict[str, Any], mock: Any, call: Callable[[], Any]
) -> Any:
    __tracebackhide__ = True
    copy.before("call", f"calling {name}")
    steps, counts = len(copy.steps), True
    copy.in_double = True
    try:
        return call()
    except Exception as error:
        counts = isinstance(error, RAN_OUT)  # any other error is the service's refusal
        if counts:
            copy.doubt(f"the mock {name} has no answer for a second run")
        raise
    finally:
        copy.in_double = False
        is_spy = len(copy.steps) > steps  # the real function ran, and what it did has been noted
        if counts and not is_spy and not copy.ended:
            if acts.may_be_a_guard(name):
                copy.blind = f"{name} is a mock, which does not remember the first run"
            act = act_of(copy, name, arguments, mock)
            copy.acted(act, told(name, arguments), name.partition(".")[0])
