"""A table is followed through the real Debezium and a sink, while processes are killed."""

import contextlib
import random

import pytest

from sandboxlib.connect import KafkaConnect
from sandboxlib.database import DATABASE, USER, Database
from sandboxlib.installation import Installation, find_pg_config
from sandboxlib.system import HOST, SandboxError, wait_until
from sandboxlib.worker import Worker
from support.client import Client
from support.connectors import Connector, own_database
from support.session import Session
from support.workspace import Workspace

COLUMNS = "id int PRIMARY KEY, n int, price numeric(8,2), big text"
CONTENT = "SELECT id, n, price, md5(big) FROM t ORDER BY id"


def change(origin, rng, count):
    """Most changes leave the TOASTed column alone, so that Debezium leaves it out."""
    for _ in range(count):
        keys = origin.column("SELECT id FROM t ORDER BY id")
        free = rng.choice([key for key in range(1000) if key not in keys])
        big = rng.randbytes(3000).hex()
        insert = ("INSERT INTO t VALUES (%s, 0, 1.25, %s)", free, big)
        key = rng.choice(keys or [0])
        statements = [
            insert,
            insert,
            ("UPDATE t SET n = n + 1, price = price + 0.01 WHERE id = %s", key),
            ("UPDATE t SET n = n + 1 WHERE mod(id - %s, 3) = 0", key),
            ("UPDATE t SET big = %s WHERE id = %s", big, key),
            ("UPDATE t SET id = %s WHERE id = %s", free, key),
            ("DELETE FROM t WHERE id = %s", key),
        ]
        origin.run(*rng.choice(statements))


def start_origin(sandbox, stack):
    """Debezium reads PostgreSQL, whichever database the sink is in."""
    folder = sandbox.scratch("origin")
    installation = Installation.create(folder / "root", find_pg_config("postgres"))
    database = Database.create(folder, installation, settings={"wal_level": "logical"})
    stack.callback(database.stop)
    session = stack.enter_context(contextlib.closing(Session(port=database.coordinator.port)))
    session.run(f"CREATE TABLE t ({COLUMNS}); ALTER TABLE t ALTER big SET STORAGE EXTERNAL")
    return session, {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": HOST,
        "database.port": database.coordinator.port,
        "database.user": USER,
        "database.dbname": DATABASE,
        "topic.prefix": "origin",
    }


def test_the_target_ends_equal_to_the_source(sandbox, private_kafka, create_table):
    rng = random.Random(7)
    cluster = private_kafka()
    topic = Client(cluster.bootstrap).topic(1, name="origin.public.t")
    with contextlib.ExitStack() as stack:
        debezium = KafkaConnect(sandbox.scratch("connect"))
        debezium.launch(cluster.bootstrap)
        stack.callback(debezium.kill)
        origin, config = start_origin(sandbox, stack)

        dbname = stack.enter_context(own_database())
        workspace = stack.enter_context(Workspace(dbname=dbname))
        db = workspace.db
        columns = COLUMNS.replace(" PRIMARY KEY", "")
        source = workspace.table(columns, topic, workspace.server(cluster.bootstrap), envelope="debezium")
        create_table("t", COLUMNS, db)
        settings = {"insert_mode": "upsert", "pk_fields": "id", "delete_enabled": True, "batch_size": 25}
        connector = Connector(db, "sink", source, "t", poll_interval_ms=100, **settings)
        workers = [Worker(sandbox.scratch("worker")) for _ in range(2)]

        def start_workers():
            for number, worker in enumerate(workers):
                if not worker.pid:
                    worker.start(sandbox.database, f"--dbname={dbname}", "--jobs=1", f"--worker-id={number}")

        def kill_worker():
            workers[int(connector.status("coalesce(worker, '0')"))].kill()
            start_workers()

        def kill_backends():
            victims = "FROM pg_stat_activity WHERE datname = %s AND application_name IN ('0', '1')"
            assert db.rows(f"SELECT pg_terminate_backend(pid) {victims}", dbname)

        def kill_broker():
            cluster.brokers[0].kill()
            cluster.start()

        def holds(condition):
            assert connector.status() != "FAILED", connector.status("last_error")
            return condition

        def wait_for(condition, what):
            try:
                wait_until(lambda: holds(condition()), what, 60)
            except SandboxError as error:
                state = connector.status("(state, worker, messages, last_error)::text")
                logs = "\n".join(process.recent_log() for process in (*workers, debezium))
                pytest.fail(
                    f"{error}: {state}; the topic ends at {Client(cluster.bootstrap).ends(topic)}\n{logs}"
                )

        start_workers()
        for worker in workers:
            stack.callback(worker.kill)
        change(origin, rng, 10)
        debezium.add("origin", config)
        for fault in (kill_worker, kill_backends, kill_broker, kill_worker):
            loaded = connector.status("messages")
            change(origin, rng, 20)
            wait_for(lambda n=loaded: connector.status("messages") > n, f"a batch before {fault.__name__}")
            fault()
        change(origin, rng, 20)

        wanted = origin.rows(CONTENT)
        assert len(wanted) > 5
        wait_for(lambda: db.rows(CONTENT) == wanted, "equal tables")
