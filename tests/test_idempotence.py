"""Writing to brokers that refuse idempotence."""

import json
import random

import pytest

from sandboxlib.system import wait_until
from support.client import Client
from support.connectors import Connector
from support.loads import in_background
from support.publishers import by_key

PRODUCE, INIT_PRODUCER_ID = 0, 22
NOT_LEADER, NOT_ENOUGH_REPLICAS, CLUSTER_DENIED, UNSUPPORTED_VERSION, OLD_FORMAT = 6, 19, 31, 35, 43
STORAGE_ERROR, UNSUPPORTED_COMPRESSION, HANG_UP = 56, 76, -195
ROWS = "SELECT n, (n % 7)::text AS __key, repeat('x', n % 90) AS pad FROM generate_series(1, {}) n ORDER BY n"


@pytest.fixture
def mock_table(workspace, mock):
    mock.create_topic("t", 4, 3)
    quick = {"rdkafka.retry.backoff.ms": 5, "rdkafka.reconnect.backoff.ms": 5}
    server = workspace.server(mock.bootstrap, **quick)
    return lambda **options: workspace.table("n int, pad text, __key text", "t", server, **options)


def assert_in_order(mock, count):
    """A batch whose answer was lost comes twice, so both the first copies and the last must be in order."""
    found = by_key(Client(mock.bootstrap).consume("t"), "n")
    for key in range(7):
        values, expected = found[str(key).encode()], [*range(key or 7, count + 1, 7)]
        assert [*dict.fromkeys(values)] == [*dict.fromkeys(values[::-1])][::-1] == expected


@pytest.mark.parametrize(
    ("count", "tuning"),
    [
        (30_000, {}),
        (2000, {"rdkafka.batch.num.messages": 100, "rdkafka.linger.ms": 0}),
        (2000, {"rdkafka.batch.size": 10_000}),
        (2000, {"rdkafka.message.max.bytes": 10_000}),
        (2000, {"rdkafka.queue.buffering.max.messages": 100}),
    ],
    ids=["defaults", "count", "batch size", "request size", "queue"],
)
def test_order_is_kept_through_retries(db, mock, mock_table, count, tuning):
    faults = [0, 0, 0, 0, NOT_ENOUGH_REPLICAS, NOT_ENOUGH_REPLICAS, NOT_LEADER, STORAGE_ERROR, HANG_UP]
    mock.fail_requests(PRODUCE, NOT_ENOUGH_REPLICAS, *random.Random(1).choices(faults, k=30))
    for broker in (1, 2, 3):
        mock.set_delay(broker, 5)
    table = mock_table(idempotent=False, **tuning)
    assert db.value("SELECT kafka.publish(%s, %s)", table, ROWS.format(count)) == count
    assert_in_order(mock, count)


def test_rows_without_keys_are_spread(db, kafka, table):
    """The library moves on to another partition only as time passes."""
    topic = kafka.topic(8)
    rows = "SELECT n FROM generate_series(1, 12) n WHERE pg_sleep(0.05 + 0 * n) IS NOT NULL"
    db.run("SELECT kafka.publish(%s, %s)", table("n int", topic, idempotent=False), rows)
    assert max(kafka.ends(topic)) < sum(kafka.ends(topic)) == 12


def test_a_slow_querys_rows_do_not_wait_for_its_end(workspace, db, kafka, table):
    topic, lock = kafka.topic(1), random.getrandbits(31)
    slow = table("n int", topic, idempotent=False, delivery_timeout_ms=4000)
    db.run("SELECT pg_advisory_lock(%s)", lock)
    rows = f"SELECT 1 AS n UNION ALL SELECT 2 FROM pg_advisory_lock({lock})"
    publish = in_background(workspace.connect().value, "SELECT kafka.publish(%s, %s)", slow, rows)
    wait_until(lambda: kafka.ends(topic) == [1], "the first row")
    db.run("SELECT pg_advisory_unlock(%s)", lock)
    assert publish.result() == 2
    assert [json.loads(message.value())["n"] for message in kafka.consume(topic)] == [1, 2]


@pytest.mark.parametrize(
    ("request_kind", "code", "cause"),
    [
        (INIT_PRODUCER_ID, CLUSTER_DENIED, "IdempotentWrite"),
        (INIT_PRODUCER_ID, UNSUPPORTED_VERSION, "timed out"),
        (PRODUCE, OLD_FORMAT, "Message format"),
    ],
)
def test_a_refusal_names_the_option(db, mock, mock_table, request_kind, code, cause):
    mock.fail_requests(request_kind, *[code] * 50)
    table = mock_table(delivery_timeout_ms=2000 if code == UNSUPPORTED_VERSION else None)
    error = db.error(f"INSERT INTO {table} VALUES (1)")
    assert cause in error and "idempotent 'false'" in error.hint, error


@pytest.mark.parametrize(("code", "idempotent"), [(OLD_FORMAT, False), (UNSUPPORTED_COMPRESSION, True)])
def test_a_refused_compression_is_named(db, mock, mock_table, code, idempotent):
    mock.fail_requests(PRODUCE, *[code] * 50)
    assert "compression 'none'" in db.error(f"INSERT INTO {mock_table(idempotent=idempotent)} VALUES (1)")


def test_inserts_and_sources_ask_for_no_producer_id(db, mock, mock_table):
    mock.fail_requests(INIT_PRODUCER_ID, *[CLUSTER_DENIED] * 50)
    table = mock_table(idempotent=False)
    db.run(f"INSERT INTO {table} VALUES (1, '', '1')")
    db.run("CREATE TABLE things (n int, pad text, __key text)")
    db.run("INSERT INTO things SELECT n, '', n % 7 FROM generate_series(2, 500) n")
    settings = {"mode": "incrementing", "incrementing_column_name": "n"}
    source = Connector(db, "source", table, "things", **settings)
    try:
        wait_until(lambda: source.run() == 499, "other tests' transactions to end")
        assert_in_order(mock, 500)
        error = source.error(
            "alter_connector", json.dumps(source.config | {"exactly.once.support": "required"})
        )
        assert "idempotent 'false'" in error, error
    finally:
        source.call("drop_connector")


@pytest.mark.xdist_group("secure")
def test_a_real_broker_refuses_a_user_who_may_write_nothing(workspace, db, secure):
    server = workspace.server(**secure.options("SASL_SSL", "PLAIN", "reader"))
    table = workspace.table("n int", secure.topic("readonly"), server)
    error = db.error(f"INSERT INTO {table} VALUES (4)")
    assert (
        error.sqlstate == "42501" and "Write the topic" in error.hint and "idempotent 'false'" in error.hint
    )
    db.run(f"ALTER FOREIGN TABLE {table} OPTIONS (ADD idempotent 'false')")
    assert "Topic authorization failed" in db.error(f"INSERT INTO {table} VALUES (4)")
