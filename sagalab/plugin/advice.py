"""The pattern that usually mends a failure, judged by its last fault and by what came twice."""

from collections import Counter

from sagalab.plugin.trial import Trial
from sagalab.search.schedules import Run

PATTERNS = {
    "key": (
        "an idempotency key. Send the same key with every attempt at the call, made from the row's "
        "id, so that the service acts once.",
        "06_idempotent_steps",
    ),
    "once": (
        "an idempotent task. Record that the work is done in the transaction that does it, under a "
        "unique key or with a conditional update, and stop if it is recorded already.",
        "06_idempotent_steps",
    ),
    "outbox": (
        "a transactional outbox. Store the message in the transaction that causes it, and let a "
        "beat job publish it. `on_commit` keeps it from being early, but not from being lost.",
        "05_outbox",
    ),
    "late acks": (
        "late acknowledgement. Set `acks_late` and `reject_on_worker_lost`, so that the task comes "
        "back after a crash, and make it safe to run twice.",
        "04_celery_chain",
    ),
    "sweep": (
        "a timeout sweep. Keep the state of the work in a row, and let a beat job resend whatever "
        "has been unfinished for too long.",
        "09_timeout_sweep",
    ),
    "retry": (
        "retries with backoff, for longer than an outage lasts. A timeout does not say that the "
        "call failed, so each attempt needs the same idempotency key.",
        "10_retries",
    ),
    "late": (
        "a check at the time of the write. Make each change of state conditional on the state "
        "that it leaves, and keep a tombstone for work that was called off.",
        "11_late_messages",
    ),
    "lock": (
        "one conditional update in place of a read and a write, or a read FOR UPDATE, or a unique "
        "key. Another process can commit between any two statements.",
        "12_isolation",
    ),
    "lease": (
        "a lock that expires. Give it a timeout longer than the work, so that a dead holder "
        "blocks nobody for ever, and send the work again afterwards.",
        "13_reservations",
    ),
    "order": (
        "one order of locking. Have every transaction take its rows in the same order, such as by "
        "id, and retry one that the database has ended.",
        "12_isolation",
    ),
    "atomic": (
        "one transaction for writes that belong together, and a compensation for each step that "
        "cannot be in it.",
        "03_compensation",
    ),
}


def advice(run: Run[Trial], usual: list[str]) -> str:
    if not (run.taken and run.simulation.failure):
        return ""
    text, lesson = PATTERNS[_pattern(run, usual)]
    return f"{text} Saga Shop teaches it in lesson {int(lesson[:2])} (lessons/{lesson})."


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
