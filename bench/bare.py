"""Builds and runs bare.c."""

import os
from pathlib import Path

from sandboxlib.system import run

from .measure import Sample, expect

CONSUMER = {
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "check.crcs": "true",  # as a scan does
    "fetch.wait.max.ms": "1",
    # Larger fetches double its CPU time.
    "fetch.max.bytes": "1048576",
    # It must never find its queue full, which costs up to a second.
    "queued.min.messages": "10000000",
    "queued.max.messages.kbytes": "2097151",
}
# The same guarantees as an INSERT gives.
PRODUCER = {
    "enable.idempotence": "true",
    "acks": "all",
    "linger.ms": "20",
    "queue.buffering.max.messages": "2000000",
}


class Bare:
    def __init__(self, folder: Path, bootstrap: str) -> None:
        self._program = folder / "bare"
        self._common = {"bootstrap.servers": bootstrap, "socket.nagle.disable": "true"}
        prefix = os.environ.get("RDKAFKA")
        paths = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"] if prefix else []
        source = Path(__file__).with_suffix(".c")
        run(["gcc", "-O2", "-D_GNU_SOURCE", *paths, "-o", self._program, source, "-lrdkafka"])

    def version(self) -> str:
        return run([self._program]).strip()

    def _run(self, action: str, topic: str, argument: object, settings: dict[str, str]) -> tuple[Sample, int]:
        properties = [f"{name}={value}" for name, value in (self._common | settings).items()]
        wall, cpu, messages, size = run([self._program, action, topic, str(argument), *properties]).split()
        return Sample(float(wall), float(cpu), int(messages)), int(size)

    def consume(self, topic: str, messages: int, file: Path) -> Sample:
        """Read a topic that was made from the file."""
        sample, size = self._run("consume", topic, messages, CONSUMER)
        expect("the bare consumer", (sample.rows, size), (messages, file.stat().st_size - messages))
        return sample

    def produce(self, topic: str, file: Path, compression: str) -> Sample:
        sample, size = self._run("produce", topic, file, PRODUCER | {"compression.type": compression})
        expect("the bare producer", size + sample.rows, file.stat().st_size)
        return sample

    def round_trip(self, topic: str) -> float:
        """Seconds to ask the broker for one partition's end."""
        sample, _ = self._run("ping", topic, 500, {})
        return sample.wall / sample.rows
