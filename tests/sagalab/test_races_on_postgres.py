"""Each race that the lab reports happens on PostgreSQL, and each guard that it accepts holds there.

Every interleaving is played on both, and must end alike: the same rows, results and waits.
"""

import random
from contextlib import nullcontext, suppress

import psycopg
import pytest
from sqlalchemy import func, select, text
from sqlalchemy.exc import IntegrityError

from tests.real.conftest import installed
from tests.sagalab.interleavings import InTheLab, OnPostgres, every_interleaving, holds, keys, stock
from workshop.servers import Postgres, wait_until

pytestmark = pytest.mark.slow

MUG = select(stock.c.units).filter_by(id=1)
TAKE = stock.update().values(units=stock.c.units - 1)
HELD = select(func.count()).select_from(holds).scalar_subquery()
CLAIM = "INSERT INTO keys VALUES (7, :who)"


def sells_after(read):
    def sell(db, who):
        if (units := db.scalar(read)) > 0:
            db.execute(stock.update().filter_by(id=1).values(units=units - 1))
            return "won"

    return sell


def sells_on_condition(db, who):
    return "won" if db.execute(TAKE.where(stock.c.id == 1, stock.c.units > 0)).rowcount else None


def sells_by_version(db, who):
    if (units := db.scalar(MUG)) > 0:
        return "won" if db.execute(TAKE.filter_by(id=1, units=units)).rowcount else None


def writes_and_then_sells(db, who):
    db.execute(keys.insert().values(key=who))
    return sells_after(MUG)(db, who)


def inserts_after(read):
    def insert(db, who):
        if not db.execute(read).all():
            db.execute(holds.insert().values(item=1, who=who))
            return "won"

    return insert


def locks_the_parent_and_inserts(db, who):
    db.execute(MUG.with_for_update())
    return inserts_after(holds.select())(db, who)


def counts_while_it_locks(db, who):
    if not db.scalar(select(HELD).select_from(stock).filter_by(id=1).with_for_update()):
        db.execute(holds.insert().values(item=1, who=who))
        return "won"


def counts_while_it_updates(db, who):
    if db.execute(TAKE.where(stock.c.id == 1, HELD == 0)).rowcount:
        db.execute(holds.insert().values(item=1, who=who))
        return "won"


def claims(clause=""):
    return lambda db, who: (
        "won" if db.execute(text(CLAIM + clause), {"who": who}).rowcount else None
    )


def claims_and_carries_on(savepoint):
    def claim(db, who):
        with suppress(IntegrityError), db.begin_nested() if savepoint else nullcontext():
            return claims()(db, who)
        return db.scalar(select(keys.c.who))

    return claim


def keeps_one_of_two(lock):
    def take(db, who):
        if sum(db.scalars(lock(select(stock.c.units).order_by(stock.c.id)))) > 1:
            db.execute(TAKE.filter_by(id=who))
            return "won"

    return take


def takes_a_job(lock):
    def take(db, who):
        job = db.scalar(lock(select(stock.c.id).filter_by(units=1).order_by(stock.c.id).limit(1)))
        db.execute(stock.update().filter_by(id=job).values(units=0))
        return job

    return take


def takes_both(order):
    return lambda db, who: sum(db.execute(TAKE.filter_by(id=each)).rowcount for each in order(who))


def reads_twice_or_sells(db, who):
    return db.scalar(MUG) - db.scalar(MUG) if who == 1 else sells_on_condition(db, who)


def holds_or_deletes(db, who):
    db.execute(holds.insert().values(item=1, who=1) if who == 1 else stock.delete().filter_by(id=1))
    return "won"


def both_won(outcome):
    return outcome.results == ("won", "won")


def same_result(outcome):
    return outcome.results[0] == outcome.results[1]


def has(result):
    return lambda outcome: result in outcome.results


def as_is(query):
    return query


def for_update(**how):
    return lambda query: query.with_for_update(**how)


