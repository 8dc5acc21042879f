"""Which databases the lab may take. It empties and refills them, so each must be a test's."""

import re
import tempfile
from pathlib import Path

from sagalab.runtime.watch import Watch

WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # of `shop_test2` and of `ShopTest`
TEST = re.compile(r"(py|unit)?test(s|ing|db)?", re.I)
REFUSAL = (
    "The database {} is not plainly a test's, so the lab has not written to it. A search empties "
    "and refills every table, and would undo what other clients write. {}"
)

pytest_folders: list[Path] = []  # `--basetemp` can put `tmp_path` anywhere


def check_file(path: Path, watch: Watch) -> None:
    path = path.resolve()
    if not (_is_named_as_a_tests(path.name) or _is_temporary(path)):
        advice = f"Keep it in memory or under `tmp_path`, or name it like test_{path.name}."
        watch.stop(REFUSAL.format(path, advice))


def check_postgres(name: str, server_folder: str | None, watch: Watch) -> None:
    """A throwaway server, whose files are in a temporary folder, may use its default database."""
    folder = Path(server_folder) if server_folder and name == "postgres" else None
    if not (_is_named_as_a_tests(name) or (folder and _is_temporary(folder.resolve()))):
        watch.stop(REFUSAL.format(name, f"Give the tests one of their own, such as test_{name}."))


def _is_named_as_a_tests(name: str) -> bool:
    return any(map(TEST.fullmatch, WORDS.findall(name)))


def _is_temporary(path: Path) -> bool:
    folders = [Path(tempfile.gettempdir()), *pytest_folders]
    return any(path.is_relative_to(each.resolve()) for each in folders)
