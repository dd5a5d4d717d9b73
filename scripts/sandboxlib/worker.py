"""A kafka-fdw-connect worker for a sandbox's database."""

from pathlib import Path

from .database import Database
from .system import HOST, Daemon, free_port, server_folder


class Worker(Daemon):
    def __init__(self, folder: Path) -> None:
        super().__init__(server_folder(folder))
        self.address = f"{HOST}:{free_port()}"

    def start(self, database: Database, *arguments: str | Path) -> None:
        """The arguments are added to its command line."""
        program = database.installation.bin / "kafka-fdw-connect"
        environment = database.environment | database.installation.environment
        self.spawn([program, f"--listen={self.address}", *arguments], environment)
        self.wait_ready(lambda: "listening" in self.recent_log())
