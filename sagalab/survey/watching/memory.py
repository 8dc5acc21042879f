"""What a task keeps in its own process: a list, or a fake that the lab has not recognised."""

from types import FunctionType, ModuleType
from typing import Any

from sagalab.survey.watching import fakes, originals, tasks


class Memory:
    def __init__(self, task: Any) -> None:
        self.lasting: list[Any] = []  # any change to these is one that the lab cannot compare
        self.caches: list[Any] = []  # a first run may fill these
        body = tasks.function(task)
        if not isinstance(body, FunctionType):
            return
        package = str(body.__module__).partition(".")[0]
        home = body.__code__.co_filename
        for function in originals.functions_under(body):
            code, names = function.__code__, function.__code__.co_names
            if function is not body and fakes.is_fake(code.co_filename, code.co_qualname, home):
                continue  # its calls are counted
            values = [function.__globals__.get(name) for name in names]
            modules = [v for v in values if type(v) is ModuleType and originals.is_own(v, package)]
            for value in values + [vars(each).get(name) for each in modules for name in names]:
                if type(value) in (dict, set):
                    (self.lasting if function is body else self.caches).append(value)
                elif type(value) is list or _is_the_apps_object(value, package, home):
                    self.lasting.append(value)

    def now(self) -> tuple[Any, Any]:
        return fakes.fingerprint(self.lasting), fakes.fingerprint(self.caches)


def _is_the_apps_object(value: Any, package: str, home: str) -> bool:
    kind = type(value)
    is_object = not issubclass(kind, type) and originals.is_own(kind, package)
    return is_object and not fakes.is_a_fakes_class(kind, home)
