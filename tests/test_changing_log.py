"""The log changes under a scan that has begun, or on the broker's disk."""

import json
import time

import pytest

from support.loads import ends_early, ids, in_background, numbered

COUNT = 400
# So that little is fetched ahead of the cursor.
NARROW = {
    "rdkafka.message.max.bytes": 100_000,
    "rdkafka.fetch.max.bytes": 100_000,
    "rdkafka.queued.min.messages": 1,
    "batch_size": 1,
}


@pytest.fixture
def begin(db, kafka, table):
    """begin(**options) opens cursor c, takes its first row, and returns the topic."""

    def open_cursor(**options):
        topic = kafka.topic(1, [json.dumps({"pad": "x" * 50_000})] * COUNT)
        t = table("__offset bigint, pad text", topic, **NARROW, **options)
        db.run(f"BEGIN; DECLARE c CURSOR FOR TABLE {t}")
        assert db.rows("FETCH 1 FROM c")[0][0] == 0
        return topic

    return open_cursor


def test_retention_overtakes_a_scan(db, kafka, begin):
    kafka.delete_records(begin(), 0, 300)
    offsets = [offset for offset, _ in db.rows("FETCH ALL FROM c")]
    warnings = db.warnings
    db.run("COMMIT")
    read_before = len(offsets) - 100
    assert read_before < 299 and offsets == [*range(1, read_before + 1), *range(300, COUNT)]
    assert any(f"lost {299 - read_before} offsets" in warning for warning in warnings + db.warnings)


def test_retention_overtakes_a_scan_that_must_not_lose(db, kafka, begin):
    kafka.delete_records(begin(on_data_loss="fail"), 0, 300)
    assert "offsets before they were read" in db.error("FETCH ALL FROM c")


def test_a_topic_recreated_shorter_fails_the_scan(db, kafka, begin):
    topic = begin()
    kafka.delete_topic(topic)
    kafka.topic(1, numbered(0, 1), name=topic)
    assert f'could not read topic "{topic}"' in db.error("FETCH ALL FROM c")


def test_a_cap_counts_messages_that_arrive_later(db, kafka, table, group):
    topic = kafka.topic(1, numbered(0, 2))
    options = {"end_offset": "none", "batch_timeout_ms": 80_000, "max_messages": 5}
    t = table("id int", topic, offset_storage="table", consumer_group=group, **options)
    scan = in_background(ids, db, t)
    time.sleep(1)
    kafka.produce(topic, numbered(2, 10))
    assert ends_early(scan.result) == [*range(5)]
    assert ids(db, t) == [*range(5, 10)]


@pytest.mark.parametrize("error_action", ["fail", "skip"])
def test_damage_on_the_brokers_disk_fails_the_load(db, sandbox, kafka, table, server, group, error_action):
    topic = kafka.topic(1)
    for number in (1111, 2222, 3333):
        kafka.produce(topic, [json.dumps({"id": number})])
    (log,) = sandbox.kafka.folder.glob(f"*/data/{topic}-0/*.log")
    with log.open("r+b") as file:
        file.seek(file.read().index(b": 2222"))
        file.write(b": 9")

    t = table("id int", topic, offset_storage="table", consumer_group=group, error_action=error_action)
    error = db.error(f"TABLE {t}")
    assert "at offset 1 " in error and "failed CRC32C check" in error and "another replica" in error
    db.run(f"SELECT kafka.set_offset('{server}', '{group}', '{topic}', 0, 2)")
    assert ids(db, t) == [3333]
