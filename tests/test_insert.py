"""Writing: what reaches the topic, and what a failure says."""

import json
import re
import zlib
from pathlib import Path

import pytest

from sandboxlib.java import run_java
from sandboxlib.mock import END_TRANSACTION
from sandboxlib.system import wait_until
from support.client import Client
from support.loads import ids, in_background


def written_ids(kafka, topic, isolation="read_committed"):
    return sorted(json.loads(message.value())["id"] for message in kafka.consume(topic, isolation))


def test_rows_become_messages_quietly(db, kafka, table):
    topic = kafka.topic(3)
    t = table("id int, note text, __offset bigint, __topic text, __timestamp bigint", topic)
    cursor = db.run(
        f"INSERT INTO {t} SELECT n, 'n' || n, 7, 'other', 1 FROM generate_series(1, 50) n RETURNING id"
    )
    assert sorted(cursor.fetchall()) == [(n,) for n in range(1, 51)] and not db.notices
    messages = kafka.consume(topic)
    assert sorted((json.loads(m.value()) for m in messages), key=lambda value: value["id"]) == [
        {"id": n, "note": f"n{n}"} for n in range(1, 51)
    ]
    assert all(message.timestamp()[1] > 1 for message in messages)


def test_an_insert_is_not_followed_by_sampling_but_analyze_works(db, kafka, table):
    t = table("id int", kafka.topic(1))
    estimate = f"SELECT reltuples FROM pg_class WHERE oid = '{t}'::regclass"
    db.run(f"INSERT INTO {t} VALUES (1), (2)")
    assert not db.notices and db.value(estimate) <= 0
    db.run(f"INSERT INTO {t} VALUES (3); ANALYZE {t}")
    assert db.value(estimate) == 3


def test_partitions_keys_headers_timestamps_and_tombstones(db, kafka, table):
    topic = kafka.topic(3)
    columns = "id int, __partition int, __key bytea, __headers jsonb, __timestamp bigint, __tombstone bool"
    db.run(f"""INSERT INTO {table(columns, topic, write_timestamp=True)} VALUES
        (1, 0, '\\x00ff', '[{{"key": "a", "value": "1"}}, {{"key": "a", "base64": "/w=="}}]', 1234, false),
        (2, 1, '', '{{"b": null}}', 5678, true),
        (3, 2, NULL, NULL, 9, NULL)""")
    assert [
        (m.partition(), m.key(), m.headers(), m.timestamp()[1], m.value()) for m in kafka.consume(topic)
    ] == [
        (0, b"\x00\xff", [("a", b"1"), ("a", b"\xff")], 1234, b'{"id":1}'),
        (1, b"", [("b", None)], 5678, None),
        (2, None, None, 9, b'{"id":3}'),
    ]


def test_raw_values(db, kafka, table):
    topic = kafka.topic(1)
    t = table("__value bytea", topic, format="raw")
    for value in b"\x00\xff", b"", None:
        db.run(f"INSERT INTO {t} VALUES (%s)", value)
    assert [message.value() for message in kafka.consume(topic)] == [b"\x00\xff", b"", None]
    assert db.column(f"SELECT * FROM {t}") == [b"\x00\xff", b"", None]


def test_keys_go_where_the_java_producer_puts_them(db, kafka, table):
    topic = kafka.topic(7)
    run_java(Path(__file__).parent / "java/Produce.java", kafka.bootstrap, topic, "200")
    t = table("__key text, __value text", topic, format="raw")
    db.run(f"INSERT INTO {t} SELECT 'ключ ' || n, 'sql' FROM generate_series(1, 200) n")
    messages = kafka.consume(topic)
    java, ours = (
        {m.key(): m.partition() for m in messages if m.value() == side} for side in (b"java", b"sql")
    )
    assert java == ours and len(java) == 200 and len(set(java.values())) == 7


def test_another_partitioner(db, kafka, table):
    topic = kafka.topic(7)
    tuning = {"rdkafka.partitioner": "Consistent_Random", "rdkafka.metadata.max.age.ms": 180_000}
    db.run(
        f"INSERT INTO {table('n int, __key text', topic, **tuning)} SELECT n, n FROM generate_series(1, 50) n"
    )
    keys = [str(n).encode() for n in range(1, 51)]
    assert {m.key(): m.partition() for m in kafka.consume(topic)} == {
        key: zlib.crc32(key) % 7 for key in keys
    }


def test_compression(db, kafka, table, sandbox):
    for code, name in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        topic = kafka.topic(1)
        t = table("id int, note text", topic, compression=None if name == "lz4" else name)
        db.run(f"INSERT INTO {t} VALUES (1, repeat('x', 5000))")
        assert written_ids(kafka, topic) == ids(db, t) == [1]
        (log,) = sandbox.kafka.brokers[0].folder.glob(f"*/{topic}-0/*.log")
        # The low bits of the first batch's attributes.
        assert log.read_bytes()[22] & 7 == code, name


