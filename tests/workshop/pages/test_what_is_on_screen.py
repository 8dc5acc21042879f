"""What the course's pages show belongs to what is chosen, and fits the screen."""

import re

import pytest

from tests.browser.chromium import PHONE, expect
from tests.browser.site import LAPTOP, photograph, press, says, serving
from tests.workshop.stack.running import running
from workshop.course import stages, workspace
from workshop.course.catalogue import find, lessons
from workshop.needs import program

pytestmark = pytest.mark.slow

IS_IN_SIGHT = """(element) => {
    const {x, width, bottom} = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, bottom - 2));
}"""


@pytest.fixture
def url(app):
    with serving(app) as url:
        yield url


@pytest.fixture
def page(url, open_page):
    """The pages that need no worker."""
    return open_page(url, viewport=LAPTOP)


@pytest.fixture(scope="module")
def up(browser, tmp_path_factory):
    with running(tmp_path_factory.mktemp("up"), hold_s=600, saga_timeout_s=900) as shop:
        yield shop


@pytest.fixture
def lab(up, open_page):
    page = open_page(up.url, viewport=LAPTOP)
    page.goto("/lab")
    return page


def story(page):
    return page.locator(".side:visible")


def test_the_simulator_shows_no_story_but_the_chosen_one(page):
    page.goto("/lab/simulator?lesson=5")
    page.get_by_role("button", name="To the end").click()

    for label, choice in [("Compare with", "mine"), ("Lesson", "18_refunds")]:
        page.get_by_label(label, exact=True).select_option(choice)
        expect(story(page)).to_have_count(0)
        says(page, "Press Run")
        page.get_by_label("Compare with").select_option("after")
    press(page, "Run")
    says(page, "Before lesson 18")
    page.go_back()

    says(page, "Before lesson 5")
    expect(page.get_by_label("Lesson", exact=True)).to_have_value("05_outbox")
    expect(page.get_by_label("Fault", exact=True)).to_have_value(re.compile("broker down"))


def test_under_stage_mine_the_simulator_opens_on_the_learners_copy(page, tmp_path, monkeypatch):
    workspace.start(tmp_path / "work", find("outbox"))
    monkeypatch.setattr(stages, "active", lambda: stages.Stage(find("outbox"), "mine"))

    page.goto("/lab/simulator")

    assert page.get_by_label("Compare with").input_value() == "mine"
    says(page, "Your copy", "#mine")


def test_recovery_is_said_to_find_no_decision(page):
    program("postgres", "install PostgreSQL")
    page.goto("/lab/two-phase-commit")
    page.set_default_timeout(180_000)

    press(page, "Run both")

    before_the_rollback = page.locator(".story").first.inner_text().partition("ROLLBACK")[0]
    assert "the decision is in the log" not in before_the_rollback
    assert "the log has no decision" in before_the_rollback
    photograph(page, "two-phase-commit")


@pytest.mark.parametrize("lesson", [13, 17, 18])
def test_the_step_bar_covers_no_store_and_a_finished_run_sends_nothing(page, lesson):
    page.goto(f"/lab/simulator?lesson={lesson}")

    page.get_by_role("button", name="To the end").click()

    photograph(page, f"simulator-{lesson}")
    rows = page.locator(".stores p:visible").all()
    assert [row.inner_text() for row in rows if not row.evaluate(IS_IN_SIGHT)] == []
    assert page.get_by_role("button", name="To the end").evaluate(IS_IN_SIGHT)


@pytest.mark.parametrize("lesson", [5, 16])
def test_a_finished_run_shows_no_message_going_out(page, lesson):
    page.goto(f"/lab/simulator?lesson={lesson}")

    page.get_by_role("button", name="To the end").click()

    assert "going out" not in " ".join(page.locator(".stores:visible").all_inner_texts())


def test_every_lesson_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    too_wide = "all => all.some(each => each.scrollWidth > each.clientWidth + 1)"
    cut_off = []

    for lesson in lessons():
        page.goto(f"/lessons/{lesson.id}")
        cut_off += [lesson.id] * page.locator("html, table").evaluate_all(too_wide)

    assert cut_off == []
    page.goto("/lessons/18")
    photograph(page, "lesson-18")


def test_a_lesson_links_to_the_port_that_serves_it(page, url):
    page.goto("/lessons/17")

    assert ":8000" not in page.content()
    expect(page.get_by_role("link", name=f"{url}/lab")).to_have_attribute("href", f"{url}/lab")


def test_a_switch_keeps_the_pages_place_and_the_chosen_demonstration(lab):
    lab.get_by_label("Demonstration").select_option("09_timeout_sweep")

    for name in ("Stop inventory", "Start inventory"):
        press(lab, name)
        lab.wait_for_load_state()
        place, chosen = lab.evaluate("scrollY"), lab.get_by_label("Demonstration").input_value()
        assert (place, chosen) == (0, "09_timeout_sweep")


@pytest.mark.parametrize(
    ("switch", "said"),
    [
        ("Deliver the next message twice", "was delivered twice"),
        ("Lose the next reply", "was lost"),
    ],
)
def test_a_fault_that_does_no_harm_is_still_seen_to_strike(lab, switch, said):
    press(lab, switch)

    lab.get_by_role("button", name="Buy").click()

    says(lab, said, "#watch")
    says(lab, "is confirmed", "#watch")
    photograph(lab, "struck")


def test_the_lab_leads_to_the_bank(lab):
    lab.get_by_label("Card").select_option("pm_card_threeDSecure2Required")
    lab.get_by_role("button", name="Buy").click()

    lab.get_by_role("link", name="Answer the bank").click()
    press(lab, "Approve")

    says(lab, "Your order is confirmed")


def test_a_running_demonstration_answers_run_and_names_the_switch_that_stops_it(up, lab):
    [worker] = [each for each in up.processes() if "worker" in each.cmdline()]
    worker.suspend()  # so the demonstration cannot end by itself
    try:
        press(lab, "Run")
        lab.get_by_label("Demonstration").select_option("09_timeout_sweep")
        press(lab, "Run")
        says(lab, "Demonstration 1 is still running")

        press(lab, "Stop payments")
        says(lab, re.compile(r"No verdict.*Stop payments", re.S), "#demonstration")
        photograph(lab, "interrupted")
    finally:
        worker.resume()
    press(lab, "Start payments")
