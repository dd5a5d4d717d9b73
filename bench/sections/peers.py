"""A sink against other loaders. Each has the same backlog, and is timed until a query sees it all."""

import base64
import contextlib
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sandboxlib.database import USER

from .. import sinks
from ..measure import Contender, Sample, expect, race, timed
from ..peers.clickhouse import ClickHouse
from ..peers.jdbc_sink import ENVELOPE_SCHEMA, EVENT_SCHEMA, JdbcSink
from ..report import Report
from ..rig import Data, Rig
from ..sinks import UPSERT, Site
from ..workloads import EVENT

LOGIN = {"Authorization": "Basic " + base64.b64encode(f"{USER}:".encode()).decode()}
SINK = "kafka_fdw, a sink"
PEERS_UPSERT = {"insert.mode": "upsert", "primary.key.mode": "record_value", "primary.key.fields": "id"}
CHANGE = (
    "SELECT NULL AS before, r AS after,"
    " json_build_object('connector', 'postgresql', 'table', 'events', 'lsn', id)"
    " AS source, 'u' AS op, 1767225600000 + id AS ts_ms FROM {} r"
)


@dataclass(frozen=True)
class Race:
    site: Site
    data: Data
    file: Path
    table: str
    upserts: bool
    # For a peer that is asked for its own count of stored rows, since a scan would cost us alone.
    reads_totals: bool = False

    def time(self, rig: Rig, topic: str, switch: Callable[[str], None], pid: int | None) -> Sample:
        """The loader is paused while its backlog is produced."""
        db, rows = self.site.db, self.data.rows
        db.reset(self.table, rows // 2 if self.upserts else 0)
        switch("pause")
        rig.bare.produce(topic, self.file, "none")

        total = partial(db.value, "SELECT coalesce(sum(rows), 0)::bigint FROM kafka.connector_runs")
        before = total()

        def load() -> None:
            switch("resume")
            if self.reads_totals:
                sinks.await_count(total, before + rows, sinks.SHORT_PAUSE)
            else:
                sinks.await_count(partial(db.value, f"SELECT count(user_id) FROM {self.table}"), rows)

        sample = timed(load, rows, pid, *self.site.servers)
        expect(self.table, db.checksum(self.table), self.data.checksum)
        return sample


def _our_sink(rig: Rig, stack: contextlib.ExitStack, event: Race, **options: str) -> Contender:
    topic = rig.empty_topic()
    source = event.site.db.foreign_table(rig.name("events"), EVENT.columns, topic=topic, **options)
    name = stack.enter_context(
        sinks.sink(rig, event.site.db, source, event.table, UPSERT if event.upserts else {})
    )
    worker = stack.enter_context(sinks.worker(rig, event.site.database))

    def switch(action: str) -> None:
        url = f"http://{worker.address}/connectors/{name.strip(chr(39))}/{action}"
        urllib.request.urlopen(urllib.request.Request(url, headers=LOGIN, method="PUT"), timeout=60).close()

    return partial(event.time, rig, topic, switch, worker.pid)


def _against_connect(rig: Rig, report: Report, site: Site, title: str, upserts: bool, changes: bool) -> None:
    data, table = rig.data(EVENT, 0.3), rig.name("raced")
    site.db.run(f"CREATE TABLE {table} ({EVENT.columns}{', PRIMARY KEY (id)' * upserts}) {site.storage}")
    event = Race(
        site, data, rig.json_file(CHANGE.format(data.table)) if changes else data.json, table, upserts
    )
    measure = f"{site.title}, {title}: a sink's speed against Kafka Connect"
    with report.if_available(measure), contextlib.ExitStack() as stack:
        schema = ENVELOPE_SCHEMA if changes else EVENT_SCHEMA
        peer = JdbcSink(rig, site.database, table, schema, PEERS_UPSERT if upserts else {})
        stack.callback(peer.kill)
        report.add_setting(peer.versions)
        contenders: dict[str, Contender] = {
            SINK: _our_sink(rig, stack, event, **({"envelope": "debezium"} if changes else {})),
            peer.name: partial(event.time, rig, peer.topic, peer.switch, peer.pid),
        }
        # For the JVM to compile its hot paths.
        race(contenders, 1)
        results = race(contenders, min(rig.rounds, 3))
        report.race(f"{site.title}: {title}, against Kafka Connect", results, chart=True)
        report.measured(measure, results[peer.name].relative_to(results[SINK]))


def _against_clickhouse(rig: Rig, report: Report) -> None:
    """It has no write-ahead log, so our table is unlogged."""
    data, measure = rig.data(EVENT), "a sink's speed against ClickHouse"
    with report.if_available(measure), contextlib.ExitStack() as stack:
        peer = ClickHouse(rig, rig.topic(data.json, "none"), data)
        stack.callback(peer.kill)
        rig.db.run(f"CREATE UNLOGGED TABLE raced ({EVENT.columns})")
        event = Race(sinks.postgres(rig), data, data.json, "raced", upserts=False, reads_totals=True)
        ours = _our_sink(rig, stack, event)
        results = race({SINK: ours, peer.name: peer.load}, rig.rounds)
        report.race("PostgreSQL: inserts into an unlogged table, against ClickHouse", results)
        report.at_least(measure, results[peer.name].relative_to(results[SINK]), 1, headline=True)


def run(rig: Rig, report: Report) -> None:
    site = sinks.postgres(rig)
    _against_connect(rig, report, site, "inserts", upserts=False, changes=False)
    _against_connect(rig, report, site, "upserts", upserts=True, changes=False)
    _against_connect(rig, report, site, "Debezium's events", upserts=True, changes=True)
    _against_clickhouse(rig, report)
    # Its upsert is ON CONFLICT, which Greenplum 6 lacks.
    with report.if_available("Kafka Connect on Greenplum"), sinks.greenplum(rig) as site:
        _against_connect(rig, report, site, "inserts", upserts=False, changes=False)
