"""The kafka.* functions."""

import re
from datetime import UTC, datetime

import pytest

from support.client import Message
from support.loads import (
    in_background,
    numbered,
    produce_in_transaction,
    transactional_producer,
    wait_for_lock,
)


def test_version(db, segments):
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'kafka_fdw'")
    assert db.value("SELECT kafka.version()") == version
    if segments:
        assert db.column("SELECT kafka.version() FROM gp_dist_random('gp_id')") == [version] * segments


def test_topic_info(db, kafka, server):
    topic = kafka.topic(2)
    rows = db.rows("SELECT * FROM kafka.topic_info(%s) WHERE topic = %s", server, topic)
    assert rows == [(topic, 0, 1, 1, 1), (topic, 1, 1, 1, 1)]


def test_offsets_info_and_consumer_lag(load, kafka):
    load.read("__partition = 0 AND __offset < 2")
    kafka.delete_records(load.topic, 1, 1)
    expected = [(0, 2, 3, 1, 1, 0), (1, None, 3, 2, None, 1), (2, None, 3, 3, None, 0)]
    assert load.call("offsets_info") == expected
    assert load.call("consumer_lag") == [row[:4] for row in expected]


def test_kafkas_own_tool_shows_the_same(load, sandbox):
    load.read("__offset < 2")
    load.produce(9, 10)
    text = sandbox.kafka.tool("consumer.group.ConsumerGroupCommand", "--describe", "--group", load.group)
    shown = re.findall(rf"{load.topic} +(\d+) +(\d+) +(\d+) +(\d+)", text)
    assert sorted(tuple(map(int, row)) for row in shown) == load.call("consumer_lag")


def test_results_can_be_stored_and_joined(db, load, segments):
    load.read("__offset < 1")
    lag = f"kafka.consumer_lag('{load.server}', '{load.group}', '{load.topic}')"
    db.run(f"CREATE TABLE lags AS SELECT * FROM {lag}; INSERT INTO lags SELECT * FROM {lag}")
    assert db.column("SELECT lag FROM lags") == [2] * 6
    assert db.value(f'SELECT sum(l.lag) FROM lags JOIN {lag} l USING ("partition")') == 12
    assert db.column(f"SELECT ({lag}).lag") == [2] * 3

    db.run("CREATE TABLE watched AS SELECT %s::text AS topic FROM generate_series(1, 2)", load.topic)
    each_call = f"kafka.consumer_lag('{load.server}', '{load.group}', w.topic)"
    each = f"watched w, {each_call} l"
    assert db.value(f"SELECT sum(l.lag) FROM {each}") == 12
    assert db.run(f"INSERT INTO lags SELECT l.* FROM {each}").rowcount == 6
    listed = f"SELECT count(*) FROM (SELECT {each_call} FROM watched w) s"
    assert "SELECT list" in db.error(listed) if segments else db.value(listed) == 6

    db.run(f"BEGIN; {load.insert}; CREATE TABLE pending AS SELECT * FROM {lag}; COMMIT")
    assert db.column("SELECT lag FROM pending") == [0] * 3
    for call in (
        f"topic_info('{load.server}')",
        f"peek('{load.server}', '{load.topic}')",
        f"consumer_groups('{load.server}')",
    ):
        assert db.run(f"CREATE TABLE kept AS SELECT * FROM kafka.{call}").rowcount > 0
        db.run("DROP TABLE kept")


@pytest.mark.greenplum
def test_a_setter_on_a_segment_is_refused(db, server):
    error = db.error(
        "SELECT kafka.set_offset(%s, 'g', 't', gp_segment_id, 0) FROM gp_dist_random('gp_id')", server
    )
    assert error.sqlstate == "0A000" and "DO block" in error.hint


def test_set_offset(db, load, kafka):
    load.read()
    assert load.call("set_offset", 1, 1) == [(1,)]
    assert kafka.committed(load.group, load.topic) == {0: 3, 1: 1, 2: 3}
    assert load.read() == [4, 7]

    kafka.delete_records(load.topic, 0, 1)
    call = f"SELECT kafka.set_offset('{load.server}', '{load.group}', '{load.topic}', %s, %s)"
    assert "[1, 3]" in db.error(call, 0, 0) and "[1, 3]" in db.error(call, 0, 4)
    assert "no partition 3" in db.error(call, 3, 0)


def test_one_offset_set_by_hand_leaves_the_others_to_start_offset(new_load):
    load = new_load(start_offset="latest")
    load.call("set_offset", 0, 2)
    assert load.read() == [6]


