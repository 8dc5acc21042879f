"""The project's tasks, whether a test reaches them or not."""

import inspect
import os
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any
from unittest.mock import patch

from celery import Task

from sagalab.celery.private import every_app, tasks_so_far

met: dict[str, Any] = {}  # by name; an app that a fixture made may be gone by the end


def is_the_apps(task: Any) -> bool:
    if not task.name or task.name.startswith("celery."):
        return False
    met[task.name] = task
    return True


def short(name: str) -> str:
    return name.rpartition(".")[2]


def classes(base: Any = Task) -> Iterator[Any]:
    yield base
    for each in base.__subclasses__():
        yield from classes(each)


def body(task: Any) -> CodeType | None:
    code = getattr(function(task), "__code__", None)
    return code if isinstance(code, CodeType) else None


def function(task: Any) -> Any:
    return inspect.unwrap(type(task).run)


def registered() -> dict[str, Any]:
    found = {name: task for app in every_app() for name, task in tasks_so_far(app).items()}
    return {name: task for name, task in found.items() if not name.startswith("celery.")} | met


def are_in(file: str) -> bool:
    """A small app may share a file with its tests."""
    return any(code.co_filename == file for code in filter(None, map(body, registered().values())))


def all_of_the_project() -> dict[str, Any]:
    """A worker imports modules that no test does, such as those of `autodiscover_tasks`."""
    for app in every_app():
        with suppress(Exception), patch.dict(os.environ, CELERY_SKIP_CHECKS="1"):
            app.finalize(auto=True)
            app.loader.import_default_modules()
    return registered()
