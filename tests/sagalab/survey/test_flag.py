"""What the user of `pytest --sagalab` gets: exit status, report, baseline and replay."""

import re
import shlex
import sqlite3

import pytest

APP = """
    from celery import Celery

    app = Celery("billing", broker="memory://")
    app.conf.task_always_eager = True
    gateway = None

    @app.task({options})
    def charge(invoice):
        gateway.charge(invoice)

    def bill(invoice):
        charge.apply_async([invoice], countdown={countdown})
"""
TEST = """
    from unittest.mock import patch
    import billing, pytest

    @pytest.mark.parametrize("invoice", ["<script>\\x1b[2J", "b", "c"])
    @patch("billing.gateway")
    def {name}(gateway, invoice):
        billing.bill(invoice)
        gateway.charge.assert_called_once()
"""
QUICK = "-p", "no:django"


def billing(project, options="acks_late=True", countdown=0, name="test_billing"):
    app = APP.format(options=options, countdown=countdown)
    return project.write(billing=app, test_billing=TEST.format(name=name))


@pytest.mark.parametrize(
    ("options", "countdown", "status"),
    [("", 60, 0), ("acks_late=True", 0, 1), ("autoretry_for=(OSError,)", 0, 1), ("", 7200, 1)],
)
def test_only_what_the_tasks_own_settings_allow_fails(project, options, countdown, status):
    outcome = billing(project, options, countdown).survey(*QUICK)

    [finding] = outcome.tasks["billing.charge"]["findings"]  # though three tests reach it
    assert finding["difference"] == "calls to gateway.charge: 1, then 2"
    assert (outcome.status, finding["fails"]) == (status, bool(status))
    assert "3 passed" in outcome.text


def test_the_line_that_it_prints_replays_the_finding(project):
    [finding] = billing(project).survey(*QUICK).tasks["billing.charge"]["findings"]

    again = project.pytest(*shlex.split(finding["replay"])[1:], *QUICK)
    stale = project.pytest("--sagalab-replay=billing.charge/repeat.0/00000000.1", *QUICK)

    assert (again.status, finding["story"] in again.text) == (1, True)
    assert "1 passed" in again.text
    assert (stale.status, "No test that passed has the trial" in stale.text) == (4, True)


def test_a_baseline_survives_moved_lines_and_renamed_tests_but_not_a_new_finding(project):
    option, app = "--sagalab-baseline=ci/baseline.json", project.folder / "billing.py"
    assert billing(project).pytest(option, *QUICK).status == 0
    baseline = project.folder / "ci/baseline.json"
    baseline.write_text(baseline.read_text(), encoding="utf-8-sig", newline="\r\n")

    billing(project, name="test_renamed")
    app.write_text("\n\n\n" + app.read_text())
    assert project.pytest(option, *QUICK).status == 0

    app.write_text(app.read_text().replace("    gateway.c", "    gateway.notify()\n    gateway.c"))
    assert project.pytest(option, *QUICK).status == 1


@pytest.mark.parametrize(
    "option",
    [
        "--sagalab-baseline=billing.py",
        "--sagalab-report=billing.py",
        "--sagalab-report=billing.py/report.json",
        "--sagalab-report=both.json --sagalab-baseline=./both.json",
    ],
)
def test_a_wrong_file_is_refused_at_once_and_kept(project, option):
    before = (billing(project).folder / "billing.py").read_text()

    outcome = project.pytest(*option.split(), *QUICK)

    assert (outcome.status, "passed" in outcome.text) == (4, False)
    assert (project.folder / "billing.py").read_text() == before


def test_the_page_stands_alone_and_the_apps_text_stays_text(project):
    outcome = billing(project).pytest("--sagalab-report=out/page.html", "-k", "script", *QUICK)

    page = (project.folder / "out/page.html").read_text()
    assert "<svg" in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'<script|<link|src=|href="[^#]', page)
    assert "\x1b" not in outcome.text + page


def test_without_the_flag_a_suite_does_not_notice_the_plugin(project):
    test = """
        import sys
        def test_alone():
            assert not {"celery", "sagalab.survey"} & set(sys.modules)
    """

    outcome = project.write(test_alone=test).pytest(*QUICK)

    assert (outcome.status, "sagalab" in outcome.text) == (0, False)


