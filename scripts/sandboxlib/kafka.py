"""Apache Kafka clusters in KRaft mode, each node both broker and controller."""

import json
import signal
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from .java import java_command, run_java
from .system import HOST, Daemon, free_port, run, server_folder


class Broker(Daemon):
    def __init__(self, folder: Path, node_id: int, port: int, jvm_options: Sequence[str], fast: bool) -> None:
        super().__init__(folder)
        self.node_id = node_id
        self.address = f"{HOST}:{port}"
        self.properties = folder / "server.properties"
        self._jvm_options = jvm_options
        self._fast = fast

    def launch(self) -> None:
        """Start without waiting: a node is not ready before most of its cluster is running."""
        if not self.pid:
            announce = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"
            arguments = (announce, *self._jvm_options, "kafka.Kafka", str(self.properties))
            self.spawn(java_command(*arguments, fast=self._fast))

    def start(self) -> None:
        self.launch()
        self.wait_ready(lambda: "Kafka Server started" in self.recent_log())

    def stop(self) -> None:
        """Shut down in order, handing over leadership; kill() does not."""
        self.end(signal.SIGTERM)


def _default_properties(size: int) -> dict[str, object]:
    return {
        "process.roles": "broker,controller",
        "controller.listener.names": "CONTROLLER",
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
            Broker(folder / f"broker{node}", node, port, saved["jvm_options"], saved["fast"])
            for node, port in enumerate(saved["ports"], 1)
        ]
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
        format_options: Sequence[str] = (),
        fast: bool = False,
    ) -> Self:
        """Lay out a stopped cluster. The listeners map names to protocols; fast is for benchmarks."""
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        nodes = {node: {name: free_port() for name in protocols} for node in range(1, size + 1)}
        voters = ",".join(f"{node}@{HOST}:{ports['CONTROLLER']}" for node, ports in nodes.items())
        cluster_id = "c" + uuid.uuid4().hex[:20] + "A"  # 16 bytes in base64
        for node, ports in nodes.items():
            home = server_folder(folder / f"broker{node}")
            settings = {
                **_default_properties(size),
                "node.id": node,
                "log.dirs": home / "data",
                "controller.quorum.voters": voters,
                "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
                "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
                **(properties or {}),
            }
            file = home / "server.properties"
            file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
            arguments = ("format", "--config", str(file), "--cluster-id", cluster_id, *format_options)
            run(java_command("kafka.tools.StorageTool", *arguments), as_server=True)
        saved = {
            "ports": [ports["PLAINTEXT"] for ports in nodes.values()],
            "listeners": {
                name: ",".join(f"{HOST}:{ports[name]}" for ports in nodes.values())
                for name in listeners or {}
            },
            "jvm_options": list(jvm_options),
            "fast": fast,
        }
        (folder / "cluster.json").write_text(json.dumps(saved))
        return cls(folder)

    def launch(self) -> None:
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

    def create_topic(self, name: str, partitions: int) -> None:
        self.tool("TopicCommand", "--create", f"--topic={name}", f"--partitions={partitions}")

    def tool(self, name: str, *arguments: str) -> str:
        """Run one of Kafka's tools, such as TopicCommand or consumer.group.ConsumerGroupCommand."""
        return run_java(f"org.apache.kafka.tools.{name}", "--bootstrap-server", self.bootstrap, *arguments)
