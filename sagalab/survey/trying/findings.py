"""A finding: the difference, where it is made, its story, and the pattern that mends it."""

from collections.abc import Callable

from sagalab.story.history import Entry, History
from sagalab.survey.answers import Finding
from sagalab.survey.replay import Replay, digest
from sagalab.survey.trying.differences import Difference
from sagalab.survey.trying.trial import Trial
from sagalab.survey.watching import tasks
from sagalab.survey.watching.acts import Role
from sagalab.survey.watching.run import Sending, Visit

FileOf = Callable[[str], str]  # a test's file, as one would type it


def of_trial(file_of: FileOf, visit: Visit, trial: Trial, found: list[Difference]) -> Finding:
    question, point = trial.schedule
    lost = any(each.lost for each in found)
    replay = Replay(visit.task, question, point, digest(visit.test), visit.number, visit.forced)
    texts, history = {each.subject: each.text for each in found}, trial.scene.history
    return Finding(
        task=visit.task,
        question=question,
        cause=f"{question}, {'lost' if lost else 'twice'}",
        differences=texts,
        place=found[0].place,
        test=visit.test,
        replay=replay.command(file_of(visit.test)),
        story=history.story(),
        diagram=history.svg(f"{visit.task}: {question}", found[0].text),
        pattern=_pattern(trial, lost, found[0]),
    )


def of_sending(file_of: FileOf, sending: Sending) -> Finding:
    name, history = tasks.short(sending.task), History()
    sender = sending.sender.rpartition(":")[2]
    for actor, text, kind, peer in (
        (sender, f"has not yet committed: {sending.uncommitted}", "event", "database"),
        (sender, f"sent {name}", "event", "broker"),
        (name, "can start now, and would not see that write", "fault", ""),
    ):
        history.entries.append(Entry(0, actor, text, kind, "", "", {}, (), peer))
    difference = f"it is sent before its sender has committed: {sending.uncommitted}"
    replay = Replay(sending.task, "early", 0, digest(sending.test), 0, sending.forced)
    return Finding(
        task=sending.task,
        question="early",
        cause=sending.sender,
        differences={f"sent by {sending.sender}": difference},
        place=sending.place,
        test=sending.test,
        replay=replay.command(file_of(sending.test)),
        story=history.story(),
        diagram=history.svg(f"{sending.task}: early", difference),
        pattern="after commit",
    )


def _pattern(trial: Trial, lost: bool, first: Difference) -> str:
    if trial.schedule.question == "overlap":
        takes_a_key = first.is_call and not (lost or first.resent) and first.subject != "mails"
        return "key" if takes_a_key else "lock"
    if lost and not first.is_call and any(each.role is Role.LOCKS for each in trial.scene.acts):
        return "lease"
    if lost:
        return "mark last" if first.is_call else "atomic"
    if first.is_call:
        return "mail" if first.subject == "mails" else "key"
    return "once"
