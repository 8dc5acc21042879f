"""Which of a task's own settings let each fault happen in production."""

from typing import Any

from sagalab.celery.settings import visibility_timeout
from sagalab.runtime import frames
from sagalab.survey.answers import TaskFacts
from sagalab.survey.watching import source, tasks


def facts_of(task: Any, countdown: float, retried: bool) -> TaskFacts:
    """`countdown` is the longest with which the app has sent it."""
    body, timeout = tasks.body(task), visibility_timeout(task.app)
    late = ["acks_late"] * bool(task.acks_late)
    slow = [f"a countdown of {countdown:.0f} s"] * (countdown > timeout)
    retries = any([retried, getattr(task, "autoretry_for", ()), body and "retry" in body.co_names])
    again = ["its retries"] * bool(retries and task.max_retries != 0)
    again += ["retry_on_worker_lost"] * bool(getattr(task, "retry_on_worker_lost", False))
    allowed_by = {
        "repeat": late + again + slow,
        "interrupt": late + again,
        "overlap": late + slow,  # a worker that has lost its connection goes on running the task
        "early": ["any setting"],
    }
    if not body:
        return TaskFacts("", frozenset(), allowed_by)
    place = frames.file_and_line(body.co_filename, body.co_firstlineno)
    return TaskFacts(place, source.working_lines(body), allowed_by)
