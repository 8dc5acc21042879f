"""Telling whoever ran a command how far a long reading has got."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

T = TypeVar("T")

EVERY_S = 5


def counting(things: Iterable[T], name: str) -> Iterator[T]:
    told_at = time.monotonic()
    for count, thing in enumerate(things, 1):
        if time.monotonic() - told_at >= EVERY_S and click.get_current_context(silent=True):
            click.echo(f"Read {count:,} {name} so far.", err=True)
            told_at = time.monotonic()
        yield thing