def test_what_the_lab_could_not_try_is_never_safe(project):
    app = """
        import subprocess, sys
        from celery import Celery

        app = Celery("chores", broker="memory://")
        SEEN = []

        @app.task
        def appends_to_a_file(path):
            with open(path, "a") as file:
                file.write("x")

        @app.task
        def runs_a_program():
            subprocess.run([sys.executable, "-S", "-c", ""])

        @app.task
        def appends_to_a_global():
            SEEN.append(1)

        @app.task
        def always_raises():
            raise ValueError

        @app.task
        def is_tested_only_once():
            pass

        @app.task
        def sends_an_untested_task():
            app.send_task("elsewhere.job")
    """
    test = """
        import chores, pytest
        RUNS = []

        def test_chores(tmp_path):
            chores.appends_to_a_file(tmp_path / "file")
            chores.runs_a_program()
            chores.appends_to_a_global()
            chores.sends_an_untested_task()
            with pytest.raises(ValueError):
                chores.always_raises()

        def test_once():
            RUNS.append(1)
            assert len(RUNS) == 1
            chores.is_tested_only_once()
    """

    outcome = project.write(chores=app, test_chores=test).survey(*QUICK)

    reasons = {name: row["reasons"]["repeat"] for name, row in outcome.tasks.items()}
    assert {row["repeat"] for row in outcome.tasks.values()} == {"unknown"}, reasons
    assert "the files differ" in reasons["chores.appends_to_a_file"]
    assert "another program" in reasons["chores.runs_a_program"]
    assert "global variable" in reasons["chores.appends_to_a_global"]
    assert "only make it fail" in reasons["chores.always_raises"]
    assert "fails when it is run again" in reasons["chores.is_tested_only_once"]
    assert "messages to job: 1, then 2" in reasons["chores.sends_an_untested_task"]


def test_ctrl_c_tells_what_is_known_and_writes_no_baseline(project):
    test = """
        import billing, unittest.mock as mock
        RUNS = []

        @billing.app.task(name="zzz")
        def last():
            RUNS.append(1)
            if len(RUNS) > 1:
                raise KeyboardInterrupt

        def test_first():
            with mock.patch("billing.gateway"):
                billing.charge(1)

        def test_last():
            last()
    """

    outcome = billing(project).write(test_billing=test).survey("--sagalab-baseline=b.json", *QUICK)

    assert (outcome.status, outcome.tasks["billing.charge"]["repeat"]) == (2, "unsafe")
    assert "was stopped" in outcome.tasks["zzz"]["reasons"]["repeat"]
    assert not (project.folder / "b.json").exists()


def test_a_crash_before_a_fake_leaves_no_tracer_behind(project):
    app = APP.format(options="", countdown=0).replace(
        "gateway.charge(invoice)", "gateway.put(invoice)\n        gateway.save(invoice)"
    )
    test = """
        import atexit, sys, billing
        atexit.register(lambda: print("left:", sys.gettrace(), sys.getprofile()))

        class Gateway:
            def put(self, invoice): pass
            def save(self, invoice): pass

        def test_charge(monkeypatch):
            monkeypatch.setattr(billing, "gateway", Gateway())
            billing.charge(1)
    """

    outcome = project.write(billing=app, test_billing=test).survey(*QUICK)

    assert outcome.verdicts("billing.charge") == "safe safe safe unknown"
    assert "left: None None" in outcome.text


def test_a_message_that_no_worker_takes_is_run_by_the_lab(project):
    app = APP.format(options="", countdown=0).replace("eager = True", "eager = False")
    test = TEST.format(name="test_sending").replace("assert_called_once", "assert_not_called")

    outcome = project.write(billing=app, test_billing=test).survey(*QUICK)

    assert outcome.verdicts("billing.charge") == "unsafe unsafe unsafe safe"


def test_a_database_that_is_not_a_tests_gets_no_trial(project):
    app = """
        from celery import Celery
        from sqlalchemy import create_engine, text

        app, engine = Celery("shop"), create_engine("sqlite:///production.db")

        @app.task
        def sell():
            with engine.begin() as connection:
                connection.execute(text("INSERT INTO sale VALUES (1)"))
    """
    database = sqlite3.connect(project.folder / "production.db")
    database.execute("CREATE TABLE sale (id)")
    (elsewhere := project.folder / "temporary").mkdir()
    project.write(shop=app, test_shop="import shop\ndef test_sell(): shop.sell()")

    outcome = project.survey(*QUICK, TMPDIR=str(elsewhere))

    assert "not plainly a test's" in outcome.tasks["shop.sell"]["reasons"]["repeat"]
    assert database.execute("SELECT count(*) FROM sale").fetchone() == (1,)  # the suite's own
    database.close()
