"""A sink's tasks run at the same time, each on its own partitions."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandboxlib.system import wait_until
from support.connectors import UPSERT, Connector, drain_together, event, heap_only, run_task


@pytest.fixture
def workspace(worker_workspace):
    return worker_workspace


def waiting_sessions(db):
    return db.value(
        "SELECT count(*) FROM pg_locks WHERE NOT granted"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )


@pytest.mark.postgres
@pytest.mark.parametrize("settings", [{}, UPSERT], ids=["insert", "upsert"])
@heap_only
def test_a_task_goes_on_while_another_waits(workspace, db, kafka, table, sink, start_worker, settings):
    topic = kafka.topic(2, [{"id": n} for n in range(10)])
    source = table("id int, __partition int", topic)
    db.run("CREATE TABLE t (id int PRIMARY KEY, __partition int)")
    # The first task waits to see whether this row stays.
    holder = workspace.connect()
    holder.run("BEGIN; INSERT INTO t VALUES (0)")
    connector = sink(source, None, tasks_max=2, **settings)
    start_worker()
    odd = [1, 3, 5, 7, 9]
    wait_until(lambda: db.column("SELECT id FROM t ORDER BY 1") == odd, "the second task")
    kafka.produce(topic, [{"id": 10}, {"id": 11}])
    wait_until(lambda: db.column("SELECT id FROM t ORDER BY 1") == [*odd, 11], "its next batch")
    holder.run("ROLLBACK")
    connector.wait_for(12, "messages")
    assert db.column("SELECT id FROM t ORDER BY 1") == list(range(12))
    assert (connector.status("errors"), connector.run()) == (0, 0)


@pytest.mark.parametrize(
    "settings",
    [{}, {"offsets_initial": "2001-01-01"}, {"offsets_initial": "group"}, {"errors_tolerance": "all"}],
    ids=["earliest", "time", "group", "letters"],
)
def test_each_message_is_loaded_once(workspace, db, kafka, server, table, sink, settings):
    is_tolerant = "errors_tolerance" in settings
    ids = [None if is_tolerant and n % 50 == 7 else n for n in range(600)]
    topic = kafka.topic(5, [{"id": n, f"field {(n or 0) // 100}": 1} for n in ids])
    source = table("id int", topic)
    connector = sink(source, "id int NOT NULL", tasks_max=3, batch_size=40, **settings)
    assert drain_together([workspace.connect() for _ in range(3)], connector) == 600
    assert db.column("SELECT id FROM t ORDER BY 1") == [n for n in ids if n is not None]
    assert connector.status("ARRAY[messages, dead_letters, lag]") == [600, ids.count(None), 0]
    assert len(connector.status("ignored_fields")) == 6
    runs = db.column("SELECT batch FROM kafka.connector_runs WHERE connector = %s ORDER BY 1", connector.name)
    assert runs == list(range(1, connector.status("batches") + 1))
    lag = "SELECT sum(lag) FROM kafka.consumer_lag(%s, %s, %s)"
    assert (connector.run(), db.value(lag, server, f"connect-{connector.name}", topic)) == (0, 0)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["unique", "no index"])
def test_one_key_in_several_tasks_ends_at_its_highest_version(workspace, db, kafka, table, sink, key):
    rng = random.Random(key)
    rows = [{"id": rng.randrange(25), "version": n} for n in rng.sample(range(300), 300)]
    source = table(
        "id int, version int", kafka.topic(3, [event("u", **row) for row in rows]), envelope="debezium"
    )
    connector = sink(
        source, f"id int {key}, version int", tasks_max=3, batch_size=20, version_field="version", **UPSERT
    )
    assert drain_together([workspace.connect() for _ in range(3)], connector) == 300
    wanted = {row["id"]: row["version"] for row in sorted(rows, key=lambda row: row["version"])}
    assert db.rows("SELECT * FROM t ORDER BY 1") == sorted(wanted.items())


def test_tasks_create_and_widen_one_table(workspace, db, kafka, server):
    rows = [{"id": n, f"c{n // 60}": n} for n in range(240)]
    topic = kafka.topic(3, rows)
    settings = {"server": server, "topics": topic, "table_name_format": "made", "batch_size": 20}
    connector = Connector(db, "sink", None, None, auto_create=True, auto_evolve=True, tasks_max=3, **settings)
    assert drain_together([workspace.connect() for _ in range(3)], connector) == 240
    assert db.rows("SELECT id, coalesce(c0, c1, c2, c3) FROM made ORDER BY 1") == [(n, n) for n in range(240)]
    assert connector.status("errors") == 0


@heap_only
def test_after_batch_sees_what_the_last_one_did(workspace, db, kafka, table, sink):
    db.run("CREATE TABLE totals (n bigint); INSERT INTO totals VALUES (0)")
    add = "INSERT INTO totals SELECT (SELECT max(n) FROM totals) + count(*) FROM batch; DELETE FROM t"
    source = table("id int", kafka.topic(3, [{"id": n} for n in range(300)]))
    connector = sink(source, "id int", tasks_max=3, batch_size=20, after_batch=add)
    drain_together([workspace.connect() for _ in range(3)], connector)
    assert db.value("SELECT max(n) FROM totals") == 300


@heap_only
def test_a_running_task_holds_off_what_needs_its_partitions(workspace, db, kafka, table, sink):
    connector = sink(table("id int", kafka.topic(2, [{"id": n} for n in range(4)])), "id int", tasks_max=2)
    first, second, third = (workspace.connect() for _ in range(3))
    first.run("BEGIN")
    assert run_task(first, connector, 0) == 2
    with ThreadPoolExecutor(2) as pool:
        again = pool.submit(run_task, second, connector, 0)
        wait_until(lambda: waiting_sessions(db) == 1, "the same task to wait")
        whole = pool.submit(third.value, "SELECT kafka.run_connector(%s)", connector.name)
        wait_until(lambda: waiting_sessions(db) == 2, "run_connector to wait")
        first.run("COMMIT")
        assert (again.result(), whole.result()) == (0, 2)
    assert db.column("SELECT id FROM t ORDER BY 1") == [0, 1, 2, 3]


@heap_only
def test_a_transaction_cannot_go_on_from_a_tasks_view_of_the_others(db, kafka, table, sink):
    connector = sink(table("id int", kafka.topic(2, [{"id": 0}, {"id": 1}])), "id int", tasks_max=2)
    db.run("BEGIN")
    run_task(db, connector, 0)
    assert "already run a task" in str(connector.error("run_connector"))


@pytest.mark.greenplum
@pytest.mark.parametrize(("key", "waits"), [("PRIMARY KEY", 1), ("", 0)], ids=["unique", "no index"])
@heap_only
def test_inserts_that_could_deadlock_across_segments_take_turns(
    workspace, db, kafka, table, sink, key, waits
):
    db.run("CREATE SEQUENCE written CACHE 1")
    source = table("id int", kafka.topic(2, [{"id": 0}, {"id": 1}]))
    connector = sink(source, f"id int {key}, n int DEFAULT nextval('written')", tasks_max=2)
    first, second = workspace.connect(), workspace.connect()
    first.run("BEGIN")
    run_task(first, connector, 0)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(run_task, second, connector, 1)
        # Every batch takes the turn at its end. The sequence shows whether it has written by then.
        wait_until(lambda: waiting_sessions(db) == 1, "the second task to wait")
        written = db.value("SELECT nextval('written')") - 1
        first.run("COMMIT")
    assert (written, other.result()) == (2 - waits, 1)


@pytest.mark.postgres
@heap_only
def test_a_key_that_comes_while_others_are_locked_is_locked_too(workspace, db, kafka, table, sink):
    source = table("id int, v int", kafka.topic(1, [{"id": 1, "v": 1}, {"id": 2, "v": 65}]))
    connector = sink(source, "id int PRIMARY KEY, v int", version_field="v", **UPSERT)
    db.run("""INSERT INTO t VALUES (1, 0);
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER pause BEFORE UPDATE ON t EXECUTE FUNCTION pause()""")
    waits_for = f"SELECT count(*) FROM pg_locks WHERE pid = {db.pid} AND locktype = %s AND NOT granted"
    other = workspace.connect()
    other.run("SELECT pg_advisory_lock(1)")
    other.run("BEGIN; SELECT FROM t FOR UPDATE; INSERT INTO t VALUES (2, 10)")
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(connector.run)
        wait_until(lambda: other.value(waits_for, "transactionid"), "the first row")
        other.run("COMMIT")
        wait_until(lambda: other.value(waits_for, "advisory"), "the UPDATE")
        free = other.column("SELECT id FROM t FOR UPDATE SKIP LOCKED")
        other.run("SELECT pg_advisory_unlock(1)")
    assert (free, batch.result()) == ([], 2)
    assert db.rows("SELECT * FROM t ORDER BY 1") == [(1, 1), (2, 65)]
