"""Each way into a task: eagerly, by `apply`, as a plain function, or through its `run`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any
from unittest.mock import NonCallableMock
from uuid import uuid4

from celery import Task, states
from celery.exceptions import Ignore, MaxRetriesExceededError, Retry

from sagalab.runtime.errors import summary
from sagalab.runtime.execution import answered_by
from sagalab.runtime.watch import Actor, current_actor, replace, wrap
from sagalab.services import everything
from sagalab.survey.watching import fakes, messages, services, tasks
from sagalab.survey.watching.copy import Copy, as_current, current_copy, rolled_back
from sagalab.survey.watching.run import Delivery, Run, Visit, current_run


class Enough(BaseException):
    """The trial is over. The test may go on to tidy up, but its other tasks only cost time."""


def listen(stack: ExitStack) -> None:
    wrap(stack, Task, "apply", _apply)
    bind = vars(Task)["bind"].__func__

    def bind_and_listen(kind: Any, app: Any) -> Any:
        _listen_to(kind, stack)
        return bind(kind, app)

    replace(stack, Task, "bind", classmethod(bind_and_listen))
    for kind in tasks.classes(Task):
        _listen_to(kind, stack)


class Entrance:
    """Stands in a task class for `run` or `__call__`, whether that is a static method or not."""

    def __init__(self, method: Any) -> None:
        self.method = method

    def __get__(self, task: Any, kind: Any = None) -> Any:
        method = self.method.__get__(task, kind)
        if not isinstance(task, Task):  # the class itself, or another user of a mixin
            return method

        @wraps(method)
        def enter(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return _enter(task, None, lambda a, k: method(*a, **k), args, kwargs)

        return enter


def _listen_to(kind: Any, stack: ExitStack) -> None:
    """Only where a class has such a method, for Celery calls a task that has one in another way."""
    for base in kind.__mro__:
        for name in ("run", "__call__"):
            method = vars(base).get(name)
            if hasattr(method, "__get__") and not isinstance(method, Entrance):
                replace(stack, base, name, Entrance(method))


def _apply(
    original: Any, task: Any, args: Any = None, kwargs: Any = None, *a: Any, **k: Any
) -> Any:
    __tracebackhide__ = True
    if len(a) < 3:  # a message that is delivered again keeps its id
        k["task_id"] = k.get("task_id") or str(uuid4())
    messages.note_if_in_canvas(task)
    task_id = k.get("task_id") or a[2] or ""
    return _enter(task, task_id, lambda *given: original(task, *given, *a, **k), args, kwargs)


def _enter(task: Any, task_id: str | None, call: Callable[..., Any], *given: Any) -> Any:
    __tracebackhide__ = True
    run, parent = current_run(), current_copy()
    if not run or not tasks.is_the_apps(task) or isinstance(task.run, NonCallableMock):
        return call(*given)
    if parent and parent.task.name == task.name and task_id in (None, parent.id):
        parent.retried |= task_id is not None
        return call(*given)
    if parent and parent.scene:
        return _within_a_trial(parent, task, task_id, partial(call, *given))
    _note_sending(parent, task, task_id)
    with _intercepting(run, parent):
        run.deliveries[task.name] += 1
        number = run.deliveries[task.name]
        if run.is_over:
            raise Enough
        if run.trial and run.target == (task.name, number):
            run.is_over = True
            return run.trial(Delivery(task, lambda: call(*_copied(given)), task_id))
        copy = Copy(task, task_id, tasks.short(task.name))
        copy.host = copy if task_id else parent and parent.host
        try:
            return perform(copy, partial(call, *given))
        finally:
            facts = copy.covers, copy.failed, copy.retried, copy.borrowed, copy.blind, copy.traced
            run.visits.append(Visit(task.name, run.test, number, run.forced, *facts))
            if parent:
                parent.include(copy)


def perform(copy: Copy, call: Callable[[], Any]) -> Any:
    __tracebackhide__ = True
    token = current_actor.set(current_actor.get() or Actor())
    copy.borrowed = next((orm for orm, is_open in rolled_back.items() if is_open()), "")
    try:
        with as_current(copy), answered_by(services.Answers(copy)), fakes.traced(copy):
            result = call()
        if copy.id is not None and result.state in (states.FAILURE, states.RETRY):
            _note_failure(copy, result.result)
        return result
    except BaseException as error:
        if not isinstance(error, Ignore):
            _note_failure(copy, error)
        raise
    finally:
        current_actor.reset(token)


def _note_failure(copy: Copy, error: Any) -> None:
    copy.retried |= isinstance(error, Retry | MaxRetriesExceededError)
    copy.failed = summary(error) if isinstance(error, BaseException) else "an error"


def _within_a_trial(parent: Copy, task: Any, task_id: str | None, call: Callable[[], Any]) -> Any:
    """A task that the one on trial sends runs whole, as on another worker."""
    if task_id is None:
        return call()
    child = Copy(task, task_id, tasks.short(task.name), parent.scene)
    child.host = child
    _note_sending(parent, task, task_id)
    try:
        return perform(child, call)
    finally:
        parent.include(child)


def _note_sending(parent: Copy | None, task: Any, task_id: str | None) -> None:
    if parent and task_id is not None:
        parent.before("send", f"sending {tasks.short(task.name)}")
        parent.did(f"sent {tasks.short(task.name)}", "broker")


@contextmanager
def _intercepting(run: Run, parent: Copy | None) -> Iterator[None]:
    """Only now, so that the lab stands in front of the mocks that the test has made."""
    with ExitStack() as stack:
        if not parent:
            everything.intercept_calls(run.watch, stack)
            services.listen(stack)
        yield


def _copied(value: Any) -> Any:
    """A task can change its own arguments, but a message that comes again is as it was."""
    if type(value) in (list, tuple, set):
        return type(value)(map(_copied, value))
    return {key: _copied(each) for key, each in value.items()} if type(value) is dict else value
