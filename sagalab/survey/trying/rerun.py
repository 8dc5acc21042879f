"""Running a test again, with its fixtures, so that neither pytest nor its plugins count it."""

import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pytest

from sagalab.runtime.errors import summary
from sagalab.runtime.watch import wrap
from sagalab.services import machine
from sagalab.survey.watching import stores
from sagalab.survey.watching.run import Run, running

MUTED = ("pytest_runtest_logreport", "pytest_exception_interact")  # a subtest calls them itself


def rerun(item: Any, run: Run) -> str:
    """What the test raised, if anything. After a fault it may well fail."""
    errors: list[BaseException] = []
    stores.empty_local_caches()
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        _seed()
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        wrap(stack, item.config.pluginmanager, "_inner_hookexec", _unless_muted)
        forget_fixtures(item.session, item)
        machine.intercept(run.watch, stack)  # a hook that the suite never fires has no mocks
        item._initrequest()
        with _running(run):
            _phase(item, "setup", errors)
            if not errors:
                _phase(item, "call", errors)
        _phase(item, "teardown", [], nextitem=item.parent)
    item._request, item.funcargs, item._report_sections = False, None, []
    return summary(errors[0]) if errors else ""


def forget_fixtures(session: Any, next_test: Any) -> None:
    """Tear down those of the last test's class and module, unless the next test shares them."""
    with suppress(Exception):
        session._setupstate.teardown_exact(next_test.parent)


@contextmanager
def keeping_the_sessions_fixtures(session: Any) -> Iterator[None]:
    """pytest would drop the test database after the last test, and the trials need it."""
    with ExitStack() as stack:
        wrap(stack, session._setupstate, "teardown_exact", lambda end, item: end(item or session))
        yield


@contextmanager
def _running(run: Run) -> Iterator[None]:
    running.append(run)
    try:
        yield
    finally:
        running.pop()


def _phase(item: Any, when: Any, errors: list[BaseException], **more: Any) -> None:
    """Fixtures such as `tmp_path` need a report. It says "passed", since a traceback is slow."""

    def quietly() -> None:
        try:
            getattr(item.ihook, f"pytest_runtest_{when}")(item=item, **more)
        except (KeyboardInterrupt, pytest.exit.Exception):
            raise
        except BaseException as error:
            errors.append(error)
        errors.extend(each.value for each in vars(item).pop("_excinfo", None) or ())  # unittest's

    call = pytest.CallInfo.from_call(quietly, when, (KeyboardInterrupt, pytest.exit.Exception))
    item.ihook.pytest_runtest_makereport(item=item, call=call)


def _unless_muted(original: Callable[..., Any], name: str, *args: Any) -> Any:
    return [] if name in MUTED else original(name, *args)


def _seed() -> None:
    """Factories then make the same data in each run, so that little has to be taken for noise."""
    random.seed(0)
    for module, name in (("faker.generator", "random"), ("factory.random", "randgen")):
        with suppress(KeyError, AttributeError):
            getattr(sys.modules[module], name).seed(0)
