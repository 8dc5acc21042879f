"""What moto's mock of AWS holds is put back between schedules."""

import pickle
import threading
from collections.abc import Callable
from contextlib import ExitStack
from io import BytesIO
from types import FunctionType
from typing import Any

from moto.core.base_backend import BackendDict, BaseBackend

from sagalab.services.stores import Stores

LOCKS = (threading.Condition, type(threading.Lock()), type(threading.RLock()))
SHARED = (BaseBackend, BackendDict, FunctionType, type, *LOCKS)  # kept as they are, and not copied


def keep(stores: Stores, stack: ExitStack) -> None:
    owners = [*_services(), *_backends()]
    try:
        thaw = _frozen([vars(each) for each in owners])
    except Exception as error:
        what = f"what moto holds, since it cannot be copied ({error}); make it in `given`"
        stores.watch.cannot_see(what, "moto")
        return

    def put_back() -> None:
        for backend in _backends():
            if not any(backend is each for each in owners):
                backend.reset()
        for owner, state in zip(owners, thaw(), strict=True):
            owner.__dict__ = state

    stores.put_backs.append(put_back)


def _services() -> list[Any]:
    return list(vars(BackendDict)["_instances"])


def _backends() -> list[Any]:
    accounts = (account for service in _services() for account in service.values())
    return [backend for account in accounts for backend in account.values()]


def _frozen(state: Any) -> Callable[[], Any]:
    """The result makes a new copy of `state` each time. A deep copy would hold files open."""
    shared: list[object] = []
    file = BytesIO()

    class Freezer(pickle.Pickler):
        def persistent_id(self, each: object) -> int | None:
            if not isinstance(each, SHARED):
                return None
            shared.append(each)
            return len(shared) - 1

    class Thawer(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return shared[number]

    Freezer(file).dump(state)
    return lambda: Thawer(BytesIO(file.getvalue())).load()
