"""Apache Kafka clusters: in KRaft mode, each node both broker and controller, or with ZooKeeper."""

import json
import os
import re
import signal
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from .java import java_command, run_java
from .system import HOST, Daemon, free_port, run, server_folder, wait_until

# The classes whose logs tell that a broker is ready, in one version or another.
ANNOUNCERS = (
    "KafkaRaftServer",
    "KafkaServer",
    "BrokerToControllerRequestThread",
    "NodeToControllerRequestThread",
)


def needs_zookeeper(version: str) -> bool:
    """Early KRaft has neither transactions nor ACLs, and few sites ran it before Kafka 4."""
    return version != "" and int(version.partition(".")[0]) < 4


class Broker(Daemon):
    def __init__(self, folder: Path, node_id: int, port: int, saved: Mapping[str, Any]) -> None:
        super().__init__(folder)
        self.node_id = node_id
        self.address = f"{HOST}:{port}"
        self.properties = folder / "server.properties"
        self._saved = saved

    def launch(self) -> None:
        """Start without waiting: a node is not ready before most of its cluster is running."""
        if not self.pid:
            version = self._saved["version"]
            announce = (f"-Dorg.slf4j.simpleLogger.log.kafka.server.{name}=info" for name in ANNOUNCERS)
            arguments = (*announce, *self._saved["jvm_options"], "kafka.Kafka", str(self.properties))
            self.spawn(java_command(*arguments, fast=self._saved["fast"], kafka_version=version))

    def _is_ready(self) -> bool:
        # ZooKeeper refuses a killed broker's id until its session has run out.
        if not self.pid and "NodeExistsException" in self.recent_log():
            self.launch()
        log = self.recent_log()
        if not needs_zookeeper(self._saved["version"]):
            return "Kafka Server started" in log
        # A client that asks before the broker knows its controller may not ask again for minutes.
        return all(re.search(sign, log) for sign in (r"id=\d+\] started", r"Recorded new \w* ?controller"))

    def start(self) -> None:
        self.launch()
        wait_until(lambda: self._is_ready() or not self.pid, f"the broker that logs to {self.log}")
        self.wait_ready(self._is_ready)

    def stop(self) -> None:
        """Shut down in order, handing over leadership; kill() does not."""
        self.end(signal.SIGTERM)


class ZooKeeper(Daemon):
    def __init__(self, folder: Path, version: str) -> None:
        super().__init__(folder)
        self._version = version

    def configure(self) -> str:
        """Returns its address."""
        port = free_port()
        settings = {
            "dataDir": server_folder(self.folder) / "data",
            "clientPortAddress": HOST,
            "clientPort": port,
            "admin.enableServer": "false",
            "forceSync": "no",
        }
        _write_properties(self.folder / "zoo.cfg", settings)
        return f"{HOST}:{port}"

    def launch(self) -> None:
        """Brokers wait for it."""
        if not self.pid:
            main = "org.apache.zookeeper.server.ZooKeeperServerMain"
            self.spawn(java_command(main, self.folder / "zoo.cfg", kafka_version=self._version))


def _write_properties(file: Path, settings: Mapping[str, object]) -> None:
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))


def _default_properties(size: int) -> dict[str, object]:
    return {
        "inter.broker.listener.name": "PLAINTEXT",
        "auto.create.topics.enable": "false",
        "default.replication.factor": size,
        "min.insync.replicas": size // 2 + 1,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": size,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": size,
        "transaction.state.log.min.isr": size // 2 + 1,
        "group.initial.rebalance.delay.ms": 0,
        # A killed broker cannot rejoin before its old session has run out.
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 4000,
        "zookeeper.session.timeout.ms": 6000,
        "zookeeper.connection.timeout.ms": 60_000,
        # Messages may carry any timestamp, and are not deleted for it.
        "log.retention.ms": -1,
        "log.message.timestamp.after.max.ms": 2**63 - 1,
        "log.initial.task.delay.ms": 0,
        "log.segment.delete.delay.ms": 1000,
        "log.cleaner.backoff.ms": 500,
        "log.cleaner.dedupe.buffer.size": 8 << 20,
        "log.index.size.max.bytes": 1 << 20,
    }


