"""The lab's frames, cut down to what fits on a projector: a few words for each row."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from sagalab import WORTH_TELLING_S, duration
from steps.money import dollars
from tasks.services import SERVICES

Row = dict[str, Any]

MAX_SCENES = 120
REPEATS = 3  # of one step that changes nothing


def scenes_of(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A run that goes round and round keeps its beginning and its end."""
    frames = _without_idle_jobs(frames)
    scenes: list[dict[str, Any]] = []
    at, seen = 0.0, Counter[str]()
    for frame in frames:
        waited_s, at = frame["at"] - at, frame["at"]
        pause = f"{duration(waited_s)} later" if waited_s >= WORTH_TELLING_S else ""
        said = {name: frame[name] for name in ("actor", "peer", "kind", "text")}
        scene = said | {"stores": _stores(frame, ended=frame is frames[-1])}
        seen[repr(scene)] += 1
        if frame is frames[-1] and (left_out := len(frames) - len(scenes) - 1):
            scenes.append(scene | {"pause": f"{left_out} steps are left out"})
        elif frame is frames[-1] or (seen[repr(scene)] <= REPEATS and len(scenes) < MAX_SCENES - 1):
            scenes.append(scene | {"pause": pause})
    return scenes


def _without_idle_jobs(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Beat's jobs run all the time, and mostly find nothing to do."""
    return [
        frame
        for frame, following in zip(frames, [*frames[1:], None], strict=False)
        if frame["actor"] != "beat" or (following and following["actor"] == frame["peer"])
    ]


def _stores(frame: dict[str, Any], ended: bool) -> list[tuple[str, list[str]]]:
    """By table, since the first lesson keeps them all in one database."""
    tables = {name: rows for each in frame["databases"].values() for name, rows in each.items()}
    wanted = {line["sku"] for line in tables["order_lines"]} or {"MUG"}
    tables["stock"] = [
        row for row in tables["stock"] if row["sku"] in wanted or row["available"] != row["stocked"]
    ]
    own = {
        "orders": _orders(tables),
        "inventory": _inventory(tables),
        "payments": _payments(tables["payments"]),
    }
    return [
        *((name, [*own.get(name, ()), *_records(tables, name)]) for name in SERVICES),
        ("queue", list(_queue(frame, ended))),
        ("provider", [_charge(row) for row in tables["sandbox_payments"]]),
    ]


def _orders(tables: dict[str, list[Row]]) -> Iterator[str]:
    for order in tables["orders"]:
        yield f"order {order['id'][:4]}: {order['status']}"
    for saga in tables["sagas"]:
        yield f"saga {saga['order_id'][:4]}: {saga['state'].replace('_', ' ')}"
    for refund in tables["refunds"]:
        yield f"refund {dollars(refund['amount_cents'])}: {refund['state']}"
    for key in tables["idempotency_keys"]:
        yield f"key {key['key']}"
    if rows := tables["outbox"]:
        unsent = sum(not row["sent_at"] for row in rows)
        yield f"outbox: {unsent} unsent, {len(rows) - unsent} sent"


def _inventory(tables: dict[str, list[Row]]) -> Iterator[str]:
    for row in tables["stock"]:
        held = f"{row['reserved']} held, " if row["reserved"] else ""
        yield f"{row['sku']}: {row['available']} left, {held}{row['sold']} sold"
    for hold in tables["holds"]:
        yield f"hold {hold['order_id'][:4]}: {hold['state']}"


def _payments(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        yield f"payment {row['payment_id'][3:7]}" if row["payment_id"] else "payment: none"


def _records(tables: dict[str, list[Row]], service: str) -> Iterator[str]:
    for row in tables.get(f"{service}_inbox", ()):
        outcome = "tombstone" if row["undone_at"] else row["outcome"] or "begun"
        yield f"inbox, {row['step'][:11]}: {outcome}".replace("_", " ")
    yield from _parked(tables.get(f"{service}_dead_letters", []))


def _parked(letters: list[Row]) -> list[str]:
    return [f"parked: {_short(each['task'])}" for each in letters if not each["closed_at"]]


def _queue(frame: dict[str, Any], ended: bool) -> Iterator[str]:
    if frame["kind"] == "message" and not ended:
        yield f"{frame['text']}, going out"
    for message in frame["queue"]:
        yield _short(message["task"]) + (", later" if message["due"] > frame["at"] else "")


def _charge(row: Row) -> str:
    if 0 < row["refunded_cents"] < row["amount_cents"]:
        return f"{dollars(row['amount_cents'])} captured, {dollars(row['refunded_cents'])} refunded"
    status = "refunded" if row["refunded_cents"] else row["status"]
    return f"{dollars(row['amount_cents'])} {status}"


def _short(task: str) -> str:
    return task.rpartition(".")[2]
