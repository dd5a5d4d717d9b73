"""What the sections share: the servers, and the data in them."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic, TopicPartition

from sandboxlib.database import DATABASE, USER, Database
from sandboxlib.sandbox import Sandbox
from sandboxlib.system import HOST, server_folder, wait_until

from .bare import Bare
from .measure import Contender, Unavailable, expect
from .session import Session, literal
from .workloads import SEED, Workload

PARTITIONS = 6
MANY_PARTITIONS = 1000


def connect(database: Database) -> Session:
    return Session(f"host={HOST} port={database.coordinator.port} user={USER} dbname={DATABASE}")


@dataclass(frozen=True)
class Data:
    """A workload's rows, in an ordinary table and in files with a message on each line."""

    workload: Workload
    rows: int
    table: str
    checksum: tuple[int, int]
    json: Path
    csv: Path


class Rig:
    def __init__(self, sandbox: Sandbox, rows: int, rounds: int) -> None:
        self.sandbox = sandbox
        self.rows = rows
        self.rounds = rounds
        self.database = sandbox.database
        self.brokers = sandbox.kafka.bootstrap
        self.folder = server_folder(sandbox.scratch("bench"))
        self.bare = Bare(self.folder, self.brokers)
        self.admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})
        self.db = connect(self.database)
        self.db.start_afresh(self.brokers)
        # Neither should start in the middle of somebody's turn.
        for setting in ("autovacuum = off", "max_wal_size = '16GB'", "checkpoint_timeout = '1h'"):
            self.db.run(f"ALTER SYSTEM SET {setting}")
        self.db.run("SELECT pg_reload_conf()")
        self._numbers: Iterator[int] = itertools.count(1)
        self._run_id = int(time.time())
        # Data and topics are made once, by the first section that asks.
        self.data = cache(self._make_data)
        self.json_file = cache(self._make_json_file)
        self.topic = cache(self._make_topic)

    def name(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers)}"

    def unique_name(self) -> str:
        """One that no earlier run in this sandbox has used."""
        return self.name(f"bench_{self._run_id}")

    def empty_topic(self, partitions: int = PARTITIONS, config: dict[str, str] | None = None) -> str:
        topic = self.unique_name()
        self.create_topics([topic], partitions, config)
        return topic

    def create_topics(self, topics: list[str], partitions: int, config: dict[str, str] | None = None) -> None:
        created = self.admin.create_topics(
            [NewTopic(topic, partitions, config=config or {}) for topic in topics]
        )
        for topic in topics:
            created[topic].result()
            wait_until(partial(self._has_leaders, topic, partitions), f"the topic {topic}", 300)

    @contextlib.contextmanager
    def greenplum(self) -> Iterator[tuple[Database, Session]]:
        """It runs only while it is measured."""
        if not Path(os.environ["GPHOME"], "bin/pg_config").exists():
            raise Unavailable("there is no Greenplum at GPHOME")
        cluster = self.sandbox.up_database("greenplum")
        try:
            db = connect(cluster)
            db.start_afresh(self.brokers)
            yield cluster, db
        finally:
            cluster.stop()
            # The sandbox's current database is the one that came up last.
            self.sandbox.up_database("postgres")

    def _has_leaders(self, topic: str, partitions: int) -> bool:
        # Without this, the client would remember that the topic was once unknown.
        if len(self.admin.list_topics(topic, 60).topics[topic].partitions) < partitions:
            return False
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        answers = self.admin.list_offsets({TopicPartition(topic, p): latest for p in range(partitions)})
        return not any(answer.exception() for answer in answers.values())

    def _make_data(self, workload: Workload, part: float = 1) -> Data:
        rows = max(round(self.rows * workload.share * part), 1)
        table = self.name(workload.name)
        csv = self.folder / f"{table}.csv"
        self.db.run(
            f"SELECT setseed({SEED}); CREATE UNLOGGED TABLE {table} AS {workload.query(rows)};"
            f"COPY {table} TO {literal(csv)} (FORMAT csv)"
        )
        return Data(workload, rows, table, self.db.checksum(table), self.json_file(f"TABLE {table}"), csv)

    def _make_json_file(self, query: str) -> Path:
        file = self.folder / f"{self.name('rows')}.json"
        # With a quote and a delimiter that never occur, the text is written as it is.
        self.db.run(
            f"COPY (SELECT row_to_json(r) FROM ({query}) r) TO {literal(file)}"
            r" (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')"
        )
        return file

    def _make_topic(self, file: Path, compression: str, partitions: int = PARTITIONS) -> str:
        topic = self.empty_topic(partitions)
        self.bare.produce(topic, file, compression)
        return topic

    def table(self, workload: Workload, topic: str, more_columns: str = "", **options: object) -> str:
        """A foreign table that reads to the topic's end."""
        columns = workload.columns + more_columns
        return self.db.foreign_table(
            self.name(workload.name), columns, "bench", topic=topic, end_offset="latest", **options
        )

    def verify(self, relation: str, data: Data) -> None:
        expect(relation, self.db.checksum(relation, data.workload.names), data.checksum)

    def scan(self, relation: str, data: Data) -> Contender:
        """Comparing every value first also warms the connection."""
        self.verify(relation, data)
        return partial(self.db.time_scan, relation, data.rows)
