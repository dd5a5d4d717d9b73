"""How far a reader fetches ahead, which shows in whether it misses messages that are then deleted."""

import pytest

COUNT = 20_000


@pytest.fixture
def compressible_topic(kafka):
    """200 MB that take some 50 kB on the broker."""
    topic = kafka.topic(1)
    producer = kafka.producer({"compression.type": "zstd", "linger.ms": 500})
    kafka.produce(topic, [b"x" * 10_000] * COUNT, producer=producer)
    return topic


def take_one_row_and_delete_the_rest(db, kafka, table, topic, **options):
    t = table("__value bytea", topic, format="raw", on_data_loss="fail", batch_timeout_ms=80_000, **options)
    db.run(f"BEGIN; DECLARE c CURSOR FOR TABLE {t}; FETCH 1 FROM c")
    kafka.delete_records(topic, 0, COUNT)


def test_a_compressible_topic_is_not_fetched_at_once(db, kafka, table, compressible_topic):
    # An ordinary topic first, which leaves the session's client with large fetches.
    ordinary = table("__value bytea", kafka.topic(1, [b"x" * 10_000] * 500), format="raw")
    assert db.value(f"SELECT count(*) FROM {ordinary}") == 500

    take_one_row_and_delete_the_rest(db, kafka, table, compressible_topic)
    assert "offsets before they were read" in db.error("MOVE ALL FROM c")


def test_a_fetch_size_that_is_set_is_kept(db, kafka, table, compressible_topic):
    options = {"rdkafka.fetch.max.bytes": 1_000_000}
    take_one_row_and_delete_the_rest(db, kafka, table, compressible_topic, **options)
    db.run(f"MOVE {COUNT - 2} FROM c")
    assert len(db.rows("FETCH ALL FROM c")) == 1


def test_the_smallest_fetch_size_still_reads_larger_batches(db, kafka, table):
    topic = kafka.topic(3, [b"x" * 10_000] * 30)
    t = table("__value bytea", topic, format="raw", **{"rdkafka.fetch.max.bytes": 1000})
    assert db.column(f"SELECT length(__value) FROM {t}") == [10_000] * 30
