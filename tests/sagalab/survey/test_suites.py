"""The flag's verdicts on two suites, which state the right ones in their tasks' docstrings."""

import ast
from pathlib import Path

import pytest

from tests.real.conftest import installed
from workshop.servers import Postgres

pytestmark = pytest.mark.slow


def stated(file, module):
    functions = (n for n in ast.parse(file.read_text()).body if isinstance(n, ast.FunctionDef))
    return {f"{module}.{f.name}": ast.get_docstring(f) for f in functions if f.decorator_list}


def given(outcome):
    return {name: outcome.verdicts(name) for name in outcome.tasks}


def without_overlap(verdicts):
    repeat, interrupt, _, early = verdicts.split()
    return f"{repeat} {interrupt} unknown {early}"


@pytest.fixture(scope="module")
def postgres():
    with installed(Postgres, fsync="off") as server:
        yield {"SAGALAB_TEST_POSTGRES": server.url()}


@pytest.mark.parametrize("how", ["sqlite", "postgres", "xdist"])
def test_a_django_suite(project, how, request):
    variables = request.getfixturevalue("postgres") if how == "postgres" else {}

    outcome = project.copy("on_django").survey(*["-n2"] * (how == "xdist"), **variables)

    assert given(outcome) == stated(project.folder / "shop/tasks.py", "shop.tasks"), outcome.text
    assert outcome.status == 1
    assert "17 passed, 1 xfailed" in outcome.text
    findings = outcome.tasks["shop.tasks.send_receipt"]["findings"]
    assert [(each["question"], each["file"], each["line"]) for each in findings] == [
        ("repeat", "shop/tasks.py", 20),
        ("early", "shop/views.py", 12),
    ]
    assert "transaction=True" in outcome.tasks["shop.tasks.extend"]["reasons"]["overlap"]


def test_the_habits_of_public_suites_give_no_false_verdict(project):
    outcome = project.copy("on_django").survey("habits.py")

    tasks = stated(project.folder / "shop/habits.py", "shop.habits")
    assert {name: outcome.verdicts(name) for name in tasks} == tasks, outcome.text
    assert "16 passed" in outcome.text
    assert outcome.tasks["shop.habits.mails_by_smtp"]["reasons"]["repeat"] == "mails: 1, then 2"


@pytest.mark.parametrize(
    "style", ["commits", "memory", "rollback", "savepoints", "flushes", "pg commits", "pg rollback"]
)
def test_a_sqlalchemy_suite(project, style, request):
    variables = request.getfixturevalue("postgres") if style.startswith("pg") else {}
    style = style.removeprefix("pg ")

    outcome = project.copy("on_sqlalchemy").survey("-p", "no:django", STYLE=style, **variables)

    expected = stated(project.folder / "bank.py", "bank")
    if style not in ("commits", "memory"):  # the two tasks that text have no database
        expected = {k: v if "text" in k else without_overlap(v) for k, v in expected.items()}
    assert given(outcome) == expected, outcome.text
    assert "7 passed" in outcome.text


@pytest.mark.parametrize(
    ("stage", "verdicts", "status"),
    [("before", "safe unsafe unsafe safe", 1), ("after", "safe safe safe safe", 0)],
)
def test_the_elective_begins_with_a_finding_that_its_solution_mends(
    project, stage, verdicts, status
):
    test = Path(__file__).parents[3] / "lessons/electives/your_own_app/test_booking.py"

    outcome = project.survey(str(test), f"--stage={stage}", "-p", "no:cacheprovider")

    assert outcome.verdicts("your_own_app.tasks.take_payment") == verdicts
    assert outcome.status == status
    assert ("calls to payments.provider.charge: 1, then 2" in outcome.text) == bool(status)
