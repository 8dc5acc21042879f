"""Each fault drops a guard, a key, a lock or an `on_commit` from a task that was safe."""

import json
import re

import pytest

pytestmark = pytest.mark.slow

ATOMIC, NOTHING = "with transaction.atomic():", "if True:"
FRESH = '__import__("uuid").uuid4().hex'
PLANTED = [
    ("locks_the_row", ".select_for_update()", "", "overlap"),
    ("locks_the_row", 'if order.status == "new":', NOTHING, "repeat"),
    ("locks_the_row", "order.save()", "pass", "repeat"),
    ("locks_the_row", ATOMIC, NOTHING, "interrupt"),
    ("claims_the_row", ', status="new"', "", "repeat"),
    ("claims_the_row", "if claimed:", NOTHING, "repeat"),
    ("claims_the_row", ATOMIC, NOTHING, "interrupt"),
    (
        "claims_the_row",
        '.update(status="done")',
        '.exists() and Order.objects.update(status="done")',
        "overlap",
    ),
    ("has_an_inbox", "Invoice.objects.create(order_id=pk)", "pass", "repeat"),
    ("has_an_inbox", "objects.create(", "objects.get_or_create(", "repeat"),
    ("has_an_inbox", ATOMIC, NOTHING, "interrupt"),
    ("posts_with_a_key", ", headers=headers", "", "repeat"),
    ("posts_with_a_key", 'f"order-{pk}"', FRESH, "repeat"),
    ("posts_with_a_key", 'f"order-{pk}"', "Order.objects.get(pk=pk).status", "repeat"),
    ("posts_with_a_key", "Idempotency-Key", "X-Api-Key", "repeat"),
    ("keys_by_its_id", ', "idempotency_key": self.request.id', "", "repeat"),
    ("keys_by_its_id", "self.request.id", 'str(__import__("random").random())', "repeat"),
    ("puts_a_document", "requests.put", "requests.post", "repeat"),
    ("puts_a_document", "{pk}", "{" + FRESH.replace('"', "'") + "}", "repeat"),
    ("calls_a_mock", ', idempotency_key=f"refund-{pk}"', "", "repeat"),
    ("calls_a_mock", 'f"refund-{pk}"', "str(order.updated)", "repeat"),
    ("calls_a_fake", ', f"entry-{pk}"', "", "repeat"),
    ("calls_a_fake", 'f"entry-{pk}"', FRESH, "repeat"),
    ("locks_in_redis", 'with redis.lock(f"order:{pk}", timeout=60):', NOTHING, "overlap"),
    ("locks_in_redis", 'f"order:{pk}"', FRESH, "overlap"),
    ("locks_in_redis", "get_or_create", "create", "repeat"),
    ("replaces_its_rows", "Line.objects.filter(order_id=pk).delete()", "pass", "repeat"),
    ("replaces_its_rows", ATOMIC, NOTHING, "overlap"),
    ("sends_a_safe_task", "transaction.on_commit(lambda: ", "(", "early"),
    ("sends_a_safe_task", "total=3", 'total=F("total") + 3', "repeat"),
    ("sends_a_chain", "    chain(", "        chain(", "early"),
    ("request", "transaction.on_commit(partial(task.delay, order.pk))", "task.delay(1)", "early"),
]


def test_each_planted_fault_is_found_and_no_sound_task_is_blamed(project):
    shop = project.copy("on_django").folder / "shop"
    sound = (shop / "sound.py").read_text()
    names = re.findall(r"@shared_task.*\ndef (\w+)", sound)
    cases = [("sound", name) for name in names]
    for number, (function, old, new, _) in enumerate(PLANTED):
        head, start, rest = sound.partition(f"def {function}(")
        assert old in rest.partition("\n\n\n")[0]
        (shop / f"planted_{number}.py").write_text(head + start + rest.replace(old, new, 1))
        cases.append((f"planted_{number}", function if function in names else "calls_a_fake"))
    (project.folder / "cases.json").write_text(json.dumps(cases))

    outcome = project.survey("planted.py")

    assert f"{len(cases)} passed" in outcome.text
    verdicts = {name: outcome.verdicts(f"shop.sound.{name}") for name in names}
    # The test's clock cannot wait for the lock of a dead copy to expire.
    assert verdicts == dict.fromkeys(names, "safe safe safe safe") | {
        "locks_in_redis": "safe unknown safe safe"
    }, outcome.text
    unsafe = {
        (name.split(".")[1], question)
        for name, row in outcome.tasks.items()
        for question, verdict in row.items()
        if verdict == "unsafe"
    }
    assert [p for n, p in enumerate(PLANTED) if (f"planted_{n}", p[3]) not in unsafe] == []
