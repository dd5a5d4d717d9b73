"""kafka.create_topic, and the sources that create their topics."""

import contextlib
import json
import os
import signal
import time

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
)

from sandboxlib.kafka import needs_zookeeper
from support import unique
from support.client import TIMEOUT, Client
from support.connectors import Connector
from support.loads import ids, in_background

CREATE = "SELECT kafka.create_topic(%s, %s, %s, %s, %s)"
PARTITIONS = "topic.creation.default.partitions"
REPLICAS = "topic.creation.default.replication.factor"


@pytest.fixture
def new_name(kafka):
    """new_name() names a topic that is deleted after the test, if it exists by then."""
    prefix = unique("made")
    yield lambda: unique(prefix)
    for name in kafka.admin.list_topics(timeout=TIMEOUT).topics:
        if name.startswith(prefix):
            with contextlib.suppress(KafkaException):
                kafka.admin.delete_topics([name])[name].result(TIMEOUT)


def test_creates_a_topic_once(ordinary_db, kafka, server, new_name):
    name = new_name()
    config = {"cleanup.policy": "compact,delete", "retention.ms": 123456789012, "preallocate": False}
    assert ordinary_db.value(CREATE, server, name, 4, 1, json.dumps(config)) is True
    assert ordinary_db.value(CREATE, server, name, 2, 1, '{"retention.ms": 1}') is False
    assert ordinary_db.notices == [] and kafka.partitions(name) == [0, 1, 2, 3]

    (future,) = kafka.admin.describe_configs([ConfigResource(ResourceType.TOPIC, name)]).values()
    stored = future.result(TIMEOUT)
    assert [stored[key].value for key in config] == ["compact,delete", "123456789012", "false"]


def test_the_brokers_defaults(db, kafka, server, new_name):
    for arguments, partitions in ("2", 2), ("2, NULL, NULL", 2), ("-1, -1", 1), ("NULL", 1):
        name = new_name()
        assert db.value(f"SELECT kafka.create_topic(%s, %s, {arguments})", server, name)
        assert len(kafka.partitions(name)) == partitions


def test_bad_arguments_name_their_cure(db, kafka, server, new_name):
    name, taken = new_name(), new_name()
    assert db.value(CREATE, server, f"{taken}.x", 1, 1, "{}")
    for arguments, cause, cure in [
        ((name, 1, 2, "{}"), "broker", "Set replicas to no more than"),
        ((name, 0, 1, "{}"), "cannot have 0 partitions", "from 1 to 100000"),
        ((name, 2**31 - 1, 1, "{}"), "2147483647 partitions", "from 1 to 100000"),
        ((name, 1, -2, "{}"), "cannot have -2 replicas", "-1 for the broker's default"),
        ((name, 1, 1, '{"größe %s": 1}'), "größe %s", "Kafka's topic settings"),
        ((name, 1, 1, '{"retention.ms": "soon"}'), "retention.ms", "Kafka's topic settings"),
        ((name, 1, 1, '{"cleanup.policy": ["compact"]}'), '"cleanup.policy" must be', "with commas"),
        ((name, 1, 1, '{"retention.ms": null}'), '"retention.ms" must be', "Leave a setting out"),
        ((name, 1, 1, "[]"), "must be a JSON object", "cleanup.policy"),
        (("a b", 1, 1, "{}"), '"a b"', "249 ASCII"),
        (("x" * 250, 1, 1, "{}"), "xxx", "249 ASCII"),
        (("..", 1, 1, "{}"), 'topic ".."', "Choose another name"),
        ((f"{taken}_x", 1, 1, "{}"), f"{taken}.x", "periods and underscores"),
    ]:
        error = db.error(CREATE, server, *arguments)
        assert error.sqlstate == "22023" and cause in error.message and cure in error.hint, str(error)
    assert db.error(CREATE, server, None, 1, 1, "{}").sqlstate == "22004"
    assert kafka.partitions(name) == []


def test_needs_usage_a_mapping_and_a_transaction_that_may_write(db, workspace, kafka, server, new_name):
    name, role = new_name(), workspace.role()
    unmapped = workspace.server(kafka.bootstrap, mapping=None)
    db.run(f"GRANT USAGE ON FOREIGN SERVER {unmapped} TO {role}")
    db.run("CREATE TABLE names AS SELECT %s::text AS name", name)
    stranger = workspace.connect(user=role)
    assert stranger.error(CREATE, server, name, 1, 1, "{}").sqlstate == "42501"
    assert "user mapping not found" in stranger.error(CREATE, unmapped, name, 1, 1, "{}")

    db.run("SET default_transaction_read_only = on")
    assert db.error(CREATE, server, name, 1, 1, "{}").sqlstate == "25006"
    assert db.error("SELECT kafka.create_topic(%s, name, 1) FROM names", server).sqlstate == "25006"
    assert kafka.partitions(name) == []