def test_a_full_queue_is_waited_on(db, kafka, table):
    t = table("id int", kafka.topic(3), **{"rdkafka.queue.buffering.max.messages": 500})
    assert db.run(f"INSERT INTO {t} SELECT generate_series(1, 30000)").rowcount == 30000
    assert db.rows(f"SELECT count(*), count(DISTINCT id) FROM {t}") == [(30000, 30000)]


def test_update_and_delete_are_refused(db, table):
    t = table("id int", "t")
    for statement in f"UPDATE {t} SET id = 1", f"DELETE FROM {t}":
        error = db.error(statement)
        assert error.sqlstate == "0A000" and "append-only" in error
    db.run("BEGIN READ ONLY")
    assert db.error(f"INSERT INTO {t} VALUES (1)").sqlstate == "25006"


@pytest.mark.postgres
def test_copy_and_partition_routing(db, kafka, server, table):
    topic = kafka.topic(1)
    t = table("id int", topic)
    db.run("CREATE TABLE parent (id int) PARTITION BY RANGE (id)")
    db.run(f"ALTER TABLE parent ATTACH PARTITION {t} FOR VALUES FROM (0) TO (9000)")
    for target, start in (t, 0), ("parent", 2500):
        with db.connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
            copy.write("".join(f"{n}\n" for n in range(start, start + 2500)))
    db.run("INSERT INTO parent VALUES (5000)")
    assert written_ids(kafka, topic) == ids(db, "parent") == [*range(5001)]
    assert "ON CONFLICT" in db.error(f"INSERT INTO {t} VALUES (1) ON CONFLICT DO NOTHING")


def test_a_failure_gives_the_reason_and_the_number_delivered(db, kafka, table, segments):
    noise = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, {}) i)"
    for config, last_row, reason in [
        ({}, f"{noise.format(40000)}, 0", "too large"),
        ({"max.message.bytes": 200_000}, f"{noise.format(20000)}, 0", "too large"),
        ({}, "'', 5", "partition 5 does not exist"),
        ({}, "'', -1", "__partition"),
    ]:
        topic = kafka.topic(1, config=config)
        t = table("note text, __partition int", topic)
        error = db.error(
            f"INSERT INTO {t} SELECT 'x', 0 FROM generate_series(1, 3000) UNION ALL SELECT {last_row}"
        )
        assert reason in error
        if reason != "__partition":
            delivered = int(re.search(r"(\d+) of \d+ messages were delivered", error.detail)[1])
            assert delivered <= kafka.ends(topic)[0] if segments else delivered == kafka.ends(topic)[0]


def test_a_broker_stopped_midway(db, workspace, private_kafka, segments):
    cluster = private_kafka()
    kafka = Client(cluster.bootstrap)
    topic = kafka.topic(1)
    t = workspace.table("id int", topic, workspace.server(cluster.bootstrap), delivery_timeout_ms=2000)
    rows = "SELECT a * 1000 + b FROM generate_series(1, 100000) a, generate_series(1, 1000) b"
    insert = in_background(db.error, f"INSERT INTO {t} {rows}")
    wait_until(lambda: kafka.ends(topic)[0] > 50_000, "the first messages")
    cluster.kill()
    error = insert.result()
    assert "timed out" in error and "delivery_timeout_ms" in error.hint
    delivered, sent = map(int, re.search(r"(\d+) of (\d+) messages were delivered", error.detail).groups())
    assert delivered < sent
    # A segment counts only its own, and the first messages may all have been the others'.
    assert "by this segment" in error.detail if segments else delivered > 0


def test_by_default_a_rollback_takes_nothing_back(db, kafka, table):
    topic = kafka.topic(1)
    db.run(f"BEGIN; INSERT INTO {table('id int', topic)} VALUES (1); ROLLBACK")
    assert written_ids(kafka, topic) == [1]


