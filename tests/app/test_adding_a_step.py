"""Follows docs/adding-a-step.md in a copy of the project."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
import yaml

from workshop.course.catalogue import ROOT, numbered

pytestmark = pytest.mark.slow

HOW_TO = (ROOT / "docs/adding-a-step.md").read_text("utf-8")
INSTRUCTION = re.compile(r"(?:Create|Edit)\s+`(\S+)`:|^```(python|diff)\n(.*?)^```", re.S | re.M)
START = "-c", "from app import create_app; create_app()"
TOUR = """
import json
from tests.app.web.visitor import log_in, visit
from workshop.lab.shop import Shop

with Shop() as shop:
    log_in(shop)
    paid, refused = shop.buy(), shop.buy(card="pm_card_captureFail")
    shop.settle()
    shop.assert_books_balance()
    pages = [f"{site}/orders/{each.id}" for each in (paid, refused) for site in ("", "/ops")]
    print(json.dumps([visit(shop.client, page).timeline for page in pages]))
"""


def run(project, *arguments):
    settings = {"SAGASHOP_SECRET_KEY": "x" * 40, "SAGASHOP_BROKER_URL": "memory://"}
    settings["SAGASHOP_REFUSE_FALLBACKS"] = "false"
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=project,
        env=os.environ | settings | {"PYTHONPATH": str(project)},
        capture_output=True,
        text=True,
        timeout=600,
    )


def succeed(project, *arguments):
    result = run(project, *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def replace_once(file, old, new):
    text = file.read_text("utf-8")
    assert text.count(old) == 1, f"{file.name} has this {text.count(old)} times:\n{old}"
    file.write_text(text.replace(old, new), "utf-8")


@contextmanager
def edited(file, old, new):
    original = file.read_bytes()
    replace_once(file, old, new)
    try:
        yield
    finally:
        file.write_bytes(original)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    copy = tmp_path_factory.mktemp("shipping") / "shop"
    unwanted = shutil.ignore_patterns(".*", "instance", "work", "wheels", "__pycache__")
    shutil.copytree(ROOT, copy, ignore=unwanted)
    for path, language, block in INSTRUCTION.findall(HOW_TO):
        if path:
            file = copy / path
        elif language == "python":
            file.write_text(block, "utf-8")
        else:
            lines = block.splitlines(keepends=True)
            old = "".join(line[1:] for line in lines if line[0] != "+")
            replace_once(file, old, "".join(line[1:] for line in lines if line[0] != "-"))
    for revise in re.findall(r"^flask --app app revise .*", HOW_TO, re.M):
        succeed(copy, "-m", *shlex.split(revise))
    return copy


def test_it_takes_six_files():
    assert len({path for path, _, _ in INSTRUCTION.findall(HOW_TO) if path}) == 6


def test_the_step_and_its_undo_are_on_the_shoppers_and_the_operators_timelines(project):
    *paid, refused, refused_in_ops = json.loads(succeed(project, "-c", TOUR))

    for timeline in paid:
        assert timeline["Book parcel"] == "done"
        assert "Cancel parcel" not in timeline
    for timeline in (refused, refused_in_ops):
        assert (timeline["Book parcel"], timeline["Cancel parcel"]) == ("done", "undone")


def test_the_explorer_finds_the_step_safe_and_an_undo_without_its_tombstone_unsafe(project):
    explore = "-m", "workshop", "explore", "--scenario", "customer-cancels"
    tombstone = '    inbox.leave_tombstone(session, order.id, "book_parcel")\n'

    succeed(project, *explore)
    with edited(project / "steps/shipping.py", tombstone, ""):
        broken = run(project, *explore)

    assert broken.returncode == 1
    assert "is cancelled, and has a parcel" in broken.stdout
    assert "book_parcel: done" in broken.stdout


def test_the_service_has_a_database_setting_and_a_worker_in_compose(project):
    services = yaml.safe_load((project / "docker-compose.yml").read_text("utf-8"))["services"]
    (project / ".env").write_text("SAGASHOP_SHIPPING_DB_URL=sqlite:///parcels.sqlite")
    try:
        succeed(project, "-m", "flask", "--app", "app", "migrate")
    finally:
        (project / ".env").unlink()

    assert list(project.rglob("parcels.sqlite"))
    assert "--queues=shipping" in services["shipping"]["command"]
    assert "SAGASHOP_SHIPPING_DB_URL" in services["shipping"]["environment"]


@pytest.mark.parametrize("lesson", [numbered()[index].id for index in (0, 8, -1)])
def test_the_lessons_still_pass(project, lesson):
    succeed(project, "-m", "pytest", "-q", f"lessons/{lesson}")


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("tasks/services.py", "payments, shipping)", "payments)", "is not in SERVICES"),
        ("tasks/chain.py", "chain(cancel_parcel", "# ", "before the pivot, so it needs an undo"),
        ("tasks/chain.py", "Undo.PARCEL", "Undo.PAYMENT", "must report Undo.PAYMENT, and 2 do"),
        ("steps/orders/models.py", "parcel_undone_at", "# ", "needs the column parcel_undone_at"),
        ("steps/shipping.py", "(tables.DeathColumns, Base)", "", "needs a model with DeathColumns"),
        ("app/audit/__init__.py", '"shipping": parcel_findings,', "", "has no entry in RULES"),
    ],
)
def test_what_is_forgotten_stops_the_app_with_a_message(project, file, old, new, said):
    with edited(project / file, old, new):
        result = run(project, *START)

    assert result.returncode != 0
    assert said in result.stderr


def test_a_forgotten_migration_stops_the_app_and_a_forgotten_column_stops_migrate(project):
    folder, key = project / "app/migrations/shipping", "mapped_column(primary_key=True)\n"
    aside = folder.rename(project / "aside")
    try:
        assert "The shipping service has no migration" in run(project, *START).stderr
    finally:
        aside.rename(folder)

    with edited(project / "steps/shipping.py", key, f"{key}    weight: Mapped[int | None]\n"):
        result = run(project, "-m", "flask", "--app", "app", "migrate")

    assert result.returncode != 0
    assert "No migration adds parcels.weight to the shipping database" in result.stderr
