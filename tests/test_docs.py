"""The docs say only what is so: their links lead somewhere, and their commands work."""

import re
import shlex
import subprocess
from urllib.parse import unquote

import pytest

from authoring.verify.shape import wrong_commands
from workshop.course import texts
from workshop.course.catalogue import LESSONS, ROOT, numbered
from workshop.course.stages import environment, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(LESSONS.rglob("README.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return texts.prose_of(page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def sagashop(folder, command):
    arguments = python("-m", "workshop", *shlex.split(command, comments=True))
    return subprocess.run(arguments, cwd=folder, env=environment(None), capture_output=True)


@every_page
def test_links_lead_to_a_file_a_heading_or_a_test_that_exists(page):
    for words, target in texts.LINK.findall(prose(page)):
        if "://" in target:
            continue
        name, _, anchor = unquote(target).partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        if anchor:
            assert anchor in anchors(file), target
        if test := re.fullmatch(r"`?(test_\w+)`?", words):
            assert f"def {test[1]}(" in file.read_text("utf-8"), words


@every_page
def test_quoted_commands_are_ones_that_sagashop_takes(page):
    assert list(wrong_commands(numbered()[0], page.read_text("utf-8"))) == []


def test_the_readme_links_to_every_page_of_the_docs():
    linked = {target.partition("#")[0] for _, target in texts.LINK.findall(prose(PAGES[0]))}

    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= linked


def test_the_readmes_first_lesson_starts_red_and_has_a_hint(tmp_path):
    commands = re.findall(r"^python run\.py (lesson .*)", PAGES[0].read_text("utf-8"), re.MULTILINE)

    start, check, hint = (sagashop(tmp_path, command) for command in commands)

    assert (start.returncode, check.returncode, hint.returncode) == (0, 1, 0)
    assert b"Red is where this lesson starts" in check.stdout


def test_a_new_shop_migrates_and_its_books_balance(tmp_path):
    migrate, audit = sagashop(tmp_path, "migrate"), sagashop(tmp_path, "audit")

    assert (migrate.returncode, audit.returncode) == (0, 0)
    assert b"The books balance: 0 orders" in audit.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "settings", "said"),
    [
        ("audit", "SAGASHOP_HOLD_S=10m", b"SAGASHOP_HOLD_S is wrong"),
        ("migrate", "SAGASHOP_HOLD_S=10m", b"SAGASHOP_HOLD_S is wrong"),
        ("audit --json", "", b"run `migrate`"),
        ("test --nonsense", "", b"--nonsense"),
    ],
)
def test_a_wrong_call_exits_with_2_and_names_its_cause(tmp_path, command, settings, said):
    (tmp_path / ".env").write_text(settings)

    result = sagashop(tmp_path, command)

    assert result.returncode == 2
    assert said in result.stderr


def test_the_readmes_picture_of_the_fix_is_drawn_from_a_real_run(tmp_path):
    command = "explore --lesson 6 --replay paid/crash@charge_card.commit.1 --svg fixed.svg"

    assert sagashop(tmp_path, command).returncode == 0
    drawn, kept = (folder / "fixed.svg" for folder in (tmp_path, ROOT / "docs"))
    assert drawn.read_text("utf-8") == kept.read_text("utf-8"), f"draw it again: {command}"
