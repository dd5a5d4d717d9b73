"""PostgreSQL servers and Greenplum clusters."""

import contextlib
import json
import os
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from .installation import Installation
from .system import HOST, Daemon, SandboxError, free_port, run, server_folder, wait_until

USER = "postgres"
DATABASE = "sandbox"
COORDINATOR = -1

_SETTINGS: dict[str, object] = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": 100,
    "max_prepared_transactions": 100,
    # The data outlives a killed process, though not a crashed machine.
    "fsync": "off",
    "timezone": "UTC",
    "log_timezone": "UTC",
}
_GREENPLUM_SETTINGS: dict[str, object] = {
    "gp_interconnect_address_type": "unicast",
    "logging_collector": "off",
    "log_statement": "none",
}
# One statement can take several connections to each segment.
_SEGMENT_SETTINGS: dict[str, object] = {"max_connections": 300}


def _append_settings(file: Path, settings: Mapping[str, object]) -> None:
    with file.open("a") as output:
        output.writelines(f"{name} = '{value}'\n" for name, value in settings.items())


class Postmaster(Daemon):
    """PostgreSQL's one server, or Greenplum's coordinator or one of its segments."""

    def __init__(self, folder: Path, installation: Installation, port: int, content: int) -> None:
        super().__init__(folder)
        self.port = port
        self.content = content
        self.data = folder / "data"
        self._installation = installation

    def launch(self, *options: str) -> None:
        if not self.pid:
            # Tests put their realm in the first file.
            kerberos = {"KRB5_CONFIG": f"{self.folder.parent}/krb5.conf:/etc/krb5.conf"}
            command = [str(self._installation.bin / "postgres"), "-D", str(self.data), "-p", str(self.port)]
            # Greenplum's coordinator connects to itself, and needs no password only on a Unix socket.
            own_address = {"PGHOST": str(self.folder)}
            command += ["-k", str(self.folder)]
            self.spawn([*command, *options], self._installation.environment | kerberos | own_address)

    def accepts_connections(self) -> bool:
        command = [str(self._installation.bin / "pg_isready"), "-h", HOST, "-p", str(self.port), "-U", USER]
        try:
            run(command, env=self._installation.environment)
        except SandboxError:
            return False
        return True

    def stop(self) -> None:
        self.end(signal.SIGINT)

    def children(self) -> dict[int, str]:
        """The ids of its processes, with their titles."""
        titles = {}
        with contextlib.suppress(OSError):
            for child in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
                with contextlib.suppress(OSError):
                    titles[int(child)] = Path(f"/proc/{child}/cmdline").read_text(errors="replace")
        return titles

    def signal_child(self, pid: int, how: signal.Signals) -> bool:
        """False if that process has gone already."""
        with contextlib.suppress(ProcessLookupError):
            if pid in self.children():
                os.kill(pid, how)
                return True
        return False

    def kill(self) -> None:
        """With all its processes, as if the host had failed."""
        if pid := self.pid:
            os.kill(pid, signal.SIGSTOP)
            for child in self.children():
                self.signal_child(child, signal.SIGKILL)
            wait_until(lambda: not any(self.children().values()), "the end of the backends")
            super().kill()


class Database:
    """Database.create() makes one; Database(folder) finds it again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        saved = json.loads((folder / "database.json").read_text())
        self.installation = Installation(Path(saved["installation"]))
        self.servers = [
            Postmaster(folder / self._name(content), self.installation, port, content)
            for content, port in enumerate(saved["ports"], COORDINATOR)
        ]
        self.coordinator, *self.segments = self.servers
        # What libpq needs to connect as the superuser.
        self.environment = {
            "PGHOST": HOST,
            "PGPORT": str(self.coordinator.port),
            "PGUSER": USER,
            "PGDATABASE": DATABASE,
        }

    @staticmethod
    def _name(content: int) -> str:
        return "coordinator" if content == COORDINATOR else f"segment{content}"

    @classmethod
    def create(
        cls,
        folder: Path,
        installation: Installation,
        segments: int = 0,
        settings: Mapping[str, object] | None = None,
    ) -> Self:
        """Create and start PostgreSQL or, with segments, Greenplum."""
        folder.mkdir(parents=True, exist_ok=True)
        saved = {"installation": str(installation.root), "ports": [free_port() for _ in range(segments + 1)]}
        (folder / "database.json").write_text(json.dumps(saved))
        database = cls(folder)
        database._initialize(settings or {})
        if segments:
            database._register_segments()
        database.start()
        database.sql(f"CREATE DATABASE {DATABASE}", PGDATABASE="postgres")
        return database

    def _initialize(self, settings: Mapping[str, object]) -> None:
        for server in self.servers:
            server_folder(server.folder)
        options = ["--username", USER, "--auth", "trust", "--encoding", "UTF8", "--no-locale", "-N"]
        initdb = [str(self.installation.bin / "initdb"), *options, str(self.coordinator.data)]
        run(initdb, as_server=True, env=self.installation.environment)
        for segment in self.segments:
            run(["cp", "-a", self.coordinator.data, segment.data], as_server=True)
        for dbid, server in enumerate(self.servers, 1):
            own = _SETTINGS | self.installation.settings
            if self.segments:
                own |= _GREENPLUM_SETTINGS | {"gp_contentid": server.content}
                _append_settings(server.data / "internal.auto.conf", {"gp_dbid": dbid})
            if server in self.segments:
                own |= _SEGMENT_SETTINGS
            _append_settings(server.data / "postgresql.conf", {**own, **settings})

    def _register_segments(self) -> None:
        self.coordinator.launch("-m", "-c", "gp_role=utility")
        self.coordinator.wait_ready(self.coordinator.accepts_connections)
        for dbid, server in enumerate(self.servers, 1):
            data = str(server.data).replace("'", "''")
            self.sql(
                f"SELECT gp_add_segment({dbid}::int2, ({server.content})::int2, 'p', 'p', 'n', 'u',"
                f" {server.port}, '{HOST}', '{HOST}', '{data}')",
                PGDATABASE="postgres",
                PGOPTIONS="-c gp_session_role=utility",
            )
        self.coordinator.stop()

    def start(self) -> None:
        """Start the servers that are not running, and wait for them all."""
        for segment in self.segments:
            segment.launch()
        for segment in self.segments:
            segment.wait_ready(segment.accepts_connections)
        self.coordinator.launch(*(["-E"] if self.segments else []))
        self.coordinator.wait_ready(self.coordinator.accepts_connections)

    def stop(self) -> None:
        for server in self.servers:
            server.stop()

    def restart(self) -> None:
        self.stop()
        self.start()

    def psql(self, *arguments: str, stdin: str = "", **environment: str) -> str:
        command = [str(self.installation.bin / "psql"), "-X", "-v", "ON_ERROR_STOP=1", *arguments]
        return run(command, input=stdin, env=self.installation.environment | self.environment | environment)

    def sql(self, statements: str, **environment: str) -> str:
        """Run statements as the superuser; the result has a line for each row."""
        return self.psql("--quiet", "--no-align", "--tuples-only", stdin=statements, **environment).strip()
