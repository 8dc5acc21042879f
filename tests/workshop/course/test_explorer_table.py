"""The whole table takes minutes. A change to the lab shows in its cheap rows too."""

import json

import pytest

from authoring.verify.pages import INDEX, explored, explorer_row
from workshop.course.catalogue import find
from workshop.course.stages import Stage


@pytest.mark.slow
@pytest.mark.parametrize("lesson", ["transaction", "outbox"])
def test_a_row_of_what_still_breaks_is_current(lesson):
    stage = Stage(find(lesson), "after")
    row = " | ".join(explorer_row(stage, json.loads(explored(stage).stdout)))

    assert f"| {row} |" in INDEX.read_text("utf-8").splitlines(), (
        "run `lesson verify --write --only explorer`"
    )
