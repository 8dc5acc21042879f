"""The three ways to get the shop: a clone, a wheel and a git URL. They need a package index."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.workshop.stack.running import WINDOWS, clean_environment, fetch, running, wait_until_gone
from workshop.course.catalogue import ROOT
from workshop.needs import missing, program

pytestmark = pytest.mark.slow

UV = [sys.executable, "-m", "uv"]
BARE = {name: value for name, value in clean_environment().items() if name != "PYTHONPATH"}


def run(*command, cwd, code=0):
    result = subprocess.run(command, cwd=cwd, env=BARE, capture_output=True)
    said = (result.stdout + result.stderr).decode("utf-8", "replace")
    assert result.returncode == code, said
    return said


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    git, origin = program("git", "install git"), tmp_path_factory.mktemp("origin")
    if not (ROOT / ".git").exists():
        missing("this copy is not a git clone")
    for path in run(git, "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / path).is_file():
            (origin / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, origin / path)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        run(git, *arguments, cwd=origin)
    return origin


def test_a_fresh_clone_needs_only_python_and_a_folder_of_wheels(origin, tmp_path):
    clone = tmp_path / "my café"
    run("git", "clone", origin, clone, cwd=tmp_path)
    run(
        sys.executable, "-m", "pip", "download", "-r", "requirements.txt", "-d", "wheels", cwd=clone
    )
    run_py = [sys.executable, "run.py"]

    said = run(*run_py, "doctor", cwd=clone)
    assert "from wheels/" in said
    assert "Saga Shop: READY, Python 3." in said

    with running(clone, command=run_py, environment=BARE) as shop:
        assert shop.outcome(shop.buy()) == "confirmed"
        processes = shop.processes()
        assert shop.ctrl_c() == 0
        wait_until_gone(processes)
    assert "python run.py lesson check 5" in run(*run_py, "lesson", "start", "5", cwd=clone)
    assert " passed" in run(
        *run_py, "test", "tests/workshop/stack/test_requirements.py", "-m", "not slow", cwd=clone
    )
    assert run("git", "status", "--porcelain", cwd=clone) == ""


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_the_installed_package_sells_and_teaches_from_any_folder(origin, tmp_path, source):
    """With the pip that this Python brings, which resolves less well than today's or than uv."""
    if not find_spec("uv"):
        missing("uv is not installed: pip install -r requirements-dev.txt")
    package, venv, home = f"git+{origin.as_uri()}", tmp_path / "venv", tmp_path / "my café"
    if source == "wheel":
        run(*UV, "build", "--wheel", "-o", tmp_path, cwd=origin)
        package = next(tmp_path.glob("*.whl"))
    run(sys.executable, "-m", "venv", venv, cwd=tmp_path)
    scripts = venv / ("Scripts" if WINDOWS else "bin")
    if source == "git URL":  # pip takes a minute to choose the libraries, and once is enough
        run(*UV, "pip", "install", "-p", venv, "-r", "requirements.txt", cwd=origin)
    run(scripts / "pip", "install", "--no-compile", package, cwd=tmp_path)
    sagashop = scripts / "sagashop"
    home.mkdir()
    assert "Required-by: sagashop" in run(scripts / "pip", "show", "sagalab", cwd=tmp_path)

    with running(home, command=[sagashop], environment=BARE) as shop:
        assert shop.outcome(shop.buy()) == "confirmed"
        for page in (
            "/",
            "/static/shop.css",
            "/lab",
            "/lessons/files/lessons/05_outbox/failure.svg",
        ):
            fetch(shop.url + page).close()

    run(sagashop, "lesson", "start", "outbox", cwd=home)
    assert "pending" in run(sagashop, "lesson", "check", "outbox", cwd=home, code=1)
    run(sagashop, "lesson", "solve", "outbox", cwd=home)
    run(sagashop, "lesson", "check", "outbox", cwd=home)
