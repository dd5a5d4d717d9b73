"""A sink's batches end inside a backlog: each partition is stopped in time, and a worker's batch may grow."""

import random

import psycopg
import pytest

from support.connectors import heap_only, run_task
from support.loads import produce_in_transaction, transactional_producer

DEFAULT_BATCH = 100_000
ROWS = 450_000


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


@heap_only
def test_batches_take_each_committed_message_once(db, kafka, table, sink, group):
    rng, topic, wanted = random.Random(1), kafka.topic(5), []
    producer = transactional_producer(kafka, group)
    for turn in range(12):
        rows = [
            {"id": 1000 * turn + n, "pad": "x" * rng.choice([1, 3000])} for n in range(rng.randrange(1, 400))
        ]
        outcome = rng.choice(["commit", "commit", "abort"])
        produce_in_transaction(kafka, producer, topic, rows, outcome)
        wanted += [row["id"] for row in rows if outcome == "commit"]
    connector = sink(table("id int", topic), "id int", batch_size=250)
    sizes = [*iter(connector.run, 0)]
    assert db.column("SELECT id FROM t ORDER BY 1") == wanted
    assert max(sizes) == 250


@pytest.fixture
def backlog(db, kafka, table):
    """backlog(value) is a table over the numbers up to ROWS, as that expression of n."""

    def fill(value="n"):
        source = table("id int, __partition int", kafka.topic(3))
        # An INSERT would send them in no set order on Greenplum.
        rows = f"SELECT {value} AS id, n % 3 AS __partition FROM generate_series(1, {ROWS}) n"
        db.run("SELECT kafka.publish(%s, %s)", source, rows)
        return source

    return fill


def has_all_once(db):
    return db.rows("SELECT count(*), sum(id) FROM t") == [(ROWS, ROWS * (ROWS + 1) // 2)]


@pytest.mark.parametrize("tasks", [1, 2])
def test_a_workers_batch_grows_while_it_is_young(db, backlog, sink, tasks):
    connector = sink(backlog(), "id int", tasks_max=tasks)
    db.run("BEGIN")
    run_task(db, connector, 0)
    db.run("ROLLBACK")
    for task in range(tasks):
        while run_task(db, connector, task):
            pass
    assert has_all_once(db)
    assert connector.status("ARRAY[messages, rows, lag]") == [ROWS, ROWS, 0]
    first = (
        "SELECT messages > %s OR duration >= '1 s' FROM kafka.connector_runs"
        " WHERE connector = %s AND batch = 1"
    )
    assert db.value(first, DEFAULT_BATCH, connector.name)


@heap_only
def test_a_growing_batch_may_be_cancelled_at_any_moment(db, backlog, sink):
    connector, rng, cancels = sink(backlog(), "id int"), random.Random(1), 0
    revision = db.value("SELECT revision FROM kafka._own_tasks WHERE connector = %s", connector.name)
    for turn in range(12):
        db.run(f"BEGIN; SET LOCAL statement_timeout = {int(rng.uniform(15, 30) * 1.4**turn)}")
        try:
            db.run("SELECT FROM kafka._run_task(%s, 0, %s)", connector.name, revision)
        except psycopg.errors.QueryCanceled:
            cancels += 1
        except psycopg.InternalError as error:
            # So Greenplum 6 reports a cancel that comes as a subtransaction begins or ends.
            assert "cdbtm.c" in str(error) or "xact.c" in str(error)
        db.run("END")
    connector.drain()
    assert cancels > 0 and has_all_once(db)


@heap_only
def test_other_batches_keep_their_size(db, backlog, sink):
    connector = sink(backlog(), "id int")
    assert connector.run() == DEFAULT_BATCH
    connector.alter(errors_tolerance="all")
    assert run_task(db, connector, 0) == DEFAULT_BATCH
    connector.alter(errors_tolerance="none", batch_size=DEFAULT_BATCH)
    assert run_task(db, connector, 0) == DEFAULT_BATCH


@heap_only
def test_a_bad_message_in_a_later_part_waits_for_its_own_batch(db, backlog, sink):
    connector = sink(backlog("nullif(n, 150000)"), "id int NOT NULL")
    assert run_task(db, connector, 0) == DEFAULT_BATCH
    assert db.value("SELECT count(*) FROM t") == DEFAULT_BATCH
    assert "null value" in str(connector.error("run_connector"))
    db.run("ALTER TABLE t ALTER id DROP NOT NULL")
    assert connector.drain() == ROWS - DEFAULT_BATCH
    db.run("UPDATE t SET id = 150000 WHERE id IS NULL")
    assert has_all_once(db)


@heap_only
def test_a_first_batch_stores_the_starts_of_the_other_tasks(db, backlog, sink):
    connector = sink(backlog(), "id int", tasks_max=2, offsets_initial="2001-01-01")
    assert run_task(db, connector, 0) == DEFAULT_BATCH
    assert len(connector.call("connector_offsets")["offsets"]) == 3
