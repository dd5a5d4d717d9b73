"""librdkafka's own account of its work, under "rdkafka.debug"."""

import json

import pytest

from sandboxlib.system import wait_until
from support import unique
from support.connectors import Connector


@pytest.fixture
def logs(sandbox):
    """logs() gives what each server has logged since the test began, the coordinator first."""
    starts = {server.log: server.log.stat().st_size for server in sandbox.database.servers}
    return lambda: [log.read_bytes()[start:].decode(errors="replace") for log, start in starts.items()]


def test_lines_reach_each_servers_log_and_not_the_session(db, kafka, table, logs):
    name = unique("client")
    options = {"rdkafka.debug": "conf,fetch", "rdkafka.client.id": f"{name}\nFATAL: ü"}
    t = table("n int", kafka.topic(3, [{"n": 1}] * 3), **options)
    db.run("SET client_min_messages = log")
    assert db.value(f"SELECT count(*) FROM {t}") == 3
    assert not [notice for notice in db.notices if "librdkafka" in notice]
    for log in logs():
        assert f"client.id = {name}?FATAL: ??" in log


@pytest.mark.postgres
def test_an_idle_sessions_lines_are_bounded(db, kafka, table, logs):
    """An open cursor's client goes on fetching while nothing takes its lines."""
    options = {"rdkafka.debug": "all", "rdkafka.fetch.wait.max.ms": 0, "batch_timeout_ms": 60_000}
    t = table("n int", kafka.topic(50, [{"n": 1}]), end_offset="none", **options)
    db.run(f"BEGIN; DECLARE c CURSOR FOR SELECT n FROM {t}; FETCH c; SELECT pg_sleep(2); ROLLBACK")
    wait_until(lambda: "more lines were dropped" in "".join(logs()), "the count of dropped lines", 10)


@pytest.mark.parametrize("age", [1000, 3_600_000])
def test_metadata_is_refreshed_and_never_expires(db, kafka, table, logs, age):
    """Only the log shows it.  The larger age overflows in the library."""
    topic = kafka.topic(1)
    t = table("n int", topic, **{"rdkafka.debug": "topic,metadata", "rdkafka.metadata.max.age.ms": age})
    db.run("SELECT kafka.publish(%s, 'SELECT 1 AS n UNION ALL SELECT 2 FROM pg_sleep(2.5)')", t)
    assert f"Topic {topic} metadata information timed out" not in logs()[0]
    assert age > 1000 or "periodic topic and broker list refresh" in logs()[0]


def test_a_superusers_sink_may_ask(db, kafka, server, logs):
    name, topic = unique("client"), kafka.topic(1, [{"n": 1}])
    reader = {"reader.rdkafka.debug": "conf", "reader.rdkafka.client.id": name}
    db.run("CREATE TABLE target (n int)")
    sink = Connector(db, "sink", None, "target", server=server, topics=topic, **reader)
    try:
        assert sink.run() == 1
    finally:
        sink.call("drop_connector")
    assert f"client.id = {name}" in logs()[0]


def test_no_other_role_may(ordinary_db, kafka, server):
    db, topic = ordinary_db, kafka.topic(1, [{"n": 1}])
    sink = {"connector.class": "sink", "server": server, "topics": topic, "reader.rdkafka.debug": "all"}
    options = json.dumps({"topic": topic, "rdkafka.debug": "all"})
    for statement in (
        [f"""CREATE FOREIGN TABLE f (n int) SERVER {server} OPTIONS (topic 't', "rdkafka.debug" 'all')"""],
        ["SELECT kafka.create_connector(%s, %s)", unique("sink"), json.dumps(sink)],
        ["SELECT kafka._topics_digest(current_user::text, %s, %s, %s, '')", server, options, [topic]],
    ):
        assert 'only a superuser may set option "rdkafka.debug"' in db.error(*statement)
