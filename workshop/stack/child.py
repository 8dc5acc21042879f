"""The entry of each process that `up` starts: `python -m workshop.stack.child ROLE PORT PARENT`."""

import gc
import sys
import time
from importlib import import_module

from workshop import flags, mistakes
from workshop.course import stages
from workshop.course.catalogue import CourseError
from workshop.flags import Flags
from workshop.orphans import end_with

MODULES = {"reader": "web", "beat": "worker"}  # the other roles have one of their own name


def main(role: str, port: str, parent_pid: str) -> None:
    end_with(int(parent_pid))
    try:
        _run(role, int(port))
    except (Exception, SystemExit) as error:
        Flags.inherited().write(flags.MISTAKE, mistakes.describe(error, stages.work_folder()))
        if isinstance(error, CourseError):
            sys.exit(str(error))
        raise


def _run(role: str, port: int) -> None:
    """The app is imported only here, once the stage has been chosen."""
    serves_pages = role in ("web", "reader")
    if role == "beat":  # three imports at once would hold up the first page on two cores
        _wait_for_the_web_server()
    gc.disable()  # imports leave little garbage, and looking for it slows the start
    try:
        stages.activate_from_environment()
        module = import_module(f"workshop.stack.{MODULES.get(role, role)}")
    finally:
        # The web server migrates the databases. It also meets any error first, and then is the
        # only one to print it.
        if not serves_pages:
            _wait_for_the_web_server()
    gc.freeze()
    gc.enable()
    module.run(role, port)


def _wait_for_the_web_server() -> None:
    while flags.ready("web") not in Flags.inherited():
        time.sleep(0.02)


if __name__ == "__main__":
    main(*sys.argv[1:])
