"""Databases for Debezium to follow."""

import os
import shutil
from pathlib import Path

from .database import DATABASE, USER, Database
from .installation import Installation, find_pg_config
from .system import HOST, Daemon, SandboxError, free_port, run, server_folder


class PostgresSource:
    """PostgreSQL, whichever database the sandbox has: Greenplum has no logical replication."""

    def __init__(self, folder: Path) -> None:
        installation = Installation.create(folder / "root", find_pg_config("postgres"))
        self._database = Database.create(folder, installation, settings={"wal_level": "logical"})
        self.port = self._database.coordinator.port

    def sql(self, statements: str) -> str:
        return self._database.sql(statements)

    def debezium(self, prefix: str) -> dict[str, object]:
        """The configuration of a connector, whose topics are PREFIX.public.TABLE."""
        return {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": HOST,
            "database.port": self.port,
            "database.user": USER,
            "database.dbname": DATABASE,
            "plugin.name": "pgoutput",
            "slot.name": prefix,
            "publication.name": prefix,
            "topic.prefix": prefix,
        }

    def stop(self) -> None:
        self._database.stop()


class MariaDBSource(Daemon):
    """Its user is root, with no password. It reads none of the system's option files."""

    def __init__(self, folder: Path) -> None:
        super().__init__(server_folder(folder))
        self.port = free_port()
        server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        if not server:
            raise SandboxError("there is no mariadbd; install mariadb-server-core and mariadb-client")
        files = ["--no-defaults", f"--datadir={folder / 'data'}", "--innodb-log-file-size=8M"]
        login = "--auth-root-authentication-method=normal"
        run(["mariadb-install-db", *files, login, "--skip-test-db"], as_server=True)
        address = [f"--bind-address={HOST}", f"--port={self.port}", "--socket=socket"]
        binlog = ["--log-bin=binlog", "--binlog-format=ROW", "--server-id=1"]
        settings = ["--character-set-server=utf8mb4", "--default-time-zone=+00:00"]
        (folder / "init.sql").write_text(f"CREATE DATABASE {DATABASE};\n")
        settings += ["--innodb-flush-log-at-trx-commit=0", f"--init-file={folder / 'init.sql'}"]
        self.spawn([server, *files, *address, *binlog, *settings])
        self.wait_ready(lambda: "ready for connections" in self.recent_log())

    def debezium(self, prefix: str) -> dict[str, object]:
        """The configuration of a connector, whose topics are PREFIX.sandbox.TABLE."""
        return {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.hostname": HOST,
            "database.port": self.port,
            "database.user": "root",
            "database.include.list": DATABASE,
            # Each reader of the binary log needs a number of its own.
            "database.server.id": free_port(),
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": f"{prefix}.history",
            "include.schema.changes": False,
            "topic.prefix": prefix,
        }

    def stop(self) -> None:
        self.kill()
