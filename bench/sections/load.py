"""Loading a backlog of events into a table: by a statement and by a sink, against COPY."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .. import sinks
from ..measure import Contender, Sample, expect, race, timed
from ..report import Report
from ..rig import Data, Rig, connect
from ..session import Session, literal
from ..sinks import Site
from ..workloads import EVENT, EVENT_TOTALS

STATEMENT = "kafka_fdw, INSERT ... SELECT"
SINK = "kafka_fdw, a sink"
TWO_TASKS = "kafka_fdw, a sink with two tasks"
BINARY = "binary COPY from a local file"
TWO_COPIES = "two binary COPYs at once"
CSV = "COPY from a local CSV file"


def _rounds(rig: Rig) -> int:
    """More than usual, since these ratios vary the most between runs."""
    return 2 * rig.rounds - 1


def _checked(rig: Rig, site: Site, data: Data, target: str, load: Callable[[], Sample]) -> Contender:
    totals = rig.db.run(f"SELECT {EVENT_TOTALS} FROM {data.table}")

    def run() -> Sample:
        sample = load()
        expect(target, site.db.run(f"SELECT {EVENT_TOTALS} FROM {target}"), totals)
        site.db.run(f"TRUNCATE {target}")
        return sample

    return run


def _postgres(rig: Rig, report: Report, data: Data, topic: str) -> None:
    site, source, binary = sinks.postgres(rig), rig.table(EVENT, topic), literal(data.csv.with_suffix(".bin"))
    rig.db.run(
        f"CREATE TABLE logged ({EVENT.columns}); CREATE UNLOGGED TABLE unlogged ({EVENT.columns});"
        f"COPY {data.table} TO {binary} (FORMAT binary)"
    )
    other = connect(rig.database)
    halves = [literal(data.csv.with_suffix(f".{half}.bin")) for half in range(2)]
    for rest, half in enumerate(halves):
        rig.db.run(f"COPY (SELECT * FROM {data.table} WHERE id % 2 = {rest}) TO {half} (FORMAT binary)")

    def statement(target: str, text: str) -> Contender:
        return _checked(rig, site, data, target, partial(rig.db.time, text.format(target), data.rows))

    def sink(tasks: int) -> Contender:
        drain = partial(sinks.drain, rig, site, source, "logged", data.rows, {"tasks.max": tasks})
        return _checked(rig, site, data, "logged", drain)

    def copy_halves() -> Sample:
        """Shows how much a second core can give on this machine."""
        copies = [f"COPY logged FROM {half} (FORMAT binary)" for half in halves]
        with ThreadPoolExecutor(2) as pool:
            return timed(lambda: [*pool.map(Session.run, (rig.db, other), copies)], data.rows, *site.servers)

    insert, copy = (
        f"INSERT INTO {{}} SELECT * FROM {source}",
        f"COPY {{}} FROM {literal(data.csv)} (FORMAT csv)",
    )
    logged = {
        BINARY: statement("logged", f"COPY {{}} FROM {binary} (FORMAT binary)"),
        TWO_COPIES: _checked(rig, site, data, "logged", copy_halves),
        SINK: sink(1),
        TWO_TASKS: sink(2),
        STATEMENT: statement("logged", insert),
        CSV: statement("logged", copy),
    }
    with other.connection, sinks.worker(rig, rig.database):
        results = race(logged, _rounds(rig))
    report.race("PostgreSQL: a backlog of JSON events into a table", results, chart=True)
    ours = results[SINK]
    report.at_most("sink: time against binary COPY", ours.relative_to(results[BINARY]), 1.25, headline=True)
    report.at_least(
        "sink: speed of two tasks against one", ours.relative_to(results[TWO_TASKS]), 1.4, headline=True
    )
    report.measured("speed of two binary COPYs against one", results[BINARY].relative_to(results[TWO_COPIES]))
    report.at_least("sink: rate against INSERT ... SELECT", results[STATEMENT].relative_to(ours), 0.8)
    report.at_most(
        "load, logged table: time against COPY from CSV",
        results[STATEMENT].relative_to(results[CSV]),
        1,
        headline=True,
    )

    results = race({STATEMENT: statement("unlogged", insert), CSV: statement("unlogged", copy)}, rig.rounds)
    report.race("PostgreSQL: the same into an unlogged table", results)
    report.at_most(
        "load, unlogged table: time against COPY from CSV", results[STATEMENT].relative_to(results[CSV]), 1
    )


def _greenplum(rig: Rig, report: Report, site: Site, data: Data, topic: str) -> None:
    source = site.db.foreign_table("events", EVENT.columns, topic=topic, end_offset="latest")
    site.db.run(f"CREATE TABLE loaded ({EVENT.columns}) {site.storage}")

    def statement(text: str) -> Callable[[], Sample]:
        return partial(timed, partial(site.db.run, text), data.rows, *site.servers)

    loads: dict[str, Contender] = {
        STATEMENT: statement(f"INSERT INTO loaded SELECT * FROM {source}"),
        SINK: partial(sinks.drain, rig, site, source, "loaded", data.rows, {}),
        CSV: statement(f"COPY loaded FROM {literal(data.csv)} (FORMAT csv)"),
    }
    with sinks.worker(rig, site.database):
        results = race(
            {name: _checked(rig, site, data, "loaded", load) for name, load in loads.items()},
            _rounds(rig),
        )
    report.race("Greenplum: a backlog of JSON events into an ao_column table", results, chart=True)
    rate = results[STATEMENT].relative_to(results[SINK])
    report.at_least("Greenplum: a sink's rate against INSERT ... SELECT", rate, 0.85, headline=True)


def run(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT)
    topic = rig.topic(data.json, "none")
    _postgres(rig, report, data, topic)
    with report.if_available("a load on Greenplum"), sinks.greenplum(rig) as site:
        _greenplum(rig, report, site, data, topic)
