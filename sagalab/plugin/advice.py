"""The pattern that usually mends a failure, judged by its last fault and by what came twice."""

from collections import Counter

from sagalab.plugin.trial import Trial
from sagalab.search.schedules import Run
from sagalab.story.patterns import mend


def advice(run: Run[Trial], usual: list[str]) -> str:
    if not (run.taken and run.simulation.failure):
        return ""
    return mend(_pattern(run, usual))


def _pattern(run: Run[Trial], usual: list[str]) -> str:
    option, effects = run.taken[-1], Counter(run.simulation.watch.effects)
    fault, kind, in_request = option.step.fault, option.point.kind, option.who.startswith("web")
    repeated = [each for each in effects - Counter(usual) if effects[each] > 1]
    if any("deadlock" in each.summary for each in run.errors):
        return "order"
    locked_out = any(
        "command" in call.sent and not (call.reads or answer or error)
        for call, answer, error in run.simulation.watch.calls
    )
    if locked_out and fault in ("crash", "kill-worker", "fail", "outage", "lose-reply"):
        return "lease"
    if fault in ("next-request", "overtake"):
        sent_early = fault == "overtake" and in_request and not repeated
        return "outbox" if sent_early else "lock"
    if any(each.startswith("called") for each in repeated):
        return "key"
    if fault in ("duplicate", "overlap", "outrun", "redeliver") or any(
        "committed" in e for e in repeated
    ):
        return "once"
    if fault in ("delay", "stall", "land-late", "land-last"):
        return "outbox" if in_request and kind == "commit" else "late"
    if fault == "recycle":
        return "atomic"
    if fault == "lose":
        return "sweep"
    if kind == "publish" or (in_request and any(each.startswith("sent") for each in usual)):
        return "outbox"
    if in_request:
        return "atomic"
    if fault in ("crash", "kill-worker"):
        lost = any("will not deliver" in each.text for each in run.simulation.history.entries)
        return "late acks" if lost else "atomic"
    return "retry"