class KafkaCluster:
    """KafkaCluster.create() makes one; KafkaCluster(folder) finds it again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        saved = json.loads((folder / "cluster.json").read_text())
        self.brokers = [
            Broker(folder / f"broker{node}", node, port, saved) for node, port in enumerate(saved["ports"], 1)
        ]
        # Empty for the version in pom.xml, which Kafka's tools always have.
        self.version: str = saved["version"]
        self._zookeeper = ZooKeeper(folder / "zookeeper", self.version)
        self.bootstrap = ",".join(broker.address for broker in self.brokers)
        # The addresses of the extra listeners, by name.
        self.listeners: dict[str, str] = saved["listeners"]

    @classmethod
    def create(
        cls,
        folder: Path,
        size: int = 1,
        *,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
        jvm_options: Sequence[str] = (),
        fast: bool = False,
    ) -> Self:
        """Lay out a stopped cluster of $KAFKA_VERSION.

        The listeners map names to protocols; fast is for benchmarks.
        """
        version = os.environ.get("KAFKA_VERSION", "")
        is_kraft = not needs_zookeeper(version)
        protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {})}
        if is_kraft:
            protocols["CONTROLLER"] = "PLAINTEXT"
        nodes = {node: {name: free_port() for name in protocols} for node in range(1, size + 1)}
        if is_kraft:
            voters = ",".join(f"{node}@{HOST}:{ports['CONTROLLER']}" for node, ports in nodes.items())
            control = {
                "process.roles": "broker,controller",
                "controller.listener.names": "CONTROLLER",
                "controller.quorum.voters": voters,
            }
        else:
            control = {"zookeeper.connect": ZooKeeper(folder / "zookeeper", version).configure()}
        cluster_id = "c" + uuid.uuid4().hex[:20] + "A"  # 16 bytes in base64
        for node, ports in nodes.items():
            home = server_folder(folder / f"broker{node}")
            settings = {
                **_default_properties(size),
                **control,
                "node.id" if is_kraft else "broker.id": node,
                "log.dirs": home / "data",
                "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
                "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
                **(properties or {}),
            }
            file = home / "server.properties"
            _write_properties(file, settings)
            if is_kraft:
                arguments = ("format", "--config", str(file), "--cluster-id", cluster_id)
                run(
                    java_command("kafka.tools.StorageTool", *arguments, kafka_version=version), as_server=True
                )
        saved = {
            "ports": [ports["PLAINTEXT"] for ports in nodes.values()],
            "listeners": {
                name: ",".join(f"{HOST}:{ports[name]}" for ports in nodes.values())
                for name in listeners or {}
            },
            "jvm_options": list(jvm_options),
            "fast": fast,
            "version": version,
        }
        (folder / "cluster.json").write_text(json.dumps(saved))
        return cls(folder)

    def is_at_least(self, *version: int) -> bool:
        return not self.version or tuple(map(int, self.version.split("."))) >= version

    def launch(self) -> None:
        if needs_zookeeper(self.version):
            self._zookeeper.launch()
        for broker in self.brokers:
            broker.launch()

    def start(self) -> None:
        """Start the brokers that are not running, and wait for them all."""
        self.launch()
        for broker in self.brokers:
            broker.start()

    def kill(self) -> None:
        for broker in self.brokers:
            broker.kill()
        self._zookeeper.kill()

    def create_topic(self, name: str, partitions: int) -> None:
        self.tool("TopicCommand", "--create", f"--topic={name}", f"--partitions={partitions}")

    def tool(self, name: str, *arguments: str) -> str:
        """Run one of Kafka's tools, such as TopicCommand or consumer.group.ConsumerGroupCommand."""
        return run_java(f"org.apache.kafka.tools.{name}", "--bootstrap-server", self.bootstrap, *arguments)
