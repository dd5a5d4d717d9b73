"""Sinks that mirror Debezium's topics: many topics at rest, and many key changes in one batch."""

import contextlib
import json
from collections.abc import Iterator
from functools import partial

from confluent_kafka import Producer

from sandboxlib.system import wait_until
from sandboxlib.worker import Worker

from ..measure import Contender, Sample, expect, idle_share, race, timed
from ..report import Report
from ..rig import Rig
from ..session import Session, literal

IDLE_TOPICS = 500
ROWS = 20_000
KEY_CHANGES = 1000
PLACEHOLDER = "__debezium_unavailable_value"

_ID = {"field": "id", "type": "int32", "optional": False}
_ROW = {
    "type": "struct",
    "optional": True,
    "fields": [_ID, {"field": "body", "type": "string", "optional": True}],
}
_ENVELOPE = {
    "type": "struct",
    "name": "bench.Envelope",
    "fields": [_ROW | {"field": "before"}, _ROW | {"field": "after"}, {"field": "op", "type": "string"}],
}


class _Table:
    """Sends what Debezium would for a table (id, body)."""

    def __init__(self, producer: Producer, topic: str) -> None:
        self._producer = producer
        self._topic = topic

    def _send(self, key: int, op: str | None, body: str | None = None, **headers: int) -> None:
        row = {"id": key, "body": body}
        event = {"before": row if op == "d" else None, "after": None if op == "d" else row, "op": op}
        self._producer.produce(
            self._topic,
            json.dumps({"schema": _ENVELOPE, "payload": event}) if op else None,
            json.dumps({"schema": {"type": "struct", "fields": [_ID]}, "payload": {"id": key}}),
            headers={f"__debezium.{name}": json.dumps({"id": other}) for name, other in headers.items()},
        )

    def snapshot(self, rows: int) -> None:
        for key in range(rows):
            self._send(key, "r", f"row {key}")

    def change_key(self, old: int, new: int) -> None:
        self._send(old, "d", newkey=new)
        self._send(old, None, newkey=new)
        self._send(new, "c", PLACEHOLDER, oldkey=old)


@contextlib.contextmanager
def _mirror(db: Session, prefix: str, settings: dict[str, str] | None = None) -> Iterator[str]:
    """Mirrors the topics PREFIX.* in the schema PREFIX. Gives the connector's name, as a literal."""
    config = {
        "connector.class": "sink",
        "server": "bench",
        "topics.regex": f"{prefix}[.].*",
        "table.name.format": prefix + ".${table}",
        "insert.mode": "upsert",
        "pk.mode": "record_key",
        **dict.fromkeys(("delete.enabled", "truncate.enabled", "auto.create", "auto.evolve"), "true"),
        **(settings or {}),
    }
    name = literal(prefix)
    db.run(f"CREATE SCHEMA {prefix}; SELECT kafka.create_connector({name}, {literal(json.dumps(config))})")
    try:
        yield name
    finally:
        db.run(f"SELECT kafka.drop_connector({name})")


def _idleness(rig: Rig, report: Report, producer: Producer) -> None:
    prefix = rig.unique_name()
    topics = [f"{prefix}.t{number}" for number in range(IDLE_TOPICS)]
    rig.create_topics(topics, 1)
    tables = [_Table(producer, topic) for topic in topics]
    for table in tables:
        table.snapshot(1)
    producer.flush(60)
    worker = Worker(rig.folder / "mirror-worker")
    with contextlib.ExitStack() as stack:
        stack.callback(rig.admin.delete_topics, topics)
        name = stack.enter_context(_mirror(rig.db, prefix))
        worker.start(rig.database)
        stack.callback(worker.kill)
        messages = f"SELECT messages FROM kafka.connector_status WHERE name = {name}"
        wait_until(lambda: rig.db.value(messages) == IDLE_TOPICS, "a message from each topic", 600)
        share = idle_share(worker.pid, rig.db.postmaster)
        # A sink that had stopped looking would be idle too.
        tables[-1].change_key(0, 1)
        producer.flush(60)
        moved = f"SELECT id FROM {prefix}.t{IDLE_TOPICS - 1}"
        wait_until(lambda: rig.db.run(moved) == [(1,)], "the idle sink to wake", 10)
    report.at_most(
        f"{IDLE_TOPICS} topics in one idle sink: CPU of worker and database", share, 10, "% of a core"
    )


@contextlib.contextmanager
def _key_changes(rig: Rig, db: Session, producer: Producer, storage: str = "") -> Iterator[Contender]:
    prefix = rig.unique_name()
    rig.create_topics([f"{prefix}.t"], 1)
    table = _Table(producer, f"{prefix}.t")
    table.snapshot(ROWS)
    producer.flush(60)
    shift = 0

    with _mirror(db, prefix, {"auto.create.storage": storage} if storage else None) as name:

        def batch(messages: int) -> None:
            expect("a batch", db.value(f"SELECT kafka.run_connector({name})"), messages)

        def change() -> Sample:
            nonlocal shift
            for key in range(shift, shift + KEY_CHANGES):
                table.change_key(key, key + ROWS)
            producer.flush(60)
            shift += ROWS
            sample = timed(partial(batch, 3 * KEY_CHANGES), KEY_CHANGES)
            found = db.run(
                f"SELECT count(*), sum((body = 'row ' || id % {ROWS})::int), sum((id >= {shift})::int)"
                f" FROM {prefix}.t"
            )
            expect("the rows, those with their values, and those moved", found, [(ROWS, ROWS, KEY_CHANGES)])
            return sample

        batch(ROWS)
        yield change


def run(rig: Rig, report: Report) -> None:
    producer = Producer({"bootstrap.servers": rig.brokers})

    def measure(title: str, db: Session, storage: str = "") -> None:
        with _key_changes(rig, db, producer, storage) as contender:
            seconds = race({title: contender}, rig.rounds)[title].wall
        report.at_most(f"{KEY_CHANGES:,} key changes in one batch: {title}", seconds, 5, "s")

    measure("PostgreSQL", rig.db)
    with report.if_available("key changes on Greenplum"), rig.greenplum() as (_, db):
        for storage in ("heap", "ao_row", "ao_column"):
            measure(f"Greenplum, {storage}", db, storage)
    _idleness(rig, report, producer)
