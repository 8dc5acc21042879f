"""A course of three tiny lessons and an elective, round a copy of the real machinery.

Lesson 1 mends the price. Lesson 2 adds a fee and so opens a hole, which lesson 3 mends.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from workshop.course.catalogue import LESSONS, ROOT

PRICE = '''\
"""What an order costs."""


def total(cents: int, quantity: int) -> int:
    return {}
'''
FEE = "def fee(cents: int) -> int:\n    return {}\n"
WRAP = "def wrapped(name: str) -> str:\n    return {}\n"

LAB = """
    import logging
    from types import SimpleNamespace

    import pytest

    from app import charge


    class Shop:
        client = SimpleNamespace(get=lambda path: SimpleNamespace(status_code=200))

        def __init__(self):
            self.lines = []
            self.history = SimpleNamespace(
                story=lambda: "\\n".join(self.lines), svg=lambda verdict: f"<svg>{verdict}</svg>"
            )

        def buy(self, sku, quantity=1):
            try:
                paid = charge(1800, quantity)
            except Exception:
                logging.getLogger("worker").exception("task failed")
                return SimpleNamespace(status="pending", paid=0)
            self.lines.append(f"1  web  charged {paid}")
            return SimpleNamespace(status="confirmed", paid=paid)

        def settle(self): ...

        def assert_books_balance(self): ...


    @pytest.fixture
    def shop():
        return Shop()
"""

README = """\
# {heading}

## What goes wrong

{diagram}

## Predict

What will it cost?

## See it fail

```
python run.py lesson check {short}
```

<!-- red -->
<!-- /red -->

## Your task

Mend [the sum](lesson.toml).

```python
## not a heading
```

## Hints

<details><summary>Hint 1</summary>A nudge.</details>
<details><summary>Hint 2</summary>A push.</details>
<details><summary>Hint 3</summary>A shove.</details>

## Why it works

Arithmetic.

## What still breaks

Postage is free.

## Stretch

Add tax.
"""

TOML = """\
title = "{title}"
track = "{track}"
red = "the sum | is wrong"
pattern = "arithmetic"
files = ["{file}"]
{more}
[[wrong]]
name = "adds one"
edits = [{{ file = "{file}", old = '{old}', new = '{new}' }}]

[teaching]
answer = "Too little."
debrief = "Ask why."
cut = "Skip it."
minutes = 5
"""

ANSWERS = """\
[[correct]]
name = "has a constant too"
"{file}" = "CENTS = 100"

