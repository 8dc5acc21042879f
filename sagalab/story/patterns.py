"""The patterns that mend what the lab finds, each with the lesson that teaches it."""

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
    "after commit": (
        "sending after the commit. Use `transaction.on_commit` in Django, or move the call below "
        "`commit()`. An outbox also keeps the message from being lost.",
        "05_outbox",
    ),
    "mail": (
        "a record that the mail has gone, checked first. A crash can still fall between the mail "
        "and the record, so give it a stable Message-ID, and accept that it comes at least once.",
        "06_idempotent_steps",
    ),
    "lease": (
        "a lock that expires. Give it a timeout longer than the work, so that a dead holder "
        "blocks nobody for ever, and send the work again afterwards.",
        "13_reservations",
    ),
    "mark last": (
        "marking the work as done only after it has been done, or in an outbox row. The call may "
        "then come twice, so give it an idempotency key.",
        "06_idempotent_steps",
    ),
}


def lesson_of(pattern: str) -> str:
    return f"lessons/{PATTERNS[pattern][1]}"


def mend(pattern: str) -> str:
    text, lesson = PATTERNS[pattern]
    return f"{text} Saga Shop teaches it in lesson {int(lesson[:2])} ({lesson_of(pattern)})."
