"""The lessons and electives.

Release 1 also kept its tools here. Importing one by its old name gives the module where it is now.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "lessons.cli": "workshop.cli",
    "lessons.course": "workshop.course",
    "lessons.course.marks": "workshop.course.marks",
    "lessons.course.plugin": "workshop.course.plugin",
    "lessons.lab": "workshop.lab",
    "lessons.lab.effects": "workshop.lab.effects",
    "lessons.lab.explorer": "sagalab.search.explorer",
    "lessons.lab.faults": "sagalab.faults",
    "lessons.lab.fixtures": "workshop.lab.fixtures",
    "lessons.lab.history": "sagalab.story.history",
    "lessons.lab.needs": "workshop.needs",
    "lessons.lab.process": "sagalab.runtime.execution",
    "lessons.lab.remote": "sagalab.services.remote",
    "lessons.lab.scenarios": "workshop.lab.scenarios",
    "lessons.lab.schedules": "sagalab.search.schedules",
    "lessons.lab.shop": "workshop.lab.shop",
    "lessons.lab.simulation": "sagalab.scheduler.simulation",
}


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


sys.meta_path.insert(0, _Forwarder())
