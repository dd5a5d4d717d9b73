"""PostgreSQL servers and Greenplum clusters."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from .installation import Installation
from .mirrors import MIRROR_SETTINGS, Mirrors
from .postmaster import USER as USER
from .postmaster import Postmaster
from .system import HOST, free_port, run, server_folder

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


class Database:
    """Database.create() makes one; Database(folder) finds it again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        saved = json.loads((folder / "database.json").read_text())
        self.installation = Installation(Path(saved["installation"]))
        self.servers = [
            Postmaster(folder / name, self.installation, port, content, dbid)
            for dbid, (name, content, port) in enumerate(saved["servers"], 1)
        ]
        self.coordinator = self.servers[0]
        # What libpq needs to connect as the superuser.
        self.environment = {
            "PGHOST": HOST,
            "PGPORT": str(self.coordinator.port),
            "PGUSER": USER,
            "PGDATABASE": DATABASE,
        }
        count = len({server.content for server in self.servers}) - 1
        # The primaries, by content. After a failover, Mirrors puts the new one here.
        self.segments, mirrors = self.servers[1 : count + 1], self.servers[count + 1 :]
        self.mirrors = Mirrors(self.installation, self.segments, mirrors, self.sql) if mirrors else None

    @classmethod
    def create(
        cls,
        folder: Path,
        installation: Installation,
        segments: int = 0,
        settings: Mapping[str, object] | None = None,
        *,
        mirrored: bool = False,
    ) -> Self:
        """Create and start PostgreSQL or, with segments, Greenplum. If mirrored, each has a mirror."""
        folder.mkdir(parents=True, exist_ok=True)
        kinds = ("segment", "mirror") if mirrored else ("segment",)
        servers = [("coordinator", COORDINATOR), *((f"{k}{n}", n) for k in kinds for n in range(segments))]
        saved = {"installation": str(installation.root), "servers": [(*s, free_port()) for s in servers]}
        (folder / "database.json").write_text(json.dumps(saved))
        database = cls(folder)
        database._initialize(settings or {})
        if segments:
            database._register_segments()
        database.start()
        database.sql(f"CREATE DATABASE {DATABASE}", PGDATABASE="postgres")
        if database.mirrors:
            database.mirrors.create()
        return database

    def _initialize(self, settings: Mapping[str, object]) -> None:
        for server in self.servers:
            server_folder(server.folder)
        options = ["--username", USER, "--auth", "trust", "--encoding", "UTF8", "--no-locale", "-N"]
        initdb = [str(self.installation.bin / "initdb"), *options, str(self.coordinator.data)]
        run(initdb, as_server=True, env=self.installation.environment)
        for segment in self.segments:
            run(["cp", "-a", self.coordinator.data, segment.data], as_server=True)
        for server in self.coordinator, *self.segments:
            own = _SETTINGS | self.installation.settings
            if self.segments:
                own |= _GREENPLUM_SETTINGS | {"gp_contentid": server.content}
                server.configure({"gp_dbid": server.dbid}, "internal.auto.conf")
            if self.mirrors:
                own |= MIRROR_SETTINGS
            if server in self.segments:
                own |= _SEGMENT_SETTINGS
            server.configure({**own, **settings})

    def _register_segments(self) -> None:
        self.coordinator.launch("-m", "-c", "gp_role=utility")
        self.coordinator.wait_ready(self.coordinator.accepts_connections)
        for server in self.coordinator, *self.segments:
            data = str(server.data).replace("'", "''")
            self.sql(
                f"SELECT gp_add_segment({server.dbid}::int2, ({server.content})::int2, 'p', 'p', 'n', 'u',"
                f" {server.port}, '{HOST}', '{HOST}', '{data}')",
                PGDATABASE="postgres",
                PGOPTIONS="-c gp_session_role=utility",
            )
        self.coordinator.stop()

    def start(self) -> None:
        """Start the servers that are not running, and wait for them all."""
        for server in self.servers[1:]:
            if server in self.segments or server.is_standby:
                server.launch()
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
