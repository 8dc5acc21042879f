"""`sagalab` as others install it: in an empty environment, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.real.conftest import installed
from workshop.needs import missing
from workshop.servers import Postgres, Redis

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
README = (ROOT / "sagalab/README.md").read_text()
HELPERS = "aiosmtpd boto3 httpx moto pytest-django requests requests-mock responses respx"
OLDEST = (
    "celery==5.4.0 pytest==7.4.0 time-machine==2.13.0 sqlalchemy==1.4.* django==4.2.* "
    "flask-sqlalchemy==3.0.* fakeredis==2.31.* redis==5.* sqlglot==28.0.* psycopg2-binary"
)
NEWEST = "django psycopg[binary]"  # the checkout's own run of `apps/` has the newest of the rest


def run(*command, cwd=None, **variables):
    keep = {name: value for name, value in os.environ.items() if not name.startswith("PYT")}
    return subprocess.run(command, cwd=cwd, env=keep | variables, capture_output=True, text=True)


def uv(*arguments):
    program = shutil.which("uv", path=Path(sys.executable).parent) or missing("uv is not installed")
    done = run(program, "--quiet", *arguments)
    assert done.returncode == 0, done.stderr


def environment(folder, *requirements, python=sys.executable):
    """A function that runs its pytest."""
    uv("venv", "--python", python, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", *requirements)
    program = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "pytest"
    return lambda *arguments, **more: run(program, "-q", *arguments, **{"cwd": folder} | more)


def save_the_example(folder):
    app, test = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    (folder / "billing.py").write_text(app)
    (folder / "test_billing.py").write_text(test)
    assert len(test.splitlines()) <= 15


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", ROOT / "sagalab", "--out-dir", folder)  # by way of a source archive
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def example(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    save_the_example(folder)
    return folder, environment(folder, wheel)


def test_the_wheel_holds_one_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}

    assert tops == {"sagalab", "sagalab-0.1.0.dist-info"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readme_finds_the_bug_that_it_shows(source, request, tmp_path):
    if source == "git":
        repository = tmp_path / "repository"
        shutil.copytree(ROOT / "sagalab", repository / "sagalab")
        author = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "A copy"]):
            run("git", *command, cwd=repository).check_returncode()
        save_the_example(tmp_path)
        url = f"sagalab @ git+{repository.as_uri()}#subdirectory=sagalab"
        done = environment(tmp_path, url)("test_billing.py")
    else:
        done = request.getfixturevalue("example")[1]()

    [shown] = re.findall(r"```text\n(.*?)```", README, re.DOTALL)
    assert done.returncode == 1
    assert [line for line in shown.splitlines() if line not in done.stdout] == []


def test_a_replay_runs_one_schedule_and_draws_it(example):
    folder, pytest_ = example
    name = "test_charged_once/lose-reply@charge.call.1"

    done = pytest_(f"--sagalab-replay= {name} ", "--sagalab-svg=drawn")

    assert done.returncode == 1
    assert "1 schedule: 1 broken" in done.stdout
    assert "its reply was lost" in done.stdout
    assert "charged twice" in next((folder / "drawn").glob("*.svg")).read_text()


@pytest.mark.parametrize(
    ("name", "code", "told"),
    [
        ("test_charged_once/lose@charge.deliver.1", 0, "** charge is lost **"),
        ("test_charged_once/lose@charge.deliver.2", 1, "never gives the fault"),
        ("test_of_another_name/lose@charge.deliver.1", 4, "No test that ran has the schedule"),
    ],
)
def test_a_replay_that_finds_nothing_says_why(example, name, code, told):
    done = example[1](f"--sagalab-replay={name}")

    assert (done.returncode, told in done.stdout) == (code, True), done.stdout


def test_the_flag_finds_the_same_bug_with_an_ordinary_test(example, tmp_path):
    shutil.copy(example[0] / "billing.py", tmp_path)
    (tmp_path / "test_ordinary.py").write_text(
        "import billing, unittest.mock as mock\n"
        "def test_charge():\n"
        "    with mock.patch('billing.gateway'):\n"
        "        billing.charge(7)\n"
    )

    done = example[1]("--sagalab", cwd=tmp_path)

    assert (done.returncode, "1 passed" in done.stdout) == (1, True)
    assert "calls to gateway.charge: 1, then 2, at billing.py:9" in done.stdout


def test_a_suite_without_the_fixture_does_not_even_import_celery(example, tmp_path):
    test = (
        "import sys\ndef test_alone():\n    assert not {'celery', 'sagalab.api'} & {*sys.modules}"
    )
    (tmp_path / "test_alone.py").write_text(test)

    done = example[1](cwd=tmp_path)

    assert (done.returncode, "sagalab" in done.stdout) == (0, False)


@pytest.mark.parametrize("versions", ["oldest", "newest"])
def test_each_faulty_app_is_red_and_each_mended_one_green(versions, wheel, tmp_path):
    if versions == "oldest":
        pytest_ = environment(tmp_path, wheel, *f"{OLDEST} {HELPERS}".split())
    else:
        python = os.environ.get("NEWEST_PYTHON", sys.executable)
        pins = "--constraint", ROOT / "requirements-dev.txt"
        pytest_ = environment(
            tmp_path, wheel, *pins, "pytest-django", *NEWEST.split(), python=python
        )
    for name in ("apps", "django_app"):
        shutil.copytree(Path(__file__).parent / name, tmp_path / name)

    with installed(Postgres, fsync="off") as server, installed(Redis) as redis:
        postgres = {"SAGALAB_TEST_POSTGRES": server.url(), "SAGALAB_TEST_DRIVER": "psycopg2"}
        runs = [pytest_("django_app"), pytest_("django_app", **postgres)]
        if versions == "oldest":
            options = "-o", "markers=slow", "--ignore=apps/test_asyncio.py"  # for SQLAlchemy 2
            runs.append(pytest_("apps", *options, **postgres, SAGALAB_TEST_REDIS=redis.url))

    failed = [each for each in runs if each.returncode or "skipped" in each.stdout]
    assert not failed, "\n".join(each.stdout + each.stderr for each in failed)
