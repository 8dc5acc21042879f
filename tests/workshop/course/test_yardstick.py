"""What the solution survives is found by running it, and no stored answer outlives a change."""

import shutil
from dataclasses import replace

import pytest

from workshop.course.catalogue import find
from workshop.course.judging import yardstick
from workshop.course.judging.yardstick import Yardstick

CRASH_IN_THE_RELAY = ["crash in beat"]


@pytest.fixture
def lesson(tmp_path):
    """Lesson 5, with a cache of its own."""
    (folder := tmp_path / "05_outbox").mkdir()
    return replace(find("5"), folder=folder)


@pytest.mark.slow
def test_damage_counts_only_where_the_solution_avoids_it(lesson):
    with Yardstick(lesson) as solution:
        unfaulted = solution.avoided("broker-down", None, {"stuck"}, set())
        lesson_6s = solution.avoided("broker-down", CRASH_IN_THE_RELAY, {"charged twice"}, set())
        never = solution.avoided("paid", CRASH_IN_THE_RELAY, {"update lost"}, set())
        luck = solution.avoided("buy:ann:a:mug:good", None, {"stuck"}, {"payments database"})

    assert (unfaulted, lesson_6s, never, luck) == ({"stuck"}, set(), {"update lost"}, set())


def test_an_answer_is_kept_until_the_source_changes(lesson, tmp_path, monkeypatch):
    shutil.copytree(yardstick.ROOT / "tasks", tmp_path / "tasks")
    monkeypatch.setattr(yardstick, "ROOT", tmp_path)
    first = Yardstick(lesson)
    first.known["a question"] = ["stuck"]
    first._store()

    assert Yardstick(lesson).known == {"a question": ["stuck"]}

    with (tmp_path / "tasks" / "outbox.py").open("a") as file:
        file.write("BATCH = 1\n")

    assert Yardstick(lesson).known == {}
