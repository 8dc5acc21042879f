"""mypy on each stage. It cannot check them at once, since they share their modules' names."""

import os
import shutil
import subprocess
import zipfile
import zlib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from authoring.verify.findings import Findings
from workshop.course.catalogue import IN_CLONE, ROOT, Lesson
from workshop.course.reach import all_modules, reachable, roots
from workshop.course.stages import Stage, python
from workshop.course.verdict import shown

SAVED_CACHE = ROOT / ".mypy_cache" / "stages.zip"


class TypeChecker:
    """Lays one stage after another out in `scratch`, where a private cache serves them all."""

    def __init__(self, scratch: Path) -> None:
        self.tree, self.cache = scratch / "tree", scratch / "cache"
        self.passed: set[frozenset[Path]] = set()  # one stage's end is often the next one's start

    def check(self, lesson: Lesson) -> Findings:
        if not (IN_CLONE and find_spec("mypy")):
            return Findings(skipped=["the types need a clone, and its requirements-dev.txt"])
        found = Findings()
        for stage in (Stage(lesson, "before"), Stage(lesson, "after")):
            modules = all_modules(stage)
            used = frozenset(modules[path] for path in reachable(stage))
            if used in self.passed:
                continue
            if errors := self._errors(stage, modules):
                found.problems.append("\n".join([f"mypy, {stage.name}:", *errors[:20]]))
            else:
                self.passed.add(used)
        return found

    def save_cache(self) -> None:
        """Swapped in whole, so that two runs at once cannot mix their entries."""
        if self.cache.is_dir():
            SAVED_CACHE.parent.mkdir(exist_ok=True)
            draft = SAVED_CACHE.with_suffix(f".{os.getpid()}")
            with zipfile.ZipFile(draft, "w") as archive:
                for file in self.cache.rglob("*"):
                    archive.write(file, file.relative_to(self.cache))
            draft.replace(SAVED_CACHE)

    def _errors(self, stage: Stage, modules: dict[str, Path]) -> list[str]:
        if not self.cache.is_dir():
            with suppress(FileNotFoundError), zipfile.ZipFile(SAVED_CACHE) as archive:
                archive.extractall(self.cache)
        self._lay_out(modules)
        options = ["--config-file", str(ROOT / "pyproject.toml"), "--strict", "--sqlite-cache"]
        options += ["--cache-dir", str(self.cache), "--explicit-package-bases"]
        done = subprocess.run(
            python("-X", "utf8", "-m", "mypy", *options, "--no-error-summary", *roots(stage)),
            cwd=self.tree,
            env={k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MYPYPATH")},
            capture_output=True,
            encoding="utf-8",
        )
        lines = (line.partition(":") for line in done.stdout.splitlines())
        errors = [
            f"{shown(modules[path])}:{rest}"
            for name, _, rest in lines
            if (path := Path(name).as_posix()) in modules and " error: " in rest
        ]
        crashed = done.returncode and not (done.returncode == 1 and done.stdout)
        return errors or ((done.stdout + done.stderr or "crashed").splitlines() if crashed else [])

    def _lay_out(self, files: dict[str, Path]) -> None:
        """mypy trusts a file whose size and time are unchanged, so its time is its checksum."""
        shutil.rmtree(self.tree, ignore_errors=True)
        for path, file in files.items():
            copy, source = self.tree / path, file.read_bytes()
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source)
            os.utime(copy, (zlib.crc32(source) >> 1,) * 2)
