"""What differs between positions in Kafka and in kafka.positions."""

import pytest
from confluent_kafka import KafkaException, TopicPartition

from sandboxlib.database import Database
from sandboxlib.system import run, wait_until
from support import unique
from support.client import Client
from support.loads import COLUMNS, ids, numbered
from support.workspace import Workspace

in_kafka = pytest.mark.parametrize("storage", ["kafka"])
in_table = pytest.mark.parametrize("storage", ["table"])


def commit(load, partition, offset):
    consumer = load.kafka.consumer({"group.id": load.group})
    offsets = [TopicPartition(load.topic, partition, offset)]

    def committed():
        try:
            return not consumer.commit(offsets=offsets, asynchronous=False)[0].error
        except KafkaException:
            return False

    # A new broker's coordinator takes a moment.
    wait_until(committed, "the commit")
    consumer.close()


@in_kafka
def test_an_offset_that_another_tool_committed_is_used_and_committed_again(load):
    commit(load, 1, 3)
    assert load.read("__partition = 0") == [0, 3, 6]
    assert load.positions() == [3, 3, None]
    found = [load.kafka.commit_metadata(load.group, load.topic, partition) for partition in range(3)]
    assert found == ["kafka_fdw:1", "kafka_fdw:1", ""]


@in_kafka
@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_group_with_a_live_member(db, load, kafka, protocol, require_kafka):
    if protocol == "consumer":
        require_kafka(4, to="have that group protocol")
    member = kafka.consumer({"group.id": load.group, "group.protocol": protocol, "client.id": "member"})
    member.subscribe([load.topic])
    wait_until(lambda: (member.poll(0.05), len(member.assignment()) == 3)[1], "the member to join")
    try:
        error = db.error(f"SELECT 1 / (id - id) FROM {load.table}")
        assert error.sqlstate == "55006" and "live members" in error
        assert "live members" in db.error(
            "SELECT kafka.set_offset(%s, %s, %s, 0, 1)", load.server, load.group, load.topic
        )

        query = """SELECT state, client_id, topic, partitions
                   FROM kafka.consumer_groups(%s) WHERE consumer_group = %s"""
        ((state, *member_row),) = db.rows(query, load.server, load.group)
        assert state == "Stable"
        if protocol == "classic":
            assert member_row[:2] == ["member", load.topic] and sorted(member_row[2]) == [0, 1, 2]
    finally:
        member.close()
    assert len(load.read()) == 9


@in_kafka
def test_a_position_past_the_end(db, load):
    commit(load, 2, 50)
    error = db.error(load.insert)
    assert "past the end" in error and "kafka.reset_offsets" in error.hint


@in_kafka
def test_switching_to_the_table_reloads_nothing(db, load):
    load.read("__offset < 2")
    db.run(f"ALTER FOREIGN TABLE {load.table} OPTIONS (SET offset_storage 'table')")
    assert load.read("__partition = 0") == [6]

    # From now on Kafka has only a copy.
    commit(load, 1, 0)
    assert load.positions() == [3, 2, 2] and load.read() == [7, 8]
    assert load.kafka.committed(load.group, load.topic) == {0: 3, 1: 3, 2: 3}


@in_table
def test_the_table_keeps_one_row_for_each_partition(db, load):
    for turn in range(5):
        load.produce(0, turn)
        db.run(load.insert)
    query = """SELECT "partition", next_offset, format_version
               FROM kafka.positions WHERE consumer_group = %s ORDER BY 1"""
    assert db.rows(query, load.group) == [(0, 8, 1), (1, 6, 1), (2, 5, 1)]

    db.run("UPDATE kafka.positions SET format_version = 2 WHERE consumer_group = %s", load.group)
    assert "format version 2" in db.error(load.insert)


@in_table
def test_rows_and_position_fail_together(db, load):
    db.run("BEGIN")
    db.run("CREATE INDEX ON kafka.positions (lower(topic))")
    db.run(load.insert)
    assert "special index" in db.error("COMMIT")
    assert load.loaded() == [] and load.kafka.committed(load.group, load.topic) == {}


@in_table
@pytest.mark.parametrize(("partitions", "count"), [(3, 3), (3, 30), (2, 30)])
def test_a_recreated_topic(db, load, kafka, partitions, count):
    load.read()
    kafka.delete_topic(load.topic)
    kafka.topic(partitions, numbered(0, count), name=load.topic)
    assert "kafka.reset_offsets" in db.error(load.insert).hint
    load.call("reset_offsets", "earliest")
    assert load.read() == [*range(count)]


@in_table
def test_a_move_to_another_cluster(db, load, private_kafka):
    load.read()
    other = Client(private_kafka().bootstrap)
    other.topic(3, numbered(100, 112), name=load.topic)
    db.run(f"ALTER SERVER {load.server} OPTIONS (SET brokers %s)", other.bootstrap)
    for partition in range(3):
        error = db.error(load.insert)
        assert (
            f"partition {partition} belongs to another Kafka cluster" in error and "set_offset" in error.hint
        )
        for function in "consumer_lag", "offsets_info":
            lag = f"SELECT * FROM kafka.{function}(%s, %s, %s)"
            assert db.error(lag, load.server, load.group, load.topic).message == error.message
        load.call("set_offset", partition, 3)
    assert load.positions() == [3, 3, 3]
    assert load.read() == [109, 110, 111]


def test_dump_and_restore_onto_fewer_segments(db, sandbox, kafka, group, segments):
    """On PostgreSQL, into another database."""
    topic = kafka.topic(7, numbered(0, 14))
    source, copy = unique("source"), unique("copy")
    cluster = sandbox.database
    db.run(f"CREATE DATABASE {source}")
    try:
        if segments:
            cluster = Database.create(sandbox.scratch("smaller"), cluster.installation, segments=2)
        with Workspace(dbname=source) as before:
            before.db.run("CREATE EXTENSION kafka_fdw")
            server = before.server(kafka.bootstrap)
            for storage in "kafka", "table":
                before.table(
                    COLUMNS,
                    topic,
                    server,
                    f"by_{storage}",
                    consumer_group=group + storage,
                    offset_storage=storage,
                )
                assert len(ids(before.db, f"by_{storage} WHERE __offset < 1")) == 7
            dump = run(
                [sandbox.database.installation.bin / "pg_dump", source], env=sandbox.database.environment
            )

            # Kafka's copy runs ahead of the dump, which must prevail.
            assert len(ids(before.db, "by_table")) == 7

        cluster.sql(f"CREATE DATABASE {copy}")
        cluster.sql(dump, PGDATABASE=copy)
        for storage in "kafka", "table":
            query = f"SELECT id FROM {before.schema}.by_{storage} ORDER BY 1"
            assert cluster.sql(query, PGDATABASE=copy).split() == [str(n) for n in range(7, 14)]
            assert cluster.sql(query, PGDATABASE=copy).split() == []
    finally:
        if cluster.folder != sandbox.database.folder:
            cluster.stop()
        db.run(f"DROP DATABASE IF EXISTS {copy}")
        db.run(f"DROP DATABASE {source}")
