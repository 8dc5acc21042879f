"""A task may import a library only when it first runs, and importing them all would be slow."""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T")


def when_imported(modules: Mapping[str, T], act: Callable[[T], object], stack: ExitStack) -> None:
    """Act for each module that is imported already, or that is before the stack closes."""

    class Finder:
        def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
            if name not in modules:
                return None
            others = sys.meta_path[sys.meta_path.index(self) + 1 :]
            spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
            if spec and spec.loader:
                load = spec.loader.exec_module

                def load_and_act(module: ModuleType) -> None:
                    load(module)
                    act(modules[name])

                vars(spec.loader)["exec_module"] = load_and_act
            return spec

    imported, finder = [each for name, each in modules.items() if name in sys.modules], Finder()
    sys.meta_path.insert(0, finder)
    stack.callback(sys.meta_path.remove, finder)
    for each in imported:
        act(each)