class TestTransactional:
    @pytest.fixture(autouse=True)
    def set_up(self, db, kafka, table):
        self.db, self.kafka, self.topic = db, kafka, kafka.topic(3)
        self.table = table("id int", self.topic, transactional=True)

    def insert(self, start, stop):
        return f"INSERT INTO {self.table} SELECT generate_series({start}, {stop - 1})"

    def expect(self, expected):
        """A write of our own shows when no transaction is left open before it."""
        self.kafka.produce(self.topic, [{"id": -1}] * 3)
        wait_until(lambda: written_ids(self.kafka, self.topic).count(-1) == 3, "open transactions to end", 30)
        assert written_ids(self.kafka, self.topic)[3:] == expected

    def test_messages_appear_at_commit(self, table):
        other = self.kafka.topic(1)
        self.db.run(f"BEGIN; {self.insert(0, 20)}; SAVEPOINT s; {self.insert(20, 30)}; RELEASE s")
        self.db.run(
            f"INSERT INTO {table('id int', other, transactional=True, compression='gzip')} VALUES (1)"
        )
        assert written_ids(self.kafka, self.topic) == []
        assert written_ids(self.kafka, self.topic, "read_uncommitted") == [*range(30)]
        self.db.run("COMMIT")
        self.db.run(self.insert(30, 40))
        self.db.run(self.insert(40, 50) + " RETURNING id")
        self.expect([*range(50)])
        wait_until(lambda: written_ids(self.kafka, other) == [1], "the other topic's commit", 30)

    def test_never_after_a_rollback_or_an_error(self):
        self.db.run(f"BEGIN; {self.insert(0, 20)}; ROLLBACK")
        self.db.error(f"INSERT INTO {self.table} SELECT n + 0 / (n - 9000) FROM generate_series(1, 9000) n")
        self.db.error(self.insert(0, 20) + " RETURNING 1 / (id - 19)")
        self.db.run(self.insert(7, 8))
        self.expect([7])

    def test_never_after_the_session_ends(self, workspace):
        doomed = workspace.connect()
        doomed.run(f"BEGIN; {self.insert(0, 20)}")
        doomed.close()
        self.expect([])

    def test_never_after_a_deferred_constraint_fails(self):
        self.db.run("CREATE TABLE once (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
        self.db.run(f"BEGIN; {self.insert(0, 20)}; INSERT INTO once VALUES (1), (1)")
        assert self.db.error("COMMIT").sqlstate == "23505"
        self.expect([])

    def test_a_rolled_back_savepoint_fails_the_commit_only_if_it_wrote(self):
        self.db.run(f"BEGIN; {self.insert(0, 9)}; SAVEPOINT s; SELECT 1; ROLLBACK TO s; COMMIT")
        self.db.run(f"BEGIN; {self.insert(9, 20)}; SAVEPOINT s; {self.insert(20, 30)}; ROLLBACK TO s")
        assert "savepoint" in self.db.error("COMMIT")
        self.expect([*range(9)])

    def test_kafkas_failure_fails_the_commit(self, workspace, mock):
        fenced = 47
        mock.create_topic("t")
        t = workspace.table("id int", "t", workspace.server(mock.bootstrap), transactional=True)
        self.db.run("CREATE TABLE local (id int)")
        self.db.run(f"BEGIN; INSERT INTO local VALUES (1); INSERT INTO {t} VALUES (1)")
        mock.fail_requests(END_TRANSACTION, fenced)
        assert "could not commit the transaction" in self.db.error("COMMIT")
        assert ids(self.db, "local") == []
        self.db.run(f"INSERT INTO {t} VALUES (2)")

    def test_ids_are_reused_but_never_shared(self, workspace, sandbox, segments, require_kafka):
        require_kafka(3, to="list transactions")

        def list_ids():
            return {
                *re.findall(
                    r"^kafka_fdw-\S+-\d+(?=\s)", sandbox.kafka.tool("TransactionsCommand", "list"), re.M
                )
            }

        before = list_ids()
        for start in range(0, 240, 30):
            sessions = [workspace.connect() for _ in range(3)]
            for number, session in enumerate(sessions):
                session.run(f"BEGIN; {self.insert(start + 10 * number, start + 10 * number + 10)}")
            for session in sessions:
                session.run("COMMIT")
                session.close()
        self.expect([*range(240)])
        # Without reuse there would be 24 on each segment. Other tests may have some.
        after = list_ids()
        assert len(after) >= 3 and len(after - before) <= 14 * max(segments, 1)

    @pytest.mark.postgres
    def test_prepare_transaction_is_refused(self):
        self.db.run(f"BEGIN; {self.insert(0, 5)}")
        assert self.db.error("PREPARE TRANSACTION 'write'").sqlstate == "0A000"
        self.expect([])


@pytest.mark.postgres
def test_a_serialization_failure_comes_before_kafkas_commit(db, workspace, kafka, table):
    topic = kafka.topic(1)
    out = table("id int", topic, transactional=True)
    db.run("CREATE TABLE counted (id int)")
    sessions = [workspace.connect() for _ in range(2)]
    for number, session in enumerate(sessions):
        session.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM counted")
        session.run(f"INSERT INTO {out} VALUES ({number})")
    for session in sessions:
        session.run("INSERT INTO counted VALUES (1)")
    sessions[0].run("COMMIT")
    assert sessions[1].error("COMMIT").sqlstate == "40001"
    db.run(f"INSERT INTO {out} VALUES (2)")
    wait_until(lambda: 2 in db.column(f"SELECT id FROM {out}"), "the last message")
    assert db.column(f"SELECT id FROM {out}") == [0, 2]
