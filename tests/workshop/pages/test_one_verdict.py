"""Under `--stage mine`, the lab's button is green only if `lesson check` is."""

from dataclasses import replace
from functools import partial
from html import unescape
from types import SimpleNamespace

import pytest

from authoring import answers
from authoring.verify.behaviour import rightly_red
from tests.browser.chromium import expect
from tests.workshop.pages.test_demonstrations import instructions
from tests.workshop.pages.test_guard import post
from tests.workshop.stack.running import running
from workshop import flags
from workshop.course import check
from workshop.course.catalogue import Answer, Edit, find, numbered
from workshop.course.stages import Stage
from workshop.demos import run
from workshop.demos.catalogue import offered
from workshop.pages import demonstrations

pytestmark = pytest.mark.slow

CHECK_MS = 300_000
WRONG = [
    pytest.param(lesson, answer, id=f"{lesson.short} {answer.name}")
    for lesson in numbered()
    for answer in (*lesson.wrong, *answers.of(lesson).wrong)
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


@pytest.mark.parametrize(("lesson", "answer"), WRONG)
def test_a_wrong_answer_is_red_even_if_its_demonstration_does_no_damage(
    app, client, raised, tmp_path, monkeypatch, lesson, answer
):
    """A script can only make the page redder. So none is played, and no worker is needed."""
    answers.write(mine := Stage(lesson, "mine", tmp_path / "work"), answer)
    raised.hoist(flags.OWN_BROKER)
    harmless = replace(offered()[lesson.id], play=lambda shop: None)
    monkeypatch.setitem(offered(), lesson.id, harmless)
    monkeypatch.setattr(run, "_prepare", lambda shop: None)
    monkeypatch.setattr(run, "stages", SimpleNamespace(active=lambda: mine))
    monkeypatch.setattr(check, "judged", partial(check.judged, one_of_many=True))

    assert post(client, "/lab/demonstration", lesson=lesson.id).status_code == 303
    with app.app_context():
        pressed = demonstrations.latest()
    pressed._thread.join()
    panel = unescape(client.get("/lab/demonstration").text)

    assert pressed.verdict, pressed.stopped_by
    assert rightly_red(lesson, answer, pressed.verdict).problems == []
    assert "Not there yet</h2>" in panel
    assert "books good" not in panel
    assert pressed.verdict.text in panel


def test_code_that_survives_its_demonstration_is_red_in_the_running_shop(press):
    (answer,) = (each for each in find("18").wrong if each.name == "trusts the key alone")

    heading, is_green, text = press(find("18"), answer)

    assert (heading, is_green) == ("Not there yet", False)
    assert "lesson hint 18" in text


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
