import ast

import pytest

from authoring import answers
from authoring.mutants.command import BY_SEARCH, BY_TEST, HARMLESS, fate
from authoring.mutants.making import mutants
from workshop.course.catalogue import ROOT, find, numbered
from workshop.course.stages import Stage


def named(lesson, words):
    (mutant,) = (each for each in mutants(find(lesson)) if words in each.name)
    return mutant


@pytest.mark.parametrize("lesson", numbered(), ids=lambda lesson: lesson.id)
def test_each_mutant_is_other_code_and_each_excuse_is_for_a_mutant(lesson):
    made = mutants(lesson)

    for mutant in made:
        (edit,) = mutant.edits
        solution = Stage(lesson).source(edit.file).read_text("utf-8")
        mutated = answers.edited(solution, edit)
        assert ast.dump(ast.parse(mutated)) != ast.dump(ast.parse(solution)), mutant.name
    assert answers.of(lesson).harmless.keys() <= {mutant.name for mutant in made}


def test_there_are_enough_mutants_and_the_docs_say_how_to_run_them():
    assert sum(len(mutants(lesson)) for lesson in numbered()) >= 150
    assert "lesson mutate" in (ROOT / "docs/judging.md").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lesson", "words", "expected"),
    [
        ("12", "drop `version=version`", BY_TEST),
        ("12", "make `changed` read and then write", BY_SEARCH),
        ("5", "relay_outbox: drop the condition `OutboxRow.created_at", HARMLESS),
    ],
)
def test_a_mutant_meets_its_fate(lesson, words, expected):
    assert fate(find(lesson), named(lesson, words)) == expected