RACES = {
    "a lost update": (sells_after(MUG), both_won),
    "a lost update after a write to another row": (writes_and_then_sells, both_won),
    "a check and then an insert": (inserts_after(holds.select()), both_won),
    "FOR UPDATE that finds no row": (inserts_after(holds.select().with_for_update()), both_won),
    "a subquery beside FOR UPDATE": (counts_while_it_locks, both_won),
    "a subquery in an update": (counts_while_it_updates, both_won),
    "write skew": (keeps_one_of_two(as_is), both_won),
    "one job taken twice": (takes_a_job(as_is), same_result),
    "a read that does not repeat": (reads_twice_or_sells, has(1)),
    "a deadlock": (takes_both(lambda who: [who, 3 - who]), has("deadlock")),
    "a spoiled transaction": (claims_and_carries_on(False), has("aborted")),
}
GUARDS = {
    "FOR UPDATE": (sells_after(MUG.with_for_update()), both_won),
    "FOR NO KEY UPDATE": (sells_after(MUG.with_for_update(key_share=True)), both_won),
    "NOWAIT": (sells_after(MUG.with_for_update(nowait=True)), both_won),
    "FOR UPDATE on several rows": (keeps_one_of_two(for_update()), both_won),
    "FOR UPDATE on the parent": (locks_the_parent_and_inserts, both_won),
    "FOR UPDATE on a queue": (takes_a_job(for_update()), same_result),
    "SKIP LOCKED": (takes_a_job(for_update(skip_locked=True)), same_result),
    "a conditional update": (sells_on_condition, both_won),
    "a version check": (sells_by_version, both_won),
    "a unique key": (claims(), both_won),
    "DO NOTHING": (claims(" ON CONFLICT DO NOTHING"), both_won),
    "DO UPDATE": (claims(" ON CONFLICT (key) DO UPDATE SET who = 0 WHERE keys.who = 9"), both_won),
    "a savepoint": (claims_and_carries_on(True), has("aborted")),
    "a foreign key": (holds_or_deletes, both_won),
    "one order of locking": (takes_both(lambda who: [1, 2]), has("deadlock")),
}


@pytest.fixture(scope="module")
def server():
    with installed(Postgres, fsync="off") as running:
        yield running


@pytest.fixture(scope="module")
def postgres(server):
    with OnPostgres(server.url()).closing() as database:
        yield database


@pytest.fixture(scope="module")
def lab():
    return InTheLab()


@pytest.mark.parametrize("name", RACES | GUARDS)
def test_the_lab_and_postgresql_agree_at_every_point(lab, postgres, name):
    work, is_damage = (RACES | GUARDS)[name]

    real = every_interleaving(postgres, work, work)

    assert every_interleaving(lab, work, work) == real
    outcomes = {outcome for outcome, _ in real}
    assert any(map(is_damage, outcomes)) == (name in RACES)
    assert outcomes <= lab.explore(work, work)
    assert any(map(is_damage, lab.explore(work, work))) == (name in RACES)


@pytest.mark.parametrize("level", ["SERIALIZABLE", "REPEATABLE READ"])
def test_a_stricter_level_loses_no_update_on_either(lab, postgres, level):
    """The lab makes the second wait, where PostgreSQL lets it run and fails one of the two."""
    work = sells_after(MUG)
    work.options = {"isolation_level": level}

    for database in (lab, postgres):
        assert not any(both_won(each) for each, _ in every_interleaving(database, work, work))


def test_a_commit_takes_effect_though_its_client_never_hears_so(server, postgres):
    with psycopg.connect(server.url(), autocommit=True) as watcher:
        watcher.execute("DELETE FROM keys")
        client = psycopg.connect(server.url())
        client.execute("INSERT INTO keys VALUES (99, 1)")
        client.pgconn.send_query(b"COMMIT")
        client.close()

        assert wait_until(lambda: watcher.execute("SELECT key FROM keys").fetchall(), "it") == [
            (99,)
        ]


def statements(dice):
    item, key, units = dice.choice([1, 2]), dice.choice([7, 8]), dice.choice([0, 1])
    return [
        select(func.sum(stock.c.units)),
        select(func.count()).select_from(keys),
        select(stock.c.units).filter_by(id=item).with_for_update(),
        select(stock.c.id).order_by(stock.c.id).limit(1).with_for_update(skip_locked=True),
        TAKE.filter_by(id=item),
        TAKE.filter_by(id=item, units=units),
        stock.update().filter_by(id=item).values(units=5),
        stock.delete().filter_by(id=item),
        keys.insert().values(key=key, who=item),
        text(f"INSERT INTO keys VALUES ({key}, {item}) ON CONFLICT DO NOTHING"),
        keys.delete().filter_by(key=key),
        holds.insert().values(item=item, who=key),
    ]


def random_transaction(dice):
    chosen = [dice.choice(statements(dice)) for _ in range(3)]

    def work(db, who):
        results = (db.execute(each) for each in chosen)
        return tuple(each.scalar() if each.returns_rows else each.rowcount > 0 for each in results)

    return work


@pytest.mark.parametrize("seed", range(25))
def test_random_transactions_end_as_on_postgresql_unless_the_lab_waits_longer(lab, postgres, seed):
    dice = random.Random(seed)
    first, second = random_transaction(dice), random_transaction(dice)

    for at, (outcome, waited) in enumerate(every_interleaving(postgres, first, second)):
        ours, lab_waited = lab.play(first, second, at)
        assert lab_waited >= waited
        assert ours == outcome or lab_waited > waited, f"with a pause before step {at}"
