from functools import partial

import pytest
from sqlalchemy import delete, text, update
from sqlalchemy.exc import IntegrityError

from lessons.electives.cutting_over import harness
from lessons.electives.cutting_over.harness import (
    INVENTORY,
    MONOLITH,
    assert_no_sale_is_lost,
    databases,
    moving,
    runbook,
    seam,
    shop,
)
from workshop.course.marks import red_before

STOCKED = 10


@pytest.fixture(autouse=True)
def two_databases(tmp_path):
    urls = (f"sqlite:///{tmp_path / name}.sqlite" for name in (MONOLITH, INVENTORY))
    with harness.opened(*urls, MUG=STOCKED):
        yield


def explore(sagalab, *when):
    def then(results):
        turned_away = [each for each in results if isinstance(each, shop.Refused)]
        assert not turned_away, f"a sale is refused: {turned_away}"
        failed = sum(isinstance(each, Exception) for each in results[1:])
        assert_no_sale_is_lost("MUG", STOCKED, unanswered=failed)

    sagalab.explore(runbook.app, when, then, horizon=600)


def sell():
    shop.sell("MUG")


def in_inventory(statement):
    with databases.engines[INVENTORY].begin() as db:
        db.execute(statement)


@red_before("a sale is lost")
def test_no_race_with_the_move_loses_a_sale(sagalab):
    def then():
        assert_no_sale_is_lost("MUG", STOCKED)

    when = [partial(runbook.move, INVENTORY), sell]
    sagalab.explore(runbook.app, when, then, horizon=600, only="races")


@red_before("MUG has")
@pytest.mark.parametrize("to", [INVENTORY, MONOLITH])
def test_no_fault_on_the_way_there_or_back_loses_or_refuses_a_sale(sagalab, to):
    if to == MONOLITH:
        runbook.move(INVENTORY)

    explore(sagalab, partial(runbook.move, to), sell)


def test_a_sale_that_comes_while_changes_are_copied_is_copied_too(sagalab):
    runbook.backfill()
    sell()

    def then():
        assert_no_sale_is_lost("MUG", STOCKED)

    sagalab.explore(runbook.app, [moving.copy_changes, sell], then, horizon=600, only="races")


def test_with_no_fault_the_writer_moves_there_and_back():
    for to in (INVENTORY, MONOLITH):
        sell()
        runbook.move(to)
        writers = {databases.read(name, "MUG").writer for name in databases.engines}
        assert writers == {to}, f"after the move to the {to}, the writer is {writers}"
    sell()
    moving.copy_changes()

    assert_no_sale_is_lost("MUG", STOCKED)


@red_before("is not noticed")
def test_the_shadow_read_names_a_wrong_copy_and_not_one_that_is_behind():
    runbook.backfill()
    sell()
    assert moving.differences() == [], "a copy that is only behind is taken for a wrong one"

    moving.copy_changes()
    in_inventory(update(databases.stock).values(available=3))
    assert moving.differences() == ["MUG"], "a copy with another count is not noticed"

    in_inventory(delete(databases.stock))
    assert moving.differences() == ["MUG"], "a missing copy is not noticed"


@red_before("CUT is not")
def test_you_have_found_the_seam():
    touched = harness.touches()
    cut = {name for name, tables in touched.items() if "stock" in tables and len(tables) > 1}

    seen = "; ".join(f"{name}: {', '.join(sorted(tables))}" for name, tables in touched.items())
    assert cut == set(seam.CUT), f"CUT is not what these tables show. {seen}"


@red_before("still refers to")
def test_the_shop_works_once_the_monolith_has_dropped_its_stock_table():
    runbook.move(INVENTORY)
    sell()
    try:
        with databases.engines[MONOLITH].begin() as db:
            db.execute(text("DROP TABLE stock"))
    except IntegrityError:
        pytest.fail("the table cannot be dropped: `orders` still refers to it", pytrace=False)

    sell()

    assert seam.catalogue() == {"MUG": (1800, STOCKED - 2)}, "the catalogue shows other figures"
