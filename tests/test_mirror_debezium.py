"""One statement mirrors a database through the real Debezium, under random changes, compaction and kills."""

import contextlib
import os
import random
import time

import pytest

from sandboxlib.connect import JSON_CONVERTER, KafkaConnect, converters
from sandboxlib.registry import SchemaRegistry
from sandboxlib.system import wait_until
from support.mirror import MariaDBOrigin, Mirror, PostgresOrigin
from support.source_types import (
    BIGINT,
    BYTEA,
    DATE,
    DATETIME,
    DECIMAL,
    INT,
    NUMERIC,
    TEXT,
    TIMESTAMP,
    TIMESTAMPTZ,
    UUIDS,
    VARBINARY,
)
from support.workload import COMPACTED, LOSSY, NULLS, SPREAD, TOAST, TRUNCATED, Workload

SEED = int(os.environ.get("MIRROR_SEED", 1))
ROUNDS = int(os.environ.get("MIRROR_ROUNDS", 3))
# Seconds without progress.
PATIENCE = 60

pytestmark = [pytest.mark.xdist_group("mirror"), pytest.mark.timeout(300 + 200 * ROUNDS)]

JSON = converters(JSON_CONVERTER, {"replace.null.with.default": False})
# Tables with even numbers mark their deletes with __deleted; the others have the transform's default.
FLATTENED = JSON | {
    "predicates": "even",
    "predicates.even.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
    "predicates.even.pattern": ".*[02468]",
    "transforms": "even,odd",
    "transforms.even.delete.tombstone.handling.mode": "rewrite-with-tombstone",
    "transforms.odd.negate": True,
}
for name in ("even", "odd"):
    FLATTENED[f"transforms.{name}.type"] = "io.debezium.transforms.ExtractNewRecordState"
    FLATTENED[f"transforms.{name}.replace.null.with.default"] = False
    FLATTENED[f"transforms.{name}.predicate"] = "even"

POSTGRES_KEYS = {
    COMPACTED: [[INT], [UUIDS], [DATE], [DECIMAL], [BYTEA], [BIGINT, TEXT], [TIMESTAMP]],
    SPREAD: [[BIGINT], [TEXT], [DATE, DECIMAL], [BYTEA], [NUMERIC]],
    TOAST: [[INT], [DATE], [DECIMAL], [BYTEA], [DATE, DECIMAL, BYTEA], [TEXT, TIMESTAMPTZ, NUMERIC]],
    TRUNCATED: [[BIGINT], [DATE, BYTEA]],
    NULLS: [[UUIDS]],
}
MARIADB_KEYS = {
    COMPACTED: [[INT], [DATE, DECIMAL]],
    SPREAD: [[VARBINARY]],
    TRUNCATED: [[BIGINT, DATETIME]],
}


@pytest.fixture(scope="module")
def peers(sandbox):
    """Kafka Connect, and the registry."""
    connect, registry = KafkaConnect(sandbox.scratch("connect")), SchemaRegistry(sandbox.scratch("registry"))
    try:
        connect.launch(sandbox.kafka.bootstrap)
        registry.start()
        yield connect, registry
    finally:
        connect.kill()
        registry.kill()


@pytest.fixture
def workspace(worker_workspace):
    return worker_workspace


