"""All that is public. Everything else in the package may change without notice."""

from sagalab.databases.memory.stores import Change, Row, Version
from sagalab.faults import ALWAYS, COMMIT, PUBLISH, TRANSACTION, WRITE, Effect, Fault, NeverSettles
from sagalab.plugin.lab import Lab
from sagalab.plugin.report import Report
from sagalab.runtime.errors import Raised, keep, summary
from sagalab.runtime.execution import Tree, Unrepeatable, ask, in_process
from sagalab.runtime.moments import seconds
from sagalab.runtime.watch import LabError
from sagalab.scheduler.in_memory_app import InMemoryApp
from sagalab.scheduler.simulation import Part, Simulation
from sagalab.scheduler.state import Chooser
from sagalab.search.explorer import Search, explore, quietly
from sagalab.search.findings import Findings, faults_in
from sagalab.search.parallel import Progress
from sagalab.search.schedules import (
    STALLS,
    Audit,
    BadSchedule,
    Interruption,
    Option,
    Run,
    S,
    Scenario,
    Step,
    read_schedule,
    replay,
    write_schedule,
)
from sagalab.services.contract import Contract, Method
from sagalab.services.remote import remote
from sagalab.story.history import WORTH_TELLING_S, Entry, History, duration

__all__ = [
    "ALWAYS",
    "COMMIT",
    "PUBLISH",
    "STALLS",
    "TRANSACTION",
    "WORTH_TELLING_S",
    "WRITE",
    "Audit",
    "BadSchedule",
    "Change",
    "Chooser",
    "Contract",
    "Effect",
    "Entry",
    "Fault",
    "Findings",
    "History",
    "InMemoryApp",
    "Interruption",
    "Lab",
    "LabError",
    "Method",
    "NeverSettles",
    "Option",
    "Part",
    "Progress",
    "Raised",
    "Report",
    "Row",
    "Run",
    "S",
    "Scenario",
    "Search",
    "Simulation",
    "Step",
    "Tree",
    "Unrepeatable",
    "Version",
    "ask",
    "duration",
    "explore",
    "faults_in",
    "in_process",
    "keep",
    "quietly",
    "read_schedule",
    "remote",
    "replay",
    "seconds",
    "summary",
    "write_schedule",
]
