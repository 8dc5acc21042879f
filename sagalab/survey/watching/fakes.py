"""Hand-written fakes, which only a trace function can notice, and the task's lines that run.

A function of the tests' that a task calls stands for a service. Unlike a mock, it shows what a call
did: one that has recorded earlier calls and ignores this one has recognised its key.
"""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import CodeType, FrameType, ModuleType
from typing import Any

from sagalab.runtime import frames
from sagalab.runtime.execution import Died
from sagalab.survey.watching import acts, messages, mocks, source, tasks
from sagalab.survey.watching.acts import Role
from sagalab.survey.watching.copy import Copy, current_copy

FAKE_CLASS = re.compile(r"_?(Fake|Stub|Dummy|Mock|InMemory|Recording|Spy)\w*\.")
RESUMABLE = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
DEPTH = 4

Trace = Callable[[FrameType, str, Any], Any]


@contextmanager
def traced(copy: Copy) -> Iterator[None]:
    """In the suite's own run, a coverage tool or a debugger keeps its trace function."""
    tracer, earlier, profile = Tracer(copy), sys.gettrace(), sys.getprofile()
    is_ours = isinstance(getattr(earlier, "__self__", None), Tracer)
    if earlier and not (copy.scene or is_ours):
        yield
        return
    copy.traced = True
    sys.settrace(tracer.call)
    try:
        yield
    finally:
        if copy.ended:  # first, or it would put the tracer back
            sys.setprofile(profile)
        sys.settrace(earlier)


class Tracer:
    def __init__(self, copy: Copy) -> None:
        self.copy, self.body = copy, tasks.body(copy.task)
        self.home = self.body.co_filename if self.body else ""
        self.lines = source.working_lines(self.body) if self.body else frozenset()

    def call(self, frame: FrameType, event: str, _: Any) -> Trace | None:
        code = frame.f_code
        if code.co_filename.startswith(frames.LIBRARIES) and code is not self.body:
            return None  # the usual case, which has to be quick
        if code is self.body:
            return self._line
        if is_fake(code.co_filename, code.co_qualname, self.home) and _is_called(frame):
            copy = current_copy()
            if copy is self.copy and not copy.in_double:
                return self._enter(frame)
        return None

    def _line(self, frame: FrameType, event: str, _: Any) -> Trace:
        if frame.f_lineno in self.lines:
            self.copy.reach.add(frame.f_lineno)
        return self._line

    def _enter(self, frame: FrameType) -> Trace | None:
        copy, site = self.copy, frame.f_back and source.call_site(frame.f_back)
        name = site.function if site and site.function else frame.f_code.co_name
        if name.endswith("on_commit") and not name.endswith("delay_on_commit"):
            return None  # it calls the hook, which is the app's own code again
        arguments = _arguments(frame, site)
        try:
            if task := mocks.task_sent_by(name, frame.f_code):
                messages.note(task, arguments)
                messages.not_run(copy, task)
                return None
            step = copy.before("call", f"calling {name}")
        except Died:  # Python drops a trace function that raises, so a profiler puts it back
            sys.setprofile(self._trace_again)
            raise
        outside = frames.place([each for each in source.of_the_test() if each[0] is not frame])
        copy.steps[-1] = step._replace(place=outside)
        held = _held_by(frame)
        before, steps, raised = fingerprint(held), len(copy.steps), False
        copy.in_double, frame.f_trace_lines = True, False

        def leave(_: FrameType, event: str, result: Any) -> Trace:
            nonlocal raised
            raised |= event == "exception"
            if event == "return":
                copy.in_double = False
                if len(copy.steps) == steps and not copy.ended:  # or it is a spy
                    changed = fingerprint(held) != before
                    act = mocks.act_of(copy, name, arguments, frame.f_code)
                    role = self._role(frame.f_code, act.role, changed, result, raised)
                    if acts.may_be_a_guard(name) and all(each is None for each in before):
                        copy.blind = f"{name} is a stub, which does not remember the first run"
                    copy.acted(act._replace(role=role, noun=""), mocks.told(name, arguments), name)
            return leave

        return leave

    def _role(self, code: CodeType, named: Role, changed: bool, result: Any, raised: bool) -> Role:
        stateful = self.copy.scene.stateful if self.copy.scene else set()
        if changed:
            stateful.add(code)
            return Role.ADDS if named is Role.UNCLEAR else named
        is_stub = code not in stateful and not raised
        return named if is_stub and (result is None or named is Role.ADDS) else Role.READS

    def _trace_again(self, frame: FrameType, event: str, _: Any) -> None:
        """A dead copy must not reach a fake, not even from a `finally`."""
        if sys.gettrace() is None:
            sys.settrace(self.call)
            if event == "call":
                self.call(frame, event, None)


def is_a_fakes_class(kind: type, home: str) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return is_fake(file, f"{kind.__qualname__}.method", home)


@cache
def is_fake(file: str, name: str, home: str) -> bool:
    function = name.rpartition(".")[2]
    if function.startswith(("__", "<")) and function not in ("__call__", "<lambda>"):
        return False
    if FAKE_CLASS.search(name) and not file.startswith((*frames.LIBRARIES, frames.LAB)):
        return "site-packages" not in file
    shares_a_file = file == home  # then only what a test defines inside itself is a fake
    return source.is_test_file(file) and (not shares_a_file or name.startswith(("test", "fake")))


def _is_called(frame: FrameType) -> bool:
    """As a function, and not as a property, a generator, a task or a task's `__call__`."""
    code, caller = frame.f_code, frame.f_back
    if code.co_flags & RESUMABLE or not caller or source.module(caller).startswith("sagalab."):
        return False
    return bool(source.call_site(caller) or code.co_flags & inspect.CO_COROUTINE)


def _arguments(frame: FrameType, site: source.CallSite | None) -> dict[str, Any]:
    names, rest, more, values = inspect.getargvalues(frame)
    given = {name: values[name] for name in names if name not in ("self", "cls")}
    extra = values[rest] if rest else ()
    written = site.arguments[-len(extra) :] if site and len(site.arguments) >= len(extra) else ()
    labels = written or map(str, range(len(extra)))
    return given | dict(zip(labels, extra, strict=False)) | (values[more] if more else {})


def _held_by(frame: FrameType) -> list[Any]:
    code, own = frame.f_code, frame.f_locals
    names = [name for name in ("self", "cls", *code.co_freevars) if name in own]
    shared = [frame.f_globals[name] for name in code.co_names if name in frame.f_globals]
    return [*(own[name] for name in names), *shared]


def fingerprint(value: Any, depth: int = DEPTH) -> Any:
    """It changes when a fake does. A library's objects are not looked into."""
    kind = type(value)
    if value is None or issubclass(kind, str | bytes | int | float) or kind.__module__ == "decimal":
        return value
    if depth and issubclass(kind, dict):
        return [(id(key), fingerprint(each, depth - 1)) for key, each in list(value.items())]
    if depth and issubclass(kind, list | tuple | set):
        return [fingerprint(each, depth - 1) for each in list(value)]
    home = value.__module__ if kind is type else kind.__module__
    file = getattr(sys.modules.get(home), "__file__", None) or "<"
    is_own = not file.startswith(frames.LIBRARIES) or kind.__name__ == "SimpleNamespace"
    if depth and is_own and kind is not ModuleType:
        shared = {} if kind is type else vars(kind)
        held = {**shared, **getattr(value, "__dict__", {})}
        return fingerprint({k: v for k, v in held.items() if not k.startswith("__")}, depth)
    return len(value) if kind.__name__ == "deque" else None
