"""The column that holds a message in the outbox."""

from typing import Any

from sqlalchemy import JSON, Dialect, TypeDecorator

from steps.snapshot import OrderSnapshot


class StoredMessage(TypeDecorator[dict[str, Any]]):
    """A row may come back from a backup after its order was paid, so no order in it is new."""

    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: dict[str, Any] | None, dialect: Dialect) -> Any:
        return _not_new(value)


def _not_new(part: object) -> object:
    match part:
        case OrderSnapshot(is_new=True):
            return part.model_copy(update={"is_new": False})
        case dict():
            return {key: _not_new(each) for key, each in part.items()}
        case list() | tuple():
            return [_not_new(each) for each in part]
    return part
