"""The course's pytest commands work in any folder, and beside other projects' pytest plugins."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from workshop.course.catalogue import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def foreign(toy, tmp_path):
    """Variables that put another project, whose pytest plugin fails on import, on the path."""
    info = tmp_path / "theirs/theirs-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1")
    (info / "entry_points.txt").write_text("[pytest11]\ntheirs = their_plugin")
    (info.parent / "their_plugin.py").write_text("import their_missing_library")
    path = os.pathsep.join(map(str, (toy.root, info.parent)))
    return {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}


@pytest.mark.parametrize("from_outside", [False, True], ids=["in the folder", "outside it"])
def test_the_printed_pytest_command_works_in_a_renamed_folder(toy, foreign, from_outside):
    shutil.copytree(ROOT / "sagalab", toy.root / "sagalab")
    venv.create(toy.root / ".venv", symlinks=sys.platform != "win32")
    (packages,) = toy.root.glob(".venv/[Ll]ib/**/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    toy.root = toy.root.rename(toy.root.with_name("saga shop (1) $HOME"))
    python = toy.root / (".venv/Scripts/python" if sys.platform == "win32" else ".venv/bin/python")
    here = toy.root.with_name("elsewhere") if from_outside else toy.root
    here.mkdir(exist_ok=True)
    path = os.pathsep.join([str(toy.root), foreign["PYTHONPATH"]])
    options = {"cwd": here, "env": toy.environment(**foreign | {"PYTHONPATH": path})}
    toy.lesson("solve", "1", cwd=here)
    check = [python, "-m", "workshop", "lesson", "check", "1"]
    said = subprocess.check_output(check, encoding="utf-8", **options)
    printed = re.search("plain pytest: (.*)", said)[1]

    done = subprocess.run(printed, shell=True, capture_output=True, encoding="utf-8", **options)

    assert "3 passed" in done.stdout, printed + done.stdout + done.stderr


def test_the_suite_loads_no_other_projects_plugin(toy, foreign):
    done = toy.python("workshop", "test", "tests", **foreign)

    assert "1 passed" in done.stdout
