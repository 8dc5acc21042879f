"""A learner's `work/` folder from each release, with every lesson solved, under today's course."""

import shutil
import subprocess
from importlib.util import find_spec

import pytest

from tests.releases.saved import RELEASES, unpack
from workshop.course import check
from workshop.course.catalogue import find
from workshop.course.runs import run_tests
from workshop.course.stages import Stage, environment, modules_in, python
from workshop.needs import missing

QUICK = ["6", "16"]
OTHERS = [str(number) for number in range(1, 17) if str(number) not in QUICK]
NEED_A_SERVER = {
    "change_data_capture": "change_data_capture.reader",
    "two_phase_commit": "two_phase_commit.coordinator",
    "workflow_engine": "workflow_engine.checkout",
}


@pytest.fixture(scope="module", params=RELEASES)
def work(tmp_path_factory, request):
    return unpack("workspaces", tmp_path_factory.mktemp("learner"), request.param) / "work"


def sagashop(work, *arguments):
    command = python("-m", "workshop", *arguments)
    return subprocess.check_output(command, cwd=work.parent, env=environment(None), text=True)


@pytest.mark.parametrize(
    "name",
    QUICK
    + [pytest.param(n, marks=pytest.mark.slow) for n in [*OTHERS, "capstone", "choreography"]],
)
def test_a_solved_workspace_still_passes_its_lessons_tests(work, name):
    assert_passes(work, name)


@pytest.mark.slow
def test_so_does_that_of_a_lesson_which_came_with_release_2(tmp_path):
    assert_passes(unpack("workspaces", tmp_path, "2") / "work", "18")


@pytest.mark.slow
def test_a_learner_is_not_blamed_for_the_capture_that_release_2_gave_them(tmp_path):
    verdict = check.judged(Stage(find("17"), "mine", unpack("workspaces", tmp_path, "2") / "work"))

    assert verdict.is_green, verdict.text


@pytest.mark.parametrize(("release", "name"), [("1", "13"), ("2", "14"), ("2", "17")])
def test_old_names_are_replaced_and_the_originals_kept_beside_them(tmp_path, release, name):
    work = unpack("workspaces", tmp_path, release) / "work"
    saved = {file: file.read_bytes() for file in modules_in(work / find(name).id).values()}

    Stage(find(name), "mine", work).swaps()

    changed = {file: text for file, text in saved.items() if file.read_bytes() != text}
    assert changed
    assert {file.with_suffix(""): file.read_bytes() for file in work.rglob("*.orig")} == changed


@pytest.mark.slow
def test_a_workspace_that_was_copied_from_the_finished_shop_still_passes(tmp_path):
    work, shop = unpack("workspaces", tmp_path, "2") / "work", unpack("code", tmp_path / "old", "2")
    for path in find("14").files:
        shutil.copy(shop / path, work / "14_pivot" / path)

    assert_passes(work, "14")


def assert_passes(work, name):
    mine = Stage(find(name), "mine", work)
    saved = modules_in(work / mine.lesson.id)
    files = list(mine.lesson.folder.glob("test_*.py"))

    run = run_tests(mine, files)

    assert run.green, run.output
    assert saved.items() <= mine.swaps().items(), "the learner's files were not the ones tested"


@pytest.mark.slow
@pytest.mark.parametrize("name", NEED_A_SERVER)
def test_the_workspace_of_an_elective_that_needs_a_server_still_imports(work, name):
    if not (find_spec("psycopg2") and find_spec("temporalio")):
        missing("the electives' libraries are not installed: pip install -r requirements-dev.txt")
    activate = "from workshop.course import stages; stages.activate_from_environment()"
    show = f"import {NEED_A_SERVER[name]} as module; print(module.__file__)"
    variables = environment(Stage(find(name), "mine", work))

    file = subprocess.check_output(python("-c", f"{activate}; {show}"), env=variables, text=True)

    assert file.startswith(str(work / name))


def test_the_progress_is_kept_and_starting_again_overwrites_nothing(work):
    saved = {file: file.read_bytes() for file in modules_in(work / "06_idempotent_steps").values()}

    assert "yours, kept as it is" in sagashop(work, "lesson", "start", "6")
    assert "Hint 2 of 3" in sagashop(work, "lesson", "hint", "2")
    assert "solved   01_transaction" in sagashop(work, "lesson", "list")
    assert {file: file.read_bytes() for file in saved} == saved
