"""Bringing a saved workspace up to date with what the shop has renamed or mended.

It works on bytes, so that a file keeps its encoding and line ends, and need not even parse.
"""

import re
import sys
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock


class Rename(NamedTuple):
    old: bytes  # a pattern
    new: bytes
    only_in: bytes = b""  # a pattern that the same file must match
    unless: bytes = b"(?!)"  # a pattern that shows, in any of the files, that the name still works


def _name(word: bytes) -> bytes:
    """Not as a whole string, since a workflow's history may have stored that."""
    return rb"""(?<!["'])\b%s\b(?!["'])""" % word


PIVOT = b'PIVOT = "capture_card"'
UNDOS = (
    b"from types import SimpleNamespace; UNDOS = ["
    b'SimpleNamespace(task="inventory.undo_stock", flag="stock"), '
    b'SimpleNamespace(task="payments.undo_payment", flag="payment")]'
)
# Lesson 17 gave its learner a `capture` that took a part of the price for all of it.
PAID_IN_PART = b"status is Status.CAPTURED and look(payment_id).amount_cents < order.total_cents"
RENAMES = (
    Rename(
        _name(b"Hopeless"), b"PermanentError", rb"\boutcomes\b", rb"class Hopeless\b|\bHopeless ="
    ),
    Rename(_name(b"bury"), b"leave_tombstone", rb"\.bury\b|def bury\b", rb"def leave_tombstone\b"),
    Rename(rb"from tasks\.plan import PIVOT\b", PIVOT),
    Rename(rb"from tasks\.plan import UNDOS\b", UNDOS),
    Rename(rb"\bPIVOT\.function\b", b"PIVOT"),
    Rename(
        rb'"capture", (?=DONE if status is Status\.CAPTURED else)',
        b'"capture", Reason.NOT_PAID_IN_FULL if %s else ' % PAID_IN_PART,
    ),
)


def bring_up_to_date(folder: Path, files: Collection[Path]) -> None:
    """Each file that changes keeps its original beside it, as `name.py.orig`."""
    if not _outdated(files):
        return
    with FileLock(folder / ".renames.lock"):  # the processes of one stage start together
        for file, text in _outdated(files).items():
            names = (f"{file.name}.orig{number or ''}" for number in count())
            original = next(path for path in map(file.with_name, names) if not path.exists())
            original.write_bytes(file.read_bytes())
            draft = file.with_name(f".{file.name}")
            draft.write_bytes(text)
            draft.replace(file)
            said = f"{file} is now up to date with the shop. Your original is {original.name}."
            print(said, file=sys.stderr)


def _outdated(files: Collection[Path]) -> dict[Path, bytes]:
    """The new text of each file that uses an old name."""
    saved = {file: file.read_bytes() for file in files if file.is_file()}
    texts = dict(saved)
    for old, new, only_in, unless in RENAMES:
        if not any(re.search(unless, text) for text in saved.values()):
            users = [file for file, text in saved.items() if re.search(only_in, text)]
            texts |= {file: re.sub(old, new, texts[file]) for file in users}
    return {file: text for file, text in texts.items() if text != saved[file]}
