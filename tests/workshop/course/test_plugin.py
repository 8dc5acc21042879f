"""A lesson's tests never run on the wrong stage."""

import shutil

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "path",
    [
        "lessons/01_quantity",
        "lessons/01_quantity/test_it.py",
        "lessons/01_quantity/test_it.py::test_two_mugs_cost_double",
    ],
)
def test_a_lesson_is_red_before_however_it_is_named(pristine, path):
    done = pristine.pytest(path, "--stage", "before")

    assert done.returncode == 1
    assert "only one was paid for" in done.stdout
    assert "Stage 01_quantity (before) swaps: steps/fee.py, steps/price.py" in done.stdout


def test_without_a_stage_a_lesson_runs_on_its_own_solution(pristine):
    done = pristine.pytest(cwd=pristine.root / "lessons/02_big_fee")

    assert done.returncode == 0
    assert "Stage 02_big_fee (after) swaps: steps/fee.py" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lessons/01_quantity", "lessons/03_small"], "one lesson at a time"),
        (["tests", "lessons/03_small"], "one lesson at a time"),
        (["lessons", "--stage", "before"], "--stage needs one lesson"),
        (["lessons/01_quantity", "--stage", "mine"], "lesson start 1"),
    ],
)
def test_a_run_that_cannot_have_its_stage_is_refused(pristine, arguments, cause):
    done = pristine.pytest(*arguments)

    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert cause in done.stdout


def test_bare_pytest_runs_the_tests_and_every_lesson_on_its_own_stage(toy):
    toy.edit("lessons/03_small/starter/steps/fee.py", "100", "7")  # which is lesson 2's solution

    quick, whole = toy.pytest(), toy.pytest("--slow")

    assert "FAILED lessons/02_big_fee/lesson.toml" in quick.stdout
    assert "1 failed, 3 passed, 2 skipped" in quick.stdout
    assert "FAILED lessons/electives/gifts/lesson.toml" in whole.stdout
    assert "2 failed, 4 passed" in whole.stdout


def test_slow_tests_run_on_request_and_in_ci(pristine):
    assert "2 passed" in pristine.pytest("tests", "--slow").stdout
    assert "2 passed" in pristine.pytest("tests", CI="true").stdout


def test_a_lessons_own_conftest_imports_the_stage(toy):
    toy.write("lessons/01_quantity/conftest.py", "import steps.price\n")

    assert "1 failed, 1 passed" in toy.pytest("lessons/01_quantity", "--stage=before").stdout


def test_an_installed_copy_ignores_the_users_own_files(toy, tmp_path):
    for name in ("pyproject.toml", "conftest.py", "README.md"):
        (toy.root / name).unlink()
    shutil.rmtree(toy.root / "tests")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    for name in ("conftest.py", "app.py", "steps.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong file')\n")

    tested = toy.python("workshop", "test", "-k", "quantity", cwd=tmp_path)
    toy.lesson("solve", "1", cwd=tmp_path)
    mine = toy.python("workshop", "test", "lessons/01_quantity", "--stage", "mine", cwd=tmp_path)
    checked = toy.lesson("check", "1", cwd=tmp_path, PYTEST_ADDOPTS="--no-such-option")

    assert "1 passed, 3 deselected" in tested.stdout
    assert "3 passed" in mine.stdout  # its two tests, and the search
    assert "Green!" in checked.stdout
