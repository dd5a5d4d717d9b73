"""Sinks under a worker: their delay, and their cost when idle."""

import contextlib
import json
import statistics
import time

from confluent_kafka import Producer

from sandboxlib.system import wait_until
from sandboxlib.worker import Worker

from .. import sinks
from ..measure import expect, idle_share
from ..report import Report
from ..rig import Rig
from ..workloads import EVENT

RATE = 10_000
STREAM_SECONDS = 8
TICKS_A_SECOND = 20
IDLE_CONNECTORS = 50


def _delay(rig: Rig, report: Report) -> None:
    """A message counts as visible when a query that has seen it returns."""
    topic = rig.empty_topic()
    source = rig.db.foreign_table(rig.name("ticks"), "tick int", "bench", topic=topic)
    rig.db.run("CREATE TABLE ticks (tick int); CREATE INDEX ON ticks (tick)")
    producer = Producer({"bootstrap.servers": rig.brokers, "linger.ms": 5})
    each, ticks = RATE // TICKS_A_SECOND, STREAM_SECONDS * TICKS_A_SECOND
    sent_at: list[float] = []
    delays: list[float] = []

    with sinks.sink(rig, rig.db, source, "ticks") as name:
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
    rig.db.run("DROP TABLE ticks")
    slowest = statistics.quantiles(delays, n=100, method="inclusive")[-1]
    report.at_most(f"sink: delay of 99% at {RATE:,} messages a second", slowest, 1, "s", headline=True)


def _idleness(rig: Rig, report: Report, worker: Worker) -> None:
    source = rig.table(EVENT, rig.empty_topic())
    rig.db.run(f"CREATE TABLE appended ({EVENT.columns})")
    with contextlib.ExitStack() as connectors:
        for _ in range(IDLE_CONNECTORS):
            connectors.enter_context(sinks.sink(rig, rig.db, source, "appended"))
        settled = "SELECT count(*) FROM kafka.connector_status WHERE lag = 0"
        wait_until(lambda: rig.db.value(settled) == IDLE_CONNECTORS, "the idle sinks")
        share = idle_share(worker.pid, rig.db.postmaster)
    report.at_most(f"{IDLE_CONNECTORS} idle sinks: CPU of worker and database", share, 5, "% of a core")


def run(rig: Rig, report: Report) -> None:
    with sinks.worker(rig, rig.database) as worker:
        _delay(rig, report)
        _idleness(rig, report, worker)
