"""Loading events into a table."""

import contextlib
from functools import partial

from ..measure import Contender, Sample, expect, race
from ..peers.clickhouse import ClickHouse
from ..peers.jdbc_sink import JdbcSink
from ..report import Report
from ..rig import Data, Rig
from ..session import literal
from ..workloads import EVENT, EVENT_TOTALS


def _loader(rig: Rig, data: Data, target: str, statement: str) -> Contender:
    totals = rig.db.run(f"SELECT {EVENT_TOTALS} FROM {data.table}")

    def load() -> Sample:
        sample = rig.db.time(statement, data.rows)
        expect(statement, rig.db.run(f"SELECT {EVENT_TOTALS} FROM {target}"), totals)
        rig.db.run(f"TRUNCATE {target}")
        return sample

    return load


def run(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT)
    topic = rig.topic(data.json, "none")
    source = rig.table(EVENT, topic)
    rig.db.run(f"CREATE TABLE logged ({EVENT.columns}); CREATE UNLOGGED TABLE unlogged ({EVENT.columns})")
    contenders = {}
    for target in ("logged", "unlogged"):
        insert = f"INSERT INTO {target} SELECT * FROM {source}"
        copy = f"COPY {target} FROM {literal(data.csv)} (FORMAT csv)"
        contenders[f"kafka_fdw, {target} table"] = _loader(rig, data, target, insert)
        contenders[f"COPY from CSV, {target} table"] = _loader(rig, data, target, copy)

    # The peer, our contender that is like it, and how much faster that should be.
    peers = []
    with contextlib.ExitStack() as servers:
        with report.if_available("load: speed against Kafka Connect"):
            rig.db.run(f"CREATE TABLE sunk ({EVENT.columns})")
            sink = JdbcSink(rig, "sunk")
            servers.callback(sink.kill)
            report.setting.append(sink.versions)
            contenders[sink.name] = partial(rig.stream, sink.topic, "sunk", rig.data(EVENT, 0.1), sink.pid)
            # For the JVM to compile its hot paths.
            race({sink.name: contenders[sink.name]}, 2)
            peers.append((sink.name, "logged", 10))
        with report.if_available("load: speed against ClickHouse"):
            clickhouse = ClickHouse(rig, topic, data)
            servers.callback(clickhouse.kill)
            contenders[clickhouse.name] = clickhouse.load
            # It has no write-ahead log.
            peers.append((clickhouse.name, "unlogged", 1))
        results = race(contenders, rig.rounds)

    report.race("Load of JSON events into a table", results, chart=True)
    for target in ("logged", "unlogged"):
        ratio = results[f"kafka_fdw, {target} table"].relative_to(results[f"COPY from CSV, {target} table"])
        report.at_most(f"load, {target} table: time against COPY", ratio, 1)
    for peer, target, factor in peers:
        gain = results[peer].relative_to(results[f"kafka_fdw, {target} table"])
        report.at_least(f"load, {target} table: speed against {peer}", gain, factor)
