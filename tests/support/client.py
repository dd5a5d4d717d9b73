"""Kafka through confluent-kafka, a client that shares nothing with the extension's."""

import contextlib
import json
import socket
import struct
import time
from dataclasses import dataclass

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from sandboxlib.system import wait_until
from support import unique

TIMEOUT = 60
# The header of that request in its version 1, with no client id.
OFFSET_FETCH = struct.pack("!hhih", 9, 1, 0, -1)


@dataclass
class Message:
    """A message with more than a value."""

    value: object = None
    key: object = None
    partition: int | None = None
    headers: object = None
    timestamp: int | None = None


def _results(futures):
    return [future.result(TIMEOUT) for future in futures.values()]


def _exchange(address, request):
    with socket.create_connection(address, TIMEOUT) as broker, broker.makefile("rb") as answer:
        broker.sendall(struct.pack("!i", len(request)) + request)
        return answer.read(int.from_bytes(answer.read(4)))


class Client:
    def __init__(self, bootstrap):
        self.bootstrap = bootstrap
        self._settings = {"bootstrap.servers": bootstrap, "log_level": 2, "socket.nagle.disable": True}
        self.admin = AdminClient(self._settings)
        self._producer = self.producer({"linger.ms": 1, "max.in.flight": 1})
        self._topics = set()

    def producer(self, settings=()):
        return Producer(self._settings | {"message.max.bytes": 64 << 20} | dict(settings))

    def consumer(self, settings=()):
        defaults = {"group.id": unique("group"), "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        return Consumer(self._settings | defaults | dict(settings))

    def topic(self, partitions=1, messages=(), *, name=None, config=(), replicas=-1):
        """Create a topic, wait for its leaders, produce the messages and return its name."""
        name = name or unique("topic")
        config = {key: str(value) for key, value in dict(config).items()}

        def is_created():
            try:
                return _results(
                    self.admin.create_topics([NewTopic(name, partitions, replicas, config=config)])
                )
            except KafkaException as error:
                # Under ZooKeeper a deleted topic keeps its name for a while after it is no longer listed.
                if error.args[0].code() == KafkaError.TOPIC_ALREADY_EXISTS and not self.partitions(name):
                    return False
                raise

        wait_until(is_created, f"the name {name}", TIMEOUT)
        self._topics.add(name)
        self._wait_for_leaders(name, partitions)
        self.produce(name, messages)
        return name

    def add_partitions(self, topic, total):
        _results(self.admin.create_partitions([NewPartitions(topic, total)]))
        self._wait_for_leaders(topic, total)

    def _wait_for_leaders(self, topic, partitions):
        def all_answer():
            try:
                return len(self.ends(topic)) == partitions
            except KafkaException:
                return False

        wait_until(all_answer, f"the leaders of {topic}", TIMEOUT + partitions / 20)

    def delete_topic(self, topic):
        _results(self.admin.delete_topics([topic]))
        self._topics.discard(topic)
        wait_until(lambda: not self.partitions(topic), f"the end of {topic}", TIMEOUT)
        # The producer would go on believing in the old topic.
        self._producer = self.producer({"linger.ms": 1, "max.in.flight": 1})

    def delete_created_topics(self):
        if self._topics:
            _results(self.admin.delete_topics(list(self._topics)))
            self._topics.clear()

    def delete_records(self, topic, partition, before):
        _results(self.admin.delete_records([TopicPartition(topic, partition, before)]))

    def partitions(self, topic):
        return sorted(self.admin.list_topics(topic, TIMEOUT).topics[topic].partitions)

    def ends(self, topic):
        """The high watermark of each partition, in order."""
        wanted = {TopicPartition(topic, number): OffsetSpec.latest() for number in self.partitions(topic)}
        futures = self.admin.list_offsets(wanted) if wanted else {}
        return [futures[partition].result(TIMEOUT).offset for partition in wanted]

    def committed(self, group, topic):
        """{partition: offset}, for the partitions that have one."""
        return {p.partition: p.offset for p in self.commits(group, topic)}

    def commits(self, group, topic):
        """TopicPartitions with an offset and its leader epoch. For their metadata use commit_metadata."""
        # The admin client's call crashes the process when it is answered NOT_COORDINATOR.
        consumer = self.consumer({"group.id": group})
        wanted = [TopicPartition(topic, number) for number in self.partitions(topic)]
        deadline = time.monotonic() + TIMEOUT
        with contextlib.closing(consumer):
            while True:
                try:
                    found = consumer.committed(wanted, TIMEOUT)
                    return [p for p in found if p.offset >= 0]
                except KafkaException:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    def commit_metadata(self, group, topic, partition):
        """Asked of the brokers directly, since confluent-kafka reads past the end of this text."""
        names = [struct.pack("!h", len(name)) + name.encode() for name in (group, topic)]
        one = struct.pack("!i", 1)
        request = OFFSET_FETCH + names[0] + one + names[1] + one + struct.pack("!i", partition)
        for address in self.bootstrap.split(","):
            host, port = address.split(":")
            with contextlib.suppress(ConnectionRefusedError):
                answer = _exchange((host, int(port)), request)
                # It ends with the text and an error code, which is 0 from the group's coordinator alone.
                if answer.endswith(b"\0\0"):
                    return answer[struct.calcsize(f"!ii{len(names[1])}siiqh") : -2].decode()
        raise AssertionError(f"no broker coordinates {group}")

    def produce(self, topic, messages, partition=None, producer=None):
        """Send Messages or bare values: bytes, text, None (a tombstone), or a dict or list as JSON.

        Those with neither a key nor a partition go round the partitions in turn, from 0.
        """
        producer = self._producer if producer is None else producer
        count = len(producer.list_topics(topic, TIMEOUT).topics[topic].partitions)
        outcomes = []
        for number, item in enumerate(messages):
            message = item if isinstance(item, Message) else Message(item)
            value = json.dumps(message.value) if isinstance(message.value, dict | list) else message.value
            target = partition if message.partition is None else message.partition
            if target is None and message.key is None:
                target = number % count
            extras = {"partition": target, "headers": message.headers, "timestamp": message.timestamp}
            extras = {name: extra for name, extra in extras.items() if extra is not None}
            producer.produce(topic, value, message.key, on_delivery=lambda e, _: outcomes.append(e), **extras)
            if number % 50_000 == 49_999:
                producer.flush(TIMEOUT)
        assert producer.flush(TIMEOUT) == 0
        assert not any(outcomes), next(filter(None, outcomes))

    def consume(self, topic, isolation="read_committed"):
        """All of the topic as confluent-kafka's messages, by partition and offset."""
        consumer = self.consumer({"enable.partition.eof": True, "isolation.level": isolation})
        unfinished = set(self.partitions(topic))
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unfinished])
        messages = []
        deadline = time.monotonic() + TIMEOUT
        while unfinished:
            assert time.monotonic() < deadline, f"partitions {unfinished} of {topic} did not end"
            for message in consumer.consume(10_000, 0.02):
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
                else:
                    raise KafkaException(message.error())
        consumer.close()
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))