class Scene:
    """The sinks' owner and the worker's login is an ordinary role."""

    def __init__(self, stack, sandbox, workspace, kafka, peers, start_worker):
        self._stack, self._sandbox, self._kafka, self._start_worker = stack, sandbox, kafka, start_worker
        self._connect, self.registry = peers
        self.rng = random.Random(SEED)
        self.admin = workspace.db
        self._role = workspace.role()
        server = workspace.server(kafka.bootstrap, schema_registry_url=self.registry.url)
        self.admin.run(f"GRANT USAGE ON FOREIGN SERVER {server} TO {self._role}")
        self.admin.run(f"GRANT CREATE ON DATABASE {self.admin.connection.info.dbname} TO {self._role}")
        self.db = workspace.connect(user=self._role)
        self.db.run("SET extra_float_digits = 3")
        self._locker = workspace.connect()
        self.mirrors = []

    def create_source(self, origin_class, keys):
        origin = self._stack.enter_context(contextlib.closing(origin_class(self._sandbox.scratch("source"))))
        self.workload = Workload(origin, random.Random(SEED))
        for style, each in keys.items():
            for kinds in each:
                self.workload.create(style, *kinds)

    def follow(self, label, settings, storage=None, without=()):
        mirror = Mirror(
            self.admin, self.db, self._kafka, self._connect, self.workload, label, settings, without
        )
        self._stack.callback(mirror.close)
        mirror.create_sink(storage if self._sandbox.database.segments else None)
        self.mirrors.append(mirror)
        return mirror

    def start_worker(self):
        self.worker = self._start_worker("--jobs=4", "--worker-id=mirror", user=self._role)

    def _backends(self, columns="pid"):
        query = f"SELECT {columns} FROM pg_stat_activity WHERE usename = %s AND application_name = 'mirror'"
        return self.admin.column(query, self._role)

    def kill_worker_and_backends(self):
        self.worker.kill()
        self._backends("pg_terminate_backend(pid)")
        wait_until(lambda: not self._backends(), "the end of the worker's backends")

    def _wait(self, problems):
        """Until problems() finds none. No topic may fail meanwhile."""
        earlier = None
        while found := problems():
            if found != earlier:
                earlier, deadline = found, time.monotonic() + PATIENCE
            failures = [f"{topic}: {error}" for m in self.mirrors for topic, error in m.failures().items()]
            if failures or time.monotonic() > deadline:
                report = [f"MIRROR_SEED={SEED}", *(failures or found), self.worker.recent_log()[-2000:]]
                pytest.fail("\n".join(report), pytrace=False)
            time.sleep(0.5)

    def wait_until_equal(self):
        def unread():
            return [f"{m.topic(table)} is not read" for m in self.mirrors for table in m.unread()]

        self._wait(lambda: unread() or [text for m in self.mirrors for text in m.differences()])
        assert not any(mirror.failures() for mirror in self.mirrors)

    def change_and_kill(self):
        """A lock holds each sink in the middle of a batch for the first kill. The second comes at random."""
        self._locker.run("BEGIN")
        targets = [f"{mirror.name}.{self.rng.choice(mirror.tables[:3]).name}" for mirror in self.mirrors]
        self._locker.run(f"LOCK {', '.join(targets)} IN EXCLUSIVE MODE")
        self.workload.change()
        self.workload.touch()
        waiting = "SELECT count(*) FROM pg_locks WHERE relation = %s::regclass AND NOT granted"
        self._wait(lambda: [f"no batch waits for {t}" for t in targets if not self.admin.value(waiting, t)])
        # Its backends live on, beside those of the next.
        self.worker.kill()
        self.start_worker()
        self._locker.run("COMMIT")
        time.sleep(self.rng.random())
        self.kill_worker_and_backends()
        self.start_worker()

    def change_and_compact(self):
        """The sinks come back only when compaction has removed messages that they have not read."""
        self.kill_worker_and_backends()
        read = {mirror: mirror.ends() for mirror in self.mirrors}
        self.workload.change()
        for mirror in self.mirrors:
            mirror.wait_for_debezium(read[mirror])
        # A segment is compacted only when a later message has closed it.
        self.workload.touch()
        for mirror in self.mirrors:
            mirror.wait_for_compaction(read[mirror])
        self.start_worker()

    def run(self, new_tables):
        self.start_worker()
        self.wait_until_equal()
        for number in range(ROUNDS):
            self.workload.create(*new_tables[number % len(new_tables)])
            (self.change_and_compact if number % 3 == 1 else self.change_and_kill)()
            self.wait_until_equal()

    def refusal(self, mirror):
        """The error with which the mirror's only topic fails."""
        self.start_worker()
        wait_until(mirror.failures, "the topic's failure", PATIENCE)
        assert (
            self.db.value("SELECT state FROM kafka.connector_status WHERE name = %s", mirror.name) == "FAILED"
        )
        return mirror.failures()[mirror.topic(*mirror.tables)]


@pytest.fixture
def scene(sandbox, workspace, kafka, peers, start_worker):
    with contextlib.ExitStack() as stack:
        yield Scene(stack, sandbox, workspace, kafka, peers, start_worker)


def test_postgres_as_json_as_avro_and_flattened(scene):
    scene.create_source(PostgresOrigin, POSTGRES_KEYS)
    scene.follow("json", JSON)
    # This converter always sends a column's default in place of NULL.
    scene.follow("avro", scene.registry.avro_converters(), "ao_row", without=[NULLS])
    # Flattening drops truncates.
    scene.follow("flat", FLATTENED, "ao_column", without=[TRUNCATED])
    scene.run([(TOAST, UUIDS), (COMPACTED, TEXT, DATE), (SPREAD, DECIMAL)])


def test_mariadb(scene):
    scene.create_source(MariaDBOrigin, MARIADB_KEYS)
    scene.follow("mariadb", JSON, "ao_row")
    scene.run([(COMPACTED, DECIMAL), (SPREAD, DATE), (TRUNCATED, VARBINARY)])


def test_a_topic_without_schemas_is_refused(scene):
    scene.create_source(PostgresOrigin, {COMPACTED: [[DATE, DECIMAL]]})
    mirror = scene.follow("bare", converters(JSON_CONVERTER, {"schemas.enable": False}))
    assert "schemas.enable" in scene.refusal(mirror)
    assert scene.db.column("SELECT tablename FROM pg_tables WHERE schemaname = %s", mirror.name) == []


def test_a_toasted_value_that_compaction_removed_is_refused(scene):
    scene.create_source(PostgresOrigin, {LOSSY: [[INT]]})
    mirror = scene.follow("lossy", JSON)
    (table,) = mirror.tables
    start = {table: [0]}
    snapshot = mirror.wait_for_debezium(start)
    scene.workload.origin.run(f'UPDATE {table.name} SET "order" = "order"')
    mirror.wait_for_debezium(snapshot)
    scene.workload.touch()
    mirror.wait_for_compaction(start)
    assert "REPLICA IDENTITY FULL" in scene.refusal(mirror)
