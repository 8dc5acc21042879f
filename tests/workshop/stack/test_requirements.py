import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from importlib.util import find_spec

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from workshop.course.catalogue import ROOT
from workshop.needs import missing

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LAB = tomllib.loads((ROOT / "sagalab/pyproject.toml").read_text("utf-8"))["project"]
# A clone runs the lab from its folder, so only the lab's own needs are pinned.
NEEDED = [each for each in PROJECT["dependencies"] + LAB["dependencies"] if " @ " not in each]
EXTRAS = PROJECT["optional-dependencies"]
FILES = {"requirements.txt": ["test"], "requirements-dev.txt": list(EXTRAS)}
IMAGE = "deploy/requirements.txt"
LAPTOPS = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-apple-darwin", "linux"]


def pins(text):
    """Each line as (name, version). A URL, an index or a range is an error."""
    found = set()
    for line in text.splitlines():
        if line and not line.startswith("#"):
            requirement = Requirement(line)
            (pin,) = requirement.specifier
            assert pin.operator == "==", line
            found.add((canonicalize_name(requirement.name), pin.version))
    return found


def pins_in(name):
    return pins((ROOT / name).read_text("utf-8"))


def resolve(*arguments):
    if not find_spec("uv"):
        missing("uv is not installed: pip install -r requirements-dev.txt")
    command = [sys.executable, "-m", "uv", "pip", "compile", "--no-annotate", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return pins(result.stdout)


@pytest.mark.parametrize("file", FILES)
def test_the_pins_satisfy_pyproject(file):
    declared = NEEDED + [each for extra in FILES[file] for each in EXTRAS[extra]]
    pinned = pins_in(file)
    for wanted in map(Requirement, declared):
        versions = [version for name, version in pinned if name == canonicalize_name(wanted.name)]
        assert versions, f"{file} lacks {wanted.name}: run the command at its top"
        assert all(wanted.specifier.contains(each, prereleases=True) for each in versions), wanted


def test_developers_get_the_versions_that_learners_get():
    assert pins_in("requirements.txt") <= pins_in("requirements-dev.txt")


def test_the_image_gets_those_versions_too_and_nothing_of_the_course():
    course = {"pytest", "fakeredis", "time-machine", "markdown-it-py", "waitress", "watchfiles"}

    assert f"COPY {IMAGE} " in (ROOT / "Dockerfile").read_text("utf-8")
    assert pins_in(IMAGE) <= pins_in("requirements.txt")
    assert not course & {name for name, _ in pins_in(IMAGE)}


def test_the_image_has_every_library_that_the_shop_imports():
    files = [file for folder in ("app", "tasks", "steps") for file in (ROOT / folder).rglob("*.py")]
    for forwarders in ("app/forwarder.py", "app/messaging/kafka.py"):
        files.remove(ROOT / forwarders)  # only the forwarder's image has the Kafka client
    source = "\n".join(file.read_text("utf-8") for file in files)
    imported = set(re.findall(r"^ *(?:from|import) (\w+)", source, re.MULTILINE))
    in_image = {name for name, _ in pins_in(IMAGE)}

    for module, names in packages_distributions().items():
        if module in imported - {"app", "tasks", "steps"}:
            found = in_image & set(map(canonicalize_name, names))
            assert found, f"add {names} to the group `shop`, and run the command atop {IMAGE}"


@pytest.mark.parametrize("library", ["celery", "kombu", "sqlalchemy"])
def test_a_library_whose_private_parts_are_used_cannot_move_to_its_next_minor_version(library):
    (wanted,) = [each for each in map(Requirement, PROJECT["dependencies"]) if each.name == library]
    now = Version(dict(pins_in("requirements.txt"))[library])

    assert f"{now.major}.{now.minor + 1}" not in wanted.specifier


@pytest.mark.slow
@pytest.mark.parametrize("file", FILES)
def test_everything_needed_is_pinned_and_nothing_else(file):
    extras = [f"--extra={extra}" for extra in FILES[file]]
    everywhere = "--universal", "--python-version=3.11"
    project = "pyproject.toml", "--no-emit-package=sagalab"
    assert resolve(*project, *extras, *everywhere, "-c", file) == pins_in(file)


@pytest.mark.slow
def test_the_image_pins_what_the_shop_needs_and_nothing_else():
    everywhere = "--universal", "--python-version=3.11"
    assert resolve("--group=shop", *everywhere, "-c", "requirements.txt") == pins_in(IMAGE)


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize("laptop", LAPTOPS)
def test_no_laptop_needs_a_compiler(laptop, python):
    target = f"--python-platform={laptop}", f"--python-version={python}"
    assert resolve("requirements.txt", "--only-binary=:all:", *target) <= pins_in(
        "requirements.txt"
    )
