"""A scratch folder with one Kafka cluster, and PostgreSQL, Greenplum or both."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from .database import Database
from .installation import Installation, find_pg_config
from .kafka import KafkaCluster
from .registry import SchemaRegistry
from .system import REPO, SandboxError, digest, end_daemons, say

SEGMENTS = {"postgres": 0, "greenplum": 3}


class Sandbox:
    def __init__(self, folder: Path | None = None) -> None:
        """By default the folder is $KAFKA_FDW_SANDBOX, or else one for this user and checkout."""
        default = Path(tempfile.gettempdir(), f"kafka_fdw-{digest(os.geteuid(), REPO)}")
        self.folder = (folder or Path(os.environ.get("KAFKA_FDW_SANDBOX") or default)).absolute()
        self._state_file = self.folder / "sandbox.json"

    @classmethod
    @contextlib.contextmanager
    def temporary(cls) -> Iterator[Self]:
        """A sandbox in a new folder, taken down on leaving."""
        sandbox = cls(Path(tempfile.mkdtemp(prefix="kafka_fdw-")))
        sandbox._claim_folder()
        try:
            yield sandbox
        finally:
            sandbox.down()

    def _state(self) -> dict[str, str]:
        state: dict[str, str] = json.loads(self._state_file.read_text()) if self._state_file.exists() else {}
        if not state:
            raise SandboxError(f"no sandbox is up in {self.folder}; run: scripts/sandbox up")
        return state

    def _claim_folder(self) -> None:
        """down() removes the folder, so it must hold nothing of anyone else's."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.folder.stat().st_uid != os.geteuid():
            raise SandboxError(f"{self.folder} belongs to another user; set KAFKA_FDW_SANDBOX")
        if not self._state_file.exists():
            if any(self.folder.iterdir()):
                raise SandboxError(f"{self.folder} is neither empty nor a sandbox; set KAFKA_FDW_SANDBOX")
            self.folder.chmod(0o755)
            self._state_file.write_text("{}")

    @property
    def kafka(self) -> KafkaCluster:
        return KafkaCluster(self.folder / "kafka")

    @property
    def database(self) -> Database:
        """The one that came up last."""
        return Database(self.folder / self._state()["kind"])

    @property
    def registry(self) -> SchemaRegistry:
        self._state()
        return SchemaRegistry(self.folder / "registry")

    @property
    def rdkafka(self) -> str:
        """The prefix of the librdkafka that the extension is built with; empty for the system's."""
        return self._state()["rdkafka"]

    def scratch(self, prefix: str) -> Path:
        """A new folder that servers can read. down() ends any server in it."""
        folder = Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.folder))
        folder.chmod(0o755)
        return folder

    def up(self, kind: str) -> None:
        self._claim_folder()
        if not (self.folder / "kafka" / "cluster.json").exists():
            shutil.rmtree(self.folder / "kafka", ignore_errors=True)
            KafkaCluster.create(self.folder / "kafka")
        kafka = self.kafka
        kafka.launch()
        self.up_database(kind)
        kafka.start()

    def up_database(self, kind: str) -> Database:
        """Build the extension and start the database, with no broker."""
        self._claim_folder()
        folder = self.folder / kind
        pg_config = find_pg_config(kind)
        rdkafka = os.environ.get("RDKAFKA", "")
        complete = folder / "complete"
        say(f"Building kafka_fdw for {pg_config}")
        if complete.exists():
            database = Database(folder)
            if database.installation.pg_config != pg_config:
                raise SandboxError(f"the sandbox has {database.installation.pg_config}; take it down first")
            database.installation.install_extension(rdkafka)
            database.start()
        else:
            end_daemons(folder)
            shutil.rmtree(folder, ignore_errors=True)
            installation = Installation.create(folder / "root", pg_config)
            installation.install_extension(rdkafka)
            database = Database.create(folder, installation, SEGMENTS[kind])
            complete.touch()
        self._state_file.write_text(json.dumps({"kind": kind, "rdkafka": rdkafka}))
        self._create_extension()
        return database

    def install(self) -> None:
        """Rebuild and reinstall the extension in the running database."""
        self.database.installation.install_extension(self.rdkafka)
        self._create_extension()

    def _create_extension(self) -> None:
        """Create it anew when its script has changed, since the version says nothing during development."""
        database = self.database
        scripts = sorted(database.installation.root.rglob("extension/kafka_fdw*"))
        wanted = digest(*(script.read_text() for script in scripts))
        created = database.folder / "extension.digest"
        if created.exists() and created.read_text() != wanted:
            say("The extension's script has changed: dropping the extension and all that depends on it")
            database.sql("DROP EXTENSION IF EXISTS kafka_fdw CASCADE")
        database.sql("CREATE EXTENSION IF NOT EXISTS kafka_fdw")
        created.write_text(wanted)

    def environment(self) -> dict[str, str]:
        own = {"KAFKA_BROKERS": self.kafka.bootstrap, "KAFKA_FDW_SANDBOX": str(self.folder)}
        if self.kafka.version:
            own["KAFKA_VERSION"] = self.kafka.version
        if self.registry.pid:
            own["SCHEMA_REGISTRY_URL"] = self.registry.url
        return self.database.environment | own

    def down(self) -> None:
        if self._state_file.exists():
            self._claim_folder()
            end_daemons(self.folder)
            shutil.rmtree(self.folder)