def test_reset_offsets(db, new_load):
    load = new_load(2, 0)
    midnight = 1_790_812_800_000
    load.kafka.produce(load.topic, [Message({"id": n}, timestamp=midnight + n - 4) for n in range(5)])
    load.read()
    assert load.call("reset_offsets", "EARLIEST") == [(0, 0), (1, 0)]
    assert load.call("reset_offsets", "2026-10-01 00:00:00+00") == [(0, 2), (1, 2)]
    assert load.read() == [4]
    assert load.call("reset_offsets", "latest") == [(0, 3), (1, 2)]
    assert "earliest, latest" in db.error("SELECT kafka.reset_offsets(%s, 'g', 't', 'first')", load.server)


def test_a_stored_position_rolls_back_and_kafkas_does_not(db, load, storage):
    load.read()
    db.run("BEGIN")
    load.call("reset_offsets", "earliest")
    assert load.positions() == [0, 0, 0]
    db.run("ROLLBACK")
    assert load.positions() == ([3, 3, 3] if storage == "table" else [0, 0, 0])


def test_a_setter_after_a_load_in_one_transaction_prevails(db, load):
    db.run(f"BEGIN; {load.insert}")
    load.call("set_offset", 0, 1)
    db.run("COMMIT")
    assert load.positions() == [1, 3, 3]


def test_a_setter_waits_for_a_running_load(db, workspace, load):
    loader, setter = workspace.connect(), workspace.connect()
    loader.run(f"BEGIN; {load.insert}")
    waiting = in_background(lambda: load.call("set_offset", 0, 1, db=setter))
    wait_for_lock(db, setter)
    loader.run("COMMIT")
    waiting.result()
    assert load.positions() == [1, 3, 3]


def test_peek(db, kafka, server, group):
    topic = kafka.topic(2, [Message({"id": n}, timestamp=1000 + n) for n in range(30)])
    kafka.produce(
        topic, [Message(b"\xff", "k", 1, [("h", b"v")], 2000), Message(partition=0, timestamp=3000)]
    )
    query = (
        'SELECT "partition", "offset", "timestamp", key, value, headers, key_text, value_text FROM kafka.peek'
    )
    assert db.rows(f"{query}(%s, %s, 3)", server, topic) == [
        (1, 14, datetime.fromtimestamp(1.029, UTC), None, b'{"id": 29}', [], None, '{"id": 29}'),
        (1, 15, datetime.fromtimestamp(2, UTC), b"k", b"\xff", [{"key": "h", "value": "v"}], "k", None),
        (0, 15, datetime.fromtimestamp(3, UTC), None, None, [], None, None),
    ]
    assert len(db.rows(f"{query}(%s, %s)", server, topic)) == 10
    assert len(db.rows(f"{query}(%s, %s, 1000)", server, topic)) == 32

    produce_in_transaction(kafka, transactional_producer(kafka, group), topic, numbered(0, 40), "abort")
    assert [row[:2] for row in db.rows(f"{query}(%s, %s, 2)", server, topic)] == [(1, 15), (0, 15)]


@pytest.mark.parametrize("storage", ["table"])
def test_names_stay_text(workspace, kafka, server, storage):
    group = "a'b\"c\\d; -- é %s"
    topic = kafka.topic(1, numbered(0, 2))
    t = workspace.table("id int", topic, server, consumer_group=group, offset_storage=storage)
    assert [len(workspace.db.rows(f"SELECT * FROM {t}")) for _ in range(2)] == [2, 0]
    assert workspace.db.value("SELECT lag FROM kafka.consumer_lag(%s, %s, %s)", server, group, topic) == 0
    assert kafka.committed(group, topic) == {0: 2}


def test_an_unknown_server_or_topic(db, server):
    assert "does not exist" in db.error("SELECT kafka.topic_info('nowhere')")
    assert 'topic "nothing" does not exist' in db.error(
        "SELECT kafka.consumer_lag(%s, 'g', 'nothing')", server
    )
    assert "up to 249" in db.error("SELECT kafka.peek(%s, 'no such')", server)


def test_an_empty_group_or_another_wrappers_server(db, server):
    assert "must not be empty" in db.error("SELECT * FROM kafka.consumer_lag(%s, '', 't')", server)
    db.run(
        f"BEGIN; CREATE FOREIGN DATA WRAPPER {server}; CREATE SERVER {server}_2 FOREIGN DATA WRAPPER {server}"
    )
    assert db.error("SELECT * FROM kafka.topic_info(%s)", f"{server}_2").sqlstate == "42809"
