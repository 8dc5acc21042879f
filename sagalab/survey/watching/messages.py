"""Each message that is sent, and whether its sender had written anything that is not committed."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any
from uuid import uuid4

from celery import Celery, Task

from sagalab.runtime import frames
from sagalab.runtime.watch import shielded, wrap
from sagalab.survey.watching import source, tasks
from sagalab.survey.watching.acts import Act, Role
from sagalab.survey.watching.copy import Copy, current_copy
from sagalab.survey.watching.run import Sending, current_run

SENDERS = ("delay", "apply_async", "send_task")
PERFORM = f"{__package__}.deliveries", "perform"

uncommitted: dict[str, Callable[[], str]] = {}  # by ORM: what its open transaction has written


def listen(stack: ExitStack) -> None:
    wrap(stack, Task, "apply_async", _apply_async)
    wrap(stack, Celery, "send_task", _send_task)


def note(name: str, options: dict[str, Any], would_wait: bool = False) -> None:
    """With `would_wait`, it would be sent after the commit, were it not for the test."""
    run, copy = current_run(), current_copy()
    if not run or name.startswith("celery."):
        return
    if copy and copy.task.name == name and copy.id and options.get("task_id") == copy.id:
        copy.retried = True
    elif not _is_the_tests_own(name):
        stack = [each for each in source.of_the_test() if each[0].f_code.co_name not in SENDERS]
        code = frames.of_the_app(stack)[-1][0].f_code
        file = frames.file_and_line(code.co_filename, 0).removesuffix(":0").replace("\\", "/")
        sender = f"{file}:{code.co_qualname.partition('.<locals>')[0]}"
        written = next(filter(None, (each() for each in uncommitted.values())), "")
        would_wait = would_wait or bool(written and _is_in_a_hook())
        lines = ((frame.f_code.co_filename, line) for frame, line in _senders_own())
        only_in_tests = bool(written) and any(source.waits_outside_tests(*each) for each in lines)
        if copy and written and (only_in_tests or would_wait):
            copy.hasty = f"only in tests is {tasks.short(name)} sent before the commit"
        written = "" if would_wait else written
        facts = frames.place(stack), sender, _countdown(options), written, only_in_tests
        run.sendings.append(Sending(name, run.test, run.forced, *facts))


def note_if_in_canvas(task: Any) -> None:
    """In eager mode, a chain or a group applies its tasks and never sends them."""
    stack = (frame for frame, _ in reversed(source.of_the_test()))
    celery = takewhile(lambda each: source.module(each).startswith(("celery.", "sagalab.")), stack)
    calls = {(source.module(each), each.f_code.co_name) for each in celery}
    if calls >= {("celery.canvas", "apply"), ("celery.canvas", "apply_async")}:
        own = getattr(type(task).apply_async, "__code__", None)
        note(task.name or "celery.", {}, would_wait=bool(own and "on_commit" in own.co_names))


def not_run(copy: Copy, name: str) -> None:
    copy.before("send", f"sending {tasks.short(name)}")
    copy.acted(Act(name, Role.SENDS), f"sent {tasks.short(name)}", "broker")


def _apply_async(original: Callable[..., Any], task: Any, *args: Any, **options: Any) -> Any:
    __tracebackhide__ = True
    note(task.name or "celery.", options)
    return original(task, *args, **options)


def _send_task(original: Any, app: Any, name: str, *args: Any, **options: Any) -> Any:
    """When a test is run again, nothing reaches the broker. A task that is known runs here."""
    __tracebackhide__ = True
    run, copy = current_run(), current_copy()
    if "task_type" not in options:
        note(name, options)
    is_retry = bool(copy and copy.id and options.get("task_id") == copy.id)
    on_trial = bool(copy and copy.scene)
    if run and run.forced and not (on_trial or is_retry) and name in app.tasks:
        given = dict(zip(("args", "kwargs"), args, strict=False)) | options
        return app.tasks[name].apply(given.get("args"), given.get("kwargs"), throw=False)
    if copy and not is_retry:
        not_run(copy, name)
    if run and (run.forced or on_trial):
        return app.AsyncResult(options.get("task_id") or str(uuid4()))
    if run:
        run.unrun(name)
    with shielded():
        return original(app, name, *args, **options)


def _is_the_tests_own(name: str) -> bool:
    sender = source.caller("celery.", "unittest.mock")
    while sender.f_code.co_name in SENDERS and sender.f_back:  # a task class's own
        sender = sender.f_back
    file, task = sender.f_code.co_filename, tasks.met.get(name) or tasks.registered().get(name)
    body = task and tasks.body(task)
    if body and body.co_filename == file:  # the app and its tests share a file
        return sender is source.outermost()
    return source.is_test_file(file)


def _is_in_a_hook() -> bool:
    """Many suites replace `on_commit` with something that calls its hook at once."""
    sites = filter(None, (source.call_site(frame) for frame, _ in _senders_own()))
    return any(site.function.endswith("on_commit") for site in sites)


def _senders_own() -> frames.Frames:
    """The app's frames in the sender's process. In eager mode, those further out are another's."""
    stack = reversed(source.of_the_test())
    inside = takewhile(
        lambda each: (source.module(each[0]), each[0].f_code.co_name) != PERFORM, stack
    )
    return frames.of_the_app(list(inside))


def _countdown(options: dict[str, Any]) -> float:
    if isinstance(eta := options.get("eta"), datetime):
        return (eta.astimezone(UTC) - datetime.now(UTC)).total_seconds()
    countdown = options.get("countdown")
    return countdown if isinstance(countdown, int | float) else 0
