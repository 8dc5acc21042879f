"""Which of a task's own settings let each fault happen in production."""

from typing import Any

from sagalab.celery.settings import why_it_can_run_again
from sagalab.runtime import frames
from sagalab.survey.answers import TaskFacts
from sagalab.survey.watching import originals, source, tasks


def facts_of(task: Any, countdown: float, retried: bool) -> TaskFacts:
    """`countdown` is the longest with which the app has sent it."""
    body, again = tasks.body(task), why_it_can_run_again(task)
    slow = [each for each in why_it_can_run_again(task, countdown) if each not in again]
    if "autoretry_for" not in again and (retried or (body and "retry" in body.co_names)):
        again.append("its retries")
    if task.max_retries == 0:
        again = [each for each in again if each not in ("autoretry_for", "its retries")]
    allowed_by = {
        "repeat": again + slow,
        "interrupt": again,
        # A worker that has lost its connection goes on running the task.
        "overlap": ["acks_late"] * bool(task.acks_late) + slow,
        "early": ["any setting"],
    }
    if not body:
        return TaskFacts("", frozenset(), allowed_by)
    place = frames.file_and_line(body.co_filename, body.co_firstlineno)
    may_change = originals.may_change_something(task)
    return TaskFacts(place, source.working_lines(body), allowed_by, may_change)
