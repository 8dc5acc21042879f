"""The search that follows a lesson's tests, on the real lessons and through the real commands."""

import shlex
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest

from authoring import answers
from workshop.course.catalogue import Answer, Edit, find
from workshop.course.stages import Stage, environment, python

pytestmark = pytest.mark.slow

LOST_UPDATE = """
def restock(sku, quantity):
    with inventory.begin() as session:
        row = session.get_one(Stock, sku)
        row.available, row.stocked = row.available + quantity, row.stocked + quantity
        row.version += 1
"""


@pytest.fixture
def run(tmp_path):
    def run(*arguments, module="workshop"):
        options = {"cwd": tmp_path, "env": environment(None), "capture_output": True, "text": True}
        return subprocess.run(python("-m", module, *arguments), timeout=300, **options)

    return run


@pytest.fixture
def answer(tmp_path):
    def write(lesson, file, definitions):
        mine = Stage(find(lesson), "mine", tmp_path / "work")
        answers.write(mine, Answer("", (Edit(file, None, definitions),)))

    return write


def test_code_that_passes_every_test_is_red_for_a_race_and_the_story_replays(run, answer):
    answer("12", "steps/inventory/restock.py", LOST_UPDATE)

    checked = run("lesson", "check", "12")

    assert checked.returncode == 1
    assert "one history goes wrong" in checked.stdout
    assert "restock.py" in checked.stdout.partition("The fault struck at")[2].splitlines()[0]
    assert checked.stdout.isascii()

    lines = checked.stdout.splitlines()
    _, *command = shlex.split(lines[lines.index("Replay it:") + 1])
    replayed = run(*command)
    story = replayed.stdout.partition("\n\n")[0].partition("\n")[2]
    (link,) = (line for line in lines if "/lab/simulator" in line)

    assert replayed.returncode == 1
    assert "a delivery of 5 MUG" in story
    assert " ".join(story.split()) in " ".join(checked.stdout.split())
    assert parse_qs(urlsplit(link).query)["schedule"] == command[-1:]

    plain = run(str(find("12").folder), "--stage", "mine", module="pytest")

    assert (plain.returncode, "1 failed" in plain.stdout) == (1, True)
    assert command[-1] in plain.stdout


def test_damage_that_a_later_lesson_mends_leaves_a_lesson_green(run):
    run("lesson", "solve", "4")

    checked = run("lesson", "check", "4")
    explored = run("explore", "--lesson=4", "--stage=mine", "--scenario=paid", "--jobs=1")

    assert (checked.returncode, "histories of faults. Green!" in checked.stdout) == (0, True)
    assert "Playing histories" in checked.stderr
    assert (explored.returncode, "charged twice" in explored.stdout) == (1, True)


@pytest.mark.parametrize(
    ("code", "told"),
    [
        pytest.param(
            "from sqlalchemy import text\n"
            "def sell(request, key): db.session.execute(text('SELECT missing FROM orders'))",
            ["no order was placed", "no such column: missing", "checkout.py"],
            id="a missing column",
        ),
        pytest.param(
            "import sys\ndef sell(request, key): sys.exit()", ["exit", "checkout.py"], id="exit"
        ),
        pytest.param(
            "import sys\nsys.exit()", ["cannot start", "checkout.py"], id="exit on import"
        ),
        pytest.param(
            "def sell(request, key):\n while True: pass",
            ["never settles", "checkout.py"],
            id="a loop",
        ),
        pytest.param(
            "while True: pass", ["does not come to an end", "checkout.py"], id="a loop on import"
        ),
    ],
)
def test_a_shop_that_does_nothing_is_not_called_safe(run, answer, code, told):
    answer("1", "app/checkout.py", code)

    explored = run("explore", "--lesson=1", "--stage=mine", "--scenario=paid", "--jobs=1")

    assert explored.returncode == 1
    for words in told:
        assert words in explored.stdout + explored.stderr


def test_a_generated_history_is_shortened_replays_and_is_the_same_each_time(run, tmp_path):
    (cursor,) = (each for each in answers.of(find("5")).wrong if "highest id" in each.name)
    answers.write(Stage(find("5"), "mine", tmp_path / "work"), cursor)

    first, second = (run("lesson", "check", "5") for _ in range(2))

    lines = first.stdout.splitlines()
    _, *command = shlex.split(lines[lines.index("Replay it:") + 1])
    replayed = run(*command)

    assert (first.returncode, first.stdout) == (1, second.stdout)
    assert [event.partition(":")[0] for event in command[-1].split("+")] == ["overtake", "buy"]
    assert (replayed.returncode, "is still pending" in replayed.stdout) == (1, True)
