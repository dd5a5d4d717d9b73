"""What connectors must do on Greenplum's own tables and processes."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandboxlib.system import wait_until
from sandboxlib.worker import Worker
from support import unique
from support.client import Message
from support.connectors import UPSERT, Connector, own_database
from support.workspace import Workspace

pytestmark = pytest.mark.greenplum

SALES = """
    CREATE TABLE sales (id int, day date, amount int)
    WITH (appendonly = true, orientation = column, compresstype = zlib) DISTRIBUTED BY (id)
    PARTITION BY RANGE (day) (START ('2026-01-01') END ('2026-03-01') EVERY (interval '1 month'))
"""


@pytest.mark.timeout(600)
def test_a_worker_keeps_a_columnar_partitioned_table_in_step(private_database, kafka):
    """Each step leaves Greenplum without the state that it keeps for append-optimized files."""
    topic, model = kafka.topic(3), {}
    workspace = Workspace(port=private_database.coordinator.port)
    owner, login, server = workspace.role(), workspace.role(), workspace.server(kafka.bootstrap)
    workspace.db.run(f"GRANT {owner} TO {login}; GRANT USAGE ON FOREIGN SERVER {server} TO {owner}")
    db = workspace.connect(user=owner)
    db.run(SALES)
    db.run(f"CREATE FOREIGN TABLE f (id int, day date, amount int) SERVER {server} OPTIONS (topic '{topic}')")
    settings = {"insert_mode": "upsert", "pk_fields": "id", "delete_enabled": True, "poll_interval_ms": 100}
    connector = Connector(db, "sink", "f", "sales", **settings)
    Worker(private_database.folder / "worker").start(private_database, f"--dbname=user={login}")

    def send(ids, months, amount):
        """Rows for some keys, and a tombstone for the first."""
        model.update({n: (n, f"2026-0{months[n % len(months)]}-15", amount) for n in ids})
        rows = [Message(dict(zip(("id", "day", "amount"), model[n], strict=True)), str(n)) for n in ids]
        kafka.produce(topic, [*rows, Message(None, str(ids[0]))])
        del model[ids[0]]

    def is_in_step():
        assert connector.status() != "FAILED", connector.status("last_error")
        return connector.db.rows("SELECT id, day::text, amount FROM sales ORDER BY id") == sorted(
            model.values()
        )

    send(range(300), [1, 2], 1)
    wait_until(is_in_step, "the first rows")

    private_database.restart()
    connector.db = db = workspace.connect(user=owner)
    send(range(200, 500), [1, 2], 2)
    wait_until(is_in_step, "the rows after a restart")

    db.run(
        "ALTER TABLE sales ADD PARTITION march START ('2026-03-01') END ('2026-04-01')"
        " WITH (appendonly = true, orientation = column)"
    )
    send(range(500, 800), [2, 3], 3)
    wait_until(is_in_step, "the rows of a new partition")

    db.run("TRUNCATE sales")
    model.clear()
    send(range(300), [1, 2, 3], 4)
    wait_until(is_in_step, "the rows after a TRUNCATE")

    # A key whose day changes moves to another partition.
    send(range(100), [3, 1, 2], 5)
    wait_until(is_in_step, "the moved rows")
    connector.wait_for([0, 1305], "ARRAY[lag, messages]")


def test_append_optimized_tables_evolve_after_a_restart(private_database, kafka):
    workspace = Workspace(port=private_database.coordinator.port)
    owner, server = workspace.role(), workspace.server(kafka.bootstrap)
    workspace.db.run(f"GRANT USAGE ON FOREIGN SERVER {server} TO {owner}")
    prefix = unique("shop")
    topics = [kafka.topic(1, name=f"{prefix}.{name}") for name in ("sales", "made")]
    db = workspace.connect(user=owner)
    db.run(SALES)
    settings = {
        "auto_create": True,
        "auto_evolve": True,
        "auto_create_storage": "ao_row",
        "table_name_format": "${table}",
    }
    connector = Connector(db, "sink", None, None, topics=",".join(topics), **UPSERT | settings)

    steps = ({"id": 1, "day": "2026-01-15"}, {"id": 2, "note": 1}, {"id": 2, "note": 1.5})
    for row in steps:
        for topic in topics:
            kafka.produce(topic, [{"day": "2026-02-15"} | row])
        assert (connector.run(), connector.db.warnings) == (2, [])
        private_database.restart()
        connector.db = workspace.connect(user=owner)
    for name in ("sales", "made"):
        assert connector.db.rows(f"SELECT id, note::text FROM {name} ORDER BY id") == [(1, None), (2, "1.5")]


def test_a_row_with_no_partition_is_a_dead_letter(ordinary_db, kafka, table):
    db = ordinary_db
    db.run(SALES)
    topic = kafka.topic(2, [{"id": month, "day": f"2026-0{month}-01"} for month in (1, 2, 3)])
    connector = Connector(db, "sink", table("id int, day date", topic), "sales", errors_tolerance="all")
    assert (connector.run(), db.column("SELECT id FROM sales ORDER BY id")) == (3, [1, 2])
    db.run("ALTER TABLE sales ADD PARTITION march START ('2026-03-01') END ('2026-04-01')")
    assert connector.call("replay_dead_letters") == 1
    assert db.column("SELECT id FROM sales ORDER BY id") == [1, 2, 3]
    connector.call("drop_connector")


def test_a_row_that_changes_partition_keeps_its_other_columns(ordinary_db, kafka, table):
    db = ordinary_db
    db.run(f"{SALES}; ALTER TABLE sales ADD note text DEFAULT ''")
    db.run("INSERT INTO sales VALUES (1, '2026-01-01', 10, 'long'), (2, '2026-01-01', 20, 'long')")
    rows = [{"id": 1, "day": "2026-02-01 12:00", "note": "__debezium_unavailable_value"}]
    rows += [{"id": 2, "day": "2026-01-01 12:00", "note": "new"}]
    topic = kafka.topic(1, [{"op": "u", "after": row} for row in rows])
    source = table("id int, day timestamp, note text", topic, envelope="debezium")
    connector = Connector(db, "sink", source, "sales", insert_mode="upsert", pk_fields="id")
    owner = connector.status("owner")
    db.run(f"REVOKE DELETE ON sales FROM {owner}")
    assert "Grant DELETE" in connector.error("run_connector")
    db.run(f"GRANT DELETE ON sales TO {owner}")
    assert (connector.run(), connector.status("rows")) == (2, 2)
    assert db.rows("SELECT id, day::text, amount, note FROM sales ORDER BY id") == [
        (1, "2026-02-01", 10, "long"),
        (2, "2026-01-01", 20, "new"),
    ]
    connector.call("drop_connector")


def test_upserts_into_a_partitioned_table_take_turns(workspace, db, kafka, table):
    db.run(SALES)
    rows = [{"id": n % 3, "day": f"2026-0{1 + n % 2}-01"} for n in range(10)]
    source = table("id int, day date", kafka.topic(1, rows))
    settings = {"insert_mode": "upsert", "pk_fields": "id", "batch_size": 1}
    connectors = [Connector(workspace.connect(), "sink", source, "sales", **settings) for _ in "ab"]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(Connector.drain, connectors)) == [10, 10]
    assert db.column("SELECT id FROM sales ORDER BY id") == [0, 1, 2]
    for connector in connectors:
        connector.call("drop_connector")


def test_batches_leave_nothing_in_the_catalog_or_on_disk(sandbox, kafka):
    size = "SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE relnamespace = 11 AND NOT relisshared"
    with own_database() as dbname, Workspace(dbname=dbname) as workspace:
        db, topic = workspace.db, kafka.topic(1)
        db.run("CREATE TABLE t (id int)")
        source = workspace.table("id int", topic, workspace.server(kafka.bootstrap))
        connector = Connector(db, "sink", source, "t", errors_tolerance="all")
        before = db.value(size)
        for n in range(10):
            kafka.produce(topic, [{"id": n}, "bad"])
            assert (connector.run(), connector.run()) == (2, 0)
        assert db.value(size) == before

        oid = db.value("SELECT oid FROM pg_database WHERE datname = %s", dbname)
        folders = [server.data / "base" / "pgsql_tmp" for server in sandbox.database.segments]
        kafka.produce(topic, [{"id": 10}, "bad"])
        db.run("BEGIN")
        connector.run()
        assert all(list(folder.glob(f"*stage.{oid}.*")) for folder in folders)
        db.run("COMMIT")
        assert not any(list(folder.glob(f"*stage.{oid}.*")) for folder in folders)


@pytest.mark.usefixtures("ordinary_db")
def test_a_load_works_where_the_optimizer_is_locked(db, kafka, table, group):
    role = db.value("SELECT current_user")
    source = table("id int", kafka.topic(1, [{"id": 1}]), offset_storage="table", consumer_group=group)
    db.run(f"RESET SESSION AUTHORIZATION; SET optimizer_control = off; SET SESSION AUTHORIZATION {role}")
    assert db.run(f"CREATE TABLE t AS SELECT * FROM {source}").rowcount == 1
    db.run("RESET SESSION AUTHORIZATION; RESET optimizer_control")


@pytest.mark.usefixtures("ordinary_db")
@pytest.mark.parametrize("optimizer", ["on", "off"])
def test_a_sink_needs_the_optimizer_unlocked_or_off(db, kafka, table, sink, optimizer):
    if optimizer == "on" and db.value("SHOW optimizer") == "off":
        pytest.skip("this Greenplum has no ORCA")
    role = db.value("SELECT current_user")
    set_control = f"RESET SESSION AUTHORIZATION; SET optimizer_control = %s; SET SESSION AUTHORIZATION {role}"
    connector = sink(table("id int", kafka.topic(1, [{"id": 1}])), "id int")
    db.run(f"SET optimizer = {optimizer}")
    db.run(set_control, "off")
    if optimizer == "on":
        assert "set optimizer_control to on" in connector.error("run_connector").hint
        db.run(set_control, "on")
    assert connector.run() == 1 and db.value("SHOW optimizer") == optimizer


@pytest.mark.parametrize("optimizer", ["on", "off"])
def test_the_views_and_functions_work_in_scripts(db, kafka, table, optimizer):
    if optimizer == "on" and db.value("SHOW optimizer") == "off":
        pytest.skip("this Greenplum has no ORCA")
    db.run(f"SET optimizer = {optimizer}; CREATE TABLE t (id int)")
    connector = Connector(db, "sink", table("id int", kafka.topic(1, ["bad"])), "t", errors_tolerance="all")
    db.run(f"""
        DO $$
        DECLARE
            each record;
        BEGIN
            FOR each IN SELECT name FROM kafka.connector_status WHERE name = '{connector.name}' LOOP
                PERFORM kafka.run_connector(each.name);
            END LOOP;
        END$$""")
    per_letter = "SELECT kafka.run_connector(connector) FROM kafka.dead_letters WHERE connector = %s"
    assert "loop in a DO block" in db.error(per_letter, connector.name)
    assert db.value("SHOW optimizer") == optimizer
    for view in ("connector_tasks", "connector_runs", "dead_letters"):
        joined = f"kafka.{view} v JOIN kafka.connector_status s ON s.name = v.connector"
        db.run(
            f"CREATE TABLE copy AS SELECT connector, s.messages FROM {joined} WHERE name = %s", connector.name
        )
        assert db.rows("SELECT * FROM copy") == [(connector.name, 1)]
        db.run("DROP TABLE copy")
    connector.call("drop_connector")


def test_a_connector_is_created_in_the_extensions_own_transaction(kafka):
    with own_database(with_extension=False) as dbname, Workspace(dbname=dbname) as workspace:
        db = workspace.db
        # This leaves idle readers on the segments.
        db.run("CREATE TABLE t (id int); SELECT FROM t a JOIN t b ON a.id + 1 = b.id + 2")
        db.run("BEGIN; CREATE EXTENSION kafka_fdw")
        source = workspace.table("id int", kafka.topic(1, [{"id": 1}]), workspace.server(kafka.bootstrap))
        config = {"connector.class": "sink", "foreign.table": source, "table.name": "t"}
        db.run("SELECT kafka.create_connector('c', %s)", json.dumps(config))
        assert db.value("SELECT kafka.run_connector('c')") == 1
        db.run("COMMIT")
        assert db.column("SELECT id FROM t") == [1]
