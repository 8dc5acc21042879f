"""Searching several scenarios at once, each in a process of its own."""

import multiprocessing
import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from queue import Empty
from threading import Thread
from typing import Any

from sagalab.runtime.execution import Tree
from sagalab.search.findings import Findings

Progress = Callable[[int, int], object]  # is told how much more is done, and how much more to do
Part = Callable[[Progress, dict[str, Tree]], Findings]

_news: list[Any] = []
_memory: dict[str, Tree] = {}


def in_parallel(
    parts: Sequence[Part],
    start_order: Sequence[Part],
    progress: Progress,
    jobs: int,
    prepare: Callable[[], object] | None,
) -> Generator[Findings, None, None]:
    """The reports, in order. Closing this early stops the processes."""
    context = multiprocessing.get_context("spawn")
    news, earlier = context.Queue(), set(multiprocessing.active_children())
    with ProcessPoolExecutor(min(jobs, len(parts)), context, _start, (news, prepare)) as pool:
        try:
            futures = {each: pool.submit(_search_here, each) for each in start_order}
            for future in map(futures.__getitem__, parts):
                while not future.done():
                    with suppress(Empty):
                        progress(*news.get(timeout=0.1))
                yield future.result()
        except BaseException:  # Ctrl-C, say: the children would otherwise finish first
            for child in set(multiprocessing.active_children()) - earlier:
                child.terminate()
            raise


def _start(news: Any, prepare: Callable[[], object] | None) -> None:
    news.cancel_join_thread()
    _news.append(news)
    Thread(target=_end_with_the_parent, daemon=True).start()
    if prepare:
        prepare()


def _search_here(part: Part) -> Findings:
    return part(lambda *news: _news[0].put(news), _memory)


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
