"""A standalone Kafka Connect worker, driven through its REST interface."""

import json
import urllib.error
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .java import java_command
from .system import HOST, Daemon, SandboxError, free_port, server_folder, wait_until

CONNECT_POM = Path(__file__).with_name("connect-pom.xml")
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def converters(converter: str, settings: Mapping[str, object]) -> dict[str, object]:
    """The part of a connector's configuration that gives keys and values the same converter."""
    own = {"": converter} | {f".{name}": value for name, value in settings.items()}
    return {f"{part}.converter{name}": value for part in ("key", "value") for name, value in own.items()}


class KafkaConnect(Daemon):
    """The POM puts the connectors on the class path; by default, Debezium's for PostgreSQL and MariaDB."""

    def __init__(self, folder: Path) -> None:
        super().__init__(server_folder(folder))
        self.url = f"http://{HOST}:{free_port()}"

    def launch(
        self,
        bootstrap: str,
        properties: Mapping[str, object] | None = None,
        *,
        pom: Path = CONNECT_POM,
        fast: bool = False,
    ) -> None:
        """Start without waiting; add() waits."""
        settings = {
            "bootstrap.servers": bootstrap,
            "listeners": self.url,
            "key.converter": JSON_CONVERTER,
            "value.converter": JSON_CONVERTER,
            "offset.storage.file.filename": self.folder / "offsets",
            "offset.flush.interval.ms": 1000,
            # Scanning the class path by reflection takes ten seconds.
            "plugin.discovery": "service_load",
            **(properties or {}),
        }
        file = self.folder / "worker.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self.spawn(java_command("org.apache.kafka.connect.cli.ConnectStandalone", file, pom=pom, fast=fast))

    def request(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """The status, which is 0 if nothing listens, and the parsed answer."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}, method=method
        )
        try:
            with urllib.request.urlopen(request, timeout=90) as response:
                return response.status, json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode(errors="replace")
        except OSError:
            return 0, None

    def add(self, name: str, config: Mapping[str, object]) -> None:
        """Create a connector, and wait until its tasks run."""
        self.wait_ready(lambda: self.request("GET", "/health")[0] == 200)
        status, answer = self.request("PUT", f"/connectors/{name}/config", dict(config))
        if status not in (200, 201):
            raise SandboxError(f"Kafka Connect refused the connector {name}: {answer}")
        wait_until(lambda: self.tasks_run(name), f"the tasks of the connector {name}")

    def tasks_run(self, name: str) -> bool:
        """An error if one has failed."""
        status, answer = self.request("GET", f"/connectors/{name}/status")
        if status != 200:
            return False
        for part in (answer["connector"], *answer["tasks"]):
            if part["state"] == "FAILED":
                raise SandboxError(f"the connector {name} failed:\n{part.get('trace')}")
        return {task["state"] for task in answer["tasks"]} == {"RUNNING"}
