"""Kafka Connect with Debezium's JDBC sink, writing events into the rig's database."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from sandboxlib.connect import KafkaConnect
from sandboxlib.database import DATABASE, USER, Database
from sandboxlib.java import jars
from sandboxlib.system import HOST, SandboxError, wait_until

from ..measure import Unavailable
from ..rig import Rig

POM = Path(__file__).with_name("jdbc-pom.xml")
BATCH = 5000

_DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
# Given to the converter, so that the messages need not carry it.
EVENT_SCHEMA: dict[str, object] = {
    "type": "struct",
    "fields": [
        {"field": "id", "type": "int64"},
        {"field": "user_id", "type": "int32"},
        {"field": "kind", "type": "string"},
        {"field": "created", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        {"field": "amount", "type": "bytes", **_DECIMAL},
        {"field": "score", "type": "double"},
        {"field": "active", "type": "boolean"},
        {"field": "note", "type": "string"},
    ],
}
_ROW = EVENT_SCHEMA | {"optional": True}
ENVELOPE_SCHEMA = {
    "type": "struct",
    "name": "bench.events.Envelope",
    "fields": [
        _ROW | {"field": "before"},
        _ROW | {"field": "after"},
        {"field": "source", "type": "struct", "fields": [{"field": "table", "type": "string"}]},
        {"field": "op", "type": "string"},
        {"field": "ts_ms", "type": "int64"},
    ],
}


def jar_version(pom: Path, artifact: str) -> str:
    return next(jars(pom).glob(f"{artifact}-[0-9]*.jar")).stem.removeprefix(f"{artifact}-")


class JdbcSink(KafkaConnect):
    """Whatever is produced to self.topic goes into the table. kill() ends it."""

    name = "Kafka Connect, JDBC sink"

    def __init__(
        self,
        rig: Rig,
        database: Database,
        table: str,
        schema: Mapping[str, object],
        config: Mapping[str, object],
    ) -> None:
        super().__init__(rig.folder / rig.name("connect"))
        try:
            self.versions = (
                f"Kafka Connect {jar_version(POM, 'connect-runtime')}"
                f" with Debezium's JDBC sink {jar_version(POM, 'debezium-connector-jdbc')}"
            )
        except SandboxError as error:
            raise Unavailable(f"Maven could not get it: {error}") from error
        self.topic = rig.empty_topic()
        self.launch(rig.brokers, {"consumer.max.poll.records": BATCH}, pom=POM, fast=True)
        url = f"jdbc:postgresql://{HOST}:{database.coordinator.port}/{DATABASE}"
        settings = {
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "topics": self.topic,
            "tasks.max": os.cpu_count(),
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter.schema.content": json.dumps(schema),
            "connection.url": f"{url}?reWriteBatchedInserts=true&currentSchema=bench",
            "connection.username": USER,
            "connection.password": "unused",
            "collection.name.format": table,
            "batch.size": BATCH,
            "dialect.postgres.unnest.insert.enabled": "true",
        }
        self.add(self.topic, {**settings, **config})

    def switch(self, action: str) -> None:
        """The action is pause or resume."""
        path = f"/connectors/{self.topic}"

        def is_paused() -> bool:
            return all(
                task["state"] == "PAUSED" for task in self.request("GET", f"{path}/status")[1]["tasks"]
            )

        self.request("PUT", f"{path}/{action}")
        if action == "pause":
            wait_until(is_paused, "Kafka Connect to pause")