def test_is_called_for_each_row_of_a_table(ordinary_db, kafka, server, new_name):
    """On Greenplum the segments then race for each topic."""
    names = sorted(new_name() for _ in range(3))
    ordinary_db.run(
        "CREATE TABLE wanted AS SELECT row_number() OVER (), unnest AS name FROM unnest(%s::text[])",
        names * 4,
    )
    made = ordinary_db.rows("SELECT name, kafka.create_topic(%s, name, 2) FROM wanted", server)
    assert sorted(name for name, is_new in made if is_new) == names
    assert [kafka.partitions(name) for name in names] == [[0, 1]] * 3


def test_three_brokers_and_then_silence(db, workspace, private_kafka):
    cluster = private_kafka(3)
    server = workspace.server(cluster.bootstrap)
    for number in range(3):
        table = workspace.table("id int", f"t{number}", server)
        assert "does not exist" in db.error(f"TABLE {table}")
        assert db.value(CREATE, server, f"t{number}", 6, 3, "{}") and db.notices == []
        db.run(f"INSERT INTO {table} SELECT generate_series(0, 99)")
        assert db.warnings == [] and ids(db, table) == [*range(100)] and db.warnings == []
    partitions = Client(cluster.bootstrap).admin.list_topics("t0", TIMEOUT).topics["t0"].partitions
    assert [len(partition.replicas) for partition in partitions.values()] == [3] * 6

    # One broker is left to say that the topic is missing, but no quorum to create it. Then none is.
    first = cluster.bootstrap.split(",")[0]
    impatient, patient = (workspace.server(first, offset_fetch_timeout_ms=ms) for ms in (1500, 60000))
    stages = [(cluster.brokers[1:], 'create topic "late"'), (cluster.brokers, "reach a broker")]
    for stopped, action in stages[1:] if needs_zookeeper(cluster.version) else stages:
        for broker in stopped:
            os.kill(broker.pid, signal.SIGSTOP)
        error = db.error(CREATE, impatient, "late", 1, 1, "{}")
        assert error.sqlstate == "HV00N" and action in error.message, str(error)
        assert "raise offset_fetch_timeout_ms" in error.hint
        waiting = in_background(db.error, CREATE, patient, "late", 1, 1, "{}")
        time.sleep(0.5)
        db.cancel()
        assert waiting.result(5).sqlstate == "57014"


@pytest.mark.xdist_group("secure")
def test_only_a_missing_topic_needs_the_right_to_create(db, workspace, secure):
    server = workspace.server(**secure.options("SASL_PLAINTEXT", "PLAIN"))
    assert db.value(CREATE, server, secure.topic(), 1, 1, "{}") is False
    for name in unique("alice"), unique("hidden"):
        error = db.error(CREATE, server, name, 1, 1, "{}")
        assert error.sqlstate == "42501" and "allow this user to Create the topic" in error.hint

    # Alice may create this one, but not see it.
    acl = (ResourcePatternType.LITERAL, "User:alice", "*", AclOperation.CREATE, AclPermissionType.ALLOW)
    (granted,) = secure.client.admin.create_acls([AclBinding(ResourceType.TOPIC, name, *acl)]).values()
    granted.result(TIMEOUT)
    time.sleep(0.5)
    assert [db.value(CREATE, server, name, 1, 1, "{}") for _ in range(2)] == [True, False]


@contextlib.contextmanager
def source_of_three_rows(db, foreign_table, mode, settings):
    # With no sequence of its own, it would wait for any other test's.
    db.run("DROP TABLE IF EXISTS t; CREATE TABLE t (id serial); INSERT INTO t VALUES (1), (2), (3)")
    if mode == "incrementing":
        settings = settings | {"incrementing.column.name": "id"}
    connector = Connector(db, "source", foreign_table, "t", mode=mode, **settings)
    try:
        yield connector
    finally:
        connector.call("drop_connector")


@pytest.mark.parametrize("mode", ["bulk", "incrementing"])
def test_a_source_creates_its_topic(db, workspace, kafka, table, new_name, request, mode):
    names = [new_name() for _ in range(4)]
    tables = [table("id int", name) for name in names]
    request.getfixturevalue("ordinary_db")
    role = db.value("SELECT current_user")
    workspace.connect().run(f"GRANT ALL ON {', '.join(tables)} TO {role}")

    for name, target, settings, partitions in zip(
        names, tables, [{PARTITIONS: 5, REPLICAS: 1}, {REPLICAS: -1}], [5, 1], strict=False
    ):
        with source_of_three_rows(db, target, mode, settings) as source:
            assert kafka.partitions(name) == []
            assert source.run() == 3
            assert len(kafka.partitions(name)) == partitions and ids(db, target) == [1, 2, 3]

    with source_of_three_rows(db, tables[2], mode, {REPLICAS: 3}) as source:
        assert f"Set {REPLICAS} to no more than" in source.error("run_connector").hint
    with source_of_three_rows(db, tables[3], mode, {}) as source:
        assert "does not exist" in source.error("run_connector")


@pytest.mark.xdist_group("secure")
def test_a_source_needs_no_right_to_create_a_topic_that_exists(db, workspace, secure):
    server = workspace.server(**secure.options("SASL_PLAINTEXT", "PLAIN"))
    target = workspace.table("id int", secure.topic(messages=()), server)
    with source_of_three_rows(db, target, "bulk", {PARTITIONS: 5}) as source:
        assert source.run() == 3
