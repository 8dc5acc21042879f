import socket
import subprocess

import pytest

from tests.workshop.stack.running import (
    SAGASHOP,
    WINDOWS,
    clean_environment,
    running,
    wait_until_gone,
)
from workshop.needs import missing
from workshop.servers import NotInstalled, Postgres, Redis, free_port, wait_until
from workshop.stack import settings


def refusal(folder, *arguments, **chosen):
    """What `up` says when it will not start: it must be one line, with exit code 2."""
    result = subprocess.run(
        [*SAGASHOP, "up", "--port", "0", *arguments],
        cwd=folder,
        env=clean_environment(**chosen),
        capture_output=True,
        text=True,
        timeout=120,
    )
    said = result.stdout + result.stderr
    notices = " is not set, so ", ") swaps: "  # every start names its fallbacks and its stage
    lines = [line for line in said.splitlines() if not any(each in line for each in notices)]
    assert (result.returncode, len(lines)) == (2, 1), said
    return said


def test_orders_in_flight_at_ctrl_c_are_finished_by_the_next_up(tmp_path):
    folder = tmp_path / "my café"
    folder.mkdir()
    (folder / "app.py").write_text("raise SystemExit('a file of the user was imported')")
    with running(folder, "--data", "données", environment=clean_environment()) as first:
        orders = [first.buy(card="pm_card_slow") for _ in range(3)]
        processes = first.processes()

        assert first.ctrl_c() == 0
        wait_until_gone(processes)
        assert first.output.isascii()
        assert "\x1b" not in first.output
        assert first.output.endswith("Ctrl-C stops it all.\nSaga Shop is closed.\n")

    port = first.url.rpartition(":")[2]
    again = "--data", "données", "--port", port
    with running(folder, *again, environment=clean_environment()) as second:
        assert [second.outcome(order) for order in orders] == ["confirmed"] * 3
        assert second.product("MUG")["sold"] == 3
        assert second.product("MUG")["available"] == 47
        assert second.token == first.token
        assert "Another `up` is using" in refusal(folder, "--data", "données")


def test_no_process_outlives_a_killed_up(tmp_path):
    home = dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))
    with running(tmp_path, environment=clean_environment(data_dir="~/shop") | home) as shop:
        assert (tmp_path / "shop/orders.sqlite").exists()
        processes = shop.processes()
        assert len(processes) >= 4

        shop.process.kill()
        shop.process.wait()

        wait_until_gone(processes)


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="Windows has no SIGTERM")
def test_a_worker_that_dies_is_replaced_and_sigterm_ends_them_all(tmp_path):
    with running(tmp_path) as shop:
        next(each for each in shop.processes() if "worker" in each.cmdline()).kill()

        assert shop.outcome(shop.buy()) == "confirmed"
        assert "The worker process died" in shop.output

        processes = shop.processes()
        shop.process.terminate()
        assert shop.process.wait(60) == 0
        assert not any(each.is_running() for each in processes)


def test_a_port_in_use_gets_one_sentence(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal(tmp_path, "--port", str(port))


def test_a_data_folder_that_is_a_file_gets_one_sentence(tmp_path):
    (tmp_path / "notes").touch()
    assert "--data" in refusal(tmp_path, "--data", "notes")


def test_a_bad_setting_in_a_file_saved_by_notepad_gets_one_sentence(tmp_path):
    (tmp_path / ".env").write_bytes("sagashop_hold_s = soon\r\n".encode("utf-8-sig"))
    assert "SAGASHOP_HOLD_S" in refusal(tmp_path)


def test_settings_saved_as_utf_16_get_one_sentence(tmp_path):
    (tmp_path / ".env").write_text("SAGASHOP_HOLD_S=20", "utf-16")
    assert "UTF-8" in refusal(tmp_path)


@pytest.mark.slow
def test_a_database_that_is_not_there_gets_one_sentence(tmp_path):
    url = f"postgresql://shop:hunter2@127.0.0.1:{free_port()}/orders"
    said = refusal(tmp_path, orders_db_url=url)
    assert "_DB_URL" in said
    assert "hunter2" not in said


def test_a_restart_a_minute_later_is_in_time_for_every_deadline():
    times = {name: float(value) for name, value in settings.DEFAULTS.items() if name[-2:] == "_S"}
    longest_gap = times["RESEND_AFTER_S"] * 4 + times["SWEEP_INTERVAL_S"]
    assert 60 + longest_gap < times["HOLD_S"] < times["SAGA_TIMEOUT_S"] <= 120


@pytest.mark.slow
def test_settings_that_point_at_real_servers_are_honoured(tmp_path):
    try:
        postgres, redis = Postgres(fsync="off"), Redis()
    except NotInstalled as why:
        missing(str(why))
    with postgres, redis:
        names = ("orders", "inventory", "payments")
        urls = {f"{name}_db_url": postgres.create_database(name) for name in names}
        with running(tmp_path, broker_url=redis.url, **urls) as shop:
            assert shop.outcome(shop.buy()) == "confirmed"
            with redis.down():
                waiting = shop.buy()
                wait_until(lambda: "broker is out of reach" in shop.output, "the worker's warning")
                assert shop.status(waiting) == "pending"
            assert shop.outcome(waiting) == "confirmed"
    assert [file.name for file in tmp_path.glob("instance/*.sqlite")] == ["sandbox.sqlite"]


def test_a_lesson_that_charges_in_one_call_refuses_a_stripe_key(tmp_path):
    said = refusal(tmp_path, "--lesson", "3", stripe_key="sk_test_1")

    assert "unset SAGASHOP_STRIPE_KEY" in said
