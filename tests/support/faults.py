"""Faults for a database, its workers and a Kafka cluster that belong to one test."""

import json
import signal
import time

from confluent_kafka import ElectionType, KafkaException, TopicPartition

from sandboxlib.database import DATABASE
from sandboxlib.system import wait_until
from support.quota import Quota


class Faults:
    """Each fault takes a Statement that is running, and returns whether it struck.

    The database is started again at once. A broker or a worker comes back while later faults strike.
    """

    def __init__(self, random, database, cluster, client, sinks):
        self._random = random
        self._database = database
        self._cluster = cluster
        self._admin = client.admin
        self._sinks = sinks
        self.quota = Quota(cluster, client)

    def prepare(self, fault):
        """Neither Kafka nor Greenplum promises anything if a second copy fails while one is behind."""
        if fault in (self.kill_broker, self.change_leaders):
            self.wait_for_kafka()
        elif fault == self.fail_over:
            self._database.mirrors.recover()

    def cancel(self, statement):
        return self._database.coordinator.signal_child(statement.backend, signal.SIGINT)

    def kill_backend(self, statement):
        return self._kill_child(self._database.coordinator, statement.backend)

    def kill_segment_backend(self, _):
        segment = self._random.choice(self._database.segments)
        sessions = [pid for pid, title in segment.children().items() if f" {DATABASE} " in title]
        if not (sessions and self._kill_child(segment, self._random.choice(sessions))):
            return False
        self._database.mirrors.recover()
        return True

    def _kill_child(self, server, pid):
        if not server.signal_child(pid, signal.SIGKILL):
            return False
        # Then the server has begun to restart, and the next fault is not spent on a session that it ends.
        wait_until(lambda: pid not in server.children(), "the server to notice")
        return True

    def kill_coordinator(self, _):
        self._database.coordinator.kill()
        self._database.start()
        return True

    def kill_segment(self, _):
        """It is usually back before FTS gives up on it."""
        self._random.choice(self._database.segments).kill()
        self._database.start()
        self._database.mirrors.recover()
        return True

    def fail_over(self, statement):
        """Only if the statement is still unfinished once the primary can no longer answer."""
        mirrors = self._database.mirrors
        primary = self._random.choice(self._database.segments)
        primary.suspend()
        time.sleep(0.2)
        if statement.is_over:
            primary.resume()
            return False
        primary.kill()
        wait_until(lambda: (dbids := mirrors.probe()) and primary.dbid not in dbids, "a mirror's promotion")
        mirrors.recover()
        pair = self._database.sql(
            f"SELECT dbid = {primary.dbid}, role, mode, status FROM gp_segment_configuration"
            f" WHERE content = {primary.content} ORDER BY 1"
        )
        assert pair.split() == ["f|p|s|u", "t|m|s|u"]
        return True

    def kill_worker(self, statement):
        """Sometimes for long enough that the other takes its tasks."""
        self._sinks.kill_worker(statement.worker, self._random.choice((0, 0, 2)))
        return True

    def set_quota(self, _):
        self.quota.limit(self._random.randrange(6000, 12000))
        return True

    def change_quota(self, _):
        self.quota.limit(self._random.randrange(2000, 4000))
        return True

    def lift_quota(self, _):
        self.quota.lift()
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
