"""Each gate of `lesson verify` can fail."""

from importlib.util import find_spec

import pytest

from workshop.needs import missing

pytestmark = pytest.mark.slow

ONE = "lessons/01_quantity"
STARTER, TESTS = f"{ONE}/starter/steps/price.py", f"{ONE}/test_it.py"
README, TOML = f"{ONE}/README.md", f"{ONE}/lesson.toml"
EXPLORER = """
import json
import click
from workshop.course.options import stage_options

@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@stage_options
def explore(stage):
    from app import charge
    broken = sum(charge(1800, n) != due for n, due in {1: 1800, 2: 3600, 3: 5500}.items())
    damage = {"wrong sum": broken} if broken else {}
    print(json.dumps({"schedules": 3, "broken": broken, "complete": True, "damage": damage}))
"""


def rejects(toy, lesson, part, *causes, **variables):
    done = toy.lesson("verify", *lesson.split(), f"--only={part}", **variables)
    assert done.returncode == 1, done.stdout
    for cause in causes:
        assert cause in done.stdout


def test_what_verify_wrote_passes_verify(pristine):
    done = pristine.lesson("verify", "1", "--only=text", "--only=tests", "--only=pages")

    assert done.returncode == 0, done.stdout
    assert "  only one was paid for\n" in pristine.read(README)
    assert pristine.read(f"{ONE}/failure.svg") == "<svg>only one was paid for</svg>"
    assert "| [01. Quantity](01_quantity/README.md) | core | the sum \\| is wrong |" in (
        pristine.read("lessons/README.md")
    )
    assert "01_quantity/README.md#predict" in pristine.read("docs/teaching-notes.md")


def test_a_solved_starter_is_rejected(toy):
    toy.edit(STARTER, "return cents", "return quantity * cents")

    rejects(toy, "1", "tests", "test_two_mugs_cost_double already passes")


def test_a_red_for_the_wrong_reason_and_a_red_guard_are_rejected(toy):
    toy.edit(TESTS, 'red_before("only one was paid for")', 'red_before("the card was declined")')
    toy.edit(STARTER, "return cents", "return cents + 1")

    rejects(toy, "1", "tests", "is red for the wrong reason", "is a guard, but fails")


def test_an_import_error_is_no_reason_even_if_the_test_says_so(toy):
    toy.write(
        f"{ONE}/test_more.py",
        "from workshop.course.marks import red_before\n"
        "@red_before('cannot import')\n"
        "def test_more():\n    from steps.price import TAX\n",
    )
    toy.edit("steps/price.py", "def total", "TAX = 0\ndef total")

    rejects(toy, "1", "tests", "test_more is red for the wrong reason")


def test_a_stale_diff_is_rejected_until_it_is_written_again(toy):
    toy.edit("steps/price.py", "cents * quantity", "quantity * cents")

    rejects(toy, "1", "text", "solution.diff is stale")
    assert toy.lesson("verify", "1", "--only=text", "--write").returncode == 0
    assert "+    return quantity * cents" in toy.read(f"{ONE}/solution.diff")


def test_stale_output_a_stale_diagram_and_an_uncaught_wrong_answer_are_rejected(toy):
    toy.edit(README, "charged 1800", "charged 1700")
    toy.write(f"{ONE}/failure.svg", "<svg/>")
    toy.edit(TOML, "cents + quantity - 1", "quantity * cents")

    rejects(toy, "1", "tests", "README.md is stale", "failure.svg is stale", "none catches it")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("cents + quantity - 1", "typo", "red only because it does not run"),
        ("old = 'cents * quantity'", "old = 'cents'", "once, not 2 times"),
    ],
)
def test_a_wrong_answer_that_is_no_answer_is_rejected(toy, old, new, cause):
    toy.edit(TOML, old, new)

    rejects(toy, "1", "tests", cause)


def test_a_hole_must_be_declared_and_must_really_fail(toy):
    toy.edit("lessons/02_big_fee/lesson.toml", "one_mug_costs_its_price", "two_mugs_cost_double")

    rejects(
        toy,
        "2",
        "tests",
        "after: test_one_mug_costs_its_price fails",
        "test_two_mugs_cost_double is declared a hole, but does not fail",
    )


def test_a_stage_that_serves_no_page_is_rejected(toy):
    toy.edit("workshop/lab/fixtures.py", "status_code=200", "status_code=500")

    rejects(toy, "1", "tests", "the storefront does not open")


def test_a_lesson_that_cannot_run_here_is_never_ok_and_fails_in_ci(toy):
    toy.edit(
        "lessons/electives/gifts/test_it.py", "assert", "__import__('pytest').skip('no db');0,"
    )

    on_a_laptop = toy.lesson("verify", "gifts", "--only=tests")

    assert on_a_laptop.returncode == 0
    assert on_a_laptop.stdout.startswith("skipped gifts")
    rejects(toy, "gifts", "tests", "not checked: no db", CI="true")


def test_a_text_that_misleads_is_rejected(toy):
    mistakes = {
        "there is no command 'test'": "`python run.py lesson test 1`",
        "No such option": "`sagashop lesson check N --wacth`",
        "There is no lesson '01_amount'": "`python run.py lesson hint 01_amount`",
        "there is no lessons/01_amount": "`pytest lessons/01_amount`",
        "not one of the lesson's files": "Edit work/01_quantity/steps/fee.py.",
        "leads nowhere": "[Read on](gone.md)",
    }
    toy.edit(README, "Add tax.", "\n".join(mistakes.values()))
    toy.edit(README, "## Predict", "## Guess")
    toy.edit(README, "<details><summary>Hint 3</summary>A shove.</details>", "\u2026")

    rejects(toy, "1", "text", *mistakes, "these sections", "three hints", "must be ASCII")


def test_stale_listings_are_rejected(toy):
    toy.edit(TOML, 'title = "Quantity"', 'title = "Amounts"')

    rejects(toy, "", "pages", "lessons/README.md is stale", "teaching-notes.md is stale")


def test_a_type_error_of_the_same_size_gets_past_no_warm_cache(toy):
    if not find_spec("mypy"):
        missing("mypy is not installed: pip install -r requirements-dev.txt")
    assert toy.lesson("verify", "1", "--only=types").returncode == 0  # though a module is dormant

    toy.edit("steps/price.py", "cents * quantity", "cents / quantity")

    rejects(toy, "1", "types", "mypy, after:\n    steps/price.py:5: error")


def test_the_explorers_table_must_be_current_and_end_at_none(toy):
    toy.write("workshop/course/explore.py", EXPLORER)
    toy.write("lessons/README.md", "<!-- explorer -->\n<!-- /explorer -->\n")
    rejects(toy, "", "explorer", "run `lesson verify --write --only explorer`")

    toy.lesson("verify", "--only=explorer", "--write")

    assert "| before 01_quantity | 3 | 2 | wrong sum (2) |" in toy.read("lessons/README.md")
    assert "| after 03_small | 3 | 0 | none |" in toy.read("lessons/README.md")
    toy.edit("steps/fee.py", "5000", "1")
    rejects(toy, "", "explorer", "still breaks the finished shop")
