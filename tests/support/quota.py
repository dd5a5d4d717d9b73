"""A quota on what the extension may fetch from a cluster."""

import contextlib
import socket
import struct
import time

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from sandboxlib.system import wait_until

CLIENT_ID = "kafka_fdw"
# With the usual eleven windows, a pause would outlast the quota by many seconds.
BROKER_PROPERTIES = {"quota.window.num": 2}
ALTER_CLIENT_QUOTAS = 49


def _string(text):
    return struct.pack(">h", len(text)) + text.encode()


def _alter_quota(address, rate):
    """Whether the broker agreed. confluent-kafka has no such call, and Kafka's tool is slow to start."""
    one = struct.pack(">i", 1)
    header = struct.pack(">hhi", ALTER_CLIENT_QUOTAS, 0, 0) + _string("test")
    entity = one + _string("client-id") + _string(CLIENT_ID)
    change = one + _string("consumer_byte_rate") + struct.pack(">d?", rate or 0, rate is None)
    validate_only = struct.pack(">?", False)
    request = header + one + entity + change + validate_only
    host, port = address.split(":")
    with contextlib.suppress(OSError, struct.error), socket.create_connection((host, port), 5) as broker:
        broker.sendall(struct.pack(">i", len(request)) + request)
        _size, _request, _pause, _entries, error = struct.unpack(">iiiih", broker.makefile("rb").read(18))
        return error == 0
    return False


class Quota:
    """Clients with one id share a quota. So a consumer with the extension's id, which fetches only an
    empty topic, is told to pause when the extension has gone over it.
    """

    def __init__(self, cluster, client):
        self._brokers, self._client = cluster.brokers, client
        self._empty_topic = client.topic(len(self._brokers))
        # The longest that a broker asked for under each limit, in seconds.
        self.pauses = []
        self.rate = None

    def _alter(self, rate):
        wait_until(lambda: any(_alter_quota(b.address, rate) for b in self._brokers), "a change of quota")
        self.rate = rate

    def limit(self, rate):
        """Allow so many bytes a second from each broker, and return when they have throttled for a second."""
        self._alter(rate)
        events = []
        settings = {"client.id": CLIENT_ID, "fetch.wait.max.ms": 200, "throttle_cb": events.append}
        with contextlib.closing(self._client.consumer(settings | {"log_level": 0})) as consumer:
            numbers = range(len(self._brokers))
            consumer.assign([TopicPartition(self._empty_topic, n, OFFSET_BEGINNING) for n in numbers])

            def longest_pause():
                consumer.poll(0)
                return max((event.throttle_time for event in events), default=0)

            wait_until(longest_pause, "a broker to throttle")
            time.sleep(1)
            self.pauses.append(longest_pause())

    def lift(self):
        self._alter(None)
