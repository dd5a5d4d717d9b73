"""A guided example of kafka_fdw, in a sandbox of its own."""

import argparse
import contextlib
import sys
from collections.abc import Iterator

from .java import jars
from .mock import MockCluster
from .sandbox import SEGMENTS, Sandbox
from .system import REPO, SandboxError, say
from .worker import Worker

PARTITIONS = {"orders": 3, "shop.public.customers": 1}


@contextlib.contextmanager
def _brokers(sandbox: Sandbox, kind: str) -> Iterator[str]:
    """Start the database, and a broker with the topics."""
    try:
        jars()
    except SandboxError as error:
        say(f"{error}\nKafka could not be installed, so librdkafka's built-in mock broker stands in for it.")
        sandbox.up_database(kind)
        with MockCluster() as mock:
            for topic, partitions in PARTITIONS.items():
                mock.create_topic(topic, partitions)
            yield mock.bootstrap
    else:
        sandbox.up(kind)
        for topic, partitions in PARTITIONS.items():
            sandbox.kafka.create_topic(topic, partitions)
        yield sandbox.kafka.bootstrap


def main() -> None:
    parser = argparse.ArgumentParser("demo", description=__doc__)
    parser.add_argument("kind", nargs="?", choices=SEGMENTS, default="postgres")
    kind = parser.parse_args().kind
    with Sandbox.temporary() as sandbox, _brokers(sandbox, kind) as brokers:
        Worker(sandbox.scratch("worker")).start(sandbox.database)
        script = (REPO / "scripts" / "demo.sql").read_text()
        for step in script.replace(":'brokers'", f"'{brokers}'").split("\n\n"):
            print(f"\n{step.strip()}")
            print(sandbox.database.psql(stdin=step).rstrip(), flush=True)
    print('\nTo try your own SQL: scripts/sandbox up && eval "$(scripts/sandbox env)" && psql')


try:
    main()
except SandboxError as error:
    sys.exit(f"demo: {error}")
