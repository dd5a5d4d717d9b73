"""One database server and its processes."""

import contextlib
import os
import signal
from collections.abc import Mapping
from pathlib import Path

from .installation import Installation
from .system import HOST, Daemon, SandboxError, run, wait_until

USER = "postgres"


class Postmaster(Daemon):
    """PostgreSQL's one server, or Greenplum's coordinator or one of its segments or mirrors."""

    def __init__(self, folder: Path, installation: Installation, port: int, content: int, dbid: int) -> None:
        super().__init__(folder)
        self.port = port
        self.content = content
        self.dbid = dbid
        self.data = folder / "data"
        self._installation = installation

    @property
    def is_standby(self) -> bool:
        return (self.data / "recovery.conf").exists()

    def configure(self, settings: Mapping[str, object], file: str = "postgresql.conf") -> None:
        with (self.data / file).open("a") as output:
            output.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def launch(self, *options: str) -> None:
        if not self.pid:
            # Tests put their realm in the first file.
            kerberos = {"KRB5_CONFIG": f"{self.folder.parent}/krb5.conf:/etc/krb5.conf"}
            command = [str(self._installation.bin / "postgres"), "-D", str(self.data), "-p", str(self.port)]
            # Greenplum's coordinator connects to itself, and needs no password only on a Unix socket.
            own_address = {"PGHOST": str(self.folder)}
            command += ["-k", str(self.folder)]
            # Its fault detector would log in to the segments under the name of the system's user.
            login = {"PGUSER": USER}
            self.spawn([*command, *options], self._installation.environment | kerberos | own_address | login)

    def accepts_connections(self) -> bool:
        command = [str(self._installation.bin / "pg_isready"), "-h", HOST, "-p", str(self.port), "-U", USER]
        try:
            run(command, env=self._installation.environment)
        except SandboxError:
            return False
        return True

    def stop(self) -> None:
        self.end(signal.SIGINT)

    def _child_ids(self) -> list[int]:
        with contextlib.suppress(OSError):
            return [
                int(pid) for pid in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
            ]
        return []

    def children(self) -> dict[int, str]:
        """The ids of its processes, with their titles."""
        titles = {}
        for child in self._child_ids():
            with contextlib.suppress(OSError):
                titles[child] = Path(f"/proc/{child}/cmdline").read_text(errors="replace")
        return titles

    def signal_child(self, pid: int, how: signal.Signals) -> bool:
        """False if that process has gone already."""
        with contextlib.suppress(ProcessLookupError):
            if pid in self._child_ids():
                os.kill(pid, how)
                return True
        return False

    def _signal_all(self, how: signal.Signals) -> None:
        if pid := self.pid:
            os.kill(pid, how)
            self._signal_children(how)

    def _signal_children(self, how: signal.Signals) -> None:
        # The sessions first, which are the youngest, before they can finish what they are doing.
        for child in reversed(self._child_ids()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, how)

    def suspend(self) -> None:
        """With all its processes, until resume() or kill()."""
        self._signal_all(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_all(signal.SIGCONT)

    def kill(self) -> None:
        """With all its processes, as if the host had failed."""
        if pid := self.pid:
            os.kill(pid, signal.SIGSTOP)

            def backends_have_ended() -> bool:
                # Each time, since it may have forked one more before it stopped.
                self._signal_children(signal.SIGKILL)
                return not any(self.children().values())

            wait_until(backends_have_ended, "the end of the backends")
            super().kill()
