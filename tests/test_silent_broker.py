"""A broker that takes connections and never answers, from the start or from some moment on."""

import os
import signal
import socket
import time
from pathlib import Path

import psycopg
import pytest

from sandboxlib.system import wait_until
from support.client import Client
from support.connectors import Connector
from support.loads import COLUMNS, ends_early, ids, in_background, numbered
from support.processes import session_pids

LONG = 80_000


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def patient_server(workspace, brokers, patience):
    return workspace.server(brokers, connect_timeout_ms=patience, offset_fetch_timeout_ms=patience)


def every_use(workspace, server, patience, segments):
    """A statement for each way to reach topic t."""
    db, group = workspace.db, workspace.schema

    def table(**options):
        return workspace.table(COLUMNS, "t", server, delivery_timeout_ms=patience, **options)

    target = f"{server}_target"
    db.run(f"CREATE TABLE {target} (id int); INSERT INTO {target} VALUES (1)")
    connectors = [
        Connector(db, "sink", table(), target),
        Connector(db, "source", table(), target, mode="bulk"),
    ]
    calls = [
        f"topic_info('{server}')",
        f"consumer_groups('{server}')",
        f"peek('{server}', 't')",
        f"infer_table('{server}', 't')",
        f"consumer_lag('{server}', '{group}', 't')",
        f"offsets_info('{server}', '{group}', 't')",
        f"set_offset('{server}', '{group}', 't', 0, 0)",
        f"reset_offsets('{server}', '{group}', 't', 'earliest')",
        *(f"run_connector('{connector.name}')" for connector in connectors),
    ]
    return [
        f"TABLE {table()}",
        f"TABLE {table(end_offset='none', batch_timeout_ms=patience)}",
        f"TABLE {table(offset_storage='kafka', consumer_group=group)}",
        f"TABLE {table(offset_storage='table', consumer_group=group)}",
        f"ANALYZE {table()}",
        f"INSERT INTO {table()} VALUES (1)",
        f"INSERT INTO {table(transactional=True)} VALUES (1)",
        *(f"SELECT * FROM kafka.{call}" for call in calls),
        *([] if segments else [f"IMPORT FOREIGN SCHEMA kafka FROM SERVER {server} INTO {workspace.schema}"]),
    ]


def wait_for_exit(pids):
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "the backends to exit", 10)


def test_everything_ends_on_time(db, workspace, silent_port, segments):
    server = patient_server(workspace, silent_port, 300)
    for statement in every_use(workspace, server, 300, segments):
        error = ends_early(lambda s=statement: db.error(s), 8)
        assert error.sqlstate == "HV00N" and "timed out after 300 ms" in error, statement
    found = ends_early(lambda: db.column("SELECT problem FROM kafka.check(%s)", server), 8)
    assert ["timed out" in problem for problem in found] == [True] * (segments + 1)


def test_everything_can_be_cancelled_and_the_backend_exits(db, workspace, silent_port, segments):
    server = patient_server(workspace, silent_port, LONG)
    statements = [*every_use(workspace, server, LONG, segments), f"SELECT kafka.check('{server}')"]
    db.run("SET statement_timeout = '300ms'")
    for statement in statements:
        assert ends_early(lambda s=statement: db.error(s), 5).sqlstate == "57014", statement

    db.run("SET statement_timeout = 0")
    pids = session_pids(db, segments)
    insert = in_background(db.run, next(s for s in statements if s.startswith("INSERT")))
    time.sleep(0.5)
    workspace.connect().run("SELECT pg_terminate_backend(%s)", db.pid)
    assert isinstance(insert.exception(10), psycopg.OperationalError)
    wait_for_exit(pids)


def test_a_broker_that_falls_silent(db, workspace, private_kafka, segments, group):
    cluster = private_kafka()
    Client(cluster.bootstrap).topic(3, numbered(0, 9), name="t")
    server = patient_server(workspace, cluster.bootstrap, LONG)
    statements = every_use(workspace, server, LONG, segments)

    # Each of these sessions is left with work for its COMMIT.
    load = workspace.table(COLUMNS, "t", server, offset_storage="table", consumer_group=group)
    write = workspace.table(COLUMNS, "t", server, transactional=True)
    loader, writer, leaver = (workspace.connect() for _ in range(3))
    loader.run(f"BEGIN; CREATE TABLE loaded AS SELECT id FROM {load}")
    for session in writer, leaver:
        session.run(f"BEGIN; INSERT INTO {write} SELECT generate_series(100, 130)")
    pids = session_pids(leaver, segments)
    db.run(statements[0])

    os.kill(cluster.brokers[0].pid, signal.SIGSTOP)
    db.run("SET statement_timeout = '300ms'")
    for statement in statements:
        assert ends_early(lambda s=statement: db.error(s), 5).sqlstate == "57014", statement
    db.run("SET statement_timeout = 0")

    leaver.close()
    wait_for_exit(pids)
    commits = [in_background(loader.run, "COMMIT"), in_background(writer.error, "COMMIT")]
    wait_until(
        lambda: db.value(
            "SELECT count(*) FROM pg_tables WHERE schemaname = %s AND tablename = 'loaded'", workspace.schema
        ),
        "the commit",
    )
    time.sleep(0.5)
    loader.cancel()
    writer.cancel()
    commits[0].result(10)
    assert commits[1].result(10).sqlstate == "57014"
    assert "Kafka was not told" in loader.warnings[-1] and ids(db, "loaded") == [*range(9)]
