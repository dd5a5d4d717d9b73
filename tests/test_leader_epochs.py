"""A position kept in Kafka carries its leader epoch, which shows a log that was cut and has grown again."""

import json
import time

import pytest
from confluent_kafka import KafkaException

from sandboxlib.system import wait_until
from support import unique
from support.client import Client
from support.loads import Load, in_background, numbered, produce_in_transaction, transactional_producer


@pytest.fixture(autouse=True)
def needs_epochs(librdkafka_version):
    if librdkafka_version < (2, 3):
        pytest.skip("NOT TESTED: this librdkafka cannot look up leader epochs; use 2.3 or later")


class Cluster:
    """Three brokers, and loads of one-partition topics that brokers 1 and 2 hold."""

    def __init__(self, workspace, private_kafka):
        self.cluster = private_kafka(3)
        self.workspace = workspace
        self.kafka = Client(self.cluster.bootstrap)
        self.server = workspace.server(self.cluster.bootstrap)

    def load(self, **options):
        return Load(self.workspace, self.kafka, self.server, unique("group"), "kafka", 1, 0, **options)

    def epoch(self, load):
        (commit,) = self.kafka.commits(load.group, load.topic)
        assert self.kafka.commit_metadata(load.group, load.topic, 0) == "kafka_fdw:1"
        return commit.leader_epoch

    def assign(self, loads, replicas):
        plan = [{"topic": load.topic, "partition": 0, "replicas": replicas} for load in loads]
        file = self.cluster.folder / "replicas.json"
        file.write_text(json.dumps({"version": 1, "partitions": plan}))
        self.cluster.tool(
            "reassign.ReassignPartitionsCommand", "--execute", f"--reassignment-json-file={file}"
        )
        self.wait_for(loads, replicas)

    def wait_for(self, loads, in_sync):
        def is_so():
            try:
                topics = self.kafka.admin.list_topics(timeout=5).topics
                partitions = [topics[load.topic].partitions[0] for load in loads]
                return all(sorted(p.isrs) == in_sync and p.leader in in_sync for p in partitions) and all(
                    self.kafka.ends(load.topic) for load in loads
                )
            except KafkaException:
                return False

        wait_until(is_so, f"brokers {in_sync} alone to be in sync", 90)


@pytest.fixture
def cluster(workspace, private_kafka):
    return Cluster(workspace, private_kafka)


def test_an_unclean_election_is_noticed(db, cluster):
    config = {"unclean.leader.election.enable": "true", "min.insync.replicas": 1}
    loads = cut, timed, pinned, spared = [
        cluster.load(config=config),
        cluster.load(config=config, end_offset="none", batch_timeout_ms=3000),
        cluster.load(config=config, start_offset="latest"),
        cluster.load(config=config),
    ]
    first, second, _ = cluster.cluster.brokers
    cluster.assign(loads, [1, 2])
    for load in loads:
        load.produce(0, 5)
    assert spared.read() == [*range(5)]

    # Only the first broker gets ids 5 to 9, and then only the second is there.
    second.stop()
    cluster.wait_for(loads, [1])
    for load in cut, pinned, spared:
        load.produce(5, 10)
    scan = in_background(timed.read)
    time.sleep(1)
    timed.produce(5, 10)
    assert scan.result() == [*range(10)] and cut.read() == [*range(10)] and pinned.read() == []
    epoch = cluster.epoch(cut)
    assert cut.read() == [] and cluster.epoch(cut) == epoch is not None
    first.kill()
    second.start()
    cluster.wait_for(loads, [2])

    # With the log as long as it was, a load has nothing to read, and must keep the old epoch.
    cut.produce(100, 105)
    assert cut.read() == [] and cluster.epoch(cut) == epoch
    cut.produce(105, 110)
    for load in timed, pinned, spared:
        load.produce(100, 110)

    assert spared.read() == [*range(100, 110)]
    for load in cut, timed, pinned:
        error = db.error(load.insert)
        assert "truncated" in error.message and "kafka.reset_offsets" in error.hint
        assert load.positions() == [10]

    cut.call("set_offset", 0, 5)
    timed.call("reset_offsets", "earliest")
    assert cluster.epoch(cut) is None and cluster.epoch(timed) is None
    assert cut.read() == [*range(100, 110)] and timed.read() == [*range(5), *range(100, 110)]
    assert cluster.epoch(cut) > epoch


def test_ordinary_changes_raise_no_alarm(cluster):
    kafka = cluster.kafka
    loads = plain, capped, trimmed, marked, timed = [
        cluster.load(),
        cluster.load(max_messages=3),
        cluster.load(),
        cluster.load(),
        cluster.load(end_offset="none", max_messages=6, batch_timeout_ms=3000),
    ]
    cluster.assign(loads, [1, 2])
    for load in plain, capped, trimmed:
        load.produce(0, 5)
    assert plain.read() == trimmed.read() == [*range(5)] and capped.read() == [*range(3)]

    # These messages' markers are written by the next leader.
    producers = {load: transactional_producer(kafka, unique("writer")) for load in (marked, timed)}
    for load, producer in producers.items():
        produce_in_transaction(kafka, producer, load.topic, numbered(0, 5), None)
    cluster.assign(loads, [2, 3])
    cluster.assign(loads, [1, 3])
    scan = in_background(timed.read)
    time.sleep(1)
    for producer in producers.values():
        producer.commit_transaction(60)
    assert scan.result() == [*range(5)]
    wait_until(lambda: kafka.ends(marked.topic) == [6], "the marker")
    assert marked.read() == [*range(5)]
    assert timed.positions() == [6] and cluster.epoch(timed) == cluster.epoch(marked) > cluster.epoch(plain)

    # Retention makes a broker forget the epochs before the log's start.
    kafka.delete_records(trimmed.topic, 0, 5)
    cluster.assign(loads, [2, 3])
    for load in loads:
        load.produce(5, 8)
    assert capped.read() + capped.read() == [*range(3, 8)]
    for load in plain, trimmed, marked, timed:
        assert load.read() == [*range(5, 8)]
