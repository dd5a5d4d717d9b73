"""Sinks under a worker: their rate, their delay, and their cost when idle."""

import contextlib
import json
import statistics
import time
from collections.abc import Iterator
from functools import partial

from confluent_kafka import Producer

from sandboxlib.system import wait_until
from sandboxlib.worker import Worker

from ..measure import Sample, expect, idle_share, race, timed
from ..peers.jdbc_sink import JdbcSink
from ..report import Report
from ..rig import Data, Rig
from ..session import literal
from ..workloads import EVENT

RATE = 10_000
STREAM_SECONDS = 8
TICKS_A_SECOND = 20
IDLE_CONNECTORS = 50


@contextlib.contextmanager
def _sink(rig: Rig, source: str, target: str, settings: dict[str, str] | None = None) -> Iterator[str]:
    """Gives the connector's name, as a literal."""
    name = literal(f"{rig.folder.name}-{rig.name('sink')}")
    config = {"connector.class": "sink", "foreign.table": source, "table.name": target, **(settings or {})}
    rig.db.run(f"SELECT kafka.create_connector({name}, {literal(json.dumps(config))})")
    try:
        yield name
    finally:
        rig.db.run(f"SELECT kafka.drop_connector({name})")


def _await_messages(rig: Rig, name: str, count: int) -> None:
    query = f"SELECT messages FROM kafka.connector_status WHERE name = {name}"
    wait_until(lambda: rig.db.value(query) >= count, f"{count} messages through a sink", 60)


def _drain(rig: Rig, source: str, target: str, data: Data) -> Sample:
    """From the start of the first batch to the end of the last, by the connector's history."""
    rig.db.run(f"TRUNCATE {target}")
    with _sink(rig, source, target) as name:
        cpu = timed(partial(_await_messages, rig, name, data.rows), data.rows, rig.db.postmaster).cpu
        wall = rig.db.value(
            "SELECT extract(epoch FROM max(started_at + duration) - min(started_at))"
            f" FROM kafka.connector_runs WHERE connector = {name}"
        )
    rig.verify(target, data)
    return Sample(float(wall), cpu, data.rows)


def _inserts(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT)
    source = rig.table(EVENT, rig.topic(data.json, "none"))
    rig.db.run(f"CREATE TABLE appended ({EVENT.columns})")

    def plain() -> Sample:
        rig.db.run("TRUNCATE appended")
        return rig.db.time(f"INSERT INTO appended SELECT * FROM {source}", data.rows)

    results = race(
        {"INSERT ... SELECT": plain, "sink": partial(_drain, rig, source, "appended", data)}, rig.rounds
    )
    report.race("A sink with a backlog", results)
    report.at_least(
        "sink: rate against INSERT ... SELECT", results["INSERT ... SELECT"].relative_to(results["sink"]), 0.8
    )


def _upsert_locally(rig: Rig, data: Data, known_keys: int) -> Sample:
    """The server's own share of a sink's work."""
    new_row = ", ".join(f"excluded.{name}" for name, _, _ in EVENT.fields)
    rig.reset("merged_locally", known_keys)
    return rig.db.time(
        f"INSERT INTO merged_locally SELECT * FROM {data.table}"
        f" ON CONFLICT (id) DO UPDATE SET ({EVENT.names}) = ({new_row})",
        data.rows,
    )


def _upserts(rig: Rig, report: Report, worker: Worker) -> None:
    data = rig.data(EVENT, 0.2)
    topic = rig.empty_topic()
    for target in ("merged", "merged_by_peer", "merged_locally"):
        rig.db.run(f"CREATE TABLE {target} ({EVENT.columns}, PRIMARY KEY (id))")
    known_keys = data.rows // 2
    stream = partial(rig.stream, data=data, known_keys=known_keys)
    measure = "sink: upserts against Kafka Connect"

    with report.if_available(measure), contextlib.ExitStack() as servers:
        settings = {"insert.mode": "upsert", "primary.key.mode": "record_value", "primary.key.fields": "id"}
        peer = JdbcSink(rig, "merged_by_peer", settings)
        servers.callback(peer.kill)
        # The peer always has a fetch waiting, so ours should not be caught in a long pause.
        settings = {"insert.mode": "upsert", "pk.fields": "id", "poll.interval.ms": "50"}
        servers.enter_context(_sink(rig, rig.table(EVENT, topic), "merged", settings))
        contenders = {
            "sink": partial(stream, topic, "merged", sink=worker.pid),
            peer.name: partial(stream, peer.topic, "merged_by_peer", sink=peer.pid),
            "ON CONFLICT from a local table, no Kafka": partial(_upsert_locally, rig, data, known_keys),
        }
        # For the JVM to compile its hot paths.
        race(contenders, 1)
        results = race(contenders, rig.rounds)
        report.race("Upserts, half of them of known keys", results)
        report.at_least(measure, results[peer.name].relative_to(results["sink"]), 5)


def _delay(rig: Rig, report: Report) -> None:
    """A message counts as visible when a query that has seen it returns."""
    topic = rig.empty_topic()
    source = rig.db.foreign_table(rig.name("ticks"), "tick int", "bench", topic=topic)
    rig.db.run("CREATE TABLE ticks (tick int); CREATE INDEX ON ticks (tick)")
    producer = Producer({"bootstrap.servers": rig.brokers, "linger.ms": 5})
    each, ticks = RATE // TICKS_A_SECOND, STREAM_SECONDS * TICKS_A_SECOND
    sent_at: list[float] = []
    delays: list[float] = []

    with _sink(rig, source, "ticks") as name:
        state = f"SELECT state FROM kafka.connector_status WHERE name = {name}"
        wait_until(lambda: rig.db.value(state) == "RUNNING", "the sink")
        started = time.monotonic()
        while len(delays) < ticks and time.monotonic() < started + STREAM_SECONDS + 30:
            while len(sent_at) < min(ticks, (time.monotonic() - started) * TICKS_A_SECOND):
                message = json.dumps({"tick": len(sent_at)})
                sent_at.append(time.monotonic())
                for _ in range(each):
                    producer.produce(topic, message)
                producer.poll(0)
            if rig.db.value(f"SELECT count(*) FROM ticks WHERE tick = {len(delays)}") == each:
                delays.append(time.monotonic() - sent_at[len(delays)])
            else:
                time.sleep(0.01)
    producer.flush(10)
    expect("the sink", rig.db.value("SELECT count(*) FROM ticks"), ticks * each)
    slowest = statistics.quantiles(delays, n=100, method="inclusive")[-1]
    report.at_most(f"sink: delay of 99% at {RATE:,} messages a second", slowest, 1, "s")


def _idleness(rig: Rig, report: Report, worker: Worker) -> None:
    source = rig.table(EVENT, rig.empty_topic())
    with contextlib.ExitStack() as connectors:
        for _ in range(IDLE_CONNECTORS):
            connectors.enter_context(_sink(rig, source, "appended"))
        settled = "SELECT count(*) FROM kafka.connector_status WHERE lag = 0"
        wait_until(lambda: rig.db.value(settled) == IDLE_CONNECTORS, "the idle sinks")
        share = idle_share(worker.pid, rig.db.postmaster)
    report.at_most(f"{IDLE_CONNECTORS} idle sinks: CPU of worker and database", share, 5, "% of a core")


def run(rig: Rig, report: Report) -> None:
    worker = Worker(rig.folder / "worker")
    worker.start(rig.database)
    try:
        _inserts(rig, report)
        _delay(rig, report)
        _idleness(rig, report, worker)
        _upserts(rig, report, worker)
    finally:
        worker.kill()
