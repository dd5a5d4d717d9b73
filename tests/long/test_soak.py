"""One session and one worker load and write through faults, and must not grow.

`make soak` runs this at length.
"""

import contextlib
import itertools
import os
import signal
import statistics
import time
from collections import Counter

import psycopg
import pytest

from sandboxlib.database import DATABASE
from sandboxlib.system import wait_until
from sandboxlib.worker import Worker
from support.client import Client
from support.connectors import Connector, request
from support.processes import footprint
from support.workspace import Workspace

SECONDS = int(os.environ.get("SOAK_SECONDS", "60"))
LEAST_ROUNDS = 24
ROUNDS_A_FAULT = 7
# Greenplum 6 itself loses this much on each INSERT that redistributes rows, to any table.
MOTION_LEAK_KB = 8
COLUMNS = "id int, doc jsonb, __partition int, __offset bigint"
ROWS = "(id, doc) SELECT n, ('{\"n\": [' || n || ']}')::jsonb FROM generate_series(1, 100) n"
# A cancel, a broker or a registry out of reach, and the errors that the statements ask for.
EXPECTED = {"57014", "HV00N", "08006", "22012", "42704"}


def prepare(workspace, server, client):
    """Returns the statements of one round."""

    def table(topic, columns=COLUMNS, **options):
        return workspace.table(columns, topic, server, delivery_timeout_ms=1000, **options)

    db = workspace.db
    db.run(f"CREATE TABLE loaded ({COLUMNS}); CREATE TABLE sunk (LIKE loaded)")
    statements = []
    for form in "json", "csv", "avro", "protobuf":
        topic = client.topic(3, name=form)
        t = table(
            topic, format=form, offset_storage="kafka", consumer_group=form, transactional=form == "csv"
        )
        statements += [f"INSERT INTO {t} {ROWS}", f"SELECT count(doc) FROM {t}"]
    exact = table("json", offset_storage="table", consumer_group="exact", name="exact")
    bad = client.topic(3, ["{", {"id": "x"}, {"id": 1}] * 10)
    Connector(db, "sink", exact, "sunk")
    return [
        *statements,
        f"INSERT INTO loaded TABLE {exact}",
        f"TABLE {table(bad, 'id int, __error text', error_action='keep')}",
        f"SELECT 1 / (id - 50) FROM {table('json')} WHERE __offset < 1000",
        f"INSERT INTO {exact} (id, __partition) VALUES (1, 99)",
        f"SET LOCAL statement_timeout = '30ms'; TABLE {table(client.topic(3), end_offset='none')}",
        f"SELECT * FROM kafka.consumer_lag('{server}', 'exact', 'json')",
        f"SELECT * FROM kafka.peek('{server}', 'json')",
        f"SELECT * FROM kafka.check('{server}')",
    ]


@contextlib.contextmanager
def paused(broker):
    os.kill(broker.pid, signal.SIGSTOP)
    yield
    os.kill(broker.pid, signal.SIGCONT)


@contextlib.contextmanager
def killed(broker):
    broker.kill()
    yield
    broker.start()


def measure(database, worker):
    """None if a process ended meanwhile."""
    titles = [item for server in database.servers for item in server.children().items()]
    with contextlib.suppress(OSError, TypeError):
        return footprint([worker.pid, *(pid for pid, title in titles if f" {DATABASE} " in title)])


@pytest.mark.timeout(SECONDS + 400)
def test_nothing_grows(private_database, private_kafka, registry, segments):
    cluster = private_kafka()
    client = Client(cluster.bootstrap)
    workspace = Workspace(port=private_database.coordinator.port)
    db = workspace.db
    patience = {"connect_timeout_ms": 1000, "offset_fetch_timeout_ms": 1000}
    server = workspace.server(cluster.bootstrap, schema_registry_url=registry.url, **patience)
    statements = prepare(workspace, server, client)
    worker = Worker(private_database.folder / "worker")
    worker.start(private_database, "--trust-logins", "--jobs=1")
    outcomes, samples = Counter(), []

    def attempt(statement):
        try:
            with db.connection.transaction():
                for part in statement.split(";"):
                    db.run(part)
            outcomes["done"] += 1
        except psycopg.Error as error:
            assert error.sqlstate in EXPECTED, statement
            outcomes[error.sqlstate] += 1

    faults, victims = itertools.cycle([paused, paused, killed]), itertools.cycle(statements)
    end = time.monotonic() + SECONDS
    while time.monotonic() < end or len(samples) < LEAST_ROUNDS:
        for _ in range(ROUNDS_A_FAULT):
            for statement in statements:
                attempt(statement)
            assert request(worker.address, "GET", "/metrics", login="postgres:")[0] == 200
            samples += filter(None, [measure(private_database, worker)])
        with next(faults)(cluster.brokers[0]):
            for statement in itertools.islice(victims, 3):
                attempt(statement)
        outcomes["faults"] += 1

    quarter = len(samples) // 4
    medians = [
        [statistics.median(column) for column in zip(*samples[start : start + quarter], strict=True)]
        for start in range(0, 4 * quarter, quarter)
    ]
    print(f"\n{len(samples)} rounds: {dict(outcomes)}\nthreads, descriptors and kB, by quarter: {medians}")
    # The first quarter is for warming up.
    early, late = medians[1], medians[3]
    if segments:
        inserts = sum(statement.startswith("INSERT") for statement in statements)
        late[2] -= MOTION_LEAK_KB * inserts * outcomes["faults"] * ROUNDS_A_FAULT / 2
    # A client more or less, in each server, is not growth.
    for before, after, slack in zip(early, late, (6, 12, 1000), strict=True):
        assert after <= before * 1.05 + slack * (segments + 1)
    assert outcomes["done"] > outcomes.total() / 2

    total = len(client.consume("json"))
    assert total > 0
    db.run("INSERT INTO loaded TABLE exact")
    for target in "loaded", "sunk":
        counts = f"SELECT count(*), count(DISTINCT __offset * 3 + __partition) FROM {target}"
        wait_until(lambda query=counts: db.rows(query) == [(total, total)], f"each message in {target}", 90)
