"""A result backend in memory, which joins a chord as Celery's Redis backend does.

A part that finishes twice counts once, and a chord that has fired is forgotten.
"""

from collections import defaultdict
from typing import Any

from celery import Celery
from celery.backends.base import KeyValueStoreBackend

from sagalab.runtime.execution import Died, alive

Backend: Any = KeyValueStoreBackend


class Results(Backend):  # type: ignore[misc]
    implements_incr = True

    def __init__(self, app: Celery) -> None:
        super().__init__(app)
        self.values: dict[Any, Any] = {}
        self.finished: dict[Any, set[str]] = defaultdict(set)  # each chord's parts

    def clear(self) -> None:
        self.values.clear()
        self.finished.clear()
        self._cache.clear()

    def get(self, key: Any) -> Any:
        return self.values.get(key)

    def mget(self, keys: Any) -> list[Any]:
        return [self.values.get(key) for key in keys]

    def set(self, key: Any, value: Any) -> None:
        _refuse_the_dead()
        self.values[key] = value

    def delete(self, key: Any) -> None:
        _refuse_the_dead()
        self.values.pop(key, None)

    def incr(self, key: Any) -> int:
        return len(self.finished[key])

    def on_chord_part_return(self, request: Any, state: str, result: Any, **more: Any) -> None:
        _refuse_the_dead()
        if request.group and self.get(self.get_key_for_group(request.group)):
            self.finished[self.get_key_for_chord(request.group)].add(request.id)
            if not self.get(self.get_key_for_task(request.id)):  # it has `ignore_result`
                self.store_result(request.id, result, state)
            super().on_chord_part_return(request, state, result, **more)


def _refuse_the_dead() -> None:
    if not alive():
        raise Died
