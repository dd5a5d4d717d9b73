"""Folders, ports and processes."""

import contextlib
import fcntl
import hashlib
import os
import pwd
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
REPO = Path(__file__).resolve().parents[2]

# Databases refuse to run as root, and no test server should.
_SERVER_USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
_AS_SERVER_USER: dict[str, Any] = (
    {"user": _SERVER_USER.pw_uid, "group": _SERVER_USER.pw_gid, "extra_groups": []} if _SERVER_USER else {}
)

Command = Sequence[str | Path]


class SandboxError(Exception):
    """A failure whose text is all that the user needs to see."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cache() -> Path:
    """The folder that scripts/common.sh chose for downloads and builds."""
    return Path(os.environ["KAFKA_FDW_CACHE"])


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder, and keep other sandboxes out of it meanwhile."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def server_folder(folder: Path) -> Path:
    """Create a folder that servers can write to."""
    folder.mkdir(parents=True, exist_ok=True)
    if _SERVER_USER:
        os.chown(folder, _SERVER_USER.pw_uid, _SERVER_USER.pw_gid)
    return folder


def run(command: Command, *, as_server: bool = False, show_warnings: bool = False, **options: Any) -> str:
    """Run a command to its end and return its output. The options are subprocess.run's."""
    if as_server:
        options = {"cwd": "/", **_AS_SERVER_USER, **options}
    try:
        result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", **options)
    except OSError as error:
        raise SandboxError(f"could not run {command[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise SandboxError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    if show_warnings:
        sys.stderr.write(result.stderr)
    return str(result.stdout)


_ports_given: set[int] = set()


def free_port() -> int:
    """A port below the ephemeral range, so that no client takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SandboxError(f"waited {seconds} s in vain for {what}")
        time.sleep(0.05)


def _start_time(pid: int) -> str | None:
    """What tells a live process from a later one with the same id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    # A killed process shows as a zombie while its other threads still hold its files.
    return None if state == "Z" and threads == "1" else started


class Daemon:
    """A detached server, known by its folder, so that a later command can find it again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "server.log"
        self._pid_file = folder / "daemon.pid"
        self._log_start = 0

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        if not self._pid_file.exists():
            return None
        pid, started = self._pid_file.read_text().split()
        return int(pid) if _start_time(int(pid)) == started else None

    def spawn(self, command: Command, environment: Mapping[str, str] | None = None) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **_AS_SERVER_USER,
            )
        self._pid_file.write_text(f"{process.pid} {_start_time(process.pid)}")
        # The database will not start beside the zombie of its predecessor.
        threading.Thread(target=process.wait, daemon=True).start()

    def recent_log(self) -> str:
        """What it has logged since it was spawned."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def wait_ready(self, ready: Callable[[], object]) -> None:
        wait_until(lambda: not self.pid or ready(), f"the server that logs to {self.log}")
        if not self.pid:
            raise SandboxError(f"the server in {self.folder} ended:\n{self.recent_log()[-3000:]}")

    def end(self, how: signal.Signals) -> None:
        """Send the signal, and wait for the process to go."""
        if pid := self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)
            wait_until(lambda: not self.pid, f"the end of process {pid}")

    def kill(self) -> None:
        self.end(signal.SIGKILL)


def end_daemons(folder: Path) -> None:
    """End every server under the folder at once, without regard for its data."""
    for pid_file in folder.rglob("daemon.pid"):
        # Only SIGQUIT makes a postmaster take its children along.
        is_database = (pid_file.parent / "data" / "PG_VERSION").exists()
        Daemon(pid_file.parent).end(signal.SIGQUIT if is_database else signal.SIGKILL)
