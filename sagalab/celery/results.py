"""A result backend in memory, which joins a chord as Celery's Redis backend does."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from celery import VERSION, Celery, current_task, states
from celery.backends.base import KeyValueStoreBackend
from celery.exceptions import ChordError
from celery.result import GroupResult, allow_join_result

from sagalab.celery import private
from sagalab.faults import Fault, Point
from sagalab.runtime.execution import Died, alive, ask, now

Backend: Any = KeyValueStoreBackend

STORING = Point("result", "", "storing its result", faults=(Fault.CRASH,))
COUNTERS = ("cache+memcache", "cache+pylibmc", "django-cache", "django-db", "dynamodb", "gs:")
KNOWS_EACH_PART = tuple(VERSION[:2]) >= (5, 7)
LEASE_S = 21  # from 5.7: nobody else may send a chord's callback for this long, by default


class Part(NamedTuple):
    place: int
    task_id: str
    state: str
    encoded: Any


@dataclass
class Chord:
    size: int | None = None  # None until the header has been sent, and once it is joined
    added: int = 0
    parts: dict[Hashable, Part] = field(default_factory=dict)
    leased_until: float = 0


class Results(Backend):  # type: ignore[misc]
    def __init__(self, app: Celery) -> None:
        super().__init__(app, url=str(app.backend_cls or app.conf.result_backend))
        self.values: dict[Any, Any] = {}
        self.chords: dict[str, Chord] = defaultdict(Chord)

    def clear(self) -> None:
        self.values.clear()
        self.chords.clear()
        private.forget_cached_results(self)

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

    def store_result(self, *args: Any, **options: Any) -> Any:
        """From 5.7, a child that dies has failed only if its success is not stored yet."""
        if current_task:
            ask("before", STORING)
        return super().store_result(*args, **options)

    # Chords

    def apply_chord(self, header_result_args: Any, body: Any, **_: Any) -> None:
        """Only a header with a group inside it is kept, since its results must keep that shape."""
        header = self.app.GroupResult(*header_result_args)
        is_a_list = type(header.results) in (list, tuple)  # a generator is left unread
        if is_a_list and any(isinstance(each, GroupResult) for each in header.results):
            header.save(backend=self)

    def set_chord_size(self, group_id: str, chord_size: int) -> None:
        _refuse_the_dead()
        self.chords[group_id].size, self.chords[group_id].leased_until = chord_size, 0

    def add_to_chord(self, group_id: str, result: Any) -> None:
        _refuse_the_dead()
        self.chords[group_id].added += 1

    def on_chord_part_return(self, request: Any, state: str, result: Any, **_: Any) -> None:
        _refuse_the_dead()
        if not request.group:
            return
        chord, encoded = self.chords[request.group], self.encode(self.encode_result(result, state))
        part = Part(request.group_index or 0, request.id, state, encoded)
        chord.parts.setdefault(self._counted_as(part), part)
        complete = chord.size is not None and len(chord.parts) == chord.size + chord.added
        if complete and now() >= chord.leased_until:
            chord.leased_until = now() + LEASE_S if KNOWS_EACH_PART else 0
            self._join(request.group, self.app.signature(request.chord))

    def _counted_as(self, part: Part) -> Hashable:
        """A part that finishes twice counts once only if this is the same both times."""
        if self.url.startswith(COUNTERS):
            return object()
        if KNOWS_EACH_PART:
            return part.task_id, part.place
        options = self.app.conf.result_backend_transport_options or {}
        return part[1:] if options.get("result_chord_ordered", True) else object()

    def _join(self, group_id: str, callback: Any) -> None:
        try:
            results = self._results(group_id)
        except Exception as error:
            failure = (
                error if isinstance(error, ChordError) else ChordError(f"Join error: {error!r}")
            )
            self.chord_error_from_stack(callback, failure)
            if KNOWS_EACH_PART:
                self.chords.pop(group_id, None)
            return
        try:
            callback.delay(results)
        except Exception as error:
            self.chord_error_from_stack(callback, ChordError(f"Callback error: {error!r}"))
        self.chords.pop(group_id, None)

    def _results(self, group_id: str) -> list[Any]:
        if (header := self.restore_group(group_id)) is not None:
            with allow_join_result():
                return list(header.join(timeout=self.app.conf.result_chord_join_timeout))
        parts = sorted(self.chords[group_id].parts.values(), key=lambda part: part.place)
        for part in parts:
            if part.state in states.PROPAGATE_STATES:
                cause = self.exception_to_python(self.decode(part.encoded))
                raise ChordError(f"Dependency {part.task_id} raised {cause!r}") from cause
        return [self.decode(part.encoded) for part in parts]


def _refuse_the_dead() -> None:
    if not alive():
        raise Died
