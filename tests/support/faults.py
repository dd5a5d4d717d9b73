"""Faults for a database and a Kafka cluster that belong to one test."""

import json
import signal

from confluent_kafka import ElectionType, KafkaException, TopicPartition

from sandboxlib.database import DATABASE
from sandboxlib.system import wait_until


class Faults:
    """Each fault takes the id of a backend that is loading, and returns whether it struck.

    The database is started again at once. A broker comes back while later faults strike.
    """

    def __init__(self, random, database, cluster, client):
        self._random = random
        self._database = database
        self._cluster = cluster
        self._admin = client.admin

    def schedule(self, count):
        """Every kind comes once before any is repeated."""
        weights = {self.cancel: 7, self.kill_backend: 5, self.kill_coordinator: 3}
        if self._database.segments:
            weights |= {self.kill_segment_backend: 2, self.kill_segment: 2}
        weights |= {self.kill_broker: 1, self.change_leaders: 1}
        first = self._random.sample(list(weights), len(weights))
        return (first + self._random.choices(list(weights), list(weights.values()), k=count))[:count]

    def prepare(self, fault):
        """Kafka promises nothing with two brokers of three behind, so its faults take turns."""
        if fault in (self.kill_broker, self.change_leaders):
            self.wait_for_kafka()

    def cancel(self, backend):
        return self._database.coordinator.signal_child(backend, signal.SIGINT)

    def kill_backend(self, backend):
        return self._database.coordinator.signal_child(backend, signal.SIGKILL)

    def kill_segment_backend(self, _):
        segment = self._random.choice(self._database.segments)
        sessions = [pid for pid, title in segment.children().items() if f" {DATABASE} " in title]
        return bool(sessions) and segment.signal_child(sessions[-1], signal.SIGKILL)

    def kill_coordinator(self, _):
        return self._kill_server(self._database.coordinator)

    def kill_segment(self, _):
        return self._kill_server(self._random.choice(self._database.segments))

    def _kill_server(self, server):
        server.kill()
        self._database.start()
        return True

    def kill_broker(self, _):
        broker = self._random.choice(self._cluster.brokers)
        broker.kill()
        broker.launch()
        return True

    def change_leaders(self, _):
        """Of every partition, and so of the groups' coordinator too."""
        plan = [
            {"topic": topic, "partition": p.id, "replicas": sorted(p.replicas, key=lambda r: r == p.leader)}
            for topic, p in self._partitions()
        ]
        file = self._cluster.folder / "leaders.json"
        file.write_text(json.dumps({"version": 1, "partitions": plan}))
        self._cluster.tool(
            "reassign.ReassignPartitionsCommand", "--execute", f"--reassignment-json-file={file}"
        )
        partitions = [TopicPartition(entry["topic"], entry["partition"]) for entry in plan]
        errors = self._admin.elect_leaders(ElectionType.PREFERRED, partitions).result(60)
        return None in errors.values()

    def _partitions(self):
        topics = self._admin.list_topics(timeout=10).topics
        return [(name, partition) for name in topics for partition in topics[name].partitions.values()]

    def wait_for_kafka(self):
        def is_whole():
            try:
                return all(len(p.isrs) == len(self._cluster.brokers) for _, p in self._partitions())
            except KafkaException:
                return False

        self._cluster.start()
        wait_until(is_whole, "every replica to catch up")
