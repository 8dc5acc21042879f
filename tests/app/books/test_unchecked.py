"""What the audit and reconciliation do when the provider cannot tell them about the money."""

import pytest

from steps import provider
from tests.app.books.history import paid
from tests.steps.scripted_stripe import KEY, error, intent, page, stripe

__all__ = ["stripe"]


@pytest.fixture
def on_stripe(stripe, open_store, monkeypatch):
    monkeypatch.setattr(provider, "PAUSES_S", (0, 0))

    def command(arguments, *answers):
        stripe.answers = list(answers)
        store = open_store(stripe_key=KEY, stripe_url=stripe.url)
        return store.app.test_cli_runner().invoke(args=arguments)

    return command


def test_money_in_another_account_is_not_a_pass(store, on_stripe):
    paid(store)

    audit = on_stripe("audit", page())

    assert (audit.exit_code, "balance" in audit.output) == (1, False)
    assert "1 paid through another account" in audit.output


def test_a_shop_that_has_changed_accounts_can_audit_from_that_day(store, on_stripe):
    paid(store)

    audit = on_stripe("audit --since 2099-01-01", page())

    assert audit.exit_code == 0
    assert "Older ones" in audit.output


def test_reconciliation_mends_nothing_by_another_accounts_word(store, on_stripe):
    paid(store)

    result = on_stripe("reconcile --apply", page())

    assert (result.exit_code, "knows none" in result.output) == (2, True)


@pytest.mark.parametrize("status", [429, 500, 503])
def test_the_audit_goes_on_from_the_page_that_was_refused(stripe, on_stripe, status):
    first = page(intent("canceled"), more=True)

    audit = on_stripe("audit", first, error(status, "api_error"), page())

    assert audit.exit_code == 0, audit.output
    assert [each.fields.get("starting_after") for each in stripe.requests] == [None, "pi_1", "pi_1"]


def test_a_provider_that_keeps_refusing_is_not_blamed_on_the_databases(on_stripe):
    audit = on_stripe("audit", error(429))

    assert audit.exit_code == 2
    assert "provider" in audit.output
    assert "migrate" not in audit.output
