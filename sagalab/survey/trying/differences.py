"""How the end state after a fault differs from that of one sound run, in the app's own words."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

from sagalab.runtime.words import shortened
from sagalab.survey.trying.end_state import EndState
from sagalab.survey.trying.noise import IS_ID, IS_TIME, Noise
from sagalab.survey.watching import files, tasks
from sagalab.survey.watching.acts import Act, Role
from sagalab.survey.watching.rows import Row, Table

VARIES = "it varies without a fault"
NEXT_BATCH = "the second run only went on to other rows, as a job that works in batches does"


class Difference(NamedTuple):
    subject: str  # "mails"
    text: str  # "mails: 1, then 2"
    place: str
    lost: bool = False  # something is missing, and not there twice
    is_call: bool = False
    unclear: str = ""  # why it may be no harm
    resent: str = ""  # the task that is sent twice, which is as safe as repeating that task


def between(once: EndState, end: EndState, noise: Noise, same_run: bool) -> list[Difference]:
    """Within one run, an amount counts even if the test draws another for each run."""
    rows = _rows(once, end, noise, same_run)
    return sorted([*_acts(once, end, noise), *rows], key=lambda each: bool(each.unclear))


def _acts(once: EndState, end: EndState, noise: Noise) -> Iterator[Difference]:
    sound, faulty = once.counts(), end.counts()
    for subject, act in {each.subject: each for each in (*once.acts, *end.acts)}.items():
        if sound[subject] == faulty[subject]:
            continue
        is_message, lost = act.role is Role.SENDS, faulty[subject] < sound[subject]
        name = f"messages to {tasks.short(subject)}" if is_message else subject
        text = f"{name}: {sound[subject]}, then {faulty[subject]}"
        unclear = VARIES if subject in noise.subjects else ""
        unclear = unclear or _why_unclear(act, end, lost)
        resent = subject if is_message and not lost else ""
        yield Difference(name, text, act.place, lost, True, unclear, resent)


def _why_unclear(act: Act, end: EndState, lost: bool) -> str:
    if act.role is Role.UNCLEAR:
        return "the lab cannot tell whether that call changes anything"
    looks = (each for each in end.acts if each.role is Role.READS and not lost)
    if look := next((each for each in looks if act.noun and each.noun == act.noun), None):
        asked = look.subject.removeprefix("calls to ")
        return f"it first asks {asked}, and a mock gives the same answer each time"
    return ""


def _rows(once: EndState, end: EndState, noise: Noise, same_run: bool) -> Iterator[Difference]:
    ids = _new_ids(once), _new_ids(end)  # they differ when a row is deleted and made again
    tables = {name for name, _ in ids[0] ^ ids[1]}
    remade = {str(value) for name, value in ids[0] | ids[1] if name in tables}
    for name, table in (once.tables | end.tables).items():
        untouched = table._replace(after=table.before)
        sound, faulty = (
            noise.changes(name, each.tables.get(name, untouched), remade, same_run)
            for each in (once, end)
        )
        if sound == faulty:
            continue
        if name == files.NAME:
            yield Difference(name, "the files differ", "", unclear="the lab cannot judge a file")
        elif name in noise.tables:
            yield _of_table(name, table, sound, faulty)._replace(unclear=VARIES)
        elif _only_times_are_filled_in(table, sound, faulty):
            yield _of_table(name, table, sound, faulty)._replace(unclear=NEXT_BATCH)
        else:
            yield _of_table(name, table, sound, faulty)


Changes = tuple[Counter[Row], Counter[Row]]


def _only_times_are_filled_in(table: Table, sound: Changes, faulty: Changes) -> bool:
    """The second run has stamped rows that the first had left alone, and changed nothing else."""

    def without_times(rows: Counter[Row]) -> Counter[Row]:
        kept = [not IS_TIME.search(column) for column in table.columns]
        return Counter(tuple(compress(row, kept)) for row in rows.elements())

    is_further = sound[0] < faulty[0] and sound[1] < faulty[1]
    return is_further and without_times(faulty[0] - sound[0]) == without_times(faulty[1] - sound[1])


def _of_table(name: str, table: Table, sound: Changes, faulty: Changes) -> Difference:
    had = table.before.total()
    sizes = [had - gone.total() + come.total() for gone, come in (sound, faulty)]
    if sizes[0] != sizes[1]:
        lost = abs(sizes[1] - had) < abs(sizes[0] - had)
        text = f"rows in {name}: {sizes[0]}, then {sizes[1]}"
        return Difference(f"rows in {name}", text, table.place, lost)
    only_sound = (sound[1] - faulty[1]) + (faulty[0] - sound[0])
    only_faulty = (faulty[1] - sound[1]) + (sound[0] - faulty[0])
    if not (only_sound and only_faulty):
        return Difference(f"rows in {name}", f"rows in {name} differ", table.place)
    one = next(iter(only_sound))
    other = max(only_faulty, key=lambda row: sum(a == b for a, b in zip(one, row, strict=True)))
    cells = [
        (f"{name}.{column}", a, b)
        for column, a, b in zip(table.columns, one, other, strict=True)
        if a != b
    ] or [(f"rows in {name}", "some", "others")]
    text = "; ".join(f"{column}: {_shown(a, b)}, then {_shown(b, a)}" for column, a, b in cells[:3])
    return Difference(cells[0][0], text, table.place, lost=bool(sound[0] - faulty[0]))


def _new_ids(state: EndState) -> set[tuple[str, Any]]:
    return {
        (name, value)
        for name, table in state.tables.items()
        if IS_ID.search(table.columns[0])
        for value in {row[0] for row in table.after} - {row[0] for row in table.before}
    }


def _shown(value: Any, other: Any) -> str:
    """Of a long text, the part that differs."""
    if type(value) is type(other) is str:
        same = next((n for n, (a, b) in enumerate(zip(value, other, strict=False)) if a != b), 0)
        value = f"...{value[same - 15 :]}" if same > 30 else value
    return (
        "NULL"
        if value is None
        else shortened(repr(value) if type(value) is str else str(value), 40)
    )
