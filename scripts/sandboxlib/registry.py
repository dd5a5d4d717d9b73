"""Apicurio Registry, in memory, through its Confluent-compatible interface."""

import urllib.request
from pathlib import Path

from .connect import converters
from .java import LIGHT_JVM
from .system import HOST, Daemon, cache, free_port, locked, run, say, server_folder

VERSION = "2.6.13.Final"


def _runner() -> Path:
    folder = cache() / f"apicurio-{VERSION}"
    with locked(folder):
        if not (folder / "complete").exists():
            say(f"Installing with Maven into {folder}: Apicurio Registry")
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
            goal = ["dependency:copy", artifact, f"-DoutputDirectory={folder}"]
            run(["mvn", "--batch-mode", "--quiet", *goal], cwd=folder)
            (archive,) = folder.glob("*.tar.gz")
            run(["tar", "--extract", "--no-same-owner", "--file", archive], cwd=folder)
            archive.unlink()
            (folder / "complete").touch()
    return folder / f"apicurio-registry-app-{VERSION}-runner.jar"


class SchemaRegistry(Daemon):
    """A later command finds it again by its folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__(server_folder(folder))
        port_file = folder / "port"
        if not port_file.exists():
            port_file.write_text(str(free_port()))
        self._port = int(port_file.read_text())
        self.url = f"http://{HOST}:{self._port}/apis/ccompat/v7"

    def launch(self) -> None:
        """Start without waiting."""
        if not self.pid:
            address = (f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={self._port}")
            self.spawn(["java", *LIGHT_JVM, "-XX:-UsePerfData", *address, "-jar", _runner()])

    def start(self) -> None:
        self.launch()
        self.wait_ready(self._answers)

    def avro_converters(self) -> dict[str, object]:
        """The settings with which a connector of Kafka Connect writes Avro, in Confluent's framing."""
        settings = {
            "apicurio.registry.url": f"http://{HOST}:{self._port}/apis/registry/v2",
            "apicurio.registry.auto-register": True,
            "apicurio.registry.as-confluent": True,
            "apicurio.registry.headers.enabled": False,
            # This is the id that the Confluent-compatible interface knows.
            "apicurio.registry.use-id": "contentId",
        }
        return converters("io.apicurio.registry.utils.converter.AvroConverter", settings)

    def _answers(self) -> bool:
        try:
            with urllib.request.urlopen(f"{self.url}/subjects", timeout=30):
                return True
        except OSError:
            return False
