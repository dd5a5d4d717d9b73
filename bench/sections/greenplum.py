"""What spreading a scan over segments costs, and what a segment can load."""

import statistics
from functools import partial

from sandboxlib.database import Database

from ..measure import Contender, Sample, cpu_seconds, expect, race, timed
from ..report import Report
from ..rig import Rig
from ..session import Session, options
from ..workloads import EVENT, EVENT_TOTALS


def _extrapolate(report: Report, load: Sample, size: int) -> None:
    report.table(
        "Greenplum's load at one core a segment: worked out from its CPU time, not measured",
        ("segments", "rows a second", "MB a second from Kafka, uncompressed"),
        [
            (str(n), f"{round(n * load.rows / load.cpu, -4):,.0f}", f"{n * size / load.cpu / 1e6:,.0f}")
            for n in (1, 16, 64, 256)
        ],
    )


def run(rig: Rig, report: Report) -> None:
    with rig.greenplum() as (cluster, db):
        _measure(rig, report, cluster, db)


def _measure(rig: Rig, report: Report, cluster: Database, db: Session) -> None:
    data = rig.data(EVENT, 0.5)
    topic = rig.topic(data.json, "none")
    totals = rig.db.run(f"SELECT {EVENT_TOTALS} FROM {data.table}")
    servers = [server.pid for server in cluster.servers]
    db.run(
        "DROP SERVER IF EXISTS narrow CASCADE; CREATE SERVER narrow FOREIGN DATA WRAPPER kafka_fdw"
        f" {options({'brokers': rig.brokers, 'num_segments': 1})};"
        "CREATE USER MAPPING FOR PUBLIC SERVER narrow;"
        f"CREATE TABLE loaded ({EVENT.columns}) WITH (appendonly = true) DISTRIBUTED BY (id);"
        "SET gp_autostats_mode = none"
    )
    for server in ("narrow", "bench"):
        db.foreign_table(
            server, f"{EVENT.columns}, __offset bigint", server, topic=topic, end_offset="latest"
        )
    coordinator_shares = []

    def check(table: str) -> None:
        expect(table, db.run(f"SELECT {EVENT_TOTALS} FROM {table}"), totals)

    def scan_on_all() -> Sample:
        before = cpu_seconds(db.postmaster)
        sample = timed(partial(check, "bench"), data.rows, *servers)
        coordinator_shares.append((cpu_seconds(db.postmaster) - before) / sample.cpu)
        return sample

    def load() -> Sample:
        db.run("TRUNCATE loaded")
        sample = timed(
            partial(db.run, f"INSERT INTO loaded SELECT {EVENT.names} FROM bench"), data.rows, *servers
        )
        check("loaded")
        return sample

    contenders: dict[str, Contender] = {
        "scan and sum, one segment": partial(timed, partial(check, "narrow"), data.rows, *servers),
        "scan and sum, three segments": scan_on_all,
        "load into an append-optimized table, three segments": load,
    }
    for table, segments in (("narrow", 1), ("bench", 3)):
        readers = db.run(f"SELECT gp_execution_segment() FROM {table} WHERE __offset = 0")
        expect(f"the number of segments that read {table}", len(set(readers)), segments)
    results = race(contenders, rig.rounds)
    version = db.value("SELECT substring(version() FROM 'Greenplum Database ([0-9.]+)')")

    report.race(f"Greenplum {version}", results)
    one, three, loaded = results.values()
    _extrapolate(report, loaded, data.json.stat().st_size)
    report.at_most("Greenplum: CPU per row on three segments against one", three.cpu / one.cpu, 1.2)
    report.at_most("Greenplum: the coordinator's CPU", 100 * statistics.median(coordinator_shares), 2, "%")
