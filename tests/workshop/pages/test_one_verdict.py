"""Under `--stage mine`, the lab's button is green only if `lesson check` is.

`lesson verify` puts every known wrong answer to `check.judged`, which is what the button asks.
These go through the running shop as well, and `EVERY_ANSWER=1` sends them all that way.
"""

import os

import pytest

from authoring import answers
from tests.browser.chromium import expect
from tests.workshop.pages.test_demonstrations import instructions
from tests.workshop.stack.running import running
from workshop.course.catalogue import Answer, Edit, find, numbered
from workshop.course.stages import Stage

pytestmark = pytest.mark.slow

CHECK_MS = 300_000
SURVIVE_THEIR_DEMONSTRATION = (
    "checks for the key, and inserts it later",
    "never gives up on an order",
    "adds to the row in Python, with no lock",
    "trusts the key alone",
)
WRONG = [
    pytest.param(lesson, answer, id=f"{lesson.short} {answer.name}")
    for lesson in numbered()
    for answer in (*lesson.wrong, *answers.of(lesson).wrong)
    if answer.name in SURVIVE_THEIR_DEMONSTRATION or os.environ.get("EVERY_ANSWER")
]
FAILS_AFTERWARDS = """
def cancel_order(order):
    with orders.begin() as session:
        compensate(session, book.snapshot(order), Reason.CUSTOMER_CANCELLED)
        return session.get_one(Saga, "no such order").state
"""


@pytest.fixture
def press(open_page, tmp_path):
    """Gives the panel's heading, whether it is green, and all its text."""

    def press(lesson, answer):
        answers.write(Stage(lesson, "mine", tmp_path / "work"), answer)
        with running(tmp_path, "--lesson", lesson.short, "--stage", "mine") as shop:
            page = open_page(shop.url)
            page.goto("/lab")
            with page.expect_navigation():
                page.get_by_role("button", name=instructions(lesson).button, exact=True).click()
            heading, panel = page.locator("#demonstration h2"), page.locator("#demonstration")
            expect(heading).not_to_contain_text("running", timeout=CHECK_MS)
            return heading.inner_text(), bool(panel.locator(".good").count()), panel.inner_text()

    return press


def test_each_answer_that_is_named_here_still_exists():
    assert {each.values[1].name for each in WRONG} >= set(SURVIVE_THEIR_DEMONSTRATION)


@pytest.mark.parametrize(("lesson", "answer"), WRONG)
def test_a_wrong_answer_is_not_green(press, lesson, answer):
    heading, is_green, text = press(lesson, answer)

    assert not is_green
    if answer.name in SURVIVE_THEIR_DEMONSTRATION:
        assert heading == "Not there yet"
        assert f"lesson hint {lesson.short}" in text


def test_an_error_is_shown_with_its_line_though_the_books_balance(press):
    answer = Answer("", (Edit("app/cancel.py", None, FAILS_AFTERWARDS),))

    _, is_green, text = press(find("12"), answer)

    assert not is_green
    assert "Your code raised an error: work/12_isolation/app/cancel.py, line" in text
    assert "NoResultFound" in text


def test_the_solution_is_green(press):
    heading, is_green, text = press(find("1"), Answer("", ()))

    assert (heading, is_green) == ("No damage", True)
    assert "its check is green" in text