[[correct]]
name = "has a helper too"
"{file}" = "def helper(): ..."
"""


def lesson(folder, title, file, starter, wrong, tests, more=""):
    number = folder[:2] if folder[0].isdigit() else None
    track = "core" if number else "elective"
    old, new = wrong
    return {
        f"lessons/{folder}/lesson.toml": TOML.format(
            title=title, track=track, file=file, more=more, old=old, new=new
        ),
        f"lessons/{folder}/README.md": README.format(
            heading=f"{number}. {title}" if number else title,
            diagram="![The failure](failure.svg)" if number else "No diagram.",
            short=Path(folder).name,
        ),
        f"lessons/{folder}/answers.toml": ANSWERS.format(file=file) if number else "",
        f"lessons/{folder}/starter/{file}": starter,
        f"lessons/{folder}/test_it.py": "from workshop.course.marks import red_before\n"
        + dedent(tests),
    }


FILES = {
    "pyproject.toml": """
        [tool.pytest.ini_options]
        testpaths = ["tests", "lessons"]
        pythonpath = ["."]
        addopts = "--import-mode=importlib --strict-markers -ra"

        [tool.mypy]
    """,
    "README.md": "# Toy\n",
    "docs/index.md": "",
    "lessons/README.md": "<!-- lessons -->\n<!-- /lessons -->\n",
    "workshop/lab/__init__.py": "",
    "workshop/lab/fixtures.py": LAB,
    "workshop/course/judging/search.py": "def first_breach(stage, progress): ...",  # no faults
    "app/__init__.py": """
        from steps import fee, price


        def charge(cents: int, quantity: int) -> int:
            return price.total(cents, quantity) + fee.fee(cents * quantity)
    """,
    "steps/__init__.py": "",
    "steps/price.py": PRICE.format("cents * quantity"),
    "steps/fee.py": FEE.format("100 if cents > 5000 else 0"),
    "steps/dormant.py": "from steps import nothing_that_exists\n",
    "tests/test_finished.py": """
        import pytest


        def test_the_finished_shop_is_tested(shop):
            assert shop.buy("MUG", 3).paid == 5500


        @pytest.mark.slow
        def test_heavy(shop):
            assert shop.buy("MUG", 1000).paid == 1800100
    """,
    **lesson(
        "01_quantity",
        "Quantity",
        "steps/price.py",
        PRICE.format("cents"),
        ("cents * quantity", "cents + quantity - 1"),
        """
        @red_before("only one was paid for")
        def test_two_mugs_cost_double(shop):
            assert shop.buy("MUG", 2).paid >= 3600, "only one was paid for"

        def test_one_mug_costs_its_price(shop):
            assert shop.buy("MUG").paid == 1800
        """,
    ),
    **lesson(
        "02_big_fee",
        "Fees",
        "steps/fee.py",
        FEE.format("0"),
        ("100", "1"),
        """
        @red_before("no fee")
        def test_a_big_order_pays_a_fee(shop):
            assert shop.buy("MUG", 3).paid == 5500, "no fee"
        """,
        '[[holes]]\ntest = "test_one_mug_costs_its_price"\nmended_by = "03_small"',
    ),
    **lesson(
        "03_small",
        "Small orders",
        "steps/fee.py",
        FEE.format("100"),
        ("else 0", "else 1"),
        """
        @red_before("a fee")
        def test_a_small_order_pays_no_fee(shop):
            assert shop.buy("MUG", 2).paid == 3600, "a fee"
        """,
    ),
    **lesson(
        "electives/gifts",
        "Gifts",
        "gifts/paper.py",
        WRAP.format("name"),
        ("]", ")"),
        """
        from gifts import counter

        @red_before("bare")
        def test_a_gift_is_wrapped():
            assert counter.hand_over() == "[MUG] 100", "bare"
        """,
        'branches_from = "02_big_fee"',
    ),
    "lessons/electives/gifts/solution/gifts/paper.py": WRAP.format('f"[{name}]"'),
    "lessons/electives/gifts/given/gifts/counter.py": """
        from gifts.paper import wrapped
        from steps.fee import fee


        def hand_over() -> str:
            return f"{wrapped('MUG')} {fee(1)}"
    """,
}


@dataclass
class Toy:
    root: Path

    @classmethod
    def build(cls, root):
        for folder in ("workshop/course", "authoring"):
            shutil.copytree(ROOT / folder, root / folder)
        for name in ("__init__.py", "__main__.py", "cli.py", "needs.py"):
            shutil.copy(ROOT / "workshop" / name, root / "workshop" / name)
        (root / "lessons").mkdir()
        shutil.copy(LESSONS / "pytest.ini", root / "lessons")
        shutil.copy(ROOT / "conftest.py", root)
        toy = cls(root)
        for path, text in FILES.items():
            toy.write(path, dedent(text).lstrip("\n"))
        return toy

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, path):
        return (self.root / path).read_text("utf-8")

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def environment(self, **more):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "SAGASHOP_"))}
        ours = {"PYTHONPATH": str(self.root), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": ""}
        kept.pop("PYTHONDONTWRITEBYTECODE", None)  # stale bytecode is one of the things under test
        return kept | ours | {"PYTHONUTF8": "1"} | more

    def python(self, *arguments, cwd=None, **variables):
        return subprocess.run(
            [sys.executable, "-P", "-m", *arguments],
            cwd=cwd or self.root,
            env=self.environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        )

    def lesson(self, *arguments, **options):
        return self.python("workshop", "lesson", *arguments, **options)

    def pytest(self, *arguments, **options):
        return self.python("pytest", *arguments, **options)
